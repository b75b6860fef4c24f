"""The gateway of one trial: a Unix socket outside the sandbox, whose requests go to the user's model."""

import socket
import socketserver
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from context_report.llm.gateway.server import OVER, SOCKET, Endpoint
from context_report.llm.gateway.upstream import Upstream, UpstreamError
from context_report.llm.gateway.wire_formats import Request, wire_of
from context_report.llm.reply_readers import Outcome, ReplyReader

Listener = Callable[[Request, Mapping[str, str], Outcome], bool]
"""Is given each request, its headers and its outcome, one at a time. It returns whether the trial is over."""

_MOST_CONNECTIONS = 64
_SECONDS_TO_SETTLE = 60.0
_UNSETTLED = Outcome("failed", error="the reply had not ended when the trial did")


class Gateway:
    """Counts and records the requests of one trial, and decides when the trial is over.

    `folder` is for the sandbox to see. It holds the socket, and a marker file once nothing more is forwarded.
    """

    def __init__(self, folder: Path, upstream: Upstream, listener: Listener, most_requests: int) -> None:
        self.folder, self.upstream = folder, upstream
        self.outcomes: list[Outcome] = []
        """One for each request that was forwarded, however often it was tried."""
        self.failure: Outcome | None = None
        """The failure that ended the trial, if one did."""
        self.over = threading.Event()
        self._listener, self._most_requests = listener, most_requests
        self._changed = threading.Condition()
        self._left = False

    def admit(self) -> int | None:
        """Return a number for a new request, or None if the trial is over and it may not be forwarded."""
        with self._changed:
            if len(self.outcomes) == self._most_requests:
                self._end(Outcome("failed", error=f"the conversation took more than {self._most_requests} requests"))
            if self.over.is_set():
                return None
            self.outcomes.append(_UNSETTLED)
            return len(self.outcomes) - 1

    def record(self, number: int, request: Request, headers: Mapping[str, str], outcome: Outcome) -> None:
        """Store how a request went, and end the trial if it failed or the listener says so."""
        outcome = replace(outcome, error=self.upstream.without_key(outcome.error))
        with self._changed:
            if self._left:
                return
            self.outcomes[number] = outcome
            self._changed.notify_all()
            # A client may mend a request that was found invalid. After any other failure it would only improvise.
            if outcome.is_provider_failure:
                self._end(outcome)
            elif self._listener(request, headers, outcome):
                self._end(None)

    def settle(self) -> None:
        """End the trial. Replies that are under way are paid for, so wait until they are read to their end."""
        with self._changed:
            self._end(None)
            self._changed.wait_for(lambda: _UNSETTLED not in self.outcomes, _SECONDS_TO_SETTLE)
            self._left = True

    def _end(self, failure: Outcome | None) -> None:
        if not self.over.is_set():
            self.failure = failure
            self.over.set()
            (self.folder / OVER).touch()


class _Forwarder(Endpoint):
    """Handles one request of a sandboxed client."""

    server: "_Server"

    def do_POST(self) -> None:
        """Forward one request to the user's model, record its outcome, and pass the reply back."""
        gateway, body, headers = self.server.gateway, self.document(), self.lowered_headers()
        api, wire = gateway.upstream.apis.get(self.path.partition("?")[0]), wire_of(self.path)
        if api is None or wire is None:
            return self.do_GET()
        if body is None:
            return self.refuse(400, "the body is not a JSON object")
        request = wire.read(body)
        number = gateway.admit()
        if number is None:
            return self.refuse(403, "this trial is over")
        try:
            reply = gateway.upstream.open(api, body, headers, gateway.over)
        except UpstreamError as error:
            refusal = Outcome("failed", error=str(error), status=error.status, outage=error.outage)
            gateway.record(number, request, headers, refusal)
            return self.refuse(error.status or 502, str(error))
        reader = api.reader()
        # The end of a reply is held back until it is recorded, so that the client's next request comes after that.
        if reply.is_stream:
            last = self._pass_on(reply.lines, reader)
        else:
            last = b"".join(reply.lines)
            reader.take(last, whole=True)
        outcome = reader.outcome()
        if reply.follows_lost_try:
            outcome = replace(outcome, usage=None)
        gateway.record(number, request, headers, outcome)
        if reply.is_stream:
            self._write(b"" if outcome.error else last)
        elif outcome.error:
            self.refuse(502, gateway.upstream.without_key(outcome.error))
        else:
            self.answer(200, "application/json", last)
        return None

    def _pass_on(self, lines: Iterator[bytes], reader: ReplyReader) -> bytes:
        """Send a stream on as it comes, but for its last event."""
        self.close_connection = True
        self._write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        for line in lines:
            if line.startswith(b"data:") and line[5:].strip():
                reader.take(line[5:])
            if reader.closed:
                return line.rstrip() + b"\n\n"
            self._write(line)
        return b""

    def _write(self, data: bytes) -> None:
        """A reply is still metered when nobody is left to read it."""
        with suppress(OSError):
            self.wfile.write(data)


class _Server(socketserver.ThreadingMixIn, socketserver.TCPServer):
    """Listens on the Unix socket that the sandbox can reach. Windows has no `UnixStreamServer` to derive from."""

    daemon_threads = True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, gateway: Gateway) -> None:
        if sys.platform != "win32":
            self.address_family = socket.AF_UNIX
        address: Any = str(gateway.folder / SOCKET)
        super().__init__(address, _Forwarder)
        self.gateway = gateway
        self._room = threading.Semaphore(_MOST_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Limit the connections. Each takes a thread out here, where the sandbox's limits do not hold."""
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Handle one connection, and make room for the next."""
        try:
            super().finish_request(request, client_address)
        finally:
            self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stay silent: a client that is ended drops its connections, and what cannot be read is not forwarded."""


@contextmanager
def forwarding(upstream: Upstream, listener: Listener, most_requests: int) -> Iterator[Gateway]:
    """Run a gateway in a folder that only this user can enter. Its record is complete once the block is left."""
    with tempfile.TemporaryDirectory(prefix="context-report-") as folder:
        gateway = Gateway(Path(folder), upstream, listener, most_requests)
        with _Server(gateway) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield gateway
            finally:
                server.shutdown()
                gateway.settle()
