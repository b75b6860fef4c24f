"""Reads a store's statements into the lines of each table, and holds a small store in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.files import visible_files
from context_report.analysis import columns, statement_tables
from context_report.analysis.columns import Line
from context_report.statement.model import MEASURED, UNMEASURED, Statement
from context_report.statement.schema import KINDS, PREDICATE_TYPE, validate
from context_report.store import Store, Stored

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ParsedStatement:
    """A typed statement, with its file in the store and the catalog that it was measured in."""

    statement: Statement
    file: str
    catalog: str | None
    signed: bool

    @property
    def identity(self) -> Line:
        """The cells that say which statement a line is from."""
        subject = self.statement.subject
        return {
            "catalog": self.catalog,
            "subject": subject.name or subject.uri or self.file,
            "kind": self.statement.kind,
            "target": self.statement.target,
            "file": self.file,
        }


@dataclass(frozen=True)
class Table:
    """A table's columns with their types, and the function that gives one statement's lines in it."""

    types: Mapping[str, str]
    lines_of: Callable[[Statement], Iterable[Line]]

    def lines(self, statements: Iterable[ParsedStatement]) -> Iterator[Line]:
        """Yield the lines of each statement, each with the cells that say where it is from."""
        for stored in statements:
            identity = stored.identity
            for line in self.lines_of(stored.statement):
                yield line | identity


TABLES = {
    "rows": Table(columns.ROW_COLUMNS, statement_tables.row_lines),
    "findings": Table(columns.FINDING_COLUMNS, statement_tables.finding_lines),
    "parts": Table(columns.PART_COLUMNS, statement_tables.part_lines),
    "latency": Table(columns.LATENCY_COLUMNS, statement_tables.latency_lines),
    "tokens": Table(columns.TOKEN_COLUMNS, statement_tables.token_lines),
    "live": Table(columns.LIVE_COLUMNS, statement_tables.live_lines),
    "guards": Table(columns.GUARD_COLUMNS, statement_tables.guard_lines),
    "efficacy": Table(columns.EFFICACY_COLUMNS, statement_tables.efficacy_lines),
}


@dataclass(frozen=True)
class Counts:
    """How much a store holds."""

    statements: int
    signed: int
    catalogs: int
    targets: int


class InMemoryStore:
    """A store that is small enough to hold every statement in memory."""

    def __init__(self, store: Store, files: Iterable[str]) -> None:
        self._entries = list(store.entries())
        self._statements = []
        placing = store.placing()
        for file in files:
            stored = store.read(file, placing)
            if stored:
                self._statements.append(parse_stored(store, stored))
        self.counts = Counts(
            statements=len(self._statements),
            signed=sum(stored.signed for stored in self._statements),
            catalogs=len({entry["catalog"] for entry in self._entries}),
            targets=len({stored.statement.target for stored in self._statements}),
        )

    def statements(self) -> Iterable[ParsedStatement]:
        """Return every statement."""
        return self._statements

    def frame(self, name: str) -> "pd.DataFrame":
        """Return the table of that name."""
        if name == "entries":
            return columns.frame(entry_lines(self._entries), columns.ENTRY_COLUMNS)
        return columns.frame(TABLES[name].lines(self._statements), TABLES[name].types)


def entry_lines(entries: Iterable[Line]) -> Iterator[Line]:
    """Yield a line for each catalog entry, with the keys of its source beside its own."""
    for entry in entries:
        source = entry["source"] if isinstance(entry.get("source"), dict) else {}
        yield {**source, **entry, "subject": entry["name"], "file": entry.get("statement")}


def parse_stored(store: Store, stored: Stored) -> ParsedStatement:
    """Return a stored statement as a typed one. Raises `InputError` if it lacks what the tables need."""
    if not _is_readable(stored.statement):
        problem = next(iter(validate(stored.statement)), "its structure is not v0.1's")
        raise InputError(f"{store.path / stored.file}: not a valid statement: {problem}")
    statement = Statement.from_dict(stored.statement)
    return ParsedStatement(statement, stored.file, stored.catalog, signed=stored.envelope is not None)


def _is_readable(statement: Mapping[str, Any]) -> bool:
    """Return whether the fields that the tables rest on are there. The whole schema is far slower to check."""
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


def runs_with_transcripts(store: Path) -> list[Path]:
    """Return the folder of each ablation in a store that kept its transcripts, in the order of their paths."""
    manifests = visible_files(store, "**/manifest.json")
    return sorted(file.parent for file in manifests if any(file.parent.glob("*/*/transcripts")))
