"""Exact counters, backed by a real vocabulary. They need the `tokenizers` extra."""

import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError, UnavailableError

# Listed here so that a missing extra can be told from a misspelt name.
TIKTOKEN_ENCODINGS = (
    "o200k_base",
    "o200k_harmony",
    "cl100k_base",
    "p50k_base",
    "p50k_edit",
    "r50k_base",
    "gpt2",
)

_SURROGATE = re.compile("[\ud800-\udfff]")

# tiktoken's pattern overflows its stack on a very long run of whitespace, so cut such a run into parts.
_LONG_BLANK = re.compile(r"(?<!\s)\s{100000,}")
_BLANK_PART = 1 << 16


def tiktoken_encodings() -> list[str]:
    """The encodings that we know of, and any more that the installed tiktoken and its plugins add."""
    try:
        installed = importlib.import_module("tiktoken").list_encoding_names()
    except UnavailableError:
        installed = []
    return list(dict.fromkeys([*TIKTOKEN_ENCODINGS, *installed]))


def tiktoken_counter(name: str) -> Callable[[str], int]:
    """Return a counter for one of tiktoken's encodings."""
    tiktoken = importlib.import_module("tiktoken")
    if name not in tiktoken.list_encoding_names():
        raise UnavailableError(f"this tiktoken has no encoding {name}; run: pip install --upgrade tiktoken")
    try:
        encoding = tiktoken.get_encoding(name)
    except Exception as error:  # What is raised depends on the HTTP library.
        raise UnavailableError(
            f"the vocabulary of {name} could not be fetched ({type(error).__name__}); load it once on a "
            "connected machine with TIKTOKEN_CACHE_DIR set to a folder, then copy that folder here and "
            "set TIKTOKEN_CACHE_DIR to it"
        ) from error

    def count(text: str) -> int:
        text = _well_formed(text)
        cuts = [cut for run in _LONG_BLANK.finditer(text) for cut in range(*run.span(), _BLANK_PART)]
        spans = zip([0, *cuts], [*cuts, len(text)], strict=True)
        return sum(len(encoding.encode_ordinary(text[start:end])) for start, end in spans)

    return count


def hub_counter(name: str) -> Callable[[str], int]:
    """Return a counter for a tokenizer on the Hugging Face hub."""
    importlib.import_module("tokenizers")
    hub = importlib.import_module("huggingface_hub")
    try:
        path = hub.hf_hub_download(name, "tokenizer.json")
    except Exception as error:  # What is raised depends on the version and on its HTTP library.
        raise UnavailableError(
            f"the tokenizer.json of {name} could not be fetched from Hugging Face ({type(error).__name__}); "
            "check the name, set HF_TOKEN if the model is gated, or give the path of a local tokenizer.json"
        ) from error
    return file_counter(Path(path))


def file_counter(path: Path) -> Callable[[str], int]:
    """Return a counter for a tokenizer file on disk."""
    tokenizers = importlib.import_module("tokenizers")
    try:
        encoder = _encoder(tokenizers.Tokenizer.from_file(str(path)))
    except Exception as error:  # Before 1.0, tokenizers raises a bare Exception.
        raise InputError(f"{path}: not a tokenizer.json that tokenizers can load: {error}") from error

    def count(text: str) -> int:
        try:
            return len(encoder.encode(_well_formed(text), add_special_tokens=False).ids)
        except Exception as error:
            raise InputError(f"{path}: this tokenizer cannot encode the text: {error}") from error

    return count


def _encoder(tokenizer: Any) -> Any:
    """Turn off truncation and padding. Since tokenizers 1.0, only a compiled tokenizer encodes."""
    if hasattr(tokenizer, "compile"):
        tokenizer.truncation = tokenizer.padding = None
        return tokenizer.compile()
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _well_formed(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
