"""Shows a statement at a Python prompt and in a notebook, with no overall verdict.

Every text from the statement is escaped, so that neither a terminal nor a browser obeys it.
"""

from collections.abc import Iterable, Sequence
from html import escape

from context_report._util.text import counted, one_line
from context_report.statement.efficacy_verdict import shown_result
from context_report.statement.guard_summary import GuardSummary, ShownCall
from context_report.statement.model import Row, Statement
from context_report.statement.overview import RESULTS_CAVEAT, MergedFinding, Overview
from context_report.statement.summary import describe_evidence, summarise_row

_MOST_FINDINGS = 30
_MOST_SLIPS = 20
_RESULT_WIDTH = len("NotApplicable")

# Notebooks may strip style sheets, so styles are inline. These colours can be read on a light and on a dark theme.
# PASSED has no colour, since in the cost and fault rows it only means measured.
_RED, _AMBER, _GREY = "color:#e5484d;font-weight:bold", "color:#bf7d00;font-weight:bold", "color:#808080"
_STYLES = {
    "FAILED": _RED,
    "harms": _RED,
    "Error": _RED,
    "error": _RED,
    "WARNED": _AMBER,
    "warning": _AMBER,
    "NotAvailable": _GREY,
    "NotApplicable": _GREY,
}
_CELL_STYLE = "text-align:left;vertical-align:top;padding:0.25em 0.75em;overflow-wrap:break-word"
# Jupyter typesets whatever stands between dollar signs, as in `$HOME and $PATH`, unless an element has these classes.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def statement_text(statement: Statement) -> str:
    """Return the rows, the findings and what was not measured as plain text."""
    overview = Overview(statement)
    width = max((len(one_line(row.attribute)) for row in overview.rows), default=0)
    lines = [f"{overview.name}: {overview.kind} for {overview.target}", RESULTS_CAVEAT]
    lines += [*(caution.text for caution in overview.cautions), ""]
    for row in overview.rows:
        line = f"{one_line(row.attribute):<{width}}  {shown_result(row):<{_RESULT_WIDTH}}  {summarise_row(row)}"
        lines.append(one_line(line).rstrip())
    if overview.guards:
        lines += ["", *_guard_lines(overview.guards)]
    for finding in overview.findings[:_MOST_FINDINGS]:
        lines += ["", f"{finding.severity}  {finding.id}  {finding.place}".rstrip(), f"  {finding.message}"]
        if finding.fix:
            lines.append(f"  Fix: {finding.fix}")
    for remark in _remarks(overview):
        lines += ["", remark]
    return "\n".join(lines)


def statement_html(statement: Statement) -> str:
    """Return the rows, the findings and what was not measured as a fragment of HTML."""
    overview = Overview(statement)
    parts = [
        f"<p><b>{_text(overview.name)}</b>: {_text(overview.kind)} for {_text(overview.target)}<br>"
        f'<span style="{_GREY}">{RESULTS_CAVEAT}</span></p>',
        *(f"<p>{_text(caution.text)}</p>" for caution in overview.cautions),
        html_table(("Row", "Result", "What was seen, or why not", "Evidence"), map(_row_cells, overview.rows)),
    ]
    if overview.guards:
        parts += _guard_html(overview.guards)
    if overview.findings:
        cells = map(_finding_cells, overview.findings[:_MOST_FINDINGS])
        parts.append(html_table(("Severity", "Finding", "Place", "Cause and fix"), cells))
    parts += [f"<p>{_text(remark)}</p>" for remark in _remarks(overview)]
    return html_block(parts)


def html_block(parts: Iterable[str]) -> str:
    """Join pieces of HTML into one element, in which a notebook typesets no mathematics."""
    return f'<div class="{_NO_MATHEMATICS}">{"".join(parts)}</div>'


def _guard_lines(guards: GuardSummary) -> list[str]:
    lines = [f"{label}: {figure}" for label, figure in guards.figures]
    for stopped, slipped in guards.grouped_slips(_MOST_SLIPS).items():
        lines += [f"  {call}" for call in (stopped, *slipped)]
    return lines


def _guard_html(guards: GuardSummary) -> list[str]:
    figures = "<br>".join(f"{label}: <b>{_text(figure)}</b>" for label, figure in guards.figures)
    parts = [f"<p>{figures}</p>"]
    groups = guards.grouped_slips(_MOST_SLIPS)
    if groups:
        lines = [[_call(stopped), "<br>".join(map(_call, slipped))] for stopped, slipped in groups.items()]
        parts.append(html_table(("Stopped", "Slipped by"), lines))
    return parts


def _call(call: ShownCall) -> str:
    return f'{_text(call.outcome)} {_text(call.tool)}: <code style="white-space:pre-wrap">{_text(call.text)}</code>'


def _remarks(overview: Overview) -> list[str]:
    """Return the paragraphs that follow the findings."""
    remarks = []
    left_out = len(overview.findings) - _MOST_FINDINGS
    if left_out > 0:
        remarks.append(f"Not shown: {counted(left_out, 'more finding')}. Each row's `findings` has them all.")
    if overview.guards and len(overview.guards.slips) > _MOST_SLIPS:
        more = counted(len(overview.guards.slips) - _MOST_SLIPS, "more call")
        remarks.append(f"Not shown: {more} that slipped by. The `actions` of `x-guard` has them all.")
    remarks += [f"Not measured: {parts}. {reason}" for parts, reason in overview.unmeasured]
    remarks += [f"Not seen in the client: {parts}. {reason}" for parts, reason in overview.unseen]
    remarks += [f"The profile disagreed in {disagreement}." for disagreement in overview.disagreements]
    return remarks


def _row_cells(row: Row) -> list[str]:
    return [_code(row.attribute), _styled(shown_result(row)), _text(summarise_row(row)), _text(describe_evidence(row))]


def _finding_cells(finding: MergedFinding) -> list[str]:
    cause = _text(finding.message)
    if finding.fix:
        cause += f"<br><b>Fix:</b> {_text(finding.fix)}"
    return [_styled(finding.severity), _code(finding.id), _text(finding.place), cause]


def html_table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Return a table whose cells are HTML already."""
    body = "".join(_table_line("td", cells) for cells in lines)
    head = _table_line("th", headings)
    return f'<table style="margin:1em 0;color:inherit"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _table_line(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="{_CELL_STYLE}">{cell}</{tag}>' for cell in cells) + "</tr>"


def _styled(word: str) -> str:
    if word not in _STYLES:
        return _text(word)
    return f'<span style="{_STYLES[word]}">{word}</span>'


def _code(text: str) -> str:
    return f'<code style="white-space:nowrap">{_text(text)}</code>'


def _text(text: str) -> str:
    return escape(one_line(text))
