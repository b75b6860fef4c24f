"""Reads and validates what a report is about: a statement, an envelope, a file that holds either, or a store."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.text import counted
from context_report.statement.attestations import attestation_type
from context_report.statement.envelopes import is_envelope, read_signed_or_plain, unwrap
from context_report.statement.findings import Finding
from context_report.statement.model import Statement
from context_report.statement.overview import Overview
from context_report.statement.records import Record
from context_report.statement.schema import validate
from context_report.store import Store

Source = str | os.PathLike[str] | Mapping[str, Any] | Statement


@dataclass(frozen=True, kw_only=True)
class EntrySource(Record):
    """Where a catalog entry's files are. With a `url`, they are in another repository."""

    path: str | None = None
    url: str | None = None
    commit: str | None = None


@dataclass(frozen=True, kw_only=True)
class StoreEntry(Record):
    """One catalog entry for one target, as a store records it. A text that it lacks is empty."""

    name: str = ""
    kind: str = ""
    target: str = ""
    catalog: str = ""
    status: str = ""
    reason: str = ""
    source: EntrySource = field(default_factory=EntrySource)
    statement: str | None = None
    earlier_statement: str | None = None


@dataclass(frozen=True)
class ReportedStatement(Overview):
    """A statement, and where it was found. `file`, `catalog` and `entry` are known only in a store."""

    signed: bool = False
    file: str = ""
    catalog: str | None = None
    entry: StoreEntry = field(default_factory=StoreEntry)
    catalog_origin: EntrySource = field(default_factory=EntrySource)
    """The repository, commit and folder of the catalog itself, if the store records them."""

    @property
    def origin(self) -> EntrySource:
        """Where the subject's files are."""
        return self.entry.source


@dataclass(frozen=True)
class ReportInput:
    """All that a report is about: one statement, or a store."""

    statements: Sequence[ReportedStatement]
    is_store: bool = False
    entries: Sequence[StoreEntry] = ()
    calibrations: Sequence[Mapping[str, Any]] = ()
    findings: Sequence[Finding] = ()
    """Those that belong to no statement. Their paths start at the repository's root."""

    @property
    def unmeasured_entries(self) -> list[StoreEntry]:
        """The store's entries that were not measured."""
        return [entry for entry in self.entries if entry.status != "measured"]

    @property
    def signature_notice(self) -> str | None:
        """A sentence that says that signatures were not checked, if any statement came signed."""
        signed = sum(reported.signed for reported in self.statements)
        if not signed:
            return None
        if self.is_store:
            total = counted(len(self.statements), "statement")
            return f"{signed:,} of {total} came signed; the signature was not checked."
        return "This statement came signed; the signature was not checked."


def read_source(source: Source) -> ReportInput:
    """Read and validate every statement of `source`. No signature is checked."""
    if isinstance(source, Statement):
        source = source.to_dict()
    if isinstance(source, Mapping):
        document = dict(source)
        statement = _validated(unwrap(document), "")
        return ReportInput([ReportedStatement(statement, signed=is_envelope(document) and _is_signed(document))])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a report needs a path, a statement or an envelope, not {type(source).__name__}")
    path = Path(source)
    if os.path.isdir(path):
        return _read_store(path)
    document, envelope = read_signed_or_plain(path)
    return ReportInput([ReportedStatement(_validated(document, f"{path}: "), signed=_is_signed(envelope))])


def _read_store(path: Path) -> ReportInput:
    store = Store.open(path)
    entries = [StoreEntry.from_dict(entry) for entry in store.entries()]
    origins = store.origins()
    by_file = {entry.statement or entry.earlier_statement: entry for entry in entries}
    statements = [
        ReportedStatement(
            _validated(stored.statement, f"{path / stored.file}: "),
            signed=_is_signed(stored.envelope),
            file=stored.file,
            catalog=stored.catalog,
            entry=by_file.get(stored.file, StoreEntry()),
            catalog_origin=EntrySource.from_dict(origins.get(stored.catalog or "", {})),
        )
        for stored in store.statements()
    ]
    return ReportInput(statements, is_store=True, entries=entries, calibrations=list(store.calibrations()))


def _is_signed(envelope: Mapping[str, Any] | None) -> bool:
    return bool(envelope and envelope.get("signatures"))


def _validated(document: Any, where: str) -> Statement:
    if attestation_type(document):
        raise InputError(f"{where}the statement of an audit or a campaign has no rows; `verify` says what it holds")
    errors = validate(document)
    if errors:
        raise InputError(f"{where}not a valid statement: {errors[0]}")
    return Statement.from_dict(document)
