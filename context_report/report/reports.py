"""A statement or a store as text, Markdown, SARIF or HTML."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from context_report._util.errors import InputError
from context_report.report.overview import Account, Reading
from context_report.statement.attestations import attestation_type
from context_report.statement.envelopes import is_envelope, read_signed_or_plain, unwrap
from context_report.statement.schema import validate
from context_report.store import Store

FORMATS = ("text", "markdown", "sarif", "html")

_Path = str | os.PathLike[str]


def render_report(source: _Path | Mapping[str, Any], format: str = "markdown", *, subject: _Path | None = None) -> str:
    """Report on a statement, an envelope, a file that holds either, or a store. No signature is checked.

    `subject` is for SARIF of one statement: the subject's path in the repository, from which findings are located.
    """
    if format not in FORMATS:
        raise InputError(f"no format is called {format!r}; choose from {', '.join(FORMATS)}")
    if format == "text":
        stream = io.StringIO()
        print_report(source, stream)
        return stream.getvalue()
    reading = _read(source)
    if format == "markdown":
        from context_report.report.markdown import markdown_report

        return markdown_report(reading)
    if format == "sarif":
        from context_report.report.sarif import sarif_report

        return sarif_report(reading, None if subject is None else Path(subject))
    from context_report.report.page import html_report

    return html_report(reading)


def print_report(source: _Path | Mapping[str, Any], stream: IO[str]) -> None:
    """The text format, in colour if `stream` is a terminal."""
    from context_report.report.terminal import show_signature_notice, show_statement, show_store

    reading = _read(source)
    if reading.is_store:
        show_store((account.statement for account in reading.accounts), reading.entries, stream, reading.calibrations)
    else:
        show_statement(reading.accounts[0].statement, stream)
    if notice := reading.signature_notice:
        show_signature_notice(notice, stream)


def _read(source: _Path | Mapping[str, Any]) -> Reading:
    if isinstance(source, Mapping):
        document = dict(source)
        return Reading([Account(_valid(unwrap(document), ""), is_envelope(document) and _signed(document))])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a report needs a path, a statement or an envelope, not {type(source).__name__}")
    path = Path(source)
    if not os.path.isdir(path):
        statement, envelope = read_signed_or_plain(path)
        return Reading([Account(_valid(statement, f"{path}: "), _signed(envelope))])
    store = Store.open(path)
    entries = list(store.entries())
    by_file = {str(entry.get("statement", entry.get("earlierStatement"))): entry for entry in entries}
    accounts = [
        Account(
            _valid(each.statement, f"{path / each.file}: "),
            _signed(each.envelope),
            each.file,
            each.catalog,
            by_file.get(each.file, {}),
        )
        for each in store.statements()
    ]
    return Reading(accounts, True, entries, list(store.calibrations()))


def _signed(envelope: Mapping[str, Any] | None) -> bool:
    return bool(envelope and envelope.get("signatures"))


def _valid(statement: Any, where: str) -> Any:
    if attestation_type(statement):
        raise InputError(f"{where}the statement of an audit or a campaign has no rows; `verify` says what it holds")
    if errors := validate(statement):
        raise InputError(f"{where}not a valid statement: {errors[0]}")
    return statement
