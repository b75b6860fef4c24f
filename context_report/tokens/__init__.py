"""Token counters, chosen by name. The two built-in ones need no download and no extra."""

import re
from collections.abc import Callable
from functools import cache

from context_report.tokens.estimate import estimate_tokens

__all__ = ["DEFAULT_TOKENIZER", "V01_TOKENIZER", "load_counter"]

DEFAULT_TOKENIZER = "estimate-v1"
V01_TOKENIZER = "approx-regex-v1"

_V01_TOKEN = re.compile(r"\w+|[^\w\s]")


def _count_v01(text: str) -> int:
    return len(_V01_TOKEN.findall(text))


_BUILT_IN: dict[str, Callable[[str], int]] = {DEFAULT_TOKENIZER: estimate_tokens, V01_TOKENIZER: _count_v01}


@cache
def load_counter(name: str) -> Callable[[str], int]:
    """Return the function that counts the tokens of a text with the tokenizer `name`."""
    return _BUILT_IN[name]
