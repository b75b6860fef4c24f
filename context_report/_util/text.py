"""Makes other people's text safe to show in a terminal and in Markdown, and short enough for a message."""

import re
from collections.abc import Iterable, Sequence

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Markup, and what GitHub turns into a link or a mention. An underscore inside a word is neither.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def encodable(text: str) -> str:
    """Spell out the lone surrogates that stand for bytes which were not UTF-8, as in a file name."""
    return _SURROGATE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def printable(value: object) -> str:
    """Return the text with every character that a terminal would obey spelled out."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], encodable(str(value)))


def one_line(value: object) -> str:
    """Return printable text that also has no Unicode line break."""
    return printable(value).replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 file" or "1,200 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def markdown_text(value: object) -> str:
    """Escape text so that Markdown shows it as written."""
    return _MARKUP.sub(r"\\\g<0>", one_line(value))


def markdown_table(names: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table. The cells must be Markdown already."""
    return "".join(f"| {' | '.join(line)} |\n" for line in (names, ["---"] * len(names), *lines))


def some(names: Sequence[str], most: int = 4) -> str:
    """Join the first few names, and say how many more there are."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def short(text: object, most: int = 80) -> str:
    """Make a name or value one short line, for a message."""
    line = " ".join(str(text)[: most * 4].split())
    return line if len(line) <= most else line[: most - 1] + "…"
