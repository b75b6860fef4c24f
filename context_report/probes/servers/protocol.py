"""Asks an MCP server for its tools as the target's client would, over any transport. No tool is ever called.

Up to protocol 2025-11-25 a session opens with `initialize`. From 2026-07-28 there is no handshake: a client may ask
`server/discover`, and names the protocol in each request.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

from context_report._util.text import short, some
from context_report._version import __version__
from context_report.profiles.profile import Profile
from context_report.sandbox import Run

Message = dict[str, Any]

STATELESS_VERSION = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"

_CLIENT = {"name": "context-report", "version": __version__}
_STATELESS_META = {
    VERSION_KEY: STATELESS_VERSION,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_DISCOVERY_SECONDS = 2.0
_MOST_PAGES = 100


class Transport(Protocol):
    """Carries JSON-RPC messages to a server and back."""

    @property
    def elapsed_ms(self) -> float:
        """The time from the start until the last message arrived."""

    def send(self, message: Message) -> None:
        """Send one message."""

    def receive(self, within: float | None = None) -> Message | None:
        """Return the next message, or None if there will be no more, or none came `within` so many seconds."""


@dataclass
class Listing:
    """What one connection to a server gave."""

    tools: list[Any] = field(default_factory=list)
    unread: list[Any] = field(default_factory=list)
    """The tools on the pages that this client does not ask for."""
    instructions: str = ""
    stray: list[str] = field(default_factory=list)
    """The lines on its stdout that are not JSON-RPC."""
    failure: str | None = None
    """The step at which it failed, as a clause for a message."""
    fix: str | None = None
    """It is set if the failure is a breach of the protocol, which needs no other explanation."""
    error: str = ""
    """The error that it answered with."""
    answered: bool = False
    """Whether it answered our last request, even if with an error."""
    opened: bool = False
    """Whether it got as far as saying what it can do."""
    ignores_discovery: bool = False
    elapsed_ms: float = 0.0
    run: Run | None = None


class _Failure(Exception):
    """The server cannot be used. `clause` says why, and `fix` is given for a breach of the protocol."""

    def __init__(self, clause: str, fix: str | None = None) -> None:
        super().__init__(clause)
        self.clause, self.fix = clause, fix


def read_listing(transport: Transport, profile: Profile, *, discover: bool, timeout: float) -> Listing:
    """Open a session and read every page of the tool list. With `discover`, the stateless protocol is tried first.

    `timeout` is the seconds that the transport allows in all.
    """
    session = _Session(transport, profile, min(_DISCOVERY_SECONDS, timeout / 4))
    try:
        session.read_tools(session.open(discover))
    except _Failure as failure:
        session.listing.failure, session.listing.fix = failure.clause, failure.fix
    return session.listing


class _Session:
    """The requests of one connection, and the listing that they fill."""

    def __init__(self, transport: Transport, profile: Profile, discovery_seconds: float) -> None:
        self.listing = Listing()
        self._discovery_seconds = discovery_seconds
        self._transport = transport
        self._rules = profile.servers
        self._title = profile.title
        self._stateless = False
        self._replies: dict[int, Message] = {}
        self._next_id = 0

    def open(self, discover: bool) -> Message:
        """Agree on a protocol, and return the server's description of itself."""
        discovery = self._discover() if discover else None
        description = self._stateless_description(discovery)
        if description is None or self._lacking(description):
            description = None
            offer = {"protocolVersion": self._rules.offered_protocol, "capabilities": {}, "clientInfo": _CLIENT}
            reply = self._reply(self._ask("initialize", offer))
            if reply is None or "result" not in reply:
                description = self._after_refused_handshake(discovery, reply)
            if description is None:
                self.listing.ignores_discovery = discovery is not None and discovery not in self._replies
                return self._finish_handshake(self._result("initialize", reply))
        self._stateless = True
        return description

    def _discover(self) -> int:
        """Ask `server/discover` and return the request's id. An older server may never answer, so the wait is short."""
        id = self._ask("server/discover", {"_meta": _STATELESS_META})
        self._reply(id, self._discovery_seconds)
        return id

    def _stateless_description(self, discovery: int | None) -> Message | None:
        """Return the answer to `server/discover`, if it has come and offers the stateless protocol."""
        result = None if discovery is None else self._replies.get(discovery, {}).get("result")
        if not isinstance(result, dict) or not isinstance(result.get("capabilities"), dict):
            return None
        versions = result.get("supportedVersions")
        return result if isinstance(versions, list) and STATELESS_VERSION in versions else None

    def _lacking(self, description: Message) -> list[str]:
        return [key for key in self._rules.discovery_keys if key not in description]

    def _after_refused_handshake(self, discovery: int | None, reply: Message | None) -> Message | None:
        """Find out whether the server speaks only the stateless protocol. A slow one answers `server/discover` late."""
        if self._rules.discovers or reply is None:
            description = self._stateless_description(discovery)
            lacking = self._lacking(description) if description else []
            if lacking:
                raise _Failure(f"its answer to `server/discover` lacks {some(lacking)}", "Add what it lacks.")
            return description
        if self._stateless_description(self._discover()):
            clause = f"it speaks only protocol {STATELESS_VERSION}, and {self._title} does not"
            raise _Failure(clause, "Answer `initialize` as well.")
        return None

    def _finish_handshake(self, hello: Message) -> Message:
        expected = {"protocolVersion": str, "capabilities": dict, "serverInfo": dict}
        lacking = [key for key, kind in expected.items() if not isinstance(hello.get(key), kind)]
        if "serverInfo" not in lacking:
            info = hello["serverInfo"]
            lacking += [f"serverInfo.{key}" for key in ("name", "version") if not isinstance(info.get(key), str)]
        if lacking:
            raise _Failure(f"its answer to `initialize` lacks {some(lacking)}", "Add what it lacks.")
        version, accepted = hello["protocolVersion"], self._rules.accepted_protocols
        if accepted and version not in accepted:
            clause = f"it answers `initialize` with protocol {short(version, 30)}, which {self._title} refuses there"
            raise _Failure(clause, f"Answer with one of {', '.join(accepted)}.")
        self._transport.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return hello

    def read_tools(self, description: Message) -> None:
        """Read the tool list, if the client would ask a server of this description for it."""
        listing, capabilities = self.listing, description["capabilities"]
        listing.opened = True
        listing.elapsed_ms = self._transport.elapsed_ms
        if isinstance(description.get("instructions"), str):
            listing.instructions = description["instructions"]
        if "tools" in capabilities:
            self._read_pages()
            return
        if self._rules.lists_undeclared_tools:
            try:
                self._read_pages()
                return
            except _Failure:
                listing.tools.clear()
        if not {"resources", "prompts"} & set(capabilities):
            clause = "it declares no `tools`, `resources` or `prompts` capability, so the client gets nothing from it"
            raise _Failure(clause, "Declare what it offers in `capabilities`.")

    def _read_pages(self) -> None:
        """Read to the end of the list. What goes wrong past the client's last page is no loss to its user."""
        cursors: list[str] = []
        client_reads = True
        try:
            while True:
                page = self._page({"cursor": cursors[-1]} if cursors else {})
                if client_reads:
                    self.listing.tools += page["tools"]
                    self.listing.elapsed_ms = self._transport.elapsed_ms
                else:
                    self.listing.unread += [tool for tool in page["tools"] if tool not in self.listing.tools]
                cursor = page.get("nextCursor")
                if not isinstance(cursor, str):
                    return
                client_reads = client_reads and self._client_follows(cursor)
                if cursor in cursors or len(cursors) == _MOST_PAGES:
                    clause = f'its tool list never ends: each page has a `nextCursor`, at last "{short(cursor, 20)}"'
                    raise _Failure(clause, "Leave `nextCursor` out of the last page. An empty one is a cursor too.")
                cursors.append(cursor)
        except _Failure:
            if client_reads:
                raise

    def _client_follows(self, cursor: str) -> bool:
        if self._rules.paging == "until-empty":
            return bool(cursor) or self._stateless
        return self._rules.paging == "all"

    def _page(self, params: Message) -> Message:
        if self._stateless:
            params = {**params, "_meta": _STATELESS_META}
        page = self._result("tools/list", self._reply(self._ask("tools/list", params)))
        if not isinstance(page.get("tools"), list):
            raise _Failure("its answer to `tools/list` has no `tools` list", 'Answer with {"tools": [...]}.')
        if self._rules.refuses_null_cursor and page.get("nextCursor", "") is None:
            clause = f"its tool list has a `nextCursor` of null, which {self._title} refuses"
            raise _Failure(clause, "Leave `nextCursor` out of the last page.")
        return page

    def _ask(self, method: str, params: Message) -> int:
        """Send a request, and return its id."""
        self._next_id += 1
        self._transport.send({"jsonrpc": "2.0", "id": self._next_id, "method": method, "params": params})
        return self._next_id

    def _reply(self, id: int, within: float | None = None) -> Message | None:
        """Wait for the reply to a request, and meanwhile answer the server's own."""
        while id not in self._replies:
            message = self._transport.receive(within)
            if message is None:
                return None
            if "method" not in message:
                if isinstance(message.get("id"), int):
                    self._replies[message["id"]] = message
            elif "id" in message:
                result: Message = {"roots": []} if message["method"] == "roots/list" else {}
                self._transport.send({"jsonrpc": "2.0", "id": message["id"], "result": result})
        return self._replies[id]

    def _result(self, method: str, reply: Message | None) -> Message:
        self.listing.answered = reply is not None
        if reply is None:
            raise _Failure(f"it never answers `{method}`")
        result = reply.get("result")
        if not isinstance(result, dict):
            self.listing.error = str(reply.get("error"))[:2000]
            raise _Failure(f"it answers `{method}` with an error")
        return result
