"""Sends the gateway's requests to the user's provider. Only this part of the gateway holds the key."""

import json
import random
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from context_report._util.errors import ContextReportError
from context_report.llm.credentials import credentials_of
from context_report.llm.failures import SHORTEST_REAL_KEY, never_connected
from context_report.llm.gateway.apis import APIS, Api
from context_report.llm.gateway.wire_formats import Json
from context_report.llm.outages import outage_of_refusal, retry_after
from context_report.llm.protocol import Model, Outage
from context_report.llm.replies import error_text

_ATTEMPTS = 5
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0
_SECONDS_OF_SILENCE = 300.0
_TRANSIENT_STATUSES = (408, 409)
_LEAKING_LENGTH = 8  # So many characters of a key are a leak.
_HIDDEN = "[key]"
# Claude Code's requests have fields that the API takes only if their feature is named in a header.
# These are the ones that the pinned version asks for.
_BETAS = (
    "claude-code-20250219",
    "interleaved-thinking-2025-05-14",
    "context-management-2025-06-27",
    "advanced-tool-use-2025-11-20",
    "effort-2025-11-24",
    "thinking-token-count-2026-05-13",
    "per-turn-control-2026-07-01",
    "mid-conversation-tool-changes-2026-07-01",
    "thinking-display-updates-2026-08-18",
)


class UpstreamError(ContextReportError):
    """There is no reply to pass on. `status` is None if the provider did not answer at all."""

    def __init__(
        self, message: str, status: int | None = None, wait: float | None = None, outage: Outage | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.wait, self.outage = status, wait, outage

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed if it is tried again."""
        if self.outage:
            return self.outage.kind != "credit"
        return self.status is None or self.status in _TRANSIENT_STATUSES


class _UnansweredError(UpstreamError):
    """No answer came, although the request may have arrived."""


@dataclass(frozen=True)
class UpstreamReply:
    """A provider's reply with status 200, which is still to be read."""

    is_stream: bool
    lines: Iterator[bytes]
    follows_lost_try: bool
    """An earlier try got no answer and may have been paid for, so the usage is unknown."""


class Upstream:
    """A connection to the user's model, for any number of threads.

    Raises `UnavailableError` if the model has no address or no key. `effort` takes the place of whatever a client asks
    for. A `keyless` server is our own, and no key is read for it.
    """

    def __init__(self, model: Model, *, effort: str | None = None, keyless: bool = False) -> None:
        self.model, self.apis, self._effort = model, APIS[model.provider], effort
        self._anthropic = model.provider == "anthropic"
        credentials = credentials_of(model, keyless=keyless)
        self._base, self._key = urlsplit(credentials.url), credentials.key
        self.secrets = credentials.secrets
        import anthropic

        # The SDK's own HTTP client, so proxies and certificates are set alike. A redirect would take the key along.
        self._http = anthropic.DefaultHttpxClient(follow_redirects=False, timeout=_SECONDS_OF_SILENCE)

    def open(self, api: Api, body: Json, asked: Mapping[str, str], over: threading.Event) -> UpstreamReply:
        """Send a client's request, and try again while that may help, until `over` is set.

        `asked` are the client's headers. Raises `UpstreamError` if there is no reply to pass on.
        """
        content, headers = json.dumps(api.shaped(body, self.model, self._effort)).encode(), self._headers(asked)
        attempt, lost = 0, False
        while True:
            try:
                response = self._send(api.path, content, headers)
            except UpstreamError as error:
                lost |= isinstance(error, _UnansweredError)
                wait = error.wait
                if wait is None:
                    wait = _FIRST_WAIT * 2**attempt * random.uniform(0.75, 1)
                attempt += 1
                if not error.is_transient or attempt == _ATTEMPTS or wait > _LONGEST_WAIT or over.wait(wait):
                    raise
            else:
                is_stream = "text/event-stream" in response.headers.get("content-type", "")
                return UpstreamReply(is_stream, self._lines(response), lost)

    def without_key(self, message: str) -> str:
        """Hide the key in an error, which may quote it whole, in part, or with stars for its middle."""
        pieces: set[str] = set()
        for secret in self.secrets:
            starts = range(max(0, len(secret) - _LEAKING_LENGTH) + 1)
            pieces.update(secret[start : start + _LEAKING_LENGTH] for start in starts)

        def leaks(word: str) -> bool:
            return "***" in word or any(piece in word for piece in pieces)

        return " ".join(_HIDDEN if leaks(word) else word for word in message[:2000].split())

    def _headers(self, asked: Mapping[str, str]) -> dict[str, str]:
        """Every name and value is ours. A client can only leave features out."""
        headers = {"content-type": "application/json"}
        if not self._anthropic:
            if self._key:
                headers["authorization"] = f"Bearer {self._key}"
            return headers
        wanted = re.split(r"[,\s]+", asked.get("anthropic-beta", ""))
        betas = [beta for beta in _BETAS if beta in wanted]
        if betas:
            headers["anthropic-beta"] = ",".join(betas)
        return headers | {"x-api-key": self._key, "anthropic-version": "2023-06-01"}

    def _send(self, path: str, content: bytes, headers: Mapping[str, str]) -> Any:
        base, own = self._base, urlsplit(path)
        query = "&".join(filter(None, (base.query, own.query)))
        url = base._replace(path=base.path.rstrip("/") + own.path, query=query).geturl()
        try:
            request = self._http.build_request("POST", url, content=content, headers=headers)
            response = self._http.send(request, stream=True)
        except Exception as error:  # Which HTTP library raises it depends on the SDK's version.
            cause = self.without_key(f"{type(error).__name__}: {error}")
            message = f"the model's API cannot be reached ({cause})"
            if never_connected(error):
                raise UpstreamError(message, outage=Outage("server")) from None
            raise _UnansweredError(message) from None
        if response.status_code == 200:
            return response
        said = b"".join(self._lines(response)).decode(errors="replace")
        body = None
        with suppress(ValueError, RecursionError):
            body = json.loads(said)
            said = error_text(body)
        message = f"HTTP {response.status_code}: {self.without_key(said) or 'no reason given'}"
        outage = outage_of_refusal(response.status_code, body, response.headers)
        raise UpstreamError(message, response.status_code, retry_after(response.headers), outage)

    def _lines(self, response: Any) -> Iterator[bytes]:
        """Yield whole lines, so that no key lies across two pieces. If the connection breaks, they just end."""
        rest = b""
        with closing(response), suppress(Exception):
            for piece in response.iter_bytes():
                *lines, rest = (rest + piece).split(b"\n")
                yield from (self._hidden(line) + b"\n" for line in lines)
            yield self._hidden(rest)

    def _hidden(self, line: bytes) -> bytes:
        for secret in self.secrets:
            if len(secret) >= SHORTEST_REAL_KEY:
                line = line.replace(secret.encode(), _HIDDEN.encode())
        return line
