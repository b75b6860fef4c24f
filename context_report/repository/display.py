"""Lays out the screen of `check` as lines of text, and as HTML for a notebook. All that it shows stays text."""

import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from itertools import dropwhile
from typing import Literal, NamedTuple

from context_report._util.text import counted, some
from context_report.repository.figures import Table
from context_report.repository.result import CheckResult
from context_report.repository.screen import Cause, Problem, Screen, build_screen
from context_report.statement.display import html_block, html_table

WIDTH = 80

Role = Literal["plain", "heading", "error", "warning", "note", "place", "aside"]

_MOST_CAUSES = {"error": 3, "warning": 1, "note": 1}
_MOST_REASONS = 5
_MOST_PLACES = 3
_EVERY = 1_000_000


class Line(NamedTuple):
    """A line of the screen, and what it is, by which a terminal colours it."""

    text: str = ""
    role: Role = "plain"


def plain_text(result: CheckResult) -> str:
    """Return the screen with no colour."""
    return "\n".join(line.text for line in screen_lines(build_screen(result)))


def notebook_html(result: CheckResult) -> str:
    """Return the figures as tables, with the rest of the screen under them."""
    screen = build_screen(result)
    parts = []
    for table in screen.tables:
        lines = [[escape(cell) for cell in line] for line in table.lines]
        parts.append(html_table([escape(cell) for cell in (table.title, *table.clients)], lines))
        parts += [f"<p>{escape(remark)}</p>" for remark in table.remarks]
    rest = "\n".join(line.text for line in _Layout(WIDTH, everything=False).after_tables(screen))
    return html_block([*parts, f'<pre style="white-space:pre-wrap">{escape(rest)}</pre>'])


def screen_lines(screen: Screen, width: int = WIDTH, *, everything: bool = False) -> list[Line]:
    """Lay out a screen. With `everything`, it has the notes too, and every cause and place."""
    layout = _Layout(width, everything)
    lines: list[Line] = []
    for table in screen.tables:
        lines += [*([Line()] if lines else []), *layout.table(table)]
    return list(dropwhile(lambda line: not line.text, [*lines, *layout.after_tables(screen)]))


def table_lines(table: Table, width: int) -> list[Line]:
    """Lay out one table of figures."""
    return list(_Layout(width, everything=False).table(table))


def cause_lines(causes: Sequence[Cause], most: int, width: int, *, everything: bool) -> list[Line]:
    """Lay out the first few causes of some changes, each under its places."""
    return list(_Layout(width, everything)._causes(causes, most, "change"))


def wrapped_lines(text: str, width: int, role: Role) -> list[Line]:
    """Lay out a paragraph."""
    return _Layout(width, everything=False)._wrapped(text, role=role)


class _Layout(NamedTuple):
    width: int
    everything: bool

    def table(self, table: Table) -> Iterator[Line]:
        """Yield a table. Columns that do not fit the width go on below."""
        yield from self._wrapped(table.title, role="heading")
        labels, *columns = zip(["", *table.clients], *table.lines, strict=True)
        blank = [f"  {label:<20}" for label in labels]
        rows = blank
        for column in columns:
            size = max(map(len, column))
            if rows != blank and len(rows[0]) + 2 + size > self.width:
                yield from (Line(row.rstrip()) for row in rows)
                rows = blank
            rows = [f"{row}  {cell:<{size}}" for row, cell in zip(rows, column, strict=True)]
        yield from (Line(row.rstrip()) for row in rows)
        for remark in table.remarks:
            yield from self._wrapped(remark, 2, "aside", hanging=2)

    def after_tables(self, screen: Screen) -> Iterator[Line]:
        """Yield the legend, the findings, what was not measured, and the next command."""
        yield from self._wrapped(screen.legend, 2, "aside")
        shown = [problem for problem in screen.problems if self.everything or problem.severity != "note"]
        for problem in shown:
            yield Line()
            yield from self._problem(problem)
        if screen.rulings:
            yield from (Line(), Line("Policy", "heading"))
            for ruling in screen.rulings:
                yield from self._wrapped(ruling, 2, hanging=2)
        if screen.not_measured:
            yield from (Line(), Line("Not measured", "heading"))
            yield from self._causes(screen.not_measured, _MOST_REASONS, "reason")
        yield Line()
        for remark in screen.remarks:
            yield from self._wrapped(remark, role="aside")
        hint = " `--all` shows the notes." if len(shown) < len(screen.problems) else ""
        yield from self._wrapped(screen.tally + hint)
        if screen.next_step:
            yield Line(f"Next: {screen.next_step.command}", "heading")
            yield from self._wrapped(screen.next_step.purpose, len("Next: "), "aside")

    def _problem(self, problem: Problem) -> Iterator[Line]:
        spread = f"  ({problem.place_count:,} places)" if problem.place_count > 1 else ""
        yield Line(f"{problem.severity}  {problem.id}{spread}", problem.severity)
        yield from self._causes(problem.causes, _MOST_CAUSES[problem.severity], "message")

    def _causes(self, causes: Sequence[Cause], most: int, noun: str) -> Iterator[Line]:
        shown = causes if self.everything else causes[:most]
        for index, cause in enumerate(shown):
            places = some(cause.places, _EVERY if self.everything else _MOST_PLACES)
            clients = f"  ({', '.join(cause.clients)})" if cause.clients else ""
            if not index or (shown[index - 1].places, shown[index - 1].clients) != (cause.places, cause.clients):
                yield from self._wrapped(places + clients, 2, "place")
            yield from self._wrapped(cause.message, 4)
            is_said_below = index + 1 < len(shown) and shown[index + 1].fix == cause.fix
            if cause.fix and not is_said_below:
                yield from self._wrapped(f"Fix: {cause.fix}", 4)
        if len(shown) < len(causes):
            more = counted(len(causes) - len(shown), f"more {noun}")
            yield Line(f"  and {more}, which `--all` shows", "aside")

    def _wrapped(self, text: str, indent: int = 0, role: Role = "plain", hanging: int = 0) -> list[Line]:
        wrapper = textwrap.TextWrapper(self.width, " " * indent, " " * (indent + hanging), break_on_hyphens=False)
        wrapper.break_long_words = False  # A path that is kept whole can be clicked and copied.
        return [Line(line, role) for line in wrapper.wrap(text)]
