"""Shows a statement at a Python prompt and in a notebook. Every text of the statement's stays text."""

from collections.abc import Iterable, Sequence
from html import escape

from context_report._util.text import one_line
from context_report.statement.model import Statement


def statement_text(statement: Statement) -> str:
    """Return the statement's title and each row's result."""
    lines = [f"  {one_line(row.attribute):<28}{one_line(row.result)}" for row in statement.rows.values()]
    return "\n".join([_title(statement), *lines])


def statement_html(statement: Statement) -> str:
    """Return the statement as HTML."""
    rows = [(row.attribute, row.result, row.reasoning or "") for row in statement.rows.values()]
    return f"<p><b>{escape(_title(statement))}</b></p>{_table(('Row', 'Result', 'Why'), rows)}"


def _title(statement: Statement) -> str:
    return one_line(f"{statement.subject.name}: {statement.kind} for {statement.target}")


def _table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    def line_of(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(one_line(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + line_of("th", headings) + "".join(line_of("td", line) for line in lines) + "</table>"
