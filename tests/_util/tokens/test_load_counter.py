import json
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import pytest

from context_report._util.errors import InputError, UnavailableError
from context_report._util.tokens import DEFAULT_TOKENIZER, V01_TOKENIZER, load_counter

VECTORS = json.loads((Path(__file__).parents[2] / "vectors" / "tokens.json").read_text(encoding="utf-8"))

# One token a word, with all that a counter must turn off: truncation, padding and an added start token.
TOKENIZER: dict[str, Any] = {
    "version": "1.0",
    "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
    "padding": {
        "strategy": {"Fixed": 4},
        "direction": "Right",
        "pad_to_multiple_of": None,
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "?",
    },
    "added_tokens": [],
    "normalizer": None,
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "post_processor": {"type": "BertProcessing", "sep": ["?", 0], "cls": ["?", 0]},
    "decoder": None,
    "model": {
        "type": "WordPiece",
        "vocab": {"?": 0, "a": 1},
        "unk_token": "?",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
}


@pytest.fixture(autouse=True)
def _forget_counters() -> Iterator[None]:
    load_counter.cache_clear()
    yield
    load_counter.cache_clear()


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    (tmp_path / "tokenizer.json").write_text(json.dumps(TOKENIZER), encoding="utf-8")
    return tmp_path


def offline(*_: object) -> NoReturn:
    raise ConnectionError


@pytest.mark.parametrize("case", VECTORS["texts"], ids=lambda case: ascii(case["text"]))
def test_the_v01_counter_matches_the_vectors(case: dict[str, Any]) -> None:
    assert load_counter(V01_TOKENIZER)(case["text"]) == case["count"]


@pytest.mark.parametrize("name", [DEFAULT_TOKENIZER, V01_TOKENIZER])
def test_built_in_counters_take_empty_text_and_lone_surrogates(name: str) -> None:
    assert load_counter(name)("") == 0
    assert load_counter(name)("a \ud800 \udcff") >= 3


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("o200k", "Did you mean o200k_base"),
        ("Estimate", "Did you mean estimate-v1"),
        ("", "unknown tokenizer"),
        ("a\0b", "unknown tokenizer"),
        ("./absent", "no such file"),
        ("absent/tokenizer.json", "no such file"),
    ],
)
def test_a_name_that_is_no_tokenizer_is_refused(name: str, words: str) -> None:
    with pytest.raises(InputError, match=words):
        load_counter(name)


def test_a_folder_must_hold_a_tokenizer(tmp_path: Path) -> None:
    with pytest.raises(InputError, match=r"tokenizer\.json: no such file"):
        load_counter(str(tmp_path))


def test_a_missing_extra_names_its_install_command(uninstall, folder: Path) -> None:
    uninstall("tiktoken", "tokenizers", "huggingface_hub")
    for name in "o200k_base", "owner/model", str(folder):
        with pytest.raises(UnavailableError, match=r'pip install .*\[tokenizers\]"'):
            load_counter(name)


@pytest.mark.parametrize(
    ("name", "words"),
    [("o200k_base", "TIKTOKEN_CACHE_DIR"), ("cl100k_base", "upgrade"), ("owner/model", "local tokenizer")],
)
def test_a_missing_vocabulary_says_how_to_supply_it(monkeypatch: pytest.MonkeyPatch, name: str, words: str) -> None:
    tiktoken = SimpleNamespace(list_encoding_names=lambda: ["o200k_base"], get_encoding=offline)
    monkeypatch.setitem(sys.modules, "tiktoken", tiktoken)
    monkeypatch.setitem(sys.modules, "tokenizers", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=offline))
    with pytest.raises(UnavailableError, match=words):
        load_counter(name)


def test_tiktoken_counts_any_text_as_ordinary_text(monkeypatch: pytest.MonkeyPatch) -> None:
    tiktoken = pytest.importorskip("tiktoken")
    one_token_a_byte = tiktoken.Encoding(
        "bytes",
        pat_str=r"\s+(?!\S)|\s+|\S+",
        mergeable_ranks={bytes([byte]): byte for byte in range(256)},
        special_tokens={"<|endoftext|>": 256},
    )
    monkeypatch.setattr(tiktoken, "get_encoding", lambda _: one_token_a_byte)
    count = load_counter("o200k_base")
    assert count is load_counter("o200k_base")
    assert [count(text) for text in ("", "<|endoftext|>", "\ud800")] == [0, 13, 3]
    assert count("x" + " " * 1_100_000 + "x") == 1_100_002


def test_a_hugging_face_tokenizer_counts_only_the_text(monkeypatch: pytest.MonkeyPatch, folder: Path) -> None:
    pytest.importorskip("tokenizers")
    file = str(folder / "tokenizer.json")
    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=lambda *_: file))
    for name in str(folder), file, "owner/model":
        assert [load_counter(name)(text) for text in ("", "a", "a \ud800", "a " * 9)] == [0, 1, 2, 9]


def test_a_file_that_is_no_tokenizer_is_refused(folder: Path) -> None:
    pytest.importorskip("tokenizers")
    (folder / "tokenizer.json").write_text("[]", encoding="utf-8")
    with pytest.raises(InputError, match=r"not a tokenizer\.json"):
        load_counter(str(folder))
