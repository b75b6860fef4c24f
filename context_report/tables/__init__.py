"""A store as tidy DataFrames. Columns and types are fixed, and what is unknown is missing, never zero.

The schema leaves a row's `values` and `conditions` free, so a field of an unexpected type is unknown too.
"""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report.errors import InputError
from context_report.statement.rows import MEASURED, UNMEASURED
from context_report.statement.schema import KINDS, PREDICATE_TYPE, validate
from context_report.store import Store, Stored
from context_report.tables import columns
from context_report.tables.efficacy import efficacy_lines, regraded_rows
from context_report.tables.fields import Line, nested
from context_report.tables.lines import finding_lines, latency_lines, row_line, token_line
from context_report.tables.live import behaviour_lines, live_lines

if TYPE_CHECKING:  # The terminal reads fields through this package, and must not pay for pandas.
    import pandas as pd

log = logging.getLogger("context_report")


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
        self._calibrations = list(store.calibrations())
        for stored in self._statements:
            if not _is_readable(stored.statement):
                problem = next(iter(validate(stored.statement)), "its structure is not v0.1's")
                raise InputError(f"{store.path / stored.file}: not a valid statement: {problem}")
        if signed := sum(stored.envelope is not None for stored in self._statements):
            log.warning("%s: the signatures of %d statements were not checked; `verify --key` does.", path, signed)

    def __repr__(self) -> str:
        counts = {
            "statement": len(self._statements),
            "catalog": len({entry["catalog"] for entry in self._entries}),
            "target": len({each.statement["predicate"]["target"]["name"] for each in self._statements}),
        }
        held = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        methods = "rows(), findings(), latency(), tokens(), entries(), live(), calibrations(), efficacy()"
        return f"<Tables of {str(self._path)!r}: {held}; {methods}>"

    def rows(self) -> "pd.DataFrame":
        """One line for each row of each statement."""
        return self._table(columns.ROW_COLUMNS, lambda rows: map(row_line, rows))

    def findings(self) -> "pd.DataFrame":
        """One line for each finding: where, the cause and the fix."""
        return self._table(columns.FINDING_COLUMNS, finding_lines)

    def latency(self) -> "pd.DataFrame":
        """One line for each hook, event and server, in milliseconds. One that was not timed says why."""
        return self._table(columns.LATENCY_COLUMNS, latency_lines)

    def tokens(self) -> "pd.DataFrame":
        """One line for each statement: the tokens that are always loaded, and those loaded on demand."""
        return self._table(columns.TOKEN_COLUMNS, lambda rows: [token_line(rows)])

    def entries(self) -> "pd.DataFrame":
        """One line for each catalog entry and target, whether or not it was measured."""
        lines = (
            {**nested(entry, "source"), **entry, "subject": entry["name"], "file": entry.get("statement")}
            for entry in self._entries
        )
        return columns.frame(lines, columns.ENTRY_COLUMNS)

    def live(self) -> "pd.DataFrame":
        """One line for each row that rests on a real client, beside what the offline row said."""
        return self._table(columns.LIVE_COLUMNS, live_lines)

    def calibrations(self) -> "pd.DataFrame":
        """One line for each behaviour of each calibrated client: what its profile predicts, and what it did."""
        lines = (line for calibration in self._calibrations for line in behaviour_lines(calibration))
        return columns.frame(lines, columns.CALIBRATION_COLUMNS)

    def efficacy(self, *, regrade: bool = False) -> "pd.DataFrame":
        """One line for each ablation, with no `rule`, and one for each of its rules, with both intervals.

        With `regrade`, wherever there are transcripts the figures come from grading them again, by code and by the
        judge's stored verdicts, and not from the statement. No model is called.
        """
        fresh = regraded_rows(self._path) if regrade else {}
        lines = (
            {**line, **_identity(stored)}
            for stored in self._statements
            for row in stored.statement["predicate"]["attributes"]
            if row["attribute"] == "efficacy"
            for line in efficacy_lines(fresh.get(self._path / stored.file, row))
        )
        return columns.frame(lines, columns.EFFICACY_COLUMNS)

    def _table(self, types: Mapping[str, str], lines_of: Callable[[list[Line]], Iterable[Line]]) -> "pd.DataFrame":
        lines: list[Line] = []
        for stored in self._statements:
            identity = _identity(stored)
            lines += ({**line, **identity} for line in lines_of(stored.statement["predicate"]["attributes"]))
        return columns.frame(lines, types)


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


def _identity(stored: Stored) -> Line:
    subject, predicate = stored.statement["subject"][0], stored.statement["predicate"]
    return {
        "catalog": stored.catalog,
        "subject": subject.get("name") or subject.get("uri") or stored.file,
        "kind": predicate["subjectKind"],
        "target": predicate["target"]["name"],
        "file": stored.file,
    }
