"""Reading what a server sent. The SDKs check no shapes, so every field is checked here."""

from collections.abc import Callable, Collection
from typing import Any

from context_report.llm.failures import HOPELESS_STATUSES, failed, scrubbed
from context_report.llm.protocol import Answer, Ending, Usage

_MOST_TOKENS = 2**53


class BadReplyError(Exception):
    """The server said 200, but what it sent is no answer."""


def attempt(call: Callable[[], Answer], secrets: Collection[str]) -> Answer:
    """The outcome of one call through an SDK, after the SDK's own retries."""
    try:
        return scrubbed(call(), secrets)
    except BadReplyError as error:
        return failed(str(error), secrets)
    except Exception as error:  # A broken stream raises whatever the SDK's HTTP library does.
        if (status := getattr(error, "status_code", None)) and status >= 300:
            body = getattr(error, "body", None)
            why = complaint(body) or str(body or error)
            return failed(f"HTTP {status}: {why}", secrets, hopeless=status in HOPELESS_STATUSES)
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        return failed(f"{type(error).__name__}: {error}{cause}", secrets)


def complaint(body: object) -> str:
    """The message of an error's body, in either API."""
    found = dig(body, "error", "message") or dig(body, "message") or dig(body, "error") or body
    return found if isinstance(found, str) else ""


def dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def count(value: object, *path: str) -> int | None:
    found = dig(value, *path)
    return found if type(found) is int and 0 <= found < _MOST_TOKENS else None


def answer_of(text: str, ending: Ending, usage: Usage | None, model: object) -> Answer:
    if ending == "complete" and not text.strip():
        ending = "empty"
    return Answer(text, ending, usage, revision=model if isinstance(model, str) and model else None)


def message_usage(usage: object) -> Usage | None:
    """The Messages API leaves cached tokens out of `input_tokens`, where Chat Completions counts them in."""
    fresh, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    if fresh is None or output is None:
        return None
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    thinking = count(usage, "output_tokens_details", "thinking_tokens")
    return Usage(fresh + (read or 0) + (written or 0), output, read, thinking)


def inclusive_usage(usage: object) -> Usage | None:
    """Of either OpenAI API, whose input takes in what was cached. None too if its parts and its total disagree."""
    chat = dig(usage, "prompt_tokens") is not None
    inward, outward = ("prompt_tokens", "completion_tokens") if chat else ("input_tokens", "output_tokens")
    read, written = count(usage, inward), count(usage, outward)
    if read is None or written is None:
        return None

    def first(*paths: tuple[str, ...]) -> int | None:
        return next((found for path in paths if (found := count(usage, *path)) is not None), None)

    cached = first((f"{inward}_details", "cached_tokens"), ("cached_input_tokens",), ("cache_read_input_tokens",))
    details = [(f"{outward}_details", kind) for kind in ("reasoning_tokens", "thinking_tokens")]
    thought = first(*details, ("reasoning_tokens",), ("reasoning_output_tokens",))
    # Some servers leave reasoning out of the output, and only their total shows it.
    beside = max((count(usage, "total_tokens") or 0) - read - written, 0)
    if beside and beside != thought and (thought or beside == cached):
        return None
    return Usage(read, written + beside, cached, beside or thought)


def message_ending(stop_reason: object) -> Ending:
    if stop_reason in ("end_turn", "stop_sequence", None):
        return "complete"
    if stop_reason in ("max_tokens", "model_context_window_exceeded"):
        return "truncated"
    if stop_reason == "refusal":
        return "refused"
    raise BadReplyError(f"the reply stopped for {stop_reason!r}, which a plain prompt never should")


def message_text(message: object) -> str:
    content = dig(message, "content")
    if isinstance(content, list):
        texts = [dig(block, "text") for block in content if dig(block, "type") == "text"]
        if all(isinstance(text, str) for text in texts):
            return "".join(texts)
    raise BadReplyError(f"the reply is not a message. {complaint(message)}")
