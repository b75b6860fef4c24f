"""A statement, or a whole store, for a terminal. All that comes from a statement is printed as plain text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import IO, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from context_report.render.summary import printable, records, summarise_row
from context_report.statement.rows import MEASURED, UNMEASURED

_STYLES = {
    "PASSED": "green",
    "WARNED": "yellow",
    "FAILED": "bold red",
    "Error": "magenta",
    "error": "bold red",
    "warning": "yellow",
}
_PIPED_WIDTH = 110


def _console(stream: IO[str]) -> Console:
    return Console(file=stream, width=None if stream.isatty() else _PIPED_WIDTH, highlight=False, emoji=False)


def _styled(word: object) -> Text:
    return Text(printable(word), _STYLES.get(str(word), "dim"))


def _heading(statement: Mapping[str, Any]) -> Text:
    predicate = statement["predicate"]
    about = f"  {predicate['subjectKind']} for {predicate['target']['name']}"
    return Text.assemble((printable(statement["subject"][0].get("name", "(unnamed)")), "bold"), printable(about))


def show_statement(statement: Mapping[str, Any], stream: IO[str]) -> None:
    console, rows = _console(stream), statement["predicate"]["attributes"]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("Row", no_wrap=True)
    table.add_column("Result", no_wrap=True)
    table.add_column("What was seen", overflow="fold")
    for row in rows:
        table.add_row(Text(printable(row["attribute"])), _styled(row["result"]), Text(printable(summarise_row(row))))
    console.print(_heading(statement), "", table, sep="\n")
    _print_findings(console, rows, notes=True)
    gaps: dict[str, dict[str, None]] = {}
    for gap in (gap for row in rows if row["result"] in MEASURED for gap in records(row, "unmeasured")):
        gaps.setdefault(printable(gap.get("reason")), {})[printable(gap.get("part"))] = None
    for reason, parts in gaps.items():
        console.print(Text.assemble("\n", ("not measured", "dim"), f"  {', '.join(parts)}"), soft_wrap=True)
        _print_indented(console, reason)
    conditions = [row.get("conditions", {}) for row in rows]
    if any(each.get("sandbox") == "none" for each in conditions):
        console.print(Text("\nThe subject's code was run with no sandbox.", "bold yellow"))
    if any(
        isinstance(each.get("profile"), dict) and each["profile"].get("basis") == "documented" for each in conditions
    ):
        console.print("\nThis target's profile comes from its documentation; the client was not observed.")


def _print_findings(console: Console, rows: Iterable[Mapping[str, Any]], *, notes: bool) -> None:
    """The worst first. Findings of one id at one place go together, and none is said twice."""
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for finding in (finding for row in rows for finding in records(row, "findings")):
        key = tuple(printable(finding.get(field, "")) for field in ("severity", "id", "path", "line"))
        groups.setdefault(key, []).append(finding)
    order = {"error": 0, "warning": 1}
    for (severity, id, path, line), findings in sorted(groups.items(), key=lambda group: order.get(group[0][0], 2)):
        if notes or severity in order:
            place = f"  {path}:{line}" if path != "." else ""
            console.print(Text.assemble("\n", _styled(severity), f"  {id}", (place, "cyan")), soft_wrap=True)
            messages = [printable(finding.get("message", "")) for finding in findings]
            for text in dict.fromkeys([*messages, *(f"Fix: {printable(each.get('fix', ''))}" for each in findings)]):
                _print_indented(console, text)


def _print_indented(console: Console, text: str) -> None:
    # Only a terminal needs the wrapping; in a pipe, a message on one line can be searched for.
    lines = textwrap.wrap(text, max(console.width - 2, 20)) if console.is_terminal else [text]
    console.print(Text("\n".join(f"  {line}" for line in lines)), soft_wrap=True)


def show_store(statements: Iterable[Mapping[str, Any]], entries: Iterable[Mapping[str, Any]], stream: IO[str]) -> None:
    """Every error and warning in a store, then how many statements have each result in each row."""
    console = _console(stream)
    counts: dict[str, Counter[str]] = {}
    for statement in statements:
        rows = statement["predicate"]["attributes"]
        for row in rows:
            counts.setdefault(row["attribute"], Counter())[row["result"]] += 1
        if any(row["result"] in ("FAILED", "WARNED") for row in rows):
            console.print(_heading(statement))
            _print_findings(console, rows, notes=False)
            console.print()
    table = Table("Row", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.columns[0].no_wrap = True
    for result in (*MEASURED, *UNMEASURED):
        table.add_column(result, justify="right")
    for attribute, count in counts.items():
        table.add_row(Text(printable(attribute)), *(str(count[result]) for result in (*MEASURED, *UNMEASURED)))
    console.print(table)
    for status, number in Counter(
        entry.get("status") for entry in entries if entry.get("status") != "measured"
    ).items():
        console.print(
            Text(printable(f"{number} entries are {status}; `context-report table STORE --of entries` says why."))
        )
