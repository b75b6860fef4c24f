"""Carries MCP messages over streamable HTTP, and over the older transport of HTTP with server-sent events (SSE).

None of the artifact's code runs for this, so the requests come from our own process. They go only to the origin that
the server's entry names, since its headers may hold a credential.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Self

import httpx2

from context_report._util.files import parse_json
from context_report.probes.servers.protocol import VERSION_KEY, Message

_EVENT_STREAM = "text/event-stream"
_MOST_BYTES = 1 << 24
_CLOSING_SECONDS = 1.0


class OtherOrigin(Exception):
    """The server sent us to another origin."""


class TooMuchData(Exception):
    """The server sent more than we read."""


class _HttpTransport:
    """A connection that has `timeout` seconds in all. Its methods raise the errors of httpx2, and the two above."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        self.elapsed_ms = 0.0
        self._url = httpx2.URL(url)
        self._open = ExitStack()
        client = httpx2.Client(headers=headers, follow_redirects=True, event_hooks={"request": [self._check_origin]})
        self._client = self._open.enter_context(client)
        self._inbox: Iterator[str] = iter(())
        self._bytes_read = 0
        self._started = time.monotonic()
        self._deadline = self._started + timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def receive(self, within: float | None = None) -> Message | None:
        """Return the next message. HTTP leaves no request unanswered, so there is no use for `within`."""
        for text in self._inbox:
            with suppress(json.JSONDecodeError):
                message = parse_json(text)
                if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
                    self.elapsed_ms = (time.monotonic() - self._started) * 1000
                    return message
        return None

    def _check_origin(self, request: httpx2.Request) -> None:
        there, here = request.url, self._url
        if (there.scheme, there.host, there.port) != (here.scheme, here.host, here.port):
            raise OtherOrigin

    def _seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise httpx2.ReadTimeout("the time is up")
        return left

    def _request(self, url: httpx2.URL, headers: Mapping[str, str], message: Message | None = None) -> httpx2.Response:
        """Post a message, or without one get the URL. The body is left unread."""
        method = "GET" if message is None else "POST"
        stream = self._client.stream(method, url, headers=headers, json=message, timeout=self._seconds_left())
        return self._open.enter_context(stream)

    def _chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        """Yield a body, within the limits of time and size. A stream of keep-alives would otherwise never end."""
        for chunk in response.iter_bytes():
            self._seconds_left()
            self._bytes_read += len(chunk)
            if self._bytes_read > _MOST_BYTES:
                raise TooMuchData
            yield chunk

    def _events(self, response: httpx2.Response) -> Iterator[httpx2.ServerSentEvent]:
        limited = httpx2.Response(
            200, headers={"content-type": _EVENT_STREAM}, content=self._chunks(response), request=response.request
        )
        return iter(httpx2.EventSource(limited, max_event_size=None))


class StreamableHttp(_HttpTransport):
    """Posts each message to one URL. The answer to a request is a JSON body, or a stream of events."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        super().__init__(url, headers, timeout)
        self._session: dict[str, str] = {}

    def __exit__(self, *_: object) -> None:
        if "mcp-session-id" in self._session:
            with suppress(httpx2.HTTPError, OtherOrigin):
                ending = self._client.stream("DELETE", self._url, headers=self._session, timeout=_CLOSING_SECONDS)
                self._open.enter_context(ending)
        super().__exit__()

    def send(self, message: Message) -> None:
        """Post a message, and keep the answer to a request for `receive`."""
        method = message.get("method", "")
        headers = {"accept": f"application/json, {_EVENT_STREAM}", **self._session}
        version = message.get("params", {}).get("_meta", {}).get(VERSION_KEY)
        if version:
            headers |= {"mcp-protocol-version": version, "mcp-method": method}
        response = self._request(self._url, headers, message)
        if not method or "id" not in message:
            return
        self._inbox = iter(())
        if method == "server/discover" and response.is_error:
            return  # An older server refuses in many ways. If it is more than that, `initialize` meets it too.
        response.raise_for_status()
        if method == "initialize" and "mcp-session-id" in response.headers:
            self._session["mcp-session-id"] = response.headers["mcp-session-id"]
        if response.headers.get("content-type", "").lower().startswith(_EVENT_STREAM):
            self._inbox = (event.data for event in self._events(response))
        else:
            self._inbox = iter([b"".join(self._chunks(response)).decode("utf-8", "replace")])

    def receive(self, within: float | None = None) -> Message | None:
        """Return the next message, and note the protocol that an answer to `initialize` names."""
        message = super().receive()
        match message:
            case {"result": {"protocolVersion": str(version)}} if version.isascii() and version.isprintable():
                self._session["mcp-protocol-version"] = version
        return message


class ServerSentEvents(_HttpTransport):
    """Reads every message from one stream, whose first event names the URL to which we post ours."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        super().__init__(url, headers, timeout)
        self._endpoint: httpx2.URL | None = None

    def send(self, message: Message) -> None:
        """Post a message, after opening the stream if it is the first."""
        self._endpoint = self._endpoint or self._open_stream()
        if self._endpoint:
            self._request(self._endpoint, {}, message).raise_for_status()

    def _open_stream(self) -> httpx2.URL | None:
        response = self._request(self._url, {"accept": _EVENT_STREAM}).raise_for_status()
        events = self._events(response)
        endpoint = next((event.data for event in events if event.event == "endpoint"), None)
        self._inbox = (event.data for event in events)
        return None if endpoint is None else response.url.join(endpoint)
