"""The parts of a Markdown text that are prose and not code."""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_IMPORT = re.compile(r"(?:^|\s)@((?:\\ |[^\s\\])+)")


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable("escape")


def _inline(text: str, *, tables: bool) -> Iterator[tuple["Token", int]]:
    in_table = False
    for block in _parser().parse(text):
        in_table = block.type == "table_open" or (in_table and block.type != "table_close")
        line = block.map[0] + 1 if block.map else 1
        for token in block.children or () if tables or not in_table else ():
            line += token.type in ("softbreak", "hardbreak")
            yield token, line


def imports(text: str) -> Iterator[tuple[str, int]]:
    """Each `@path` outside code, comments and tables, with its line."""
    for token, line in _inline(text, tables=False) if "@" in text else ():
        for match in _IMPORT.finditer(token.content) if token.type == "text" else ():
            if path := match[1].replace("\\ ", " ").partition("#")[0].rstrip(".,"):
                yield path, line


def links(text: str) -> Iterator[tuple[str, int]]:
    for token, line in _inline(text, tables=True):
        if token.type == "link_open":
            yield str(token.attrs["href"]), line


def without_comments(text: str) -> str:
    """The text less its HTML comment blocks. Comments in code stay."""
    if "<!--" not in text:
        return text
    lines = text.split("\n")
    for block in reversed(_parser().parse(text)):
        if block.type == "html_block" and block.map and block.content.lstrip().startswith("<!--"):
            _, closed, after = block.content.partition("-->")
            if closed:
                lines[block.map[0] : block.map[1]] = [after.strip()] if after.strip() else []
    return "\n".join(lines)
