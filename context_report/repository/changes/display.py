"""Chooses what a report of changes shows, and lays it out as lines of text and as HTML for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from context_report._util.text import counted, one_line
from context_report.repository.changes.model import Change, ChangeKind, Diff
from context_report.repository.display import WIDTH, Line, Role, cause_lines, table_lines, wrapped_lines
from context_report.repository.figures import Table, tables
from context_report.repository.screen import Cause, gather_causes, legend
from context_report.statement.display import html_block, html_table

_TITLES = {
    ChangeKind.NO_LONGER_STOPPED: "Risky calls no longer stopped",
    ChangeKind.WORSE_RESULT: "Results that got worse",
    ChangeKind.NEW_BREACH: "Rules newly breached",
    ChangeKind.NO_LONGER_LOADS: "Parts that no longer load",
    ChangeKind.FAIL_MODE: "When a guard breaks",
    ChangeKind.NO_LONGER_MEASURED: "Newly not measured",
    ChangeKind.MENDED_FINDING: "Mended",
    ChangeKind.NOW_STOPPED: "Calls now stopped",
    ChangeKind.TOKENS: "Tokens",
    ChangeKind.LATENCY: "Latency, beyond its noise",
    ChangeKind.ADDED: "Added",
    ChangeKind.REMOVED: "Removed",
}
_MOST_CAUSES = 8


@dataclass(frozen=True)
class Group:
    """The changes under one heading, each cause once."""

    title: str
    role: Role
    causes: Sequence[Cause]


@dataclass(frozen=True)
class DiffScreen:
    """All that a report of changes shows. Its texts are on one line, and are not yet escaped for any markup."""

    tables: Sequence[Table]
    legend: str
    groups: Sequence[Group]
    remarks: Sequence[str]
    summary: str


def build_diff_screen(diff: Diff, *, everything: bool = False) -> DiffScreen:
    """Sum up the changes. Notes are left out unless `everything` is asked for."""
    shown = [change for change in diff.changes if everything or change.severity != "note"]
    by_title: dict[str, list[Change]] = {}
    for change in shown:
        by_title.setdefault(title_of(change), []).append(change)
    groups = [_group(diff, title, changes) for title, changes in by_title.items()]
    remarks = list(map(one_line, diff.remarks))
    if len(shown) < len(diff.changes):
        remarks.append(f"{counted(len(diff.changes) - len(shown), 'note')} came or went; `--all` shows notes.")
    figures = tables([each for each in diff.new.measured if "reachability" in each.statement.rows])
    return DiffScreen(figures, legend(figures), groups, remarks, _summary(diff, groups))


def title_of(change: Change) -> str:
    """Return the heading that a change is shown under."""
    return _TITLES.get(change.kind) or f"New {change.severity}s"


def _group(diff: Diff, title: str, changes: Sequence[Change]) -> Group:
    entries = []
    for change in changes:
        place = change.subject if change.path == "." else change.path
        if change.line:
            place += f":{change.line}"
        message = f"{change.id}: {change.message}" if change.id else change.message
        entries.append((one_line(message), one_line(change.fix or ""), one_line(place), change.target))
    role: Role = "error" if changes[0].fails else "heading"
    return Group(title, role, gather_causes([*diff.old.measured, *diff.new.measured], entries))


def _summary(diff: Diff, groups: Sequence[Group]) -> str:
    since = one_line(f" since {diff.since}") if diff.since else ""
    worse = [f"{group.title.lower()} ({len(group.causes):,})" for group in groups if group.role == "error"]
    if worse:
        return f"Worse{since}: {', '.join(worse)}."
    if not diff.new.measured:
        return "Nothing was measured."
    if not diff.changes:
        return f"No change{since} in what was measured."
    return f"No result got worse{since} in what was measured."


def diff_lines(diff: Diff, width: int = WIDTH, *, everything: bool = False) -> list[Line]:
    """Lay out the new figures and the changes. With `everything`, it has the notes too, and every cause and place."""
    screen = build_diff_screen(diff, everything=everything)
    lines: list[Line] = []
    for table in screen.tables:
        lines += [*table_lines(table, width), Line()]
    return [*lines, *_after_tables(screen, width, everything)]


def diff_html(diff: Diff) -> str:
    """Return the new figures as tables, with the changes under them."""
    screen = build_diff_screen(diff)
    parts = []
    for table in screen.tables:
        lines = [[escape(cell) for cell in line] for line in table.lines]
        parts.append(html_table([escape(cell) for cell in (table.title, *table.clients)], lines))
    rest = "\n".join(line.text for line in _after_tables(screen, WIDTH, everything=False))
    return html_block([*parts, f'<pre style="white-space:pre-wrap">{escape(rest)}</pre>'])


def _after_tables(screen: DiffScreen, width: int, everything: bool) -> list[Line]:
    lines = [*wrapped_lines(screen.legend, width, "aside"), Line()] if screen.legend else []
    for group in screen.groups:
        causes = cause_lines(group.causes, _MOST_CAUSES, width, everything=everything)
        lines += [Line(group.title, group.role), *causes, Line()]
    for remark in screen.remarks:
        lines += wrapped_lines(remark, width, "aside")
    return [*lines, *wrapped_lines(screen.summary, width, "heading")]
