"""One start of a stdio MCP server, up to its tool list. No tool is ever called.

This speaks the few JSON-RPC messages itself: an SDK would hide the stray output that we look for.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from context_report._util.files import parse_json
from context_report._util.text import some
from context_report._version import __version__
from context_report.artifacts.components import Server
from context_report.probes.execution.installation import Installation
from context_report.sandbox import Conversation, Run

PROTOCOL_VERSION = "2025-11-25"

_MOST_PAGES = 100
_MOST_STRAY_LINES = 1000


@dataclass
class Listing:
    """One start of a server. `failure` says at which step it ended, if not at the last."""

    tools: list[Any] = field(default_factory=list)
    instructions: str = ""
    stray: list[str] = field(default_factory=list)
    failure: str | None = None
    answered: bool = False
    elapsed_ms: float = 0.0
    run: Run | None = None


def list_tools(stage: Installation, server: Server) -> Listing:
    listing = Listing()
    with stage.box.converse(stage.server_command(server)) as conversation:
        client = {"name": "context-report", "version": __version__}
        hello = _ask(
            conversation,
            listing,
            0,
            "initialize",
            {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client},
        )
        if hello is not None:
            _greet(conversation, listing, hello)
        listing.elapsed_ms = conversation.elapsed_ms
        listing.run = conversation.finish()
    return listing


def _greet(conversation: Conversation, listing: Listing, hello: dict[str, Any]) -> None:
    expected = {"protocolVersion": str, "capabilities": dict, "serverInfo": dict}
    if lacking := [key for key, kind in expected.items() if not isinstance(hello.get(key), kind)]:
        listing.failure = f"its answer to `initialize` lacks {some(lacking)}"
        return
    listing.instructions = hello["instructions"] if isinstance(hello.get("instructions"), str) else ""
    _send(conversation, method="notifications/initialized")
    if "tools" not in hello["capabilities"]:
        if not {"resources", "prompts"} & set(hello["capabilities"]):
            listing.failure = (
                "it declares no `tools`, `resources` or `prompts` capability, so the client asks it for nothing"
            )
        return
    cursor = None
    for number in range(1, _MOST_PAGES + 1):
        page = _ask(conversation, listing, number, "tools/list", {"cursor": cursor} if cursor else {})
        if page is None:
            return
        if not isinstance(page.get("tools"), list):
            listing.failure = "its answer to `tools/list` has no `tools` list"
            return
        listing.tools += page["tools"]
        if not (cursor := page.get("nextCursor")):
            return
    listing.failure = "its tool list never ends"


def _send(conversation: Conversation, **message: Any) -> None:
    conversation.send(json.dumps({"jsonrpc": "2.0", **message}).encode())


def _ask(
    conversation: Conversation, listing: Listing, id: int, method: str, params: dict[str, Any]
) -> dict[str, Any] | None:
    _send(conversation, id=id, method=method, params=params)
    listing.answered = False
    while len(listing.stray) < _MOST_STRAY_LINES and (line := conversation.read_line()) is not None:
        text = line.decode("utf-8", "replace").strip()
        try:
            message = parse_json(text)
        except json.JSONDecodeError:
            message = None
        if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
            listing.stray += [text[:2000]] if text else []
            if '"protocolVersion"' in text and (message or '"result"' in text):
                break  # That was the answer, garbled; no other will come.
        elif "method" in message:
            if "id" in message:
                _send(
                    conversation,
                    id=message["id"],
                    result={"roots": []} if message["method"] == "roots/list" else {},
                )
        elif message.get("id") == id:
            listing.answered = True
            if isinstance(result := message.get("result"), dict):
                return result
            listing.failure = f"it answers `{method}` with an error"
            listing.stray.insert(0, str(message.get("error"))[:2000])
            return None
    listing.failure = f"it never answers `{method}`"
    return None
