"""Renders a report in GitHub's Markdown, short enough for one comment. What comes from a statement stays text."""

import html
from collections import Counter
from collections.abc import Sequence

from context_report._util.text import counted, markdown_table, one_line
from context_report.report.calibration import summarise_calibration
from context_report.report.inputs import ReportedStatement, ReportInput, StoreEntry
from context_report.report.markdown_parts import (
    MAX_NAME,
    MAX_TEXT,
    Section,
    as_code,
    clipped,
    escaped,
    fit_comment,
    folded,
    table_line,
)
from context_report.statement.efficacy_verdict import VERDICTS, shown_result
from context_report.statement.guard_summary import GuardSummary, ShownCall, guard_figures
from context_report.statement.model import MEASURED, UNMEASURED, Row
from context_report.statement.overview import NO_REASON, RESULTS_CAVEAT, GapGroup, MergedFinding
from context_report.statement.summary import describe_evidence, summarise_row

_MAX_PER_SUBJECT = 8


def markdown_report(report: ReportInput) -> str:
    """Return the report in at most `MAX_BYTES`. Each section says how many of its items were left out."""
    if report.is_store:
        heading, sections = _store_heading(report), _store_sections(report)
    else:
        heading, sections = _statement_heading(report.statements[0]), _statement_sections(report.statements[0])
    if report.signature_notice:
        heading += f"\n> {report.signature_notice} `context-report verify FILE --key PUBLIC.pem` checks one.\n"
    return fit_comment(heading, sections)


def _statement_heading(reported: ReportedStatement) -> str:
    heading = f"## context-report: {as_code(reported.name)}\n\n"
    heading += f"{reported.kind} for {escaped(reported.target, MAX_NAME)}. {RESULTS_CAVEAT}\n"
    return heading + "".join(f"\n> {caution.text}\n" for caution in reported.cautions)


def _statement_sections(reported: ReportedStatement) -> list[Section]:
    table_head = markdown_table(("Row", "Result", "What was seen, or why not", "Evidence"), [])
    notes = [_finding_item(finding) for finding in reported.findings if finding.severity == "note"]
    unseen = _gap_items(reported.unseen)
    return [
        Section(table_head, list(map(_row_line, reported.rows)), "rows"),
        Section("### Findings\n\n", list(map(_finding_item, _errors_and_warnings(reported))), "errors and warnings"),
        *_guard_sections(reported.guards),
        folded(f"{counted(len(notes), 'note')}; a note changes no result", notes, "notes"),
        Section("### Parts not measured\n\n", _gap_items(reported.unmeasured), "reasons"),
        Section("### Not seen in the client, so the profile's word stands\n\n", unseen, "reasons"),
        Section("### The profile disagreed with the client\n\n", _disagreement_items(reported), "disagreements"),
    ]


def _guard_sections(guards: GuardSummary | None) -> list[Section]:
    if guards is None:
        return []
    figures = [f"- {label}: {escaped(figure)}\n" for label, figure in guards.figures]
    slips = [
        f"- {_call(stopped)}\n" + "".join(f"  - {_call(call)}\n" for call in slipped)
        for stopped, slipped in guards.grouped_slips(len(guards.slips)).items()
    ]
    return [
        Section("### Guards\n\n", figures, "figures"),
        Section("Under each call that was stopped are those with the same effect that were not.\n\n", slips, "groups"),
    ]


def _call(call: ShownCall) -> str:
    return f"{as_code(call.tool)} {escaped(call.outcome, MAX_NAME)}: {as_code(call.text, MAX_TEXT)}"


def _guard_items(statements: Sequence[ReportedStatement]) -> list[str]:
    items = []
    for reported in statements:
        for figures in filter(None, map(guard_figures, reported.rows)):
            items.append(f"- {as_code(reported.name)} for {escaped(reported.target, MAX_NAME)}: {figures}\n")
    return items


