"""From a store's statements to each table's lines, and a store that is small enough to hold in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report.analysis import columns
from context_report.analysis.efficacy import efficacy_lines
from context_report.analysis.lines import finding_lines, latency_lines, row_line, token_line
from context_report.analysis.live import live_lines
from context_report.statement.fields import Line, nested
from context_report.statement.model import MEASURED, UNMEASURED
from context_report.statement.schema import KINDS, PREDICATE_TYPE, validate
from context_report.store import Store, Stored

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    types: Mapping[str, str]
    of_rows: Callable[[list[Line]], Iterable[Line]]

    def lines(self, statements: Iterable[Stored]) -> Iterator[Line]:
        for stored in statements:
            common = identity(stored)
            yield from ({**line, **common} for line in self.of_rows(stored.statement["predicate"]["attributes"]))


TABLES = {
    "rows": Table(columns.ROW_COLUMNS, lambda rows: map(row_line, rows)),
    "findings": Table(columns.FINDING_COLUMNS, finding_lines),
    "latency": Table(columns.LATENCY_COLUMNS, latency_lines),
    "tokens": Table(columns.TOKEN_COLUMNS, lambda rows: [token_line(rows)]),
    "live": Table(columns.LIVE_COLUMNS, live_lines),
    "efficacy": Table(
        columns.EFFICACY_COLUMNS,
        lambda rows: (line for row in rows if row["attribute"] == "efficacy" for line in efficacy_lines(row)),
    ),
}


@dataclass(frozen=True)
class Counts:
    statements: int
    signed: int
    catalogs: int
    targets: int


class Parsed:
    """Every statement of a store, parsed."""

    def __init__(self, store: Store, files: Iterable[str]) -> None:
        self._entries, placing = list(store.entries()), store.placing()
        self._statements = [checked(store, stored) for file in files if (stored := store.read(file, placing))]
        self.counts = Counts(
            len(self._statements),
            sum(stored.envelope is not None for stored in self._statements),
            len({entry["catalog"] for entry in self._entries}),
            len({stored.statement["predicate"]["target"]["name"] for stored in self._statements}),
        )

    def statements(self) -> Iterable[Stored]:
        return self._statements

    def frame(self, name: str) -> "pd.DataFrame":
        if name == "entries":
            return columns.frame(entry_lines(self._entries), columns.ENTRY_COLUMNS)
        return columns.frame(TABLES[name].lines(self._statements), TABLES[name].types)


def entry_lines(entries: Iterable[Line]) -> Iterator[Line]:
    for entry in entries:
        yield {**nested(entry, "source"), **entry, "subject": entry["name"], "file": entry.get("statement")}


def checked(store: Store, stored: Stored) -> Stored:
    if not _is_readable(stored.statement):
        problem = next(iter(validate(stored.statement)), "its structure is not v0.1's")
        raise InputError(f"{store.path / stored.file}: not a valid statement: {problem}")
    return stored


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


def identity(stored: Stored) -> Line:
    subject, predicate = stored.statement["subject"][0], stored.statement["predicate"]
    return {
        "catalog": stored.catalog,
        "subject": subject.get("name") or subject.get("uri") or stored.file,
        "kind": predicate["subjectKind"],
        "target": predicate["target"]["name"],
        "file": stored.file,
    }
