"""Holds the pieces of a report in GitHub's Markdown: text that stays text, and sections that fit one comment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from context_report._util.text import markdown_text, one_line

MAX_BYTES = 65_000
_RESERVED = 2_000  # For the notices of what was left out.
MAX_TEXT = 700
MAX_NAME = 160
# GitHub finds mentions, references, addresses and emoji after it has undone backslashes, but never in code.
_AUTOLINKED_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|:[a-z_+-][\w+-]*:|:(100|1234):|[0-9a-f]{7}", re.IGNORECASE)
_BETWEEN_WORDS = re.compile(r"([\s`|\\]+)")


@dataclass(frozen=True)
class Section:
    """A part of the report. Its items can be left out from the end, and `noun` names them in the notice of that."""

    opening: str
    items: Sequence[str]
    noun: str
    closing: str = ""

    @property
    def size(self) -> int:
        """The bytes that it takes with all of its items."""
        return sum(len(part.encode()) for part in (self.opening, *self.items, self.closing))


def fit_comment(heading: str, sections: Sequence[Section], whole: str = "html") -> str:
    """Join the sections in at most `MAX_BYTES`. Each says how many items it left out, which the format `whole` has."""
    sections = [section for section in sections if section.items]
    room = MAX_BYTES - _RESERVED - len(heading.encode())
    # The smallest get their share first, so that a flood of findings cannot crowd out what was not measured.
    smallest_first = sorted(range(len(sections)), key=lambda index: sections[index].size)
    texts = [""] * len(sections)
    for done, index in enumerate(smallest_first):
        texts[index] = _fit(sections[index], room // (len(sections) - done), whole)
        room -= len(texts[index].encode())
    return "\n".join([heading, *texts])


def _fit(section: Section, room: int, whole: str) -> str:
    """Return a section with as many of its items as fit in `room` bytes."""
    room -= len((section.opening + section.closing).encode())
    kept = []
    for item in section.items:
        room -= len(item.encode())
        if room < 0:
            break
        kept.append(item)
    text = section.opening + "".join(kept) + section.closing
    left_out = len(section.items) - len(kept)
    if left_out:
        text += (
            f"\n**Left out to fit a comment: {left_out:,} of {len(section.items):,} {section.noun}.** "
            f"`--format {whole}` has them all.\n"
        )
    return text


def folded(summary: str, items: Sequence[str], noun: str) -> Section:
    """Return a section that shows only its summary until it is opened."""
    return Section(f"<details><summary>{summary}</summary>\n\n", items, noun, "\n</details>\n")


def table_line(*cells: str) -> str:
    """Return a line of a table whose cells are Markdown already."""
    return f"| {' | '.join(cells)} |\n"


def clipped(text: str, limit: int) -> str:
    """Return a text on one line, and cut it if it is longer than the limit."""
    text = one_line(text)
    return text if len(text) <= limit else f"{text[:limit]}… (cut)"


def escaped(text: str, limit: int = MAX_TEXT) -> str:
    """Escape a text for anywhere but the start of a line."""
    words = _BETWEEN_WORDS.split(clipped(text, limit))
    return "".join(f"`{word}`" if _AUTOLINKED_WORD.search(word) else markdown_text(word) for word in words)


def as_code(text: str, limit: int = MAX_NAME) -> str:
    """Set a text as code. It is safe outside a table, and in one only if it has no bar, like a row's name."""
    text = clipped(text, limit).strip() or "(empty)"
    if "`" in text:
        return f"“{escaped(text, limit * 2)}”"
    return f"`{text}`"
