"""Prints a statement, or a whole store, for a terminal. All that comes from a statement is printed as plain text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from context_report._util.stats import as_integer_if_whole
from context_report._util.text import counted, printable, some
from context_report.report.calibration import summarise_calibration
from context_report.report.inputs import StoreEntry
from context_report.repository.live_clients import observed_clients, observed_remarks
from context_report.repository.result import Measured, unmeasured_parts
from context_report.statement.efficacy_verdict import VERDICTS, has_verdict, shown_result
from context_report.statement.findings import Finding, Gap
from context_report.statement.guard_summary import GuardSummary, ShownCall
from context_report.statement.model import MEASURED, UNMEASURED, Row, Statement
from context_report.statement.overview import Overview, describe_disagreement
from context_report.statement.records import Record
from context_report.statement.summary import summarise_row
from context_report.statement.values import FaultValues, OfflineResult

_STYLES = {
    "helps": "green",
    "inconclusive": "yellow",
    "harms": "bold red",
    "PASSED": "green",
    "WARNED": "yellow",
    "FAILED": "bold red",
    "Error": "magenta",
    "error": "bold red",
    "warning": "yellow",
}
_PIPED_WIDTH = 110
_MOST_SLIPS = 20
_MOST_REASONS = 20
_MOST_SLIPS_IN_STORE = 5
_RANKS = {"error": 0, "warning": 1}
"""The order of the severities that change a result. Any other comes after them."""


def show_statement(statement: Statement | Mapping[str, Any], stream: IO[str]) -> None:
    """Print a statement's rows, its findings, what was not measured, and what a real client showed."""
    if not isinstance(statement, Statement):
        statement = Statement.from_dict(statement)
    console, rows = _console(stream), statement.predicate.attributes
    console.print(_heading(statement), "", _row_table(rows), sep="\n")
    _print_guards(console, Overview(statement).guards, _MOST_SLIPS)
    _print_findings(console, _findings(rows), notes=True)
    _print_offline_results(console, rows, notes=True)
    unmeasured = [gap for row in rows if row.is_measured for gap in row.unmeasured]
    _print_gaps(console, "not measured", unmeasured)
    _print_left_out(console, rows)
    unseen = [gap for row in rows for gap in row.values.unseen or ()]
    _print_gaps(console, "not seen in the client, so the profile's word stands", unseen)
    _print_disagreements(console, rows)
    _print_clients(console, statement.target, rows)
    for caution in Overview(statement).cautions:
        console.print(Text(f"\n{caution.text}", "bold yellow" if caution.is_warning else ""))


def show_store(
    statements: Iterable[Statement],
    unmeasured_entries: Sequence[StoreEntry],
    stream: IO[str],
    calibrations: Iterable[Mapping[str, Any]] = (),
) -> None:
    """Print a store's errors and warnings, the count of each result in each row, the unmeasured, and calibrations."""
    console = _console(stream)
    counts: dict[str, Counter[str]] = {}
    gaps: list[Gap] = []
    clients: set[str] = set()
    for statement in statements:
        clients |= observed_clients(statement)
        gaps += _gaps_in_store(statement)
        for row in statement.predicate.attributes:
            counts.setdefault(row.attribute, Counter())[shown_result(row)] += 1
        _print_if_flagged(console, statement)
    console.print(_count_table(counts))
    for remark in observed_remarks(clients):
        console.print(Text(remark), soft_wrap=True)
    verdicts = counts.get("efficacy", Counter())
    if any(verdicts[word] for word in VERDICTS):
        console.print(Text(f"Measured efficacy: {', '.join(f'{verdicts[word]} {word}' for word in VERDICTS)}."))
    for entry in unmeasured_entries:
        gaps.append(Gap(f"{entry.name} ({entry.target})", entry.reason or entry.status))
    _print_store_gaps(console, gaps)
    for status, number in Counter(_shown(entry, "status") for entry in unmeasured_entries).items():
        entries = "1 entry is" if number == 1 else f"{number} entries are"
        console.print(Text(f"{entries} {status}; `context-report table STORE --of entries` says why."))
    for calibration in calibrations:
        console.print(Text(printable(summarise_calibration(calibration))), soft_wrap=True)


def show_signature_notice(notice: str, stream: IO[str]) -> None:
    """Print that a signature was not checked, and the command that checks it."""
    advice = " `context-report verify FILE --key PUBLIC.pem` checks one."
    _console(stream).print(Text.assemble("\n", (notice, "yellow"), advice), soft_wrap=True)


def _console(stream: IO[str]) -> Console:
    return Console(file=stream, width=None if stream.isatty() else _PIPED_WIDTH, highlight=False, emoji=False)


