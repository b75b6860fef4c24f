"""Formats a DataFrame as CSV, JSON or Markdown. Text from a statement stays text in every format."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from context_report._util.errors import InputError
from context_report._util.text import markdown_table, markdown_text, one_line
from context_report.analysis.columns import plain_values

_Lines = Sequence[Sequence[Any]]

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def format_table(frame: pd.DataFrame, format: str) -> str:
    """Return `frame` as `csv`, `json` or `markdown`. A missing value is an empty cell, or null."""
    if format not in _WRITERS:
        raise InputError(f"{format!r} is not a table format; use one of {', '.join(_WRITERS)}")
    return _WRITERS[format]([str(name) for name in frame.columns], plain_values(frame))


def _cell(value: object, escape: Callable[[str], str]) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    return escape(one_line(value))


def _escape_formula(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _csv(names: list[str], lines: _Lines) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([_cell(value, _escape_formula) for value in line] for line in (names, *lines))
    return out.getvalue()


def _json(names: list[str], lines: _Lines) -> str:
    objects = ",\n".join(json.dumps(dict(zip(names, line, strict=True)), allow_nan=False) for line in lines)
    return f"[\n{objects}\n]\n" if lines else "[]\n"


def _markdown(names: list[str], lines: _Lines) -> str:
    heads, *cells = ([_cell(value, markdown_text) for value in line] for line in (names, *lines))
    return markdown_table(heads, cells)


_WRITERS = {"csv": _csv, "json": _json, "markdown": _markdown}
