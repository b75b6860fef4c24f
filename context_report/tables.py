"""A store as tidy DataFrames. Columns and types are fixed, and what is unknown is missing, never zero.

The schema leaves a row's `values` and `conditions` free, so a field of an unexpected type is unknown too.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from context_report.errors import InputError
from context_report.files import encodable
from context_report.statement.rows import MEASURED, UNMEASURED
from context_report.statement.schema import KINDS, PREDICATE_TYPE, validate
from context_report.stats import percentile
from context_report.store import Store, Stored

_Line = dict[str, Any]

_LATENCY, _TOKENS = "cost.latency_ms", "cost.context_tokens"
_SCOPES = {"perHook": "hook", "perEvent": "event", "perServer": "server"}

_TEXT, _COUNT, _NUMBER, _FLAG = "string", "Int64", "Float64", "boolean"


def _columns(**types: str) -> dict[str, str]:
    return {"catalog": _TEXT, "subject": _TEXT, "kind": _TEXT, "target": _TEXT, **types, "file": _TEXT}


_ROW_COLUMNS = _columns(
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
_FINDING_COLUMNS = _columns(
    attribute=_TEXT, id=_TEXT, severity=_TEXT, path=_TEXT, line=_COUNT, message=_TEXT, fix=_TEXT
)
_LATENCY_COLUMNS = _columns(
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
_TOKEN_COLUMNS = _columns(
    result=_TEXT,
    always_loaded=_COUNT,
    on_demand=_COUNT,
    total=_COUNT,
    lower_bound=_FLAG,
    tokenizer=_TEXT,
    reasoning=_TEXT,
)
_ENTRY_COLUMNS = _columns(status=_TEXT, reason=_TEXT, path=_TEXT, url=_TEXT, ref=_TEXT, commit=_TEXT)


def open_store(path: str | os.PathLike[str]) -> "Tables":
    """Read the store at `path`. Raises `InputError`, naming the file, if any part of it is malformed."""
    return Tables(path)


class Tables:
    """A store as it was when it was opened. Each method returns a new DataFrame."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        store = Store.open(Path(path))
        self._path = store.path
        self._entries = list(store.entries())
        self._statements = list(store.statements())
        for stored in self._statements:
            if not _is_readable(stored.statement):
                problem = next(iter(validate(stored.statement)), "its structure is not v0.1's")
                raise InputError(f"{store.path / stored.file}: not a valid statement: {problem}")

    def __repr__(self) -> str:
        counts = {
            "statement": len(self._statements),
            "catalog": len({entry["catalog"] for entry in self._entries}),
            "target": len({each.statement["predicate"]["target"]["name"] for each in self._statements}),
        }
        held = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"<Tables of {str(self._path)!r}: {held}; rows(), findings(), latency(), tokens(), entries()>"

    def rows(self) -> pd.DataFrame:
        """One line for each row of each statement."""
        return self._table(_ROW_COLUMNS, lambda rows: map(_row_line, rows))

    def findings(self) -> pd.DataFrame:
        """One line for each finding: where, the cause and the fix."""
        return self._table(_FINDING_COLUMNS, _finding_lines)

    def latency(self) -> pd.DataFrame:
        """One line for each hook, event and server, in milliseconds. One that was not timed says why."""
        return self._table(_LATENCY_COLUMNS, _latency_lines)

    def tokens(self) -> pd.DataFrame:
        """One line for each statement: the tokens that are always loaded, and those loaded on demand."""
        return self._table(_TOKEN_COLUMNS, lambda rows: [_token_line(rows)])

    def entries(self) -> pd.DataFrame:
        """One line for each catalog entry and target, whether or not it was measured."""
        lines = (
            {**_object(entry, "source"), **entry, "subject": entry["name"], "file": entry.get("statement")}
            for entry in self._entries
        )
        return _frame(lines, _ENTRY_COLUMNS)

    def _table(self, columns: Mapping[str, str], lines_of: Callable[[list[_Line]], Iterable[_Line]]) -> pd.DataFrame:
        lines: list[_Line] = []
        for stored in self._statements:
            identity = _identity(stored)
            lines += ({**line, **identity} for line in lines_of(stored.statement["predicate"]["attributes"]))
        return _frame(lines, columns)


def _is_readable(statement: Mapping[str, Any]) -> bool:
    """Whether the fields that the tables rest on are there. The whole schema is far slower to check."""
    match statement:
        case {
            "subject": [dict(), *_],
            "predicate": {"subjectKind": kind, "target": {"name": str()}, "attributes": [_, *_] as rows},
        }:
            known = statement.get("predicateType") == PREDICATE_TYPE and kind in KINDS
            return known and all(map(_is_row, rows))
    return False


def _is_row(row: object) -> bool:
    return (
        isinstance(row, dict)
        and isinstance(row.get("attribute"), str)
        and row.get("result") in MEASURED + UNMEASURED
        and all(isinstance(row.get(key, {}), dict) for key in ("values", "conditions", "measurement"))
    )


def _identity(stored: Stored) -> _Line:
    subject, predicate = stored.statement["subject"][0], stored.statement["predicate"]
    return {
        "catalog": stored.catalog,
        "subject": subject.get("name") or subject.get("uri") or stored.file,
        "kind": predicate["subjectKind"],
        "target": predicate["target"]["name"],
        "file": stored.file,
    }


