"""A provider on loopback that follows a script, and keeps what it was sent."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer

from context_report.llm.gateway.server import Endpoint
from context_report.llm.gateway.wire_formats import Reply, wire_of

KEY = "sk-test-4f9a1c7e5b2d8036"


@dataclass
class Raw:
    """A reply as bytes. A `cut` one promises more than it sends."""

    data: bytes
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})
    cut: bool = False


@dataclass
class Sent:
    path: str
    headers: dict
    body: dict

    @property
    def request(self):
        return wire_of(self.path).read(self.body)

    @property
    def text(self):
        return "\n".join(self.request.texts)


def stream(*events, cut=False):
    lines = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in events)
    return Raw("".join(f"data: {line}\n\n" for line in lines).encode(), cut=cut)


def error(status, message="No.", retry_after="0", **headers):
    return Raw(json.dumps({"error": {"message": message}}).encode(), status, {"retry-after": retry_after, **headers})


def _metered(path, reply):
    """One token in and one out, as every scripted reply has."""
    wire = wire_of(path)
    if "/responses" not in path:
        return Raw(wire.stream(reply))
    events = wire.events(reply)
    events[-1]["response"]["model"] = "scripted"
    return stream(*events)


@contextmanager
def providing(script):
    """`script` goes from a `Sent` to a `Raw`, a text, a `Call` or None to hang up. Gives the URL, and what was sent."""
    received = []

    class Handler(Endpoint):
        def do_POST(self):
            received.append(sent := Sent(self.path, self.lowered_headers(), self.document()))
            reply, number = script(sent), len(received)
            if reply is None:
                self.close_connection = True
                return
            if not isinstance(reply, Raw):
                reply = _metered(
                    self.path, Reply(number, reply) if isinstance(reply, str) else Reply(number, "", [reply])
                )
            self.send_response(reply.status)
            for name, value in {
                **reply.headers,
                "Content-Length": len(reply.data) + reply.cut,
                "Connection": "close",
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", received
        finally:
            server.shutdown()
