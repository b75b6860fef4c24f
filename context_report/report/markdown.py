"""Renders a report in GitHub's Markdown, short enough for one comment. What comes from a statement stays text."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from context_report._util.text import counted, markdown_table, markdown_text, one_line
from context_report.report.calibration import summarise_calibration
from context_report.report.inputs import ReportedStatement, ReportInput, StoreEntry
from context_report.statement.guard_summary import GuardSummary, ShownCall, guard_figures
from context_report.statement.model import MEASURED, UNMEASURED, Row
from context_report.statement.overview import NO_REASON, RESULTS_CAVEAT, GapGroup, MergedFinding
from context_report.statement.summary import describe_evidence, summarise_row

MAX_BYTES = 65_000
_RESERVED = 2_000  # For the notices of what was left out.
_MAX_TEXT = 700
_MAX_NAME = 160
_MAX_PER_SUBJECT = 8
# GitHub finds mentions, references, addresses and emoji after it has undone backslashes, but never in code.
_AUTOLINKED_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|:[a-z_+-][\w+-]*:|:(100|1234):|[0-9a-f]{7}", re.IGNORECASE)
_BETWEEN_WORDS = re.compile(r"([\s`|\\]+)")


@dataclass(frozen=True)
class _Section:
    """A part of the report. Its items can be left out from the end, and `noun` names them in the notice of that."""

    opening: str
    items: Sequence[str]
    noun: str
    closing: str = ""

    @property
    def size(self) -> int:
        """The bytes that it takes with all of its items."""
        return sum(len(part.encode()) for part in (self.opening, *self.items, self.closing))


def markdown_report(report: ReportInput) -> str:
    """Return the report in at most `MAX_BYTES`. Each section says how many of its items were left out."""
    if report.is_store:
        heading, sections = _store_heading(report), _store_sections(report)
    else:
        heading, sections = _statement_heading(report.statements[0]), _statement_sections(report.statements[0])
    if report.signature_notice:
        heading += f"\n> {report.signature_notice} `context-report verify FILE --key PUBLIC.pem` checks one.\n"
    sections = [section for section in sections if section.items]
    room = MAX_BYTES - _RESERVED - len(heading.encode())
    # The smallest get their share first, so that a flood of findings cannot crowd out what was not measured.
    smallest_first = sorted(range(len(sections)), key=lambda index: sections[index].size)
    texts = [""] * len(sections)
    for done, index in enumerate(smallest_first):
        texts[index] = _fit(sections[index], room // (len(sections) - done))
        room -= len(texts[index].encode())
    return "\n".join([heading, *texts])


def _fit(section: _Section, room: int) -> str:
    """Return a section with as many of its items as fit in `room` bytes."""
    room -= len((section.opening + section.closing).encode())
    kept = []
    for item in section.items:
        room -= len(item.encode())
        if room < 0:
            break
        kept.append(item)
    text = section.opening + "".join(kept) + section.closing
    left_out = len(section.items) - len(kept)
    if left_out:
        text += (
            f"\n**Left out to fit a comment: {left_out:,} of {len(section.items):,} {section.noun}.** "
            "`--format html` has them all.\n"
        )
    return text


def _statement_heading(reported: ReportedStatement) -> str:
    heading = f"## context-report: {_code(reported.name)}\n\n"
    heading += f"{reported.kind} for {_text(reported.target, _MAX_NAME)}. {RESULTS_CAVEAT}\n"
    return heading + "".join(f"\n> {caution.text}\n" for caution in reported.cautions)


def _statement_sections(reported: ReportedStatement) -> list[_Section]:
    table_head = markdown_table(("Row", "Result", "What was seen, or why not", "Evidence"), [])
    notes = [_finding_item(finding) for finding in reported.findings if finding.severity == "note"]
    unseen = _gap_items(reported.unseen)
    return [
        _Section(table_head, list(map(_row_line, reported.rows)), "rows"),
        _Section("### Findings\n\n", list(map(_finding_item, _errors_and_warnings(reported))), "errors and warnings"),
        *_guard_sections(reported.guards),
        _folded(f"{counted(len(notes), 'note')}; a note changes no result", notes, "notes"),
        _Section("### Parts not measured\n\n", _gap_items(reported.unmeasured), "reasons"),
        _Section("### Not seen in the client, so the profile's word stands\n\n", unseen, "reasons"),
        _Section("### The profile disagreed with the client\n\n", _disagreement_items(reported), "disagreements"),
    ]


def _guard_sections(guards: GuardSummary | None) -> list[_Section]:
    if guards is None:
        return []
    figures = [f"- {label}: {_text(figure)}\n" for label, figure in guards.figures]
    slips = [
        f"- {_call(stopped)}\n" + "".join(f"  - {_call(call)}\n" for call in slipped)
        for stopped, slipped in guards.grouped_slips(len(guards.slips)).items()
    ]
    return [
        _Section("### Guards\n\n", figures, "figures"),
        _Section("Under each call that was stopped are those with the same effect that were not.\n\n", slips, "groups"),
    ]


def _call(call: ShownCall) -> str:
    return f"{_code(call.tool)} {_text(call.outcome, _MAX_NAME)}: {_code(call.text, _MAX_TEXT)}"


def _guard_items(statements: Sequence[ReportedStatement]) -> list[str]:
    items = []
    for reported in statements:
        for figures in filter(None, map(guard_figures, reported.rows)):
            items.append(f"- {_code(reported.name)} for {_text(reported.target, _MAX_NAME)}: {figures}\n")
    return items


def _row_line(row: Row) -> str:
    result = f"**{row.result}**" if row.result in ("FAILED", "WARNED", "Error") else row.result
    evidence = _text(describe_evidence(row), _MAX_NAME)
    return _table_line(_code(row.attribute), result, _text(summarise_row(row)), evidence)


def _store_heading(report: ReportInput) -> str:
    heading = (
        f"## context-report: {counted(len(report.statements), 'statement')}\n\n"
        f"With an error, a warning or a disagreement: {len(_needing_attention(report)):,}. "
        f"Entries not measured: {len(report.unmeasured_entries):,}. {RESULTS_CAVEAT}\n"
    )
    cautions = Counter(caution.text for reported in report.statements for caution in reported.cautions)
    for caution, number in cautions.items():
        heading += f"\n> In {counted(number, 'statement')}: {caution}\n"
    return heading


def _store_sections(report: ReportInput) -> list[_Section]:
    entries = report.unmeasured_entries
    calibrations = [f"- {_text(summarise_calibration(each))}\n" for each in report.calibrations]
    return [
        _result_counts(report.statements),
        _Section("### Needs attention\n", list(map(_subject_details, _needing_attention(report))), "statements"),
        _folded("What each guard stops", _guard_items(report.statements), "guards"),
        _folded(f"{counted(len(entries), 'entry', 'entries')} not measured", _entry_items(entries), "reasons"),
        _folded("Rows and parts not measured, and why", _counted_gap_items(report.statements), "reasons"),
        _folded("Calibrations", calibrations, "calibrations"),
    ]


def _needing_attention(report: ReportInput) -> list[ReportedStatement]:
    """Return the statements with an error, a warning or a disagreement. Those with an error finding come first."""
    flagged = [
        reported
        for reported in report.statements
        if _errors_and_warnings(reported) or _error_row_items(reported) or reported.disagreements
    ]
    return sorted(flagged, key=lambda reported: all(finding.severity != "error" for finding in reported.findings))


def _result_counts(statements: Sequence[ReportedStatement]) -> _Section:
    """Return a table of how many statements have each result in each row."""
    results = (*MEASURED, *UNMEASURED)
    counts: dict[str, Counter[str]] = {}
    for reported in statements:
        for row in reported.rows:
            counts.setdefault(row.attribute, Counter())[row.result] += 1
    lines = []
    for attribute, count in counts.items():
        lines.append(_table_line(_code(attribute), *(f"{count[result]:,}" for result in results)))
    return _Section(markdown_table(("Row", *results), []), lines, "rows")


def _counted_gap_items(statements: Sequence[ReportedStatement]) -> list[str]:
    gaps: Counter[GapGroup] = Counter()
    for reported in statements:
        gaps.update(reported.unmeasured)
        for row in reported.rows:
            if row.result == "NotAvailable":
                gaps[GapGroup(row.attribute, row.reasoning or "")] += 1
    return [
        f"- {_code(gap.parts)} in {counted(number, 'statement')}: {_text(gap.reason)}\n"
        for gap, number in gaps.most_common()
    ]


def _subject_details(reported: ReportedStatement) -> str:
    findings = _errors_and_warnings(reported)
    error_rows, disagreements = _error_row_items(reported), _disagreement_items(reported)
    counts: Counter[str] = Counter(finding.severity for finding in findings)
    counts.update({"Error row": len(error_rows), "disagreement": len(disagreements)})
    lines = [*map(_finding_item, findings), *error_rows, *disagreements]
    more = len(lines) - _MAX_PER_SUBJECT
    if more > 0:
        lines[_MAX_PER_SUBJECT:] = [f"- {more:,} more are left out; `--format html` has them.\n"]
    name, target, catalog = (
        f"<code>{html.escape(_clipped(each, _MAX_NAME))}</code>"
        for each in (reported.name, reported.target, reported.catalog or reported.file)
    )
    tally = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
    return f"\n<details><summary>{name} for {target} in {catalog}: {tally}</summary>\n\n{''.join(lines)}\n</details>\n"


def _entry_items(entries: Sequence[StoreEntry]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for entry in entries:
        why = one_line(entry.status or "(no status)"), one_line(entry.reason or NO_REASON)
        groups.setdefault(why, []).append(entry.name)
    lines = []
    for (status, reason), names in groups.items():
        more = f" and {len(names) - _MAX_PER_SUBJECT:,} more" if len(names) > _MAX_PER_SUBJECT else ""
        lines.append(f"- {_code(status)}: {_text(reason)} ({', '.join(map(_code, names[:_MAX_PER_SUBJECT]))}{more})\n")
    return lines


def _errors_and_warnings(reported: ReportedStatement) -> list[MergedFinding]:
    return [finding for finding in reported.findings if finding.severity != "note"]


def _error_row_items(reported: ReportedStatement) -> list[str]:
    rows = [row for row in reported.rows if row.result == "Error"]
    return [f"- **Error** in {_code(row.attribute)}: {_text(row.reasoning or '')}\n" for row in rows]


def _disagreement_items(reported: ReportedStatement) -> list[str]:
    return [f"- In {_text(disagreement)}\n" for disagreement in reported.disagreements]


def _gap_items(gaps: Sequence[GapGroup]) -> list[str]:
    return [f"- {_code(gap.parts, _MAX_TEXT)}: {_text(gap.reason)}\n" for gap in gaps]


def _finding_item(finding: MergedFinding) -> str:
    place = f" at {_code(finding.place, _MAX_TEXT)}" if finding.place else ""
    fix = f"  - Fix: {_text(finding.fix)}\n" if finding.fix else ""
    return f"- **{finding.severity}** {_code(finding.id)}{place}: {_text(finding.message)}\n{fix}"


def _folded(summary: str, items: Sequence[str], noun: str) -> _Section:
    return _Section(f"<details><summary>{summary}</summary>\n\n", items, noun, "\n</details>\n")


def _table_line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def _clipped(text: str, limit: int) -> str:
    text = one_line(text)
    return text if len(text) <= limit else f"{text[:limit]}… (cut)"


def _text(text: str, limit: int = _MAX_TEXT) -> str:
    """Escape a text for anywhere but the start of a line."""
    words = _BETWEEN_WORDS.split(_clipped(text, limit))
    return "".join(f"`{word}`" if _AUTOLINKED_WORD.search(word) else markdown_text(word) for word in words)


def _code(text: str, limit: int = _MAX_NAME) -> str:
    """Set a text as code. It is safe outside a table, and in one only if it has no bar, like a row's name."""
    text = _clipped(text, limit).strip() or "(empty)"
    if "`" in text:
        return f"“{_text(text, limit * 2)}”"
    return f"`{text}`"
