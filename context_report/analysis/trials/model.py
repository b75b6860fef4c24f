"""Declares a trial, and the table that holds many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from context_report.analysis.columns import cells

NAMES = ("subject", "task", "model", "arm")
AMOUNTS = ("cost_usd", "input_tokens", "output_tokens", "tokens", "seconds")
COLUMNS = {
    **dict.fromkeys((*NAMES, "trial"), "string"),
    **dict.fromkeys(("score", *AMOUNTS), "Float64"),
    "fired": "boolean",
    **dict.fromkeys(("error", "stratum", "evidence", "format", "source", "sha256", "credit"), "string"),
}
"""The columns of `Tables.trials()`. Inside this package text is categorical and numbers are plain floats, for speed."""

TEXTS = tuple(name for name, kind in COLUMNS.items() if kind == "string")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One try at one task, with the subject or without it. None means unknown. An errored trial has no score."""

    task: str
    arm: str
    score: float | None
    subject: str | None = None
    model: str | None = None
    trial: str | None = None
    cost_usd: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    tokens: float | None = None
    seconds: float | None = None
    fired: bool | None = None
    error: str | None = None
    stratum: str | None = None
    evidence: str | None = None
    format: str | None = None
    source: str | None = None
    sha256: str | None = None


def trial_frame(trials: Iterable[Trial]) -> pd.DataFrame:
    """Return trials as a table."""
    kinds = {"string": "category", "Float64": "float64", "boolean": "boolean"}
    columns = {}
    for name, values in cells(map(vars, trials), COLUMNS):
        columns[name] = pd.Series(values, dtype=COLUMNS[name]).astype(pd.api.types.pandas_dtype(kinds[COLUMNS[name]]))
    return pd.DataFrame(columns)


def same_text(text: str | None, rows: int) -> "pd.Categorical[str]":
    """Return a column that has one text in every row, or none."""
    categories = pd.Index([] if text is None else [text], dtype="string")
    codes = pd.Series(-1 if text is None else 0, index=range(rows), dtype="int8")
    return pd.Categorical.from_codes(codes, categories)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the trials of several tables as one, in which text is still categorical."""
    filled = [table for table in tables if len(table)]
    if len(filled) < 2:
        return filled[0] if filled else trial_frame([])
    whole = pd.concat([table.drop(columns=list(TEXTS)) for table in filled], ignore_index=True)
    for name in TEXTS:
        parts = [_as_strings(table[name]) for table in filled]
        whole[name] = pd.api.types.union_categoricals(parts)
    return whole[list(COLUMNS)]


def _as_strings(column: "pd.Series[str]") -> "pd.Categorical[str]":
    """Categoricals can be joined only if their categories are of one type."""
    return pd.Categorical.from_codes(column.cat.codes, column.cat.categories.astype("string"))
