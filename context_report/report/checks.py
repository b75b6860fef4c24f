"""Renders the result of `check` as text, JSON, Markdown, SARIF or HTML."""

from collections.abc import Sequence
from typing import IO

from context_report._util.files import dump_json
from context_report.report.inputs import EntrySource, ReportedStatement, ReportInput, StoreEntry
from context_report.repository.display import WIDTH, screen_lines
from context_report.repository.result import CheckResult
from context_report.repository.screen import Screen, build_screen

_WIDEST = 110
_STYLES = {"heading": "bold", "error": "bold red", "warning": "yellow", "place": "cyan", "aside": "dim"}


def print_check(
    result: CheckResult, format: str, stream: IO[str], paths: Sequence[str] = (), *, everything: bool = False
) -> None:
    """Print a result. `paths` are those that the user typed, and `everything` lifts the limits of one screen."""
    if format == "json":
        stream.write(dump_json(result.to_dict()))
    elif format == "text":
        _print_screen(build_screen(result, paths), stream, everything)
    elif format == "markdown":
        from context_report.report.check_markdown import markdown_screen

        stream.write(markdown_screen(build_screen(result, paths)))
    elif format == "sarif":
        from context_report.report.sarif import sarif_report

        stream.write(sarif_report(_report_input(result), None))
    else:
        from context_report.report.page import html_report

        stream.write(html_report(_report_input(result)))


def _print_screen(screen: Screen, stream: IO[str], everything: bool) -> None:
    if not stream.isatty():
        stream.writelines(f"{line.text}\n" for line in screen_lines(screen, WIDTH, everything=everything))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, highlight=False, emoji=False)
    for line in screen_lines(screen, min(console.width, _WIDEST), everything=everything):
        console.print(Text(line.text, _STYLES.get(line.role, "")), soft_wrap=True)


def _report_input(result: CheckResult) -> ReportInput:
    """Return the result in the form of a store, which the other reports take."""
    catalog = result.root.name
    statements = [
        ReportedStatement(each.statement, file=each.label, catalog=catalog, origin=EntrySource(path=each.path))
        for each in result.measured
    ]
    entries = [
        StoreEntry(
            name=f"{each.part} in {each.path}" if each.part else each.path,
            target=each.target or "every target",
            catalog=catalog,
            status="not measured",
            reason=each.reason,
        )
        for each in result.passed_over
    ]
    return ReportInput(statements, is_store=True, entries=entries, findings=result.findings)
