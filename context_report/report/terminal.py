"""A statement, or a whole store, for a terminal. All that comes from a statement is printed as plain text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from context_report._util.text import printable
from context_report.analysis.live import is_live
from context_report.report.summary import summarise_calibration, summarise_row
from context_report.statement.fields import Line, nested, records
from context_report.statement.model import MEASURED, UNMEASURED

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
    _print_findings(console, _listed(rows, "findings"), notes=True)
    _print_offline(console, rows, notes=True)
    _print_gaps(console, "not measured", _listed((row for row in rows if row["result"] in MEASURED), "unmeasured"))
    _print_gaps(console, "not seen in the client, so the profile's word stands", _listed(rows, "unseen"))
    _print_disagreements(console, rows)
    _print_clients(console, statement["predicate"]["target"]["name"], rows)
    conditions = [row.get("conditions", {}) for row in rows]
    if any(each.get("sandbox") == "none" for each in conditions):
        console.print(Text("\nThe subject's code was run with no sandbox.", "bold yellow"))
    if any(
        isinstance(each.get("profile"), dict) and each["profile"].get("basis") == "documented" for each in conditions
    ):
        unobserved = "" if any(map(is_live, rows)) else "; the client was not observed"
        console.print(f"\nThis target's profile comes from its documentation{unobserved}.")


def show_signature_notice(notice: str, stream: IO[str]) -> None:
    advice = " `context-report verify FILE --key PUBLIC.pem` checks one."
    _console(stream).print(Text.assemble("\n", (notice, "yellow"), advice), soft_wrap=True)


def _listed(rows: Iterable[Line], key: str) -> list[Line]:
    return [record for row in rows for record in records(nested(row, "values"), key)]


def _print_gaps(console: Console, title: str, gaps: Iterable[Line]) -> None:
    by_reason: dict[str, dict[str, None]] = {}
    for gap in gaps:
        by_reason.setdefault(printable(gap.get("reason")), {})[printable(gap.get("part"))] = None
    for reason, parts in by_reason.items():
        console.print(Text.assemble("\n", (title, "dim"), f"  {', '.join(parts)}"), soft_wrap=True)
        _print_indented(console, reason)


def _failed_controls(rows: Iterable[Line]) -> dict[str, Line]:
    """What was found offline for each row of which the client's run says nothing."""
    kept = {row["attribute"]: nested(nested(row, "values"), "offline") for row in rows if row["result"] == "Error"}
    return {attribute: offline for attribute, offline in kept.items() if offline}


def _print_offline(console: Console, rows: Iterable[Line], *, notes: bool) -> None:
    for attribute, offline in _failed_controls(rows).items():
        said = (f"  {printable(attribute)} is ", _styled(offline.get("result")), " offline; the client's run failed")
        console.print(Text.assemble("\n", ("offline only", "dim"), *said), soft_wrap=True)
        _print_findings(console, records(offline, "findings"), notes=notes, mark=" (offline)")


def _print_disagreements(console: Console, rows: Iterable[Line]) -> None:
    for row in rows:
        if found := _listed([row], "disagreements"):
            title = ("the profile disagreed", "yellow")
            console.print(Text.assemble("\n", title, f"  {printable(row['attribute'])}"), soft_wrap=True)
            for each in found:
                part, profile, client = (printable(each.get(key)) for key in ("part", "profile", "client"))
                _print_indented(console, f"{part}: {profile} by the profile, {client} in the client")


def _print_clients(console: Console, target: str, rows: Sequence[Line]) -> None:
    seen: dict[str, list[str]] = {}
    for row in (row for row in rows if is_live(row) and row["result"] in MEASURED):
        conditions = row["conditions"]
        client = f"{target} {conditions.get('clientVersion', '(version not stated)')}"
        told = f", told that its model is {conditions['model']}" if "model" in conditions else ""
        seen.setdefault(printable(client + told), []).append(printable(row["attribute"]))
    for client, attributes in seen.items():
        console.print(Text.assemble("\n", ("seen in the client", "green"), f"  {client}"), soft_wrap=True)
        _print_indented(console, ", ".join(attributes))


def _print_findings(console: Console, found: Iterable[Line], *, notes: bool, mark: str = "") -> None:
    """The worst first. Findings of one id at one place go together, and none is said twice."""
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for finding in found:
        key = tuple(printable(finding.get(field, "")) for field in ("severity", "id", "path", "line"))
        groups.setdefault(key, []).append(finding)
    order = {"error": 0, "warning": 1}
    for (severity, id, path, line), findings in sorted(groups.items(), key=lambda group: order.get(group[0][0], 2)):
        if notes or severity in order:
            place = f"  {path}:{line}" if path != "." else ""
            console.print(Text.assemble("\n", _styled(severity), f"{mark}  {id}", (place, "cyan")), soft_wrap=True)
            messages = [printable(finding.get("message", "")) for finding in findings]
            for text in dict.fromkeys([*messages, *(f"Fix: {printable(each.get('fix', ''))}" for each in findings)]):
                _print_indented(console, text)


def _print_unexplained(console: Console, rows: Iterable[Line]) -> None:
    """A FAILED or WARNED row that has no error or warning to speak for it, such as an ablation's."""
    for row in (row for row in rows if row["result"] in ("FAILED", "WARNED")):
        if not any(each.get("severity") in ("error", "warning") for each in _listed([row], "findings")):
            console.print(Text.assemble("\n", _styled(row["result"]), f"  {printable(row['attribute'])}"))
            _print_indented(console, printable(summarise_row(row)))


def _print_indented(console: Console, text: str) -> None:
    # Only a terminal needs the wrapping; in a pipe, a message on one line can be searched for.
    lines = textwrap.wrap(text, max(console.width - 2, 20)) if console.is_terminal else [text]
    console.print(Text("\n".join(f"  {line}" for line in lines)), soft_wrap=True)


def show_store(
    statements: Iterable[Mapping[str, Any]],
    entries: Iterable[Mapping[str, Any]],
    stream: IO[str],
    calibrations: Iterable[Mapping[str, Any]] = (),
) -> None:
    """Every error and warning in a store, how many statements have each result in each row, and its calibrations."""
    console = _console(stream)
    counts: dict[str, Counter[str]] = {}
    for statement in statements:
        rows = statement["predicate"]["attributes"]
        for row in rows:
            counts.setdefault(row["attribute"], Counter())[row["result"]] += 1
        if any(each.get("result") in ("FAILED", "WARNED") for each in (*rows, *_failed_controls(rows).values())):
            console.print(_heading(statement))
            _print_findings(console, _listed(rows, "findings"), notes=False)
            _print_unexplained(console, rows)
            _print_offline(console, rows, notes=False)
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
        counted = "1 entry is" if number == 1 else f"{number} entries are"
        console.print(Text(printable(f"{counted} {status}; `context-report table STORE --of entries` says why.")))
    for calibration in calibrations:
        console.print(Text(printable(summarise_calibration(calibration))), soft_wrap=True)
