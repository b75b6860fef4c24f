"""Finds the parts of a Markdown text that are not code: its plain lines, `@path` imports and comments."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from context_report._util.text_cache import cached_by_text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Past these sizes a full parse can take minutes, so the text is read line by line.
_MOST_PARSED_CHARACTERS = 150_000
_LONGEST_PARSED_LINE = 5_000

_IMPORT = re.compile(r"(?:^|\s)@((?:\\ |[^\s\\])++)")
_FENCE = re.compile(r"\s*+(?:[-*>] )?(`{3,}+|~{3,}+)([^`]*)")
_CODE_SPAN = re.compile(r"`[^`]*+`")


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable("escape")


def _is_small_enough(text: str) -> bool:
    return len(text) <= _MOST_PARSED_CHARACTERS and max(map(len, text.split("\n"))) <= _LONGEST_PARSED_LINE


def unfenced_lines(text: str) -> Iterator[tuple[str, int]]:
    """Yield each line outside fenced code, with its number."""
    fence = ""
    for number, line in enumerate(text.split("\n"), 1):
        mark = _FENCE.fullmatch(line) if "```" in line or "~~~" in line else None
        if not fence and mark:
            fence = mark[1]
        elif not fence:
            yield line, number
        elif mark and mark[1].startswith(fence) and not mark[2].strip():
            fence = ""


def without_code_spans(line: str) -> str:
    """Return the line with its inline code emptied."""
    return _CODE_SPAN.sub("``", line)


def _texts(text: str) -> Iterator[tuple[str, int]]:
    """Yield the runs of text outside code, comments and tables, each with its line."""
    if not _is_small_enough(text):
        yield from ((without_code_spans(line), number) for line, number in unfenced_lines(text) if "@" in line)
        return
    in_table = False
    for block in _parser().parse(text):
        in_table = block.type == "table_open" or (in_table and block.type != "table_close")
        if in_table:
            continue
        line = block.map[0] + 1 if block.map else 1
        for token in block.children or ():
            if token.type in ("softbreak", "hardbreak"):
                line += 1
            elif token.type == "text":
                yield token.content, line


@cached_by_text
def imports(text: str) -> Mapping[str, int]:
    """Return each `@path` in the text, with the first line that has it."""
    if "@" not in text:
        return {}
    found: dict[str, int] = {}
    for run, line in _texts(text):
        for written in _IMPORT.findall(run):
            path = written.replace("\\ ", " ").partition("#")[0].rstrip(".,:;!?)")
            if path:
                found.setdefault(path, line)
    return found


def without_comments(text: str) -> str:
    """Return the text without its HTML comment blocks. Comments in code stay."""
    if "<!--" not in text or not _is_small_enough(text):
        return text
    lines = text.split("\n")
    for block in reversed(_parser().parse(text)):
        if block.type == "html_block" and block.map and block.content.lstrip().startswith("<!--"):
            _, closed, after = block.content.partition("-->")
            if closed:
                lines[block.map[0] : block.map[1]] = [after.strip()] if after.strip() else []
    return "\n".join(lines)
