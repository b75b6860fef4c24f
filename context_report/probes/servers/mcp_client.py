"""Starts a stdio MCP server and asks for its tool list. No tool is ever called.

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
    """What one start of a server gave."""

    tools: list[Any] = field(default_factory=list)
    instructions: str = ""
    stray: list[str] = field(default_factory=list)
    """The lines on its stdout that are not JSON-RPC, after the error that it answered with, if any."""
    failure: str | None = None
    """The step at which it failed, as a clause for a message."""
    answered: bool = False
    """Whether it answered our last request, even if with an error."""
    elapsed_ms: float = 0.0
    run: Run | None = None


def list_tools(installation: Installation, server: Server) -> Listing:
    """Start a server, do the handshake, read every page of its tool list, and end it."""
    listing = Listing()
    with installation.sandbox.converse(installation.server_command(server)) as conversation:
        client = {"name": "context-report", "version": __version__}
        params = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client}
        hello = _request(conversation, listing, 0, "initialize", params)
        if hello is not None:
            _read_tools(conversation, listing, hello)
        listing.elapsed_ms = conversation.elapsed_ms
        listing.run = conversation.finish()
    return listing


def _read_tools(conversation: Conversation, listing: Listing, hello: dict[str, Any]) -> None:
    """Finish the handshake and read the tool list. `hello` is the server's answer to `initialize`."""
    expected = {"protocolVersion": str, "capabilities": dict, "serverInfo": dict}
    lacking = [key for key, kind in expected.items() if not isinstance(hello.get(key), kind)]
    if lacking:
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
        page = _request(conversation, listing, number, "tools/list", {"cursor": cursor} if cursor else {})
        if page is None:
            return
        if not isinstance(page.get("tools"), list):
            listing.failure = "its answer to `tools/list` has no `tools` list"
            return
        listing.tools += page["tools"]
        cursor = page.get("nextCursor")
        if not cursor:
            return
    listing.failure = "its tool list never ends"


def _send(conversation: Conversation, **message: Any) -> None:
    conversation.send(json.dumps({"jsonrpc": "2.0", **message}).encode())


def _request(
    conversation: Conversation, listing: Listing, id: int, method: str, params: dict[str, Any]
) -> dict[str, Any] | None:
    """Send a request and return its result. If none comes, say why in `listing.failure` and return None."""
    _send(conversation, id=id, method=method, params=params)
    listing.answered = False
    while len(listing.stray) < _MOST_STRAY_LINES:
        line = conversation.read_line()
        if line is None:
            break
        text = line.decode("utf-8", "replace").strip()
        try:
            message = parse_json(text)
        except json.JSONDecodeError:
            message = None
        if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
            if text:
                listing.stray.append(text[:2000])
            if '"protocolVersion"' in text and (message or '"result"' in text):
                break  # That was the answer, garbled; no other will come.
        elif "method" in message:
            _answer_server(conversation, message)
        elif message.get("id") == id:
            listing.answered = True
            result = message.get("result")
            if isinstance(result, dict):
                return result
            listing.failure = f"it answers `{method}` with an error"
            listing.stray.insert(0, str(message.get("error"))[:2000])
            return None
    listing.failure = f"it never answers `{method}`"
    return None


def _answer_server(conversation: Conversation, message: dict[str, Any]) -> None:
    """Give an empty result to a request that the server sends us. A notification needs none."""
    if "id" in message:
        result: dict[str, Any] = {"roots": []} if message["method"] == "roots/list" else {}
        _send(conversation, id=message["id"], result=result)
