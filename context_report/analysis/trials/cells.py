"""Reads the cells of a tidy table as people and spreadsheets write them, or says which one cannot be read."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from context_report._util.errors import InputError
from context_report._util.text import short

Column = Any
"""A `pyarrow.ChunkedArray`."""

NUMBERS = ("score", "cost_usd", "seconds")
COUNTS = ("input_tokens", "output_tokens", "tokens")

_UNKNOWN = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "unknown", "-", "\u2013", "\u2014")
_YES = ("true", "yes", "y", "pass", "passed", "wahr", "vrai", "verdadero")
_NO = ("false", "no", "n", "fail", "failed", "falsch", "faux", "falso")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
_DECORATION = r"[\s\x{a0}\x{202f}$'\x{2019}]"
_GROUPED = {mark: rf"^[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d+)?$" for mark in ",."}


@dataclass(frozen=True)
class Cells:
    """A table's columns by their plain names. `rows` has the number that the user sees beside each row."""

    columns: Mapping[str, Column]
    rows: NDArray[np.int64]
    origin: str

    def refuse(self, name: str, wrong: NDArray[np.bool_], expected: str) -> NoReturn:
        """Raise `InputError` for the first cell of a column that is `wrong`."""
        at = int(wrong.argmax())
        value = self.columns[name][at].as_py()
        shown = "empty" if value is None or not str(value).strip() else f'"{short(value, 40)}"'
        raise InputError(f"{self.origin}: row {self.rows[at]}: its {name} is {shown}; {expected}")

    def text(self, name: str) -> "pd.Series[Any]":
        """Return a column as categorical text, with no space around it. An empty cell is missing."""
        coded = pc.dictionary_encode(self.columns[name]).combine_chunks()
        names = pc.utf8_trim_whitespace(_composed(pc.cast(coded.dictionary, pa.string())))
        distinct = pc.dictionary_encode(pc.if_else(pc.equal(names, ""), None, names))
        codes = pc.fill_null(distinct.indices.take(coded.indices), -1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(distinct.dictionary.to_pandas(), dtype="string")))

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Return a column as floats, with NaN for what is unknown. Yes is 1 and no is 0."""
        column = self.columns[name]
        if not _is_text(column):
            return _floats(column)
        if not self._may_group_with_points(name):
            try:
                return _floats(pc.if_else(pc.equal(column, ""), None, column))
            except pa.ArrowInvalid:
                pass  # Some cell is more than plain digits, and those take ten times as long to read.
        coded = pc.dictionary_encode(column).combine_chunks()
        text = pc.utf8_lower(pc.replace_substring_regex(pc.cast(coded.dictionary, pa.string()), _DECORATION, ""))
        for spellings, meaning in ((_UNKNOWN, None), (_YES, "1"), (_NO, "0")):
            text = pc.if_else(pc.is_in(text, pa.array(spellings)), pa.scalar(meaning, pa.string()), text)
        divisor = pc.if_else(pc.ends_with(text, "%"), 100.0, 1.0)
        text = self._with_decimal_point(name, pc.utf8_rtrim(text, "%"))
        wrong = _flags(pc.invert(pc.match_substring_regex(text, _NUMBER)).take(coded.indices))
        if wrong.any():
            self.refuse(name, wrong, "write a number, or leave it empty if it is unknown")
        return _floats(pc.divide(pc.cast(text, pa.float64()), divisor).take(coded.indices))

    def _may_group_with_points(self, name: str) -> bool:
        """Say whether 1.234 in this column is a thousand and more. A score never is, and a count has no decimals."""
        if name not in (*COUNTS, "cost_usd", "seconds"):
            return False
        if name in COUNTS:
            return _has(self.columns[name], ".") and not self._proves_decimal(".", name)
        return self._proves_decimal(",", *NUMBERS) and not self._proves_decimal(".", name)

    def _with_decimal_point(self, name: str, text: Column) -> Column:
        """Drop the marks between thousands, and make a decimal comma a point."""
        group = "." if self._may_group_with_points(name) else ","
        if group == "," and name not in COUNTS:
            if name == "score" or self._proves_decimal(",", *NUMBERS):
                return pc.replace_substring(text, ",", ".")
            if _has(text, ",") and not self._proves_decimal(".", *NUMBERS):
                unclear = _flags(pc.match_substring(self.columns[name], ","))
                self.refuse(name, unclear, "its comma may mark decimals or thousands, so write it with no comma")
        grouped = pc.match_substring_regex(text, _GROUPED[group])
        return pc.replace_substring(pc.if_else(grouped, pc.replace_substring(text, group, ""), text), ",", ".")

    def _proves_decimal(self, mark: str, *names: str) -> bool:
        """Say whether some cell of these columns has the mark where it cannot stand between thousands."""
        escaped = re.escape(mark)
        proof = rf"{escaped}(\d\d?|\d{{4,}})\D*$|^\D*(0|\d{{4,}}){escaped}\d"
        for name in names:
            column = self.columns.get(name)
            marked = column is not None and _is_text(column) and _has(column, mark)
            if marked and (name == "score" or pc.any(pc.match_substring_regex(column, proof)).as_py()):
                return True
        return False


def is_blank(column: Column) -> NDArray[np.bool_]:
    """Say of each cell whether it is missing, or only space."""
    if not _is_text(column):
        return _flags(pc.is_null(column, nan_is_null=True))
    return _flags(pc.or_kleene(pc.is_null(column), pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))))


def says_no(text: str) -> bool:
    """Say whether a cell's text means no, or nothing."""
    return text.casefold() in (*_UNKNOWN, "false", "no", "0")


def _is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _composed(texts: Column) -> Column:
    """Spell each accent one way. A Mac writes it apart from its letter in a file's name."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    return pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()], pa.string())


def _has(column: Column, mark: str) -> bool:
    """Look in the bytes of the text, which is many times faster than asking each cell."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return any(mark.encode() in chunk.buffers()[2].to_pybytes() for chunk in chunks if chunk.buffers()[2])


def _floats(column: Column) -> NDArray[np.float64]:
    return np.asarray(pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False), dtype=np.float64)


def _flags(column: Column) -> NDArray[np.bool_]:
    return np.asarray(pc.fill_null(column, False).to_numpy(zero_copy_only=False), dtype=np.bool_)
