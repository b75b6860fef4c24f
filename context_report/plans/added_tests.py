"""Tells tests that were added after the seal from changes to the sealed ones."""

import ast
import io
import re
import tokenize
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from context_report.statement.digests import json_digest

_TEST_FILE = re.compile(r"(^|/)((test_[^/]*|[^/]*(_test|\.test|\.spec|Tests?))\.\w+|[^/]*_spec\.rb)\Z")
_NOT_PYTHON = (OSError, SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError)


@dataclass(frozen=True)
class Outline:
    """A Python test file with its layout taken away, and the names of its tests and imports."""

    sha256: str
    names: list[str]


def is_test_file(path: str) -> bool:
    """Tell whether a file is named as the usual runners expect tests to be, such as `test_a.py` or `a.test.js`."""
    return bool(_TEST_FILE.search(path))


def outline_of(file: Path) -> Outline | None:
    """Return the outline of a Python file, or None if it cannot be parsed."""
    try:
        source = file.read_bytes()
        return Outline(_digest(source), sorted({name for name, _ in _addable(ast.parse(source).body)}))
    except _NOT_PYTHON:
        return None


def without_additions(file: Path, sealed: Outline) -> bytes | None:
    """Return a file's text less its new tests and imports, or None if what is left is not what was sealed."""
    try:
        source = file.read_bytes()
        added = set(_added_lines(ast.parse(source), set(sealed.names)))
        rest = b"".join(line for number, line in enumerate(source.splitlines(keepends=True), 1) if number not in added)
        return rest if _digest(rest) == sealed.sha256 else None
    except _NOT_PYTHON:
        return None


def _addable(body: list[ast.stmt], scope: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Yield each test function, test class and import of a module or class, with a name for it."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield scope + ast.unparse(node), node
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            yield scope + node.name, node
        elif isinstance(node, ast.ClassDef):
            if "Test" in node.name:
                yield scope + node.name, node
            yield from _addable(node.body, f"{scope}{node.name}.")


def _added_lines(module: ast.Module, sealed: Container[str]) -> Iterator[int]:
    for name, node in _addable(module.body):
        if name not in sealed:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            yield from range(first, (node.end_lineno or first) + 1)


def _digest(source: bytes) -> str:
    """Digest code and its comments. Comments count because linters, type checkers and coverage obey them."""
    tokens = tokenize.tokenize(io.BytesIO(source).readline)
    comments = [token.string.strip("# \t") for token in tokens if token.type == tokenize.COMMENT]
    return json_digest([ast.unparse(ast.parse(source)), comments])
