"""Starts a stdio MCP server and asks for its tool list.

This carries the JSON-RPC messages itself: an SDK would hide the stray output that we look for.
"""

import json

from context_report._util.files import parse_json
from context_report.artifacts.components import Server
from context_report.probes.execution.installation import Installation
from context_report.probes.servers.protocol import Listing, Message, read_listing
from context_report.sandbox import Conversation

_MOST_STRAY_LINES = 1000


def list_tools(installation: Installation, server: Server) -> Listing:
    """Start a server, read its tool list, and end it. One that exits when asked `server/discover` is started again."""
    profile = installation.profile
    first = _start_and_list(installation, server, discover=profile.servers.discovers)
    assert first.run
    exited_early = first.failure and not first.answered and not first.opened and first.run.exit_code is not None
    if not (profile.servers.discovers and exited_early):
        return first
    second = _start_and_list(installation, server, discover=False)
    second.elapsed_ms += first.run.elapsed_ms
    if not second.failure and not profile.servers.restarts_after_discovery:
        second.failure = f"it exits when asked `server/discover`, which {profile.title} asks first"
        second.fix = "Answer an unknown method with error -32601, or update the server's SDK."
    return second


def _start_and_list(installation: Installation, server: Server, *, discover: bool) -> Listing:
    command = installation.server_command(server)
    with installation.sandbox.converse(command) as conversation:
        transport = _Stdio(conversation)
        listing = read_listing(transport, installation.profile, discover=discover, timeout=command.timeout)
        listing.stray = transport.stray
        listing.run = conversation.finish()
    return listing


class _Stdio:
    """The transport of one message to a line. `stray` keeps the lines that are not JSON-RPC."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.stray: list[str] = []

    @property
    def elapsed_ms(self) -> float:
        return self._conversation.elapsed_ms

    def send(self, message: Message) -> None:
        self._conversation.send(json.dumps(message).encode())

    def receive(self, within: float | None = None) -> Message | None:
        while len(self.stray) < _MOST_STRAY_LINES:
            line = self._conversation.read_line(within)
            if line is None:
                break
            text = line.decode("utf-8", "replace").strip()
            try:
                message = parse_json(text)
            except json.JSONDecodeError:
                message = None
            if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
                return message
            if text:
                self.stray.append(text[:2000])
            if '"protocolVersion"' in text and (message or '"result"' in text):
                break  # That was the answer, garbled; no other will come.
        return None
