"""Reads the token usage of model calls, in whichever form their provider reports it, and prices it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

from context_report._util.errors import InputError
from context_report.campaigns.spec import Json
from context_report.llm.protocol import Usage
from context_report.llm.replies import count, inclusive_usage, message_usage

_LARGEST = 10**15


@dataclass(frozen=True)
class Amount:
    """A figure. If it is not `exact`, `known` is the part that is known, and so a lower bound."""

    known: float = 0
    exact: bool = True

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.known + other.known, self.exact and other.exact)

    def to_dict(self) -> Json:
        """Return the amount as a report gives it: a `value` if it is exact, and else `atLeast`."""
        return {"value": self.known, "atLeast": None} if self.exact else {"value": None, "atLeast": self.known}


UNKNOWN = Amount(0, exact=False)


def total(amounts: Iterable[Amount]) -> Amount:
    """Add amounts up. The sum is exact only if each of them is."""
    return sum(amounts, Amount())


class ModelCall(TypedDict):
    """One call to a model, as the ledger stores it."""

    usage: Json | None
    """The fields of a `Usage`, or None if they are unknown."""
    source: str
    """Who counted the tokens, or why nobody did."""
    model: str | None
    revision: str | None


def model_call(usage: Usage | None, source: str, model: str | None, revision: str | None = None) -> ModelCall:
    """Build the record of a call. Counts that cannot be true are recorded as unknown."""
    counts = asdict(usage) if usage and _is_possible(usage) else None
    return {"usage": counts, "source": source, "model": model, "revision": revision}


def read_usage(given: Any) -> Usage:
    """Read usage in the form of Anthropic, of either OpenAI API, of Gemini, or in our own."""
    usage = _usage(given) if isinstance(given, dict) and _all_counts(given) else None
    if usage is None:
        raise InputError("usage needs whole counts of input and output tokens that add up to any total_tokens")
    if not _is_possible(usage):
        raise InputError("usage has more cached or reasoning tokens than the totals of which they are a part")
    return usage


def _is_possible(usage: Usage) -> bool:
    if not _all_counts(asdict(usage)) or None in (usage.input_tokens, usage.output_tokens):
        return False
    cached = usage.cached_input_tokens or 0
    reasoning = usage.reasoning_tokens or 0
    return cached <= usage.input_tokens and reasoning <= usage.output_tokens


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


def tokens_of(call: ModelCall, part: str | None = None) -> Amount:
    """Return all of a call's tokens, or one part of them. The whole includes the cached and reasoning tokens."""
    usage = call["usage"]
    if usage is None:
        return UNKNOWN
    if not part:
        return Amount(usage["input_tokens"] + usage["output_tokens"])
    return UNKNOWN if usage[part] is None else Amount(usage[part])


def money_of(call: ModelCall, spec: Json) -> Amount:
    """Price a call. If the cached share of its input, or the price of that, is unknown, this is a lower bound."""
    usage, price = call["usage"], spec["prices"]["perMillionTokens"].get(call["model"])
    if tokens_of(call) == Amount():
        return Amount()
    if usage is None or price is None:
        return UNKNOWN
    read, cached = usage["input_tokens"], usage["cached_input_tokens"]
    cached_price = price.get("cachedInput")
    output_cost = usage["output_tokens"] * price["output"]
    if cached is None and spec["policy"]["cache"] != "none" and cached_price != price["input"]:
        lowest_price = min(price["input"], cached_price or 0)
        return Amount((read * lowest_price + output_cost) / 1e6, exact=False)
    cached = cached or 0
    input_cost = (read - cached) * price["input"] + cached * (cached_price or 0)
    return Amount((input_cost + output_cost) / 1e6, exact=not cached or cached_price is not None)
