"""Turns failed calls into answers that are safe to store: an error is short, and nothing holds a secret."""

from collections.abc import Callable, Collection
from dataclasses import replace

from context_report.llm.outages import outage_in_reply, outage_of_refusal
from context_report.llm.protocol import Answer, Outage
from context_report.llm.replies import BadReplyError, complaint

HOPELESS_STATUSES = (401, 402, 403, 404)
"""The HTTP statuses after which every further call would fail alike."""
SHORTEST_REAL_KEY = 12
"""A shorter key is a local server's placeholder. It may be a word, such as "none", that an answer is free to use."""

_LONGEST = 300


def attempt(call: Callable[[], Answer], secrets: Collection[str]) -> Answer:
    """Make one call through an SDK. Whatever it raises, after the SDK's own retries, becomes a failed answer."""
    try:
        return scrubbed(call(), secrets)
    except BadReplyError as error:
        return failed(str(error), secrets)
    except Exception as error:  # A broken stream raises whatever the SDK's HTTP library does.
        status = getattr(error, "status_code", None)
        body = getattr(error, "body", None)
        if status and status >= 300:
            why = complaint(body) or str(body or error)
            headers = getattr(getattr(error, "response", None), "headers", {})
            answer = failed(f"HTTP {status}: {why}", secrets, hopeless=status in HOPELESS_STATUSES)
            return replace(answer, outage=outage_of_refusal(status, body, headers))
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        outage = Outage("server") if never_connected(error.__cause__) else outage_in_reply(body)
        return replace(failed(f"{type(error).__name__}: {error}{cause}", secrets), outage=outage)


def never_connected(error: BaseException | None) -> bool:
    """Tell whether an HTTP library could not connect. Which library it is depends on the SDK's version."""
    return type(error).__name__ in ("ConnectError", "ConnectTimeout")


def brief(text: str, secrets: Collection[str] = ()) -> str:
    """Return a text as one short line. Secrets are removed before the cut, which could leave half of one."""
    line = " ".join(_redact(text, secrets).split())
    return line if len(line) <= _LONGEST else line[: _LONGEST - 1] + "…"


def failed(why: str, secrets: Collection[str] = (), *, hopeless: bool = False) -> Answer:
    """Return the answer of a call that failed, with its reason made `brief`."""
    return Answer("", "failed", error=brief(why, secrets), hopeless=hopeless)


def scrubbed(answer: Answer, secrets: Collection[str]) -> Answer:
    """Remove the secrets from an answer. A server can echo a key in a good reply as well as in an error."""
    keys = [secret for secret in secrets if len(secret) >= SHORTEST_REAL_KEY]
    revision = brief(answer.revision, keys) if answer.revision else answer.revision
    return replace(answer, text=_redact(answer.text, keys), revision=revision)


def _redact(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair, and UTF-8 can't.
