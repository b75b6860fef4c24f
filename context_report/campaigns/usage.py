"""What model calls used, whichever way their provider reports it, and what that costs."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from context_report.campaigns.spec import Json
from context_report.errors import InputError
from context_report.models.protocol import Usage
from context_report.models.replies import count, message_usage

_LARGEST = 10**15


@dataclass(frozen=True)
class Amount:
    """A figure, or if it is not `exact`, the part of it that is known: a lower bound."""

    known: float = 0
    exact: bool = True

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.known + other.known, self.exact and other.exact)

    def to_dict(self) -> Json:
        return {"value": self.known, "atLeast": None} if self.exact else {"value": None, "atLeast": self.known}


UNKNOWN = Amount(0, exact=False)


def total(amounts: Iterable[Amount]) -> Amount:
    return sum(amounts, Amount())


def call(usage: Usage | None, source: str, model: str | None, revision: str | None = None) -> Json:
    """A call as the ledger has it. `source` says who counted."""
    return {"usage": usage and asdict(usage), "source": source, "model": model, "revision": revision}


def read_usage(given: Any) -> Usage:
    """From the form of Anthropic, of either OpenAI API, of Gemini, or our own."""
    usage = _usage(given) if isinstance(given, dict) and _all_counts(given) else None
    if usage is None:
        raise InputError("usage needs whole counts of input and output tokens, as a provider gives them")
    if (usage.cached_input_tokens or 0) > usage.input_tokens or (usage.reasoning_tokens or 0) > usage.output_tokens:
        raise InputError("usage has more cached or reasoning tokens than the totals of which they are a part")
    return usage


def _all_counts(given: Json) -> bool:
    numbers = [value for key, value in given.items() if key.endswith(("_tokens", "TokenCount")) and value is not None]
    return all(type(value) is int and 0 <= value < _LARGEST for value in numbers)


def _usage(given: Json) -> Usage | None:
    # A proxy may put Anthropic's names beside OpenAI's, whose `prompt_tokens` has the cached ones in it already.
    if "prompt_tokens" not in given and given.keys() & {"cache_read_input_tokens", "cache_creation_input_tokens"}:
        return message_usage(given)
    if "promptTokenCount" in given:  # Gemini counts thoughts and tools' prompts beside the rest.
        read, written = count(given, "promptTokenCount"), count(given, "candidatesTokenCount")
        thought, tools = count(given, "thoughtsTokenCount"), count(given, "toolUsePromptTokenCount")
        if read is None or written is None:
            return None
        return Usage(read + (tools or 0), written + (thought or 0), count(given, "cachedContentTokenCount"), thought)
    names = ("prompt_tokens", "completion_tokens") if "prompt_tokens" in given else ("input_tokens", "output_tokens")
    read, written = (count(given, name) for name in names)
    if read is None or written is None:
        return None
    cached = _first(
        given, (f"{names[0]}_details", "cached_tokens"), ("cached_input_tokens",), ("cache_read_input_tokens",)
    )
    details = [(f"{names[1]}_details", kind) for kind in ("reasoning_tokens", "thinking_tokens")]
    thought = _first(given, *details, ("reasoning_tokens",), ("reasoning_output_tokens",))
    # Some servers leave reasoning out of the completion, and only their total shows it.
    beside = max((count(given, "total_tokens") or 0) - read - written, 0)
    if beside and beside != thought and (thought or beside == cached):
        raise InputError("usage has a total_tokens that its input, output and reasoning do not add up to")
    return Usage(read, written + beside, cached, beside or thought)


def _first(given: Json, *paths: tuple[str, ...]) -> int | None:
    return next((found for path in paths if (found := count(given, *path)) is not None), None)


def tokens_of(each: Json, part: str | None = None) -> Amount:
    """All of a call's tokens, or one part of them. Cached and reasoning tokens are in the whole already."""
    usage = each["usage"]
    if usage is None or (part and usage[part] is None):
        return UNKNOWN
    return Amount(usage[part] if part else usage["input_tokens"] + usage["output_tokens"])


def money_of(each: Json, spec: Json) -> Amount:
    """If it is not known how much of the input was cached, the least that it can have cost."""
    usage, price = each["usage"], spec["prices"]["perMillionTokens"].get(each["model"])
    if tokens_of(each) == Amount():
        return Amount()
    if usage is None or price is None:
        return UNKNOWN
    read, cached, cached_price = usage["input_tokens"], usage["cached_input_tokens"], price.get("cachedInput")
    written = usage["output_tokens"] * price["output"]
    if cached is None and spec["policy"]["cache"] != "none" and cached_price != price["input"]:
        return Amount((read * min(price["input"], cached_price or 0) + written) / 1e6, exact=False)
    fresh = (read - (cached or 0)) * price["input"]
    return Amount((fresh + (cached or 0) * (cached_price or 0) + written) / 1e6, not cached or cached_price is not None)
