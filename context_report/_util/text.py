"""Other people's text, made safe to show: it stays text in a terminal and in Markdown."""

import re
from collections.abc import Iterable, Sequence

from context_report._util.files import encodable

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Markup, and what GitHub turns into a link or a mention. An underscore inside a word is neither.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def printable(value: object) -> str:
    """Text from a statement, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], encodable(str(value)))


def one_line(value: object) -> str:
    return printable(value).replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def markdown_text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(value))


def markdown_table(names: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Its cells are Markdown already."""
    return "".join(f"| {' | '.join(line)} |\n" for line in (names, ["---"] * len(names), *lines))


def some(names: Sequence[str], most: int = 4) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def short(text: object, most: int = 80) -> str:
    """A subject's name or value, made one short line for a message."""
    line = " ".join(str(text)[: most * 4].split())
    return line if len(line) <= most else line[: most - 1] + "…"
