"""Renders the result of `check` as text, JSON, Markdown, SARIF or HTML."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import IO

from context_report._util.files import dump_json
from context_report.report.inputs import EntrySource, ReportedStatement, ReportInput, StoreEntry
from context_report.repository.changes.display import build_diff_screen, diff_lines
from context_report.repository.changes.model import Diff
from context_report.repository.display import WIDTH, Line, screen_lines
from context_report.repository.result import CheckResult
from context_report.repository.screen import build_screen

_WIDEST = 110
_STYLES = {"heading": "bold", "error": "bold red", "warning": "yellow", "place": "cyan", "aside": "dim"}


def print_check(
    result: CheckResult, format: str, stream: IO[str], paths: Sequence[str] = (), *, everything: bool = False
) -> None:
    """Print a result. `paths` are those that the user typed, and `everything` lifts the limits of one screen."""
    if format == "json":
        stream.write(dump_json(result.to_dict()))
    elif result.changes and format in ("text", "markdown"):
        print_diff(result.changes, format, stream, everything=everything)
    elif format == "text":
        _print_lines(partial(screen_lines, build_screen(result, paths), everything=everything), stream)
    elif format == "markdown":
        from context_report.report.check_markdown import markdown_screen

        stream.write(markdown_screen(build_screen(result, paths)))
    elif format == "sarif":
        from context_report.report.sarif import sarif_report

        stream.write(sarif_report(_report_input(result), None, result.root))
    else:
        from context_report.report.page import html_report

        stream.write(html_report(_report_input(result)))


def print_diff(diff: Diff, format: str, stream: IO[str], *, everything: bool = False) -> None:
    """Print changes as text, JSON or Markdown."""
    if format == "json":
        stream.write(dump_json(diff.to_dict()))
    elif format == "text":
        _print_lines(partial(diff_lines, diff, everything=everything), stream)
    else:
        from context_report.report.check_markdown import markdown_diff

        stream.write(markdown_diff(build_diff_screen(diff, everything=everything)))


def _print_lines(lines_at_width: Callable[[int], Sequence[Line]], stream: IO[str]) -> None:
    if not stream.isatty():
        stream.writelines(f"{line.text}\n" for line in lines_at_width(WIDTH))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, highlight=False, emoji=False)
    for line in lines_at_width(min(console.width, _WIDEST)):
        console.print(Text(line.text, _STYLES.get(line.role, "")), soft_wrap=True)


def _report_input(result: CheckResult) -> ReportInput:
    """Return the result in the form of a store, which the other reports take."""
    catalog = result.root.name
    statements = [
        ReportedStatement(
            each.statement,
            file=each.label,
            catalog=catalog,
            entry=StoreEntry(
                name=f"{each.kind} {each.name} in {each.path}", kind=each.kind, source=EntrySource(path=each.path)
            ),
        )
        for each in result.measured
    ]
    entries = [
        StoreEntry(
            name=f"{each.part} in {each.path}" if each.part else each.path,
            target=each.target or "",
            catalog=catalog,
            status="not measured",
            reason=each.reason,
        )
        for each in result.passed_over
    ]
    return ReportInput(statements, is_store=True, entries=entries, findings=result.findings)
