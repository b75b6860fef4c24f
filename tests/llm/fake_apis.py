"""A loopback server for the Messages and Chat Completions APIs. Only the standard library, so it runs in a sandbox.

with FakeApi(lambda request: Reply(request.prompt.upper())) as api:   # or FakeApi(Failure(429), Reply("ok"))
    Model("anthropic", "m", base_url=api.url)
    Model("openai-compatible", "m", base_url=api.url + "/v1")
"""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_STOP_REASONS = {"complete": "end_turn", "truncated": "max_tokens", "refused": "refusal"}
_FINISH_REASONS = {"complete": "stop", "truncated": "length", "refused": "content_filter"}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """Names are in lower case."""
    body: dict

    @property
    def prompt(self):
        """The text of the last user message; of its last block, if it has several."""
        content = [message for message in self.body["messages"] if message["role"] == "user"][-1]["content"]
        return content if isinstance(content, str) else content[-1].get("text", "")

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")


@dataclass(frozen=True)
class Reply:
    """A model's answer, in whichever API was called, and streamed if that was asked for."""

    text: str = "ok"
    ending: str = "complete"
    """`complete`, `truncated`, `refused`, or a reason in the API's own words."""
    input_tokens: int = 10
    """All of them, with those read from and written to the cache."""
    output_tokens: int = 5
    cache_read: int = 0
    cache_written: int = 0
    reasoning_tokens: int = 0
    delay: float = 0
    cut: bool = False
    """A stream ends cleanly after its text, with no stop; a plain body breaks off halfway."""


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "it went wrong"


@dataclass(frozen=True)
class Raw:
    """A body of any shape. What is not a string is sent as JSON."""

    body: object
    status: int = 200
    content_type: str = "application/json"


class FakeApi:
    """Each request takes the next step, and the last step repeats.

    A step is a `Reply`, a `Failure`, a `Raw`, a reply's text, or a function from the `Request` to one of those.
    """

    def __init__(self, *steps):
        self.requests = []
        self.most_at_once = 0
        self._steps = steps or (Reply(),)
        self._in_flight = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, request):
        with self._lock:
            step = self._steps[min(len(self.requests), len(self._steps) - 1)]
            self.requests.append(request)
            self._in_flight += 1
            self.most_at_once = max(self.most_at_once, self._in_flight)
        try:
            step = step(request) if isinstance(step, Callable) else step
            time.sleep(getattr(step, "delay", 0))
            return Reply(step) if isinstance(step, str) else step
        finally:
            with self._lock:
                self._in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A caller may be killed in the middle of a call.
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(data := self.rfile.read(length)) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, json.loads(data))
        step = self.server.respond(request)
        if isinstance(step, Raw):
            self._send(step)
        elif isinstance(step, Failure):
            error = {"type": _ERROR_TYPES.get(step.status, "api_error"), "message": step.message}
            self._send(Raw({"type": "error", "error": error}, step.status))
        elif request.path.endswith("/chat/completions"):
            self._send(Raw(_completion(request, step)), cut=step.cut)
        elif request.body.get("stream"):
            frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(request, step))
            self._send(Raw("".join(frames), content_type="text/event-stream"))
        else:
            self._send(Raw(_message(request, step)), cut=step.cut)

    def _send(self, raw, cut=False):
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        self.send_header("content-type", raw.content_type)
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= cut


def _message(request, reply):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": f"{request.body['model']}-dated",
        "content": [{"type": "text", "text": reply.text}] if reply.text else [],
        "stop_reason": _STOP_REASONS.get(reply.ending, reply.ending),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens - reply.cache_read - reply.cache_written,
            "cache_read_input_tokens": reply.cache_read,
            "cache_creation_input_tokens": reply.cache_written,
            "output_tokens": reply.output_tokens,
            **(
                {"output_tokens_details": {"thinking_tokens": reply.reasoning_tokens}} if reply.reasoning_tokens else {}
            ),
        },
    }


def _events(request, reply):
    whole = _message(request, reply)
    opening = {**whole, "content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    if reply.text:
        yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
        for part in (reply.text[:1], reply.text[1:]):
            yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": part}}
    if reply.cut:
        return
    if reply.text:
        yield {"type": "content_block_stop", "index": 0}
    delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": reply.output_tokens}}
    yield {"type": "message_stop"}


def _completion(request, reply):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": f"{request.body['model']}-dated",
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": reply.text},
                "finish_reason": _FINISH_REASONS.get(reply.ending, reply.ending),
            }
        ],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cache_read},
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        },
    }