def _row_line(row: _Line) -> _Line:
    values, measurement = _object(row, "values"), _object(row, "measurement")
    measured = row["result"] in MEASURED
    line = {
        **{key: row.get(key) for key in ("attribute", "result", "basis", "reasoning")},
        "evidence": _object(row, "conditions").get("evidence"),
    }
    if isinstance(values.get("findings"), list):
        severities = [finding.get("severity") for finding in _records(values, "findings")]
        if measured or severities:
            line |= {"errors": severities.count("error"), "warnings": severities.count("warning")}
    if gaps := _gaps(values):
        line["unmeasured_parts"] = len(gaps)
    if not measured:
        return line
    figures = (
        _object(measurement, "percentiles").get("50"),
        measurement.get("mean"),
        _object(row, "estimate").get("pointEstimate"),
    )
    if (value := next((each for each in figures if _number(each) is not None), None)) is not None:
        line |= {"value": value, "unit": measurement.get("unit"), "lower_bound": _is_lower_bound(values)}
    return line | {"fail_mode": values.get("failMode")}


def _finding_lines(rows: list[_Line]) -> Iterator[_Line]:
    for row in rows:
        for finding in _records(_object(row, "values"), "findings"):
            yield {**finding, "attribute": row["attribute"]}


def _latency_lines(rows: list[_Line]) -> Iterator[_Line]:
    row = _find(rows, _LATENCY)
    if not row or row["result"] == "NotApplicable":
        return
    values = _object(row, "values")
    lines = [
        {"scope": scope, "name": name, **_timing(series)} | ({"event": name} if scope == "event" else {})
        for key, scope in _SCOPES.items()
        for name, series in _object(values, key).items()
        if isinstance(series, dict)
    ]
    if not lines and row["result"] in MEASURED:
        lines.append({"scope": "subject", **_timing(_object(row, "measurement"))})
    # Only the reachability row says whether a part that was not timed is a hook or a server.
    components = _records(_object(_find(rows, "reachability"), "values"), "components")
    scopes = {_text(each.get("name")): each["kind"] for each in components if each.get("kind") in ("hook", "server")}
    for gap in _gaps(values):
        name = _text(gap.get("part", gap.get("hook_id")))
        scope = "hook" if "hook_id" in gap else scopes.get(name)
        lines.append({"scope": scope, "name": name, "reasoning": gap.get("reason")})
    yield from lines or [{"scope": "subject", "reasoning": row.get("reasoning")}]


def _timing(series: _Line) -> _Line:
    """Percentiles from the raw samples. A plain v0.1 statement keeps none, so its own figures stand."""
    line = {"event": series.get("event"), "waited": series.get("waited")}
    if series.get("unit", "ms") != "ms":
        return line | {"reasoning": "Its unit is not ms."}
    samples = series.get("samples")
    if isinstance(samples, list) and samples and all(_number(each) is not None for each in samples):
        return line | {"n": len(samples)} | {f"p{rank}": percentile(samples, rank) for rank in (50, 95, 99)}
    stated = _object(series, "percentiles")
    return line | {"n": series.get("n")} | {f"p{rank}": stated.get(rank) for rank in ("50", "95", "99")}


def _token_line(rows: list[_Line]) -> _Line:
    row = _find(rows, _TOKENS)
    line = {
        "result": row.get("result"),
        "reasoning": row.get("reasoning"),
        "tokenizer": _object(row, "conditions").get("tokenizer"),
    }
    if row.get("result") not in MEASURED:
        return line
    values, measurement = _object(row, "values"), _object(row, "measurement")
    always, on_demand = _count(values.get("alwaysLoaded")), _count(values.get("onDemand"))
    if always is not None and on_demand is not None:
        line |= {"always_loaded": always, "on_demand": on_demand, "total": always + on_demand}
    elif measurement.get("unit") == "tokens" and _count(measurement.get("mean")) is not None:
        line["total"] = measurement["mean"]  # v0.1 counts whole files, whenever they load.
    return line | ({"lower_bound": _is_lower_bound(values)} if "total" in line else {})


def _find(rows: list[_Line], attribute: str) -> _Line:
    """A row, or the `x-` row that holds its measurement where v0.1 rules the row out for the kind."""
    row, twin = (
        next((each for each in rows if each["attribute"] == name), {}) for name in (attribute, f"x-{attribute.lower()}")
    )
    return (twin or row) if row.get("result", "NotApplicable") == "NotApplicable" else row


def _gaps(values: _Line) -> list[_Line]:
    return _records(values, "unmeasured") + _records(values, "skippedHooks")


def _is_lower_bound(values: _Line) -> bool:
    return values.get("lowerBound") is True or bool(_gaps(values))


def _object(holder: _Line, key: str) -> _Line:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _records(holder: _Line, key: str) -> list[_Line]:
    items = holder.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value if value.isascii() else encodable(value)


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None


def _count(value: object) -> int | None:
    number = _number(value)
    return int(number) if number is not None and number.is_integer() and 0 <= number <= 2**53 else None


def _flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


_READERS: dict[str, Callable[[object], object]] = {
    _TEXT: _text,
    _COUNT: _count,
    _NUMBER: _number,
    _FLAG: _flag,
}


def _frame(lines: Iterable[_Line], columns: Mapping[str, str]) -> pd.DataFrame:
    held = list(lines)
    return pd.DataFrame(
        {
            name: pd.Series([_READERS[dtype](line.get(name)) for line in held], dtype=dtype)
            for name, dtype in columns.items()
        }
    )
