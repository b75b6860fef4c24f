"""One HTTP server on loopback that hands each request, in whichever API, to one function."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from context_report.llm.gateway.wire_formats import Json, Reply, Request, wire_of

Model = Callable[[Request, Mapping[str, str]], Reply]
"""From a request and its headers, in lower case, to the answer."""

SOCKET, OVER = "socket", "over"
"""In the folder of a gateway that forwards: where it listens, and its mark that the trial is over."""

_MOST_BYTES = 32 << 20


class Endpoint(BaseHTTPRequestHandler):
    """What the scripted model and the forwarder share: reading a JSON body, and refusing as an API would."""

    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.refuse(404, "this endpoint only answers a model's requests")

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are the model's to record."""

    def document(self) -> Json | None:
        try:
            body = json.loads(self._body())
        except (ValueError, RecursionError):
            self.close_connection = True  # A part of the body may be unread.
            return None
        return body if isinstance(body, dict) else None

    def lowered_headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

    def refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self.answer(status, "application/json", json.dumps(error).encode())

    def answer(self, status: int, kind: str, data: bytes) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)), _MOST_BYTES)
        body = bytearray()
        while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
            body += self._read(size, _MOST_BYTES - len(body))
            self.rfile.read(2)
        self.rfile.readline(1024)
        return bytes(body)

    def _read(self, size: int, most: int) -> bytes:
        if not 0 <= size <= most:
            raise ValueError("the body is too large")
        return self.rfile.read(size)


class _Handler(Endpoint):
    disable_nagle_algorithm = True
    server: "_Server"

    def do_POST(self) -> None:
        body, wire = self.document(), wire_of(self.path)
        # Counting tokens is refused too: a made-up count would change what the client sends.
        if wire is None:
            self.do_GET()
        elif body is None:
            self.refuse(400, "the body is not a JSON object")
        else:
            reply = self.server.model(wire.read(body), self.lowered_headers())
            if body.get("stream") or ":stream" in self.path:
                self.answer(200, "text/event-stream", wire.stream(reply))
            else:
                self.answer(200, "application/json", json.dumps(wire.whole(reply)).encode())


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
