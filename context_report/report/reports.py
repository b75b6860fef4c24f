"""Renders a statement or a store as text, Markdown, SARIF or HTML. Each format is imported only when it is used."""

import io
import os
from pathlib import Path
from typing import IO

from context_report._util.errors import InputError
from context_report.report.inputs import Source, read_source

FORMATS = ("text", "markdown", "sarif", "html")


def render_report(source: Source, format: str = "markdown", *, subject: str | os.PathLike[str] | None = None) -> str:
    """Report on a statement, an envelope, a file that holds either, or a store. No signature is checked.

    A statement may be a dict or a `Statement`. `subject` is for SARIF of one statement: the subject's path in the
    repository, from which findings are located.
    """
    if format not in FORMATS:
        raise InputError(f"no format is called {format!r}; choose from {', '.join(FORMATS)}")
    if format == "text":
        stream = io.StringIO()
        print_report(source, stream)
        return stream.getvalue()
    report = read_source(source)
    if format == "markdown":
        from context_report.report.markdown import markdown_report

        return markdown_report(report)
    if format == "sarif":
        from context_report.report.sarif import sarif_report

        return sarif_report(report, None if subject is None else Path(subject))
    from context_report.report.page import html_report

    return html_report(report)


def print_report(source: Source, stream: IO[str]) -> None:
    """Print a report in the text format, in colour if `stream` is a terminal."""
    from context_report.report.terminal import show_signature_notice, show_statement, show_store

    report = read_source(source)
    statements = [reported.statement for reported in report.statements]
    if report.is_store:
        show_store(statements, report.unmeasured_entries, stream, report.calibrations)
    else:
        show_statement(statements[0], stream)
    if report.signature_notice:
        show_signature_notice(report.signature_notice, stream)
