"""Checks a tidy table, from a file or a DataFrame, and gives it our columns and types."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from context_report._util.errors import InputError
from context_report._util.text import short, some
from context_report.analysis.trials.arms import ArmNames, words
from context_report.analysis.trials.cells import Cells, Column, is_blank, says_no
from context_report.analysis.trials.model import AMOUNTS, COLUMNS, NAMES, TEXTS, same_text

log = logging.getLogger("context_report")

REQUIRED = ("task", "arm", "score")


class NoTableError(InputError):
    """A file is not a table of trials at all."""


def column_name(heading: object) -> str:
    """Return the name that a heading stands for: `Cost (USD)` is `cost_usd`."""
    return words(str(heading)).replace(" ", "_")


def cells_of(named: Iterable[tuple[object, Column]], origin: str, first_row: int = 1) -> Cells:
    """Return the columns that we know, from each heading and its column, less the rows that are blank."""
    columns: dict[str, Column] = {}
    headings = []
    for heading, column in named:
        headings.append(short(heading, 30))
        name = column_name(heading)
        if name in columns:
            raise InputError(f"{origin}: two columns are named {name}; remove or rename one")
        if name in COLUMNS:
            columns[name] = _plain(column, name, origin)
    check_headings(list(columns), headings, origin)
    rows = np.arange(len(columns["task"])) + first_row
    blank = is_blank(columns["arm"])
    if blank.any():
        blank = np.logical_and.reduce([is_blank(column) for column in columns.values()])
        columns, rows = {name: column.filter(~blank) for name, column in columns.items()}, rows[~blank]
    return Cells(columns, rows, origin)


def check_headings(names: Sequence[str], headings: Sequence[str], origin: str) -> None:
    """Raise `NoTableError` unless the table has every column that it needs."""
    if missing := [name for name in REQUIRED if name not in names]:
        raise NoTableError(
            f"{origin}: has no column named {' or '.join(missing)}; its columns are {some(headings, 12) or 'none'}. "
            "A table of trials has subject, task, model, arm and score."
        )


def _plain(column: Column, name: str, origin: str) -> Column:
    """Return a column as numbers or as text."""
    kind = column.type
    if pa.types.is_nested(kind):
        raise InputError(f"{origin}: the column {name} holds lists or objects; each cell must be one value")
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return column if is_number else column.cast(pa.string())


def frame_cells(frame: pd.DataFrame, origin: str) -> Cells:
    """Return the cells of a DataFrame. A column that mixes types is read as text."""
    named = []
    for heading, column in frame.items():
        if column_name(heading) not in COLUMNS:
            named.append((heading, None))
            continue
        values = column.astype("string") if column.dtype == object else column
        array = pa.array(values, from_pandas=True)
        named.append((heading, array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])))
    return cells_of(named, origin)


def tidy(cells: Cells, arms: ArmNames, defaults: Mapping[str, str | None]) -> pd.DataFrame:
    """Return the trials of a table. `defaults` has the subject and the model for rows that lack them."""
    rows = len(cells.rows)
    table = pd.DataFrame(index=range(rows))
    for name in TEXTS:
        table[name] = cells.text(name) if name in cells.columns else same_text(None, rows)
    for name in NAMES:
        table[name] = _filled(cells, name, table[name], defaults.get(name))
    for name in ("subject", "task", "model"):
        _warn_of_near_twins(cells.origin, name, table[name].cat.categories)
    for name in ("score", *AMOUNTS):
        table[name] = _within(cells, name, 1 if name == "score" else np.finfo(float).max)
    table["fired"] = _fired(cells)
    errors = table["error"].cat
    table["error"] = errors.remove_categories([text for text in errors.categories if says_no(text)])
    table["score"] = table["score"].where(table["error"].isna())
    table["arm"] = _arms(cells, table["arm"], arms)
    placed = table["arm"].notna()
    return (table if placed.all() else table[placed].reset_index(drop=True))[list(COLUMNS)]


def _filled(cells: Cells, name: str, column: "pd.Series[Any]", default: str | None) -> "pd.Series[Any]":
    missing = column.isna().to_numpy()
    if missing.any() and default:
        return column.cat.set_categories(column.cat.categories.union([default])).fillna(default)
    flag = f", or give --{name}" if name in ("subject", "model") else ""
    if missing.any() and name not in cells.columns:
        raise InputError(f"{cells.origin}: has no column named {name}; add one{flag}")
    if missing.any():
        cells.refuse(name, missing, f"fill it in on every row that is a trial, and remove the other rows{flag}")
    return column


def _warn_of_near_twins(origin: str, name: str, texts: "pd.Index[str]") -> None:
    """Ids such as `aB` and `Ab` may really differ, so they are kept apart, and the user is told."""
    plain = texts.str.normalize("NFKC").str.lower().str.rstrip(".")
    if plain.has_duplicates:
        first, second = (short(text, 40) for text in texts[plain == plain[plain.duplicated()][0]][:2])
        log.warning(
            '%s: "%s" and "%s" count as two %ss; if they are one, spell them alike.', origin, first, second, name
        )


def _within(cells: Cells, name: str, most: float) -> Any:
    if name not in cells.columns:
        return np.nan
    values = cells.numbers(name)
    wrong = (values < 0) | (values > most)
    if wrong.any():
        scale = "a score runs from 0 to 1, so divide by the highest possible one"
        cells.refuse(name, wrong, scale if name == "score" else "it cannot be negative or infinite")
    return values


def _fired(cells: Cells) -> Any:
    values = cells.numbers("fired") if "fired" in cells.columns else np.full(len(cells.rows), np.nan)
    unknown = np.isnan(values)
    wrong = ~unknown & (values != 0) & (values != 1)
    if wrong.any():
        cells.refuse("fired", wrong, "write true or false")
    return pd.arrays.BooleanArray(values == 1, unknown)


def _arms(cells: Cells, names: "pd.Series[Any]", arms: ArmNames) -> "pd.Categorical[str]":
    """A third arm is left out only if the user has named both others. Otherwise it may be a slip of the pen."""
    both = ["with", "without"]
    found = map(arms.arm_of, names.cat.categories)
    codes = np.array([both.index(arm) if arm else -1 for arm in found], dtype="int8")[names.cat.codes.to_numpy()]
    unplaced = codes < 0
    if unplaced.any():
        if not (arms.with_arm and arms.without_arm):
            cells.refuse("arm", unplaced, "write with or without, or name the arms with --with-arm and --without-arm")
        arms.unplaced.update(names[unplaced])
    return pd.Categorical.from_codes(codes, pd.Index(both, dtype="string"))
