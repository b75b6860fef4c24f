"""One HTTP server on loopback that hands each request, in whichever API, to one function."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from context_report.gateway.wire import Reply, Request, wire_of

Model = Callable[[Request, Mapping[str, str]], Reply]
"""From a request and its headers, in lower case, to the answer."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def do_GET(self) -> None:
        self._refuse(404, "this endpoint only answers a model's requests")

    def do_POST(self) -> None:
        try:
            body = json.loads(self._body())
        except ValueError:
            body = None
        wire = wire_of(self.path)
        # Counting tokens is refused too: a made-up count would change what the client sends.
        if wire is None:
            self.do_GET()
        elif not isinstance(body, dict):
            self._refuse(400, "the body is not a JSON object")
        else:
            reply = self.server.model(wire.read(body), {name.lower(): value for name, value in self.headers.items()})
            if body.get("stream") or ":stream" in self.path:
                self._send(200, "text/event-stream", wire.stream(reply))
            else:
                self._send(200, "application/json", json.dumps(wire.whole(reply)).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are the model's to record."""

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._send(status, "application/json", json.dumps(error).encode())

    def _send(self, status: int, kind: str, data: bytes) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)


class _Server(ThreadingHTTPServer):
    model: Model

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that is ended drops its connections, which is no news."""


@contextmanager
def serving(model: Model, port: int = 0) -> Iterator[int]:
    """Serve on 127.0.0.1, and give the port."""
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.model = model
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
