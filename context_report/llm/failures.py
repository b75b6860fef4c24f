"""What makes an answer safe to store: a failure is short, and nothing holds a secret."""

from collections.abc import Collection
from dataclasses import replace

from context_report.llm.protocol import Answer

HOPELESS_STATUSES = (401, 402, 403, 404)
_LONGEST = 300
# A local server's stand-in key may be a plain word, such as "none", which an answer is free to use.
_SHORTEST_REAL_KEY = 12


def brief(text: str, secrets: Collection[str] = ()) -> str:
    """One short line. Secrets go before the cut does, which could otherwise leave half of one."""
    line = " ".join(_redact(text, secrets).split())
    return line if len(line) <= _LONGEST else line[: _LONGEST - 1] + "…"


def failed(why: str, secrets: Collection[str] = (), *, hopeless: bool = False) -> Answer:
    return Answer("", "failed", error=brief(why, secrets), hopeless=hopeless)


def scrubbed(answer: Answer, secrets: Collection[str]) -> Answer:
    """A server can echo a key in a good reply as well as in an error."""
    keys = [secret for secret in secrets if len(secret) >= _SHORTEST_REAL_KEY]
    return replace(answer, text=_redact(answer.text, keys), revision=answer.revision and brief(answer.revision, keys))


def _redact(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair, and UTF-8 can't.
