"""An HTTP server on loopback that hands each request, in whichever API, to a function that plays the model."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from context_report.llm.gateway.wire_formats import Json, Reply, Request, wire_of

Responder = Callable[[Request, Mapping[str, str]], Reply]
"""A scripted model: a function from a request and its headers, in lower case, to the reply."""

SOCKET = "socket"
"""The name of the Unix socket in the folder of a gateway that forwards."""
OVER = "over"
"""The name of the file that appears in that folder when the trial is over."""

_MOST_BYTES = 32 << 20


class Endpoint(BaseHTTPRequestHandler):
    """Reads a JSON body, and refuses as an API would. The scripted model and the forwarder both build on it."""

    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        """Refuse the request as not found."""
        self.refuse(404, "this endpoint only answers a model's requests")

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. The model records the requests."""

    def document(self) -> Json | None:
        """Read the request's body, or return None if it is too large or not a JSON object."""
        try:
            body = json.loads(self._body())
        except (ValueError, RecursionError):
            self.close_connection = True  # A part of the body may be unread.
            return None
        return body if isinstance(body, dict) else None

    def lowered_headers(self) -> dict[str, str]:
        """Return the request's headers, with their names in lower case."""
        return {name.lower(): value for name, value in self.headers.items()}

    def refuse(self, status: int, message: str) -> None:
        """Send an error in the shape that the clients understand."""
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self.answer(status, "application/json", json.dumps(error).encode())

    def answer(self, status: int, kind: str, data: bytes) -> None:
        """Send a whole response of the media type `kind`, unless the client has gone."""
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
    """Answers one request from the server's model."""

    disable_nagle_algorithm = True
    server: "_Server"

    def do_POST(self) -> None:
        """Answer a request with the scripted model's reply, streamed if the client asked for that."""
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
    """An HTTP server that holds the model for its handlers."""

    model: Responder

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stay silent, since a client that is ended drops its connections."""


@contextmanager
def serving(model: Responder, port: int = 0) -> Iterator[int]:
    """Serve a scripted model on 127.0.0.1 for the length of the block, and yield the port."""
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.model = model
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
