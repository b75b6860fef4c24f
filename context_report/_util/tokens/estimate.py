"""estimate-v1: the o200k_base token count of a text, estimated without its vocabulary.

The text is cut where o200k cuts it before merging bytes: into words, digit groups, punctuation and
whitespace. A piece costs the sum of the fitted weights of its features, and at least one token.

Statements record counts under this counter's name, so any change to a count needs a new name. For the
same reason the arithmetic is in integers, and nothing here consults the interpreter's Unicode tables.
"""

import json
import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import repeat
from operator import add
from pathlib import Path
from typing import Any

from context_report._util.text_cache import cached_by_text

#: The weights are in hundredths of a token.
SCALE = 100

_BLANK = r" \t\r\n\f\v"
_SYMBOL = (
    r"\x80-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u0965\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u303f"
    r"\u30fb\ud800-\uf8ff\ufe10-\ufe6f\ufeff-\uff20\uff3b-\uff40\uff5b-\uff65\uffe0-\uffff"
    r"\U0001f000-\U0001faff"
)
_PUNCTUATION = rf"\x00-\x08\x0e-\x1f!-/:-@\[-`{{-\x7f{_SYMBOL}"
_LOWER = rf"[^A-Z0-9{_BLANK}{_PUNCTUATION}]"  # A letter outside ASCII is treated as lower case.

# Every repeat is bounded, which keeps the time linear and the cached pieces small.
_PIECE = re.compile(
    rf"[ \t{_PUNCTUATION}]?(?:[A-Z]{{1,256}}{_LOWER}{{0,256}}|{_LOWER}{{1,256}})(?:'(?:[stmd]|re|ve|ll))?"
    r"|[0-9]{1,3}"
    rf"| ?[{_PUNCTUATION}]{{1,256}}[\r\n/]{{0,16}}"
    rf"|[{_BLANK}]{{0,255}}[\r\n]"
    rf"|[{_BLANK}]{{1,256}}(?![^{_BLANK}])"
    rf"|[{_BLANK}]"
)

# Rules and padding merge into long tokens, at a rate that depends on the one or two characters repeated.
_RUN = re.compile(r"([\x00-\x7f\xa0\u200b\u2014\u2026\u2500\u2501\u2550\u2588\u3000]{1,2}?)\1{4,}")
_RUN_KEPT = 4
_RUN_STEP = 8

# The first range that holds a character names its class.
_CLASSES = (
    ("lower", "a", "z"),
    ("upper", "A", "Z"),
    ("digit", "0", "9"),
    ("space", " ", " "),
    ("break", "\t", "\r"),
    ("mark", "\x00", "\x7f"),
    ("latin", "\x80", "\u036f"),
    ("alphabet", "\u0370", "\u07ff"),
    ("abugida", "\u0800", "\u1dff"),
    ("kana", "\u3040", "\u30ff"),
    ("han", "\u4e00", "\u9fff"),
    ("hangul", "\uac00", "\ud7a3"),
)
_EDGE = "\0"
_LONGEST_SHAPE = 16
_MOST_COSTS_KEPT = 1 << 16


@cached_by_text
def estimate_tokens(text: str) -> int:
    """Estimate how many o200k_base tokens a text has."""
    total = sum(map(_PIECE_COSTS.__getitem__, pieces(text)))
    return (total + SCALE // 2) // SCALE


def pieces(text: str) -> list[str]:
    """Cut a text into the pieces that no o200k token reaches across."""
    return _PIECE.findall(text)


def features(piece: str) -> list[str]:
    """Describe a piece by its runs, shape, Unicode blocks, and sequences of one to three characters."""
    found, piece = _outline(piece)
    edged = _EDGE + piece + _EDGE
    pairs = list(map(add, edged, edged[1:]))
    return [*found, *piece, *pairs, *map(add, pairs, edged[2:])]


def _outline(piece: str) -> tuple[list[str], str]:
    """The features of a piece as a whole, and the piece with its runs cut short."""
    found: list[str] = []
    if _RUN.search(piece):
        for run in _RUN.finditer(piece):
            found += [f"run {run[1]}", f"run of {len(run[1])}"] * (len(run[0]) // _RUN_STEP)
        piece = _RUN.sub(r"\1" * _RUN_KEPT, piece)
    shape = " ".join(map(character_class, piece[:2] + piece[-1]))
    found.append(f"shape {shape} {min(len(piece), _LONGEST_SHAPE)}")
    if not piece.isascii():
        found += [name for character in piece for name in _origin(character)]
    return found, piece


@lru_cache(maxsize=1 << 13)
def character_class(character: str) -> str:
    """Return the class of characters whose weight applies to this one."""
    return next((name for name, first, last in _CLASSES if first <= character <= last), "other")


@lru_cache(maxsize=1 << 13)
def _origin(character: str) -> tuple[str, ...]:
    """Features that price a character with no weight of its own: its UTF-8 length and its block."""
    code = ord(character)
    if code < 0x80:
        return ()
    return f"bytes {2 + (code >= 0x800) + (code >= 0x10000)}", f"block {code & ~0x7F:04x}"


def _cost(piece: str) -> int:
    """The weights of `features(piece)`, summed a character at a time, since pieces share most of their sequences."""
    found, piece = _outline(piece)
    edged = _EDGE + piece + _EDGE
    whole = sum(map(_weights().get, (*found, edged[-2:]), repeat(0)))
    return max(SCALE, whole + sum(map(_CHARACTER_COSTS.__getitem__, zip(edged, piece, edged[2:], strict=False))))


def _character_cost(trio: tuple[str, str, str]) -> int:
    (before, character, after), weight = trio, _weights().get
    return weight(character, 0) + weight(before + character, 0) + weight(before + character + after, 0)


class _Costs(dict[Any, int]):
    """What a function gave lately. Nearly every look-up hits, and takes `lru_cache` twice as long."""

    def __init__(self, cost: Callable[[Any], int]) -> None:
        self._cost = cost

    def __missing__(self, key: Any) -> int:
        if len(self) >= _MOST_COSTS_KEPT:
            self.clear()
        cost = self[key] = self._cost(key)
        return cost


_PIECE_COSTS, _CHARACTER_COSTS = _Costs(_cost), _Costs(_character_cost)


@cache
def _weights() -> dict[str, int]:
    text = Path(__file__).with_name("estimate-v1.json").read_text(encoding="utf-8")
    return {feature: int(weight) for weight, group in json.loads(text).items() for feature in group}
