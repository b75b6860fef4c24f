"""Renders the screen of `check` in GitHub's Markdown, short enough for one comment."""

from context_report._util.text import counted, markdown_table
from context_report.report.markdown_parts import MAX_NAME, Section, as_code, escaped, fit_comment, folded
from context_report.repository.changes.display import DiffScreen
from context_report.repository.figures import Table
from context_report.repository.screen import Cause, Problem, Screen

_MOST_CAUSES = 5
_MOST_PLACES = 5


def markdown_screen(screen: Screen) -> str:
    """Return the figures, the findings and what was not measured."""
    errors, warnings, notes = (screen.of_severity(severity) for severity in ("error", "warning", "note"))
    remarks = [f"- {escaped(remark)}\n" for remark in screen.remarks]
    if screen.next_step:
        remarks.append(f"- Next: {as_code(screen.next_step.command)} {escaped(screen.next_step.purpose)}.\n")
    sections = [
        _figures(screen),
        Section("### Errors\n\n", list(map(_problem, errors)), "errors"),
        Section("### Warnings\n\n", list(map(_problem, warnings)), "warnings"),
        Section("### Policy\n\n", [f"- {escaped(ruling)}\n" for ruling in screen.rulings], "rules"),
        Section("### Not measured\n\n", [_cause(cause, "") for cause in screen.not_measured], "reasons"),
        folded(f"{counted(len(notes), 'note')}; a note changes no result", list(map(_problem, notes)), "notes"),
        Section("", remarks, "remarks"),
    ]
    return fit_comment(f"## context-report\n\n{screen.tally}\n", sections)


def markdown_diff(screen: DiffScreen) -> str:
    """Return the new figures and the changes."""
    sections = [_figures(screen)]
    for group in screen.groups:
        sections.append(Section(f"### {group.title}\n\n", [_cause(cause, "") for cause in group.causes], "changes"))
    remarks = [f"- {escaped(remark)}\n" for remark in screen.remarks]
    sections.append(Section("### Remarks\n\n", remarks, "remarks"))
    return fit_comment(f"## context-report\n\n{escaped(screen.summary)}\n", sections, whole="json")


def _figures(screen: Screen | DiffScreen) -> Section:
    legend = f"Signs: {escaped(screen.legend)}.\n" if screen.legend else ""
    return Section("", list(map(_table, screen.tables)), "tables", legend)


def _table(table: Table) -> str:
    head = [escaped(cell, MAX_NAME) for cell in (table.title, *table.clients)]
    return markdown_table(head, table.lines) + "\n" + "".join(f"- {escaped(each)}\n" for each in table.remarks) + "\n"


def _problem(problem: Problem) -> str:
    text = f"- {as_code(problem.id)}, in {counted(problem.place_count, 'place')}\n"
    text += "".join(_cause(cause, "  ") for cause in problem.causes[:_MOST_CAUSES])
    if len(problem.causes) > _MOST_CAUSES:
        text += f"  - {len(problem.causes) - _MOST_CAUSES:,} more are left out; `check --all` shows them.\n"
    return text


def _cause(cause: Cause, indent: str) -> str:
    places = ", ".join(map(as_code, cause.places[:_MOST_PLACES]))
    if len(cause.places) > _MOST_PLACES:
        places += f" and {len(cause.places) - _MOST_PLACES:,} more"
    if cause.clients:
        places += f" ({escaped(', '.join(cause.clients))})"
    fix = f" **Fix:** {escaped(cause.fix)}" if cause.fix else ""
    return f"{indent}- {places}: {escaped(cause.message)}{fix}\n"
