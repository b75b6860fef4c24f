"""Starting each stdio MCP server and listing its tools. No tool is ever called.

This speaks the few JSON-RPC messages itself: an SDK would hide the stray output that we look for.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from context_report._version import __version__
from context_report.artifacts.model import PROJECT, Server
from context_report.files import parse_json
from context_report.probes.diagnosis import diagnose, overran
from context_report.probes.stage import Stage
from context_report.probes.startup_faults import LOCATION_VARIABLE, programs_of
from context_report.probes.tool_schemas import check_tools
from context_report.probes.trouble import Suspect, Trouble
from context_report.sandbox import Conversation, Run
from context_report.statement.rows import Finding, short, some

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


@dataclass
class ServerTrial:
    server: Server
    trouble: Trouble | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)
    instructions: str = ""
    conformance: list[Finding] = field(default_factory=list)
    reachability: list[Finding] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    started: bool = False


def try_server(stage: Stage, server: Server) -> ServerTrial:
    stage.box.reset()
    listing = list_tools(stage, server)
    trial = ServerTrial(server, _trouble(stage, server, listing) if listing.failure else None, started=True)
    trial.programs = sorted({program for launch in server.launches for program in programs_of(launch)})
    if trial.trouble:
        trial.reachability += [trial.trouble.finding] if trial.trouble.finding else []
        return trial
    if listing.stray:
        message = (
            f"{short(server.name, 40)}: it writes a line that is not JSON-RPC to stdout ({stage.diagnostic(listing.stray[0], 60)}). "
            "That breaks the transport's rules, and strict clients drop the connection."
        )
        trial.conformance.append(Finding("server-stdout", "warning", server.place, message, "Log to stderr."))
    trial.instructions = stage.neutral(listing.instructions)
    trial.tools, trial.conformance[:0], trial.reachability = check_tools(
        stage.profile, server, listing.tools, trial.instructions
    )
    return trial


def list_tools(stage: Stage, server: Server) -> Listing:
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


def _trouble(stage: Stage, server: Server, listing: Listing) -> Trouble:
    run = listing.run
    assert run
    variables = stage.profile.layouts[0].server_variables
    in_plugin = not stage.artifact.mount.startswith(PROJECT)
    root = f"${{{variables[0]}}}" if variables else "<an absolute path>"
    suspect = Suspect(short(server.name, 40), server.place, server.launches, server.unset, in_plugin, root)
    if " " in server.argv[0].strip() and run.exit_code == 127 and not server.argv[0].startswith("/"):
        cause = "`command` holds arguments, but no shell splits it, so no such program is found."
        return suspect.broken("server-command", cause, "Keep the program in `command`, and move the rest to `args`.")
    if located := [name for name in server.unset if LOCATION_VARIABLE.search(name)]:
        cause = f"{stage.profile.title} does not expand ${{{located[0]}}} for this server, so its files are not found."
        return suspect.broken("variable-unset", cause, f"Use {root}.")
    if run.stopped not in (None, "timeout"):
        return overran(suspect, run)
    said = "\n".join([run.stderr, *listing.stray[:5]])
    if (run.exit_code is not None or listing.answered) and (
        trouble := diagnose(stage, suspect, replace(run, exit_code=run.exit_code or 1, stderr=said))
    ):
        if trouble.finding is None or trouble.finding.id != "crash" or not server.unset:
            return trouble
    if server.unset:
        return Trouble("limit", f"it needs {some([short(name, 40) for name in server.unset])}; pass that with --env.")
    if not stage.options.network and any(launch.downloads for launch in server.launches):
        return Trouble("limit", "it needs the network or a service outside the sandbox; pass --network.")
    garbled = next((line for line in (*listing.stray, run.stdout) if line.strip()), "")
    if garbled and not listing.answered and run.exit_code is None:
        cause = f"{listing.failure}: what it writes to stdout is not JSON-RPC, one message to a line ({stage.diagnostic(garbled, 60)})."
        return suspect.broken("server-stdout", cause, "End each message with a newline, and log to stderr.")
    if run.stopped == "timeout":
        cause = f"{listing.failure} within our cap of {stage.options.timeout_cap:g} s (timed out)."
        return suspect.stuck(
            "server-timeout",
            "warning",
            cause,
            "Flush stdout after each message. If it is only slow, raise --timeout-cap.",
        )
    ended = f", and exits {run.exit_code}" if run.exit_code is not None and not listing.answered else ""
    detail = f": {stage.diagnostic(said)}" if said.strip() else "."
    return suspect.broken(
        "server-handshake",
        f"{listing.failure}{ended}{detail}",
        "Start it by hand, and send it an `initialize` request.",
    )
