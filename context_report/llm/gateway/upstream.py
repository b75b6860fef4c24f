"""The user's provider, and the only object that holds the key."""

import json
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from context_report._util.errors import ContextReportError
from context_report.llm.credentials import credentials_of
from context_report.llm.gateway.apis import APIS, Api
from context_report.llm.gateway.wire_formats import Json
from context_report.llm.protocol import Model
from context_report.llm.reply_readers import message_in

_ATTEMPTS = 5
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0
_SECONDS_OF_SILENCE = 300.0
_PASSING = (408, 409, 429)
_TELLING_RUN = 8  # So many characters of a key are a leak.
_SHORTEST_KEY = 12  # A shorter one is a local server's placeholder, and may be a word that an answer needs.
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

    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in _PASSING or self.status >= 500


class _UnansweredError(UpstreamError):
    """The request may have arrived."""


class Upstream:
    """For any number of threads. Raises `UnavailableError` if the model has no address or no key.

    `effort` takes the place of whatever a client asks for. A `keyless` one is ours, and no key is read for it.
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

    def open(
        self, api: Api, body: Json, asked: Mapping[str, str], over: threading.Event
    ) -> tuple[bool, Iterator[bytes], bool]:
        """Whether the reply is a stream, its lines, and whether an earlier try may have been paid for unseen.

        It is tried again while that may help, until `over` is set.
        """
        content, headers = json.dumps(api.shaped(body, self.model, self._effort)).encode(), self._headers(asked)
        attempt, lost = 0, False
        while True:
            try:
                response = self._send(api.path, content, headers)
            except UpstreamError as error:
                lost |= isinstance(error, _UnansweredError)
                backing_off = _FIRST_WAIT * 2**attempt * random.uniform(0.75, 1)
                wait, attempt = backing_off if error.wait is None else error.wait, attempt + 1
                if not error.may_pass or attempt == _ATTEMPTS or wait > _LONGEST_WAIT or over.wait(wait):
                    raise
            else:
                return "text/event-stream" in response.headers.get("content-type", ""), self._lines(response), lost

    def without_key(self, message: str) -> str:
        """An error may quote the key whole, in part, or with stars for its middle."""
        runs = {
            secret[start : start + _TELLING_RUN]
            for secret in self.secrets
            for start in range(max(0, len(secret) - _TELLING_RUN) + 1)
        }
        words = message[:2000].split()
        return " ".join(_HIDDEN if "***" in word or any(run in word for run in runs) else word for word in words)

    def _headers(self, asked: Mapping[str, str]) -> dict[str, str]:
        """Every name and value is ours. A client can only leave features out."""
        headers = {"content-type": "application/json"}
        if not self._anthropic:
            return headers | ({"authorization": f"Bearer {self._key}"} if self._key else {})
        wanted = re.split(r"[,\s]+", asked.get("anthropic-beta", ""))
        if betas := [beta for beta in _BETAS if beta in wanted]:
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
            kind = UpstreamError if "Connect" in type(error).__name__ else _UnansweredError
            raise kind(f"the model's API cannot be reached ({cause})") from None
        if response.status_code == 200:
            return response
        said = b"".join(self._lines(response)).decode(errors="replace")
        with suppress(ValueError, RecursionError):
            said = message_in(json.loads(said))
        message = f"HTTP {response.status_code}: {self.without_key(said) or 'no reason given'}"
        raise UpstreamError(message, response.status_code, _retry_after(response.headers))

    def _lines(self, response: Any) -> Iterator[bytes]:
        """Whole lines, so that no key lies across two pieces. If the connection breaks, they just end."""
        rest = b""
        with closing(response), suppress(Exception):
            for piece in response.iter_bytes():
                *lines, rest = (rest + piece).split(b"\n")
                yield from (self._hidden(line) + b"\n" for line in lines)
            yield self._hidden(rest)

    def _hidden(self, line: bytes) -> bytes:
        for secret in self.secrets:
            line = line.replace(secret.encode(), _HIDDEN.encode()) if len(secret) >= _SHORTEST_KEY else line
        return line


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
