"""A failed call as an answer that is safe to store."""

from collections.abc import Iterable

from context_report.models.protocol import Answer

_LONGEST = 300


def brief(text: str, secrets: Iterable[str] = ()) -> str:
    """One short line. Secrets go before the cut does, which could otherwise leave half of one."""
    line = " ".join(redact(text, secrets).split())
    return line if len(line) <= _LONGEST else line[: _LONGEST - 1] + "…"


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text


def failed(why: str, secrets: Iterable[str] = (), *, hopeless: bool = False) -> Answer:
    return Answer("", "failed", error=brief(why, secrets), hopeless=hopeless)
