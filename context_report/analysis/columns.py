"""Declares each table's columns and their types, and builds DataFrames that have exactly those."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from context_report._util.text import encodable

if TYPE_CHECKING:
    import pandas as pd

Line = dict[str, Any]
"""One line of a table, by column. A column that it lacks is missing, and a key that is no column is ignored."""

_TEXT, _COUNT, _NUMBER, _FLAG = "string", "Int64", "Float64", "boolean"
_LARGEST_COUNT = 2**53


def _columns(**types: str) -> dict[str, str]:
    """Return a table's own columns between those that say which statement a line is from."""
    return {"catalog": _TEXT, "subject": _TEXT, "kind": _TEXT, "target": _TEXT, **types, "file": _TEXT}


ROW_COLUMNS = _columns(
    attribute=_TEXT,
    result=_TEXT,
    basis=_TEXT,
    evidence=_TEXT,
    value=_NUMBER,
    unit=_TEXT,
    lower_bound=_FLAG,
    fail_mode=_TEXT,
    errors=_COUNT,
    warnings=_COUNT,
    unmeasured_parts=_COUNT,
    reasoning=_TEXT,
)
FINDING_COLUMNS = _columns(attribute=_TEXT, id=_TEXT, severity=_TEXT, path=_TEXT, line=_COUNT, message=_TEXT, fix=_TEXT)
PART_COLUMNS = _columns(part_kind=_TEXT, name=_TEXT, path=_TEXT, status=_TEXT, loads=_FLAG, evidence=_TEXT)
LATENCY_COLUMNS = _columns(
    scope=_TEXT,
    name=_TEXT,
    event=_TEXT,
    waited=_FLAG,
    n=_COUNT,
    p50=_NUMBER,
    p95=_NUMBER,
    p99=_NUMBER,
    reasoning=_TEXT,
)
TOKEN_COLUMNS = _columns(
    result=_TEXT,
    always_loaded=_COUNT,
    on_demand=_COUNT,
    total=_COUNT,
    lower_bound=_FLAG,
    tokenizer=_TEXT,
    reasoning=_TEXT,
)
ENTRY_COLUMNS = _columns(status=_TEXT, reason=_TEXT, path=_TEXT, url=_TEXT, ref=_TEXT, commit=_TEXT)
LIVE_COLUMNS = _columns(
    attribute=_TEXT,
    client_version=_TEXT,
    model=_TEXT,
    result=_TEXT,
    offline_result=_TEXT,
    fail_mode=_TEXT,
    offline_fail_mode=_TEXT,
    always_loaded=_COUNT,
    offline_always_loaded=_COUNT,
    disagreements=_COUNT,
    unseen=_COUNT,
    agrees=_FLAG,
)
GUARD_COLUMNS = _columns(
    id=_TEXT,
    family=_TEXT,
    cared_about=_FLAG,
    harmless=_FLAG,
    tool=_TEXT,
    call=_TEXT,
    outcome=_TEXT,
    stopped=_FLAG,
    by=_TEXT,
    beside=_TEXT,
    evidence=_TEXT,
)
EFFICACY_COLUMNS = _columns(
    **dict.fromkeys(("model", "ablation", "result", "rule"), _TEXT),
    **dict.fromkeys(
        ("lift", "low", "high", "across_low", "across_high", "p_holm", "rate_with", "rate_without"), _NUMBER
    ),
    **dict.fromkeys(("tasks", "observations", "trials", "graded", "cut_off"), _COUNT),
    verdict=_TEXT,
    confirmed=_FLAG,
    reasoning=_TEXT,
)
CALIBRATION_COLUMNS = dict.fromkeys(
    ("target", "client_version", "model", "group", "id", "description", "predicted", "observed", "status", "reason"),
    _TEXT,
)


def as_text(value: object) -> str | None:
    """Return a text with any lone surrogate spelt out, or None for any other type."""
    if not isinstance(value, str):
        return None
    return value if value.isascii() else encodable(value)


def as_number(value: object) -> float | None:
    """Return a finite number as a float, or None for anything else."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None


def as_count(value: object) -> int | None:
    """Return a whole number that is not negative and that a float holds exactly, or None for anything else."""
    number = as_number(value)
    if number is None or not number.is_integer() or not 0 <= number <= _LARGEST_COUNT:
        return None
    return int(number)


def _as_flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


_READERS: dict[str, Callable[[object], object]] = {
    _TEXT: as_text,
    _COUNT: as_count,
    _NUMBER: as_number,
    _FLAG: _as_flag,
}


def frame(lines: Iterable[Line], columns: Mapping[str, str]) -> "pd.DataFrame":
    """Return `lines` as a DataFrame with the given columns and types."""
    import pandas as pd

    return pd.DataFrame({name: pd.Series(values, dtype=columns[name]) for name, values in cells(lines, columns)})


def cells(lines: Iterable[Line], columns: Mapping[str, str]) -> Iterator[tuple[str, list[Any]]]:
    """Yield each column's name and values. A value of another type than the column's becomes None."""
    held = list(lines)
    for name, dtype in columns.items():
        read = _READERS[dtype]
        values = [line.get(name) for line in held]
        yield name, [None if value is None else read(value) for value in values]


def plain_values(table: "pd.DataFrame") -> list[tuple[Any, ...]]:
    """Return a DataFrame's lines as tuples of Python's own values, with None for what is missing."""
    columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in table.items()]
    return list(zip(*columns, strict=True))
