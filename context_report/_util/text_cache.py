"""Remembers what was worked out from recent texts, since each target reads the same files of a subject."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

_Result = TypeVar("_Result")

_MOST_TEXTS = 256
_LONGEST_TEXT = 100_000


def cached_by_text(function: Callable[[str], _Result]) -> Callable[[str], _Result]:
    """Cache a pure function of a text, in bounded memory. Callers share its result, and must not change it."""
    cached = lru_cache(_MOST_TEXTS)(function)

    @wraps(function)
    def look_up(text: str) -> _Result:
        return cached(text) if len(text) <= _LONGEST_TEXT else function(text)

    return look_up
