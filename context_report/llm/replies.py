"""Reads single fields of what a model's server sent: text, token counts, stop reasons and errors.

The SDKs check no shapes, so every field is checked here. `reply_readers` puts whole replies together.
"""

from typing import Any

from context_report._util.nested import dig
from context_report.llm.protocol import Answer, Ending, Usage

_MOST_TOKENS = 2**53

ENDINGS: dict[str, Ending] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "length": "truncated",
    "model_length": "truncated",
    "refusal": "refused",
    "content_filter": "refused",
}
"""The stop reasons, in any API, of a reply that is not complete."""


class BadReplyError(Exception):
    """The server answered with status 200, but what it sent is no answer."""


def complaint(body: object) -> str:
    """Return the message in the body of an error, in either API, or an empty text if it has none."""
    found = dig(body, "error", "message") or dig(body, "message") or dig(body, "error") or body
    return found if isinstance(found, str) else ""


def error_text(error: Any) -> str:
    """Return the innermost message of an error, however an API nests it, or else the whole error as text."""
    while isinstance(error, dict):
        inner = error.get("error") or error.get("message") or error.get("detail")
        if not inner:
            break
        error = inner
    return str(error)


def count(value: object, *path: str) -> int | None:
    """Return the number at a path of keys, or None unless it is a possible count of tokens."""
    found = dig(value, *path)
    return found if type(found) is int and 0 <= found < _MOST_TOKENS else None


def _first_count(usage: object, *paths: tuple[str, ...]) -> int | None:
    counts = (count(usage, *path) for path in paths)
    return next((found for found in counts if found is not None), None)


def model_name(reply: object) -> str | None:
    """Return the name that a reply gives for the model that wrote it."""
    name = dig(reply, "model")
    return name if isinstance(name, str) and name else None


def answer_of(text: str, ending: Ending, usage: Usage | None, revision: str | None) -> Answer:
    """Build an answer. One that is complete and blank ends as `empty`."""
    if ending == "complete" and not text.strip():
        ending = "empty"
    return Answer(text, ending, usage, revision=revision)


def message_usage(usage: object) -> Usage | None:
    """Read the usage of a Messages reply. That API leaves cached tokens out of `input_tokens`, and we count them in."""
    fresh, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    if fresh is None or output is None:
        return None
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    thinking = count(usage, "output_tokens_details", "thinking_tokens")
    return Usage(fresh + (read or 0) + (written or 0), output, read, thinking)


def inclusive_usage(usage: object) -> Usage | None:
    """Read the usage of either OpenAI API, whose input includes what was cached.

    It is None if a count is missing, or if the parts and the total disagree.
    """
    if dig(usage, "prompt_tokens") is not None:
        input_key, output_key = "prompt_tokens", "completion_tokens"
    else:
        input_key, output_key = "input_tokens", "output_tokens"
    read, written = count(usage, input_key), count(usage, output_key)
    if read is None or written is None:
        return None
    cached = _first_count(
        usage, (f"{input_key}_details", "cached_tokens"), ("cached_input_tokens",), ("cache_read_input_tokens",)
    )
    reasoning = _first_count(
        usage,
        (f"{output_key}_details", "reasoning_tokens"),
        (f"{output_key}_details", "thinking_tokens"),
        ("reasoning_tokens",),
        ("reasoning_output_tokens",),
    )
    # Some servers leave reasoning out of the output, and only their total shows it.
    surplus = max((count(usage, "total_tokens") or 0) - read - written, 0)
    if surplus and surplus != reasoning and (reasoning or surplus == cached):
        return None
    return Usage(read, written + surplus, cached, surplus or reasoning)


def message_ending(stop_reason: object) -> Ending:
    """Read the stop reason of a Messages reply to a plain prompt. Raises `BadReplyError` for one such as `tool_use`."""
    if stop_reason in ("end_turn", "stop_sequence", None):
        return "complete"
    if stop_reason in ("max_tokens", "model_context_window_exceeded", "refusal"):
        return ENDINGS[str(stop_reason)]
    raise BadReplyError(f"the reply stopped for {stop_reason!r}, which a plain prompt never should")


def message_text(message: object) -> str:
    """Join the text blocks of a message. Raises `BadReplyError` if it is not a message."""
    content = dig(message, "content")
    if isinstance(content, list):
        texts = [dig(block, "text") for block in content if dig(block, "type") == "text"]
        if all(isinstance(text, str) for text in texts):
            return "".join(texts)
    raise BadReplyError(f"the reply is not a message. {complaint(message)}")