def _shown(record: Record, key: str, default: str | None = None) -> str:
    """Return a value as its producer stated it, even if it is not a text."""
    return printable(as_integer_if_whole(record.stated.get(key, default)))


def _styled(word: str) -> Text:
    return Text(printable(word), _STYLES.get(word, "dim"))


def _heading(statement: Statement) -> Text:
    name = _shown(statement.subject, "name", "(unnamed)")
    return Text.assemble((name, "bold"), printable(f"  {statement.kind} for {statement.target}"))


def _row_table(rows: Iterable[Row]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("Row", no_wrap=True)
    table.add_column("Result", no_wrap=True)
    table.add_column("What was seen", overflow="fold")
    for row in rows:
        table.add_row(Text(printable(row.attribute)), _styled(shown_result(row)), Text(printable(summarise_row(row))))
    return table


def _count_table(counts: Mapping[str, Counter[str]]) -> Table:
    results = (*MEASURED, *UNMEASURED)
    table = Table("Row", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.columns[0].no_wrap = True
    for result in results:
        table.add_column(result, justify="right")
    for attribute, count in counts.items():
        if any(count[result] for result in results):
            table.add_row(Text(printable(attribute)), *(str(count[result]) for result in results))
    return table


def _print_if_flagged(console: Console, statement: Statement) -> None:
    """Print a statement's guards, errors and warnings, if it has a guard, a verdict, or a FAILED or WARNED row."""
    rows = statement.predicate.attributes
    results = {row.result for row in rows} | {offline.result for offline in _offline_results(rows).values()}
    guards = Overview(statement).guards
    if guards is None and results.isdisjoint(("FAILED", "WARNED")) and not any(map(has_verdict, rows)):
        return
    console.print(_heading(statement))
    _print_guards(console, guards, _MOST_SLIPS_IN_STORE)
    _print_findings(console, _findings(rows), notes=False)
    _print_unexplained(console, rows)
    _print_offline_results(console, rows, notes=False)
    console.print()


def _print_guards(console: Console, guards: GuardSummary | None, most: int) -> None:
    """Print the guards' figures, and then each stopped call with those that slipped by under it."""
    if guards is None:
        return
    console.print(Text("\nguards", "bold"))
    for label, figure in guards.figures:
        _print_hanging(console, Text(f"  {label:<28}"), figure)
    for stopped, slipped in guards.grouped_slips(most).items():
        console.print()
        _print_call(console, stopped, "green")
        for call in slipped:
            _print_call(console, call, "yellow")
    if len(guards.slips) > most:
        _print_indented(console, f"{len(guards.slips) - most:,} more slipped by; `--format html` has them all.")


def _print_call(console: Console, call: ShownCall, style: str) -> None:
    _print_hanging(console, Text.assemble("  ", (f"{call.outcome:<8} ", style)), f"{call.tool}: {call.text}")


def _print_hanging(console: Console, label: Text, text: str) -> None:
    """Print a text after its label. On a terminal, its further lines start where its first does."""
    lines = [text]
    if console.is_terminal:
        lines = textwrap.wrap(text, max(console.width - len(label), 20), break_on_hyphens=False)
    console.print(Text.assemble(label, f"\n{' ' * len(label)}".join(lines)), soft_wrap=True)


def _findings(rows: Iterable[Row]) -> list[Finding]:
    return [finding for row in rows for finding in row.findings]


def _print_findings(console: Console, findings: Iterable[Finding], *, notes: bool, suffix: str = "") -> None:
    """Print the worst first. Findings of one id at one place go together, and no text is printed twice."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: _RANKS.get(finding.severity, len(_RANKS))):
        if notes or finding.severity in _RANKS:
            heading = tuple(_shown(finding, key, "") for key in ("severity", "id", "path", "line"))
            groups.setdefault(heading, []).append(finding)
    for (severity, id, path, line), group in groups.items():
        place = f"  {path}:{line}" if path != "." else ""
        console.print(Text.assemble("\n", _styled(severity), f"{suffix}  {id}", (place, "cyan")), soft_wrap=True)
        messages = [_shown(finding, "message", "") for finding in group]
        fixes = [f"Fix: {_shown(finding, 'fix', '')}" for finding in group]
        for text in dict.fromkeys(messages + fixes):
            _print_indented(console, text)


def _print_unexplained(console: Console, rows: Iterable[Row]) -> None:
    """Print an ablation's verdict, and each FAILED or WARNED row that has no error or warning to explain it."""
    for row in rows:
        explained = any(finding.severity in _RANKS for finding in row.findings)
        if has_verdict(row) or (row.result in ("FAILED", "WARNED") and not explained):
            name = f"{row.attribute} on {row.conditions.model}" if row.conditions.model else row.attribute
            console.print(Text.assemble("\n", _styled(shown_result(row)), f"  {printable(name)}"))
            _print_indented(console, printable(summarise_row(row)))


def _offline_results(rows: Iterable[Row]) -> dict[str, OfflineResult]:
    """Return what was found offline for each row of which the client's run says nothing."""
    kept = {row.attribute: row.values.offline for row in rows if row.result == "Error"}
    return {attribute: offline for attribute, offline in kept.items() if offline and offline.stated}


def _print_offline_results(console: Console, rows: Iterable[Row], *, notes: bool) -> None:
    for attribute, offline in _offline_results(rows).items():
        result = _styled(_shown(offline, "result"))
        sentence = (f"  {printable(attribute)} is ", result, " offline; the client's run failed")
        console.print(Text.assemble("\n", ("offline only", "dim"), *sentence), soft_wrap=True)
        _print_findings(console, offline.findings or (), notes=notes, suffix=" (offline)")


def _print_gaps(console: Console, title: str, gaps: Iterable[Gap]) -> None:
    parts_by_reason: dict[str, dict[str, None]] = {}
    for gap in gaps:
        parts_by_reason.setdefault(_shown(gap, "reason"), {})[_shown(gap, "part")] = None
    for reason, parts in parts_by_reason.items():
        console.print(Text.assemble("\n", (title, "dim"), f"  {', '.join(parts)}"), soft_wrap=True)
        _print_indented(console, reason)


def _gaps_in_store(statement: Statement) -> list[Gap]:
    """Return a statement's unmeasured parts and rows, each named with its subject and client."""
    subject = f"{_shown(statement.subject, 'name', '(unnamed)')} ({statement.target})"
    parts = unmeasured_parts(Measured(".", statement.kind, True, statement))
    return [Gap(f"{each.part} in {subject}", each.reason) for each in parts]


def _print_store_gaps(console: Console, gaps: Iterable[Gap]) -> None:
    """Print each reason once, the most common first, with a few of its parts."""
    parts_by_reason: dict[str, list[str]] = {}
    for gap in gaps:
        parts_by_reason.setdefault(printable(gap.reason), []).append(printable(gap.part))
    common = sorted(parts_by_reason.items(), key=lambda item: -len(item[1]))
    _print_gaps(console, "not measured", [Gap(some(parts), reason) for reason, parts in common[:_MOST_REASONS]])
    if len(common) > _MOST_REASONS:
        console.print(Text(f"\n{counted(len(common) - _MOST_REASONS, 'more reason')}; `--format html` has them all."))
    if common:
        console.print()


def _print_left_out(console: Console, rows: Iterable[Row]) -> None:
    """Print the hooks that every measured fault row leaves out, such as loggers."""
    faults = [row.values_as(FaultValues) for row in rows if row.is_measured and row.attribute.startswith("fault.")]
    judged = {hook for fault in faults for hook in fault.per_hook or ()}
    left_out = [gap for fault in faults for gap in fault.not_applicable or () if gap.part not in judged]
    _print_gaps(console, "left out of the fault rows", left_out)


def _print_disagreements(console: Console, rows: Iterable[Row]) -> None:
    for row in rows:
        if row.values.disagreements:
            title = ("the profile disagreed", "yellow")
            console.print(Text.assemble("\n", title, f"  {printable(row.attribute)}"), soft_wrap=True)
            for disagreement in row.values.disagreements:
                _print_indented(console, printable(describe_disagreement(disagreement)))


def _print_clients(console: Console, target: str, rows: Sequence[Row]) -> None:
    """Print which rows were seen in which version of the real client."""
    attributes_by_client: dict[str, list[str]] = {}
    for row in rows:
        if not (row.is_live and row.is_measured):
            continue
        client = f"{printable(target)} {_shown(row.conditions, 'clientVersion', '(version not stated)')}"
        if "model" in row.conditions.stated:
            client += f", told that its model is {_shown(row.conditions, 'model')}"
        attributes_by_client.setdefault(client, []).append(printable(row.attribute))
    for client, attributes in attributes_by_client.items():
        console.print(Text.assemble("\n", ("seen in the client", "green"), f"  {client}"), soft_wrap=True)
        _print_indented(console, ", ".join(attributes))


def _print_indented(console: Console, text: str) -> None:
    # Only a terminal needs the wrapping; in a pipe, a message on one line can be searched for.
    lines = textwrap.wrap(text, max(console.width - 2, 20)) if console.is_terminal else [text]
    console.print(Text("\n".join(f"  {line}" for line in lines)), soft_wrap=True)