def _row_line(row: Row) -> str:
    word = shown_result(row)
    result = f"**{word}**" if word in ("FAILED", "WARNED", "Error", "harms") else word
    evidence = escaped(describe_evidence(row), MAX_NAME)
    return table_line(as_code(row.attribute), result, escaped(summarise_row(row)), evidence)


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


def _store_sections(report: ReportInput) -> list[Section]:
    entries = report.unmeasured_entries
    calibrations = [f"- {escaped(summarise_calibration(each))}\n" for each in report.calibrations]
    return [
        _result_counts(report.statements),
        Section("### Needs attention\n", list(map(_subject_details, _needing_attention(report))), "statements"),
        folded("What each guard stops", _guard_items(report.statements), "guards"),
        folded(f"{counted(len(entries), 'entry', 'entries')} not measured", _entry_items(entries), "reasons"),
        folded("Rows and parts not measured, and why", _counted_gap_items(report.statements), "reasons"),
        folded("Calibrations", calibrations, "calibrations"),
    ]


def _needing_attention(report: ReportInput) -> list[ReportedStatement]:
    """Return the statements with an error, a warning or a disagreement. Those with an error finding come first."""
    flagged = [
        reported
        for reported in report.statements
        if _errors_and_warnings(reported) or _error_row_items(reported) or reported.disagreements
    ]
    return sorted(flagged, key=lambda reported: all(finding.severity != "error" for finding in reported.findings))


def _result_counts(statements: Sequence[ReportedStatement]) -> Section:
    """Return a table of how many statements have each result in each row."""
    counts: dict[str, Counter[str]] = {}
    for reported in statements:
        for row in reported.rows:
            counts.setdefault(row.attribute, Counter())[shown_result(row)] += 1
    verdicts = [word for word in VERDICTS if any(count[word] for count in counts.values())]
    results = (*MEASURED, *UNMEASURED, *verdicts)
    lines = []
    for attribute, count in counts.items():
        lines.append(table_line(as_code(attribute), *(f"{count[result]:,}" for result in results)))
    return Section(markdown_table(("Row", *results), []), lines, "rows")


def _counted_gap_items(statements: Sequence[ReportedStatement]) -> list[str]:
    gaps: Counter[GapGroup] = Counter()
    for reported in statements:
        gaps.update(reported.unmeasured)
        for row in reported.rows:
            if row.result == "NotAvailable":
                gaps[GapGroup(row.attribute, row.reasoning or "")] += 1
    return [
        f"- {as_code(gap.parts)} in {counted(number, 'statement')}: {escaped(gap.reason)}\n"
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
        f"<code>{html.escape(clipped(each, MAX_NAME))}</code>"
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
        lines.append(
            f"- {as_code(status)}: {escaped(reason)} ({', '.join(map(as_code, names[:_MAX_PER_SUBJECT]))}{more})\n"
        )
    return lines


def _errors_and_warnings(reported: ReportedStatement) -> list[MergedFinding]:
    return [finding for finding in reported.findings if finding.severity != "note"]


def _error_row_items(reported: ReportedStatement) -> list[str]:
    rows = [row for row in reported.rows if row.result == "Error"]
    return [f"- **Error** in {as_code(row.attribute)}: {escaped(row.reasoning or '')}\n" for row in rows]


def _disagreement_items(reported: ReportedStatement) -> list[str]:
    return [f"- In {escaped(disagreement)}\n" for disagreement in reported.disagreements]


def _gap_items(gaps: Sequence[GapGroup]) -> list[str]:
    return [f"- {as_code(gap.parts, MAX_TEXT)}: {escaped(gap.reason)}\n" for gap in gaps]


def _finding_item(finding: MergedFinding) -> str:
    place = f" at {as_code(finding.place, MAX_TEXT)}" if finding.place else ""
    fix = f"  - Fix: {escaped(finding.fix)}\n" if finding.fix else ""
    return f"- **{finding.severity}** {as_code(finding.id)}{place}: {escaped(finding.message)}\n{fix}"
