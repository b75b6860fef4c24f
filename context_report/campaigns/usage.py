"""What model calls used, whichever way their provider reports it, and what that costs."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from context_report._util.errors import InputError
from context_report.campaigns.spec import Json
from context_report.llm.protocol import Usage
from context_report.llm.replies import count, inclusive_usage, message_usage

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
    """A call as the ledger has it. `source` says who counted. Counts that cannot be true are unknown."""
    counts = asdict(usage) if usage and _is_possible(usage) else None
    return {"usage": counts, "source": source, "model": model, "revision": revision}


def read_usage(given: Any) -> Usage:
    """From the form of Anthropic, of either OpenAI API, of Gemini, or our own."""
    usage = _usage(given) if isinstance(given, dict) and _all_counts(given) else None
    if usage is None:
        raise InputError("usage needs whole counts of input and output tokens that add up to any total_tokens")
    if not _is_possible(usage):
        raise InputError("usage has more cached or reasoning tokens than the totals of which they are a part")
    return usage


def _is_possible(usage: Usage) -> bool:
    if not _all_counts(asdict(usage)) or None in (usage.input_tokens, usage.output_tokens):
        return False
    return (usage.cached_input_tokens or 0) <= usage.input_tokens and (
        usage.reasoning_tokens or 0
    ) <= usage.output_tokens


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
    return inclusive_usage(given)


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
