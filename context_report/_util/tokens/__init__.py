"""Token counters, chosen by name. The two built-in ones need no download and no extra."""

import difflib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.tokens import vocabularies
from context_report._util.tokens.estimate import estimate_tokens

__all__ = ["DEFAULT_TOKENIZER", "V01_TOKENIZER", "load_counter"]

DEFAULT_TOKENIZER = "estimate-v1"
V01_TOKENIZER = "approx-regex-v1"

_V01_TOKEN = re.compile(r"\w+|[^\w\s]")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def _count_v01(text: str) -> int:
    return len(_V01_TOKEN.findall(text))


_BUILT_IN: dict[str, Callable[[str], int]] = {DEFAULT_TOKENIZER: estimate_tokens, V01_TOKENIZER: _count_v01}


@cache
def load_counter(name: str) -> Callable[[str], int]:
    """Return the function that counts the tokens of a text with the tokenizer `name`.

    The name is tried as a built-in counter, a tiktoken encoding, a `tokenizer.json` or a folder that
    holds one, and a Hugging Face `owner/model`, in that order.
    """
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    encodings = vocabularies.tiktoken_encodings()
    if name in encodings:
        return vocabularies.tiktoken_counter(name)
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        path = os.path.join(path, "tokenizer.json")
    if os.path.isfile(path):
        return vocabularies.file_counter(Path(path))
    if path.endswith(".json") or name.startswith((".", "/", "~")):
        raise InputError(f"{path}: no such file; give a tokenizer.json or a folder that holds one")
    if _HUB_NAME.fullmatch(name):
        return vocabularies.hub_counter(name)
    close = difflib.get_close_matches(name.lower(), [*_BUILT_IN, *encodings], n=1)
    guess = f" Did you mean {close[0]}?" if close else ""
    raise InputError(
        f"unknown tokenizer {name!r}.{guess} Use {DEFAULT_TOKENIZER}, {V01_TOKENIZER}, a tiktoken encoding "
        "such as o200k_base, a Hugging Face owner/model, or the path of a tokenizer.json"
    )
