"""Draws each row's results: as a grid with a line for each subject, or as counts if there are too many for that."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from context_report._util.errors import InputError
from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.tables import Tables
from context_report.statement.schema import ATTRIBUTES, KINDS, extension_attribute

_FEW = 40
"""Up to this many statements get a line each."""
_POINTS, _STEP, _CELL, _HEADER, _LONGEST_LABEL = 8.5, 0.21, 0.3, 1.25, 50
_READING = (
    "In the fault and cost rows PASSED means measured, not good; a fault row fails open if any one guard does. "
    "NotAvailable is a limit of the measurement, not a fault of the subject."
)

_COLUMN_NAMES = {
    "fault.scriptMissing": "script missing",
    "fault.interpreterMissing": "interpreter missing",
    "fault.timeout": "timeout",
    "fault.malformedOutput": "malformed output",
    "cost.latency_ms": "latency",
    "cost.context_tokens": "context tokens",
}
_STANDARD_ATTRIBUTES = {extension_attribute(attribute): attribute for attribute in ATTRIBUTES}

_PARTIAL, _OPEN, _CLOSED = "PASSED, parts unmeasured", "measured: fails open", "measured: fails closed"
_MARKS: dict[str, MarkStyle] = {
    "PASSED": {"marker": "o", "color": layout.BLUE},
    _PARTIAL: {"marker": "o", "color": layout.BLUE, "fillstyle": "left", "markerfacecoloralt": "white"},
    "WARNED": {"marker": "^", "color": layout.ORANGE, "markeredgecolor": layout.INK, "markeredgewidth": 0.5},
    "FAILED": {"marker": "X", "color": layout.RED, "markeredgecolor": layout.INK, "markeredgewidth": 0.5},
    _OPEN: {"marker": "s", "color": layout.INK, "markerfacecolor": "white"},
    _CLOSED: {"marker": "s", "color": layout.INK},
    "NotAvailable": {"marker": "o", "color": "#999999", "markerfacecolor": "white", "markeredgewidth": 0.6},
    "NotApplicable": {"marker": "_", "color": "#B3B3B3"},
    "Error": {"marker": "*", "color": layout.PURPLE, "markeredgecolor": layout.INK, "markeredgewidth": 0.5},
}


def plot_status(tables: Tables, *, kind: str | None = None, out: layout.Destination = None) -> Figure:
    """Draw each subject's result in each row, grouped by catalog. Of more than 40, count each row's results.

    With no `kind`, a store with plugins and more than 40 statements shows its plugins, and any other
    store shows every subject. `out` is a path without a suffix, for an SVG and a PNG file.
    """
    if kind is not None and kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind; use one of {', '.join(KINDS)}")
    everything = _subjects(layout.lines_of(tables.rows()))
    if kind is None and len(everything) > _FEW and any(each["kind"] == "plugin" for each in everything):
        kind = "plugin"
    subjects = [each for each in everything if kind in (None, each["kind"])]
    statuses = Counter(tables.entries()["status"].dropna())
    left_out = layout.note(
        "Not drawn",
        {
            "{n} statement{s} of other kinds": len(everything) - len(subjects),
            "{n} listed but not fetched": statuses["not-fetched"],
            "{n} refused": statuses["refused"],
            "{n} on which context-report crashed": statuses["error"],
        },
    )
    notes = [left_out, layout.delisted_note(tables)]
    noun = kind or "subject"
    title = f"What each row found, {noun} by {noun}"
    with layout.house_style():
        if not subjects:
            page = layout.message_page(title, "No statements.", notes)
        elif len(subjects) <= _FEW:
            page = _draw_grid(title, subjects, notes)
        else:
            page = _draw_counts(f"What each row found in {noun}s", subjects, notes)
        return page.finish(out)


def _subjects(rows: Sequence[Line]) -> list[Line]:
    """Return one line for each statement, whose `marks` name what to draw for each attribute."""
    subjects: dict[str, Line] = {}
    for row in sorted(rows, key=lambda row: row["attribute"] in _STANDARD_ATTRIBUTES):
        marks = subjects.setdefault(row["file"], {**row, "marks": {}})["marks"]
        attribute = _STANDARD_ATTRIBUTES.get(row["attribute"], row["attribute"])
        if attribute in ATTRIBUTES and marks.get(attribute, "NotApplicable") == "NotApplicable":
            marks[attribute] = _mark(row)
    return sorted(subjects.values(), key=lambda each: (each["subject"].casefold(), each["target"]))


def _mark(row: Line) -> str:
    if row["result"] != "PASSED":
        return str(row["result"])
    passed = _PARTIAL if row["unmeasured_parts"] or row["lower_bound"] else "PASSED"
    return {"fail-open": _OPEN, "fail-closed": _CLOSED}.get(row["fail_mode"], passed)


def _groups(subjects: Sequence[Line]) -> dict[str, list[ListLine]]:
    groups: dict[str, list[ListLine]] = {}
    one_kind = layout.all_same(subjects, "kind")
    for lines in layout.by_catalog(subjects).values():
        varying = [] if one_kind else ["kind"]
        if not layout.all_same(lines, "target"):
            varying.append("target")
        list_lines = []
        for line in lines:
            details = "".join(f" · {layout.label(line[column], 16)}" for column in varying)
            room = max(_LONGEST_LABEL - len(details), 16)
            list_lines.append(ListLine(layout.label(line["subject"], room) + details, line))
        groups[layout.heading(lines, groups)] = list_lines
    return groups


def _draw_grid(title: str, subjects: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    list_lines = layout.under_headings(_groups(subjects))
    grid, height = _CELL * len(ATTRIBUTES), _STEP * len(list_lines)
    widest = max(layout.text_width(list_line.text, _POINTS) for list_line in list_lines if list_line.item)
    indent = max(widest + 0.1, layout.MIN_WIDTH - 2 * layout.MARGIN - grid)
    legend = {name: _MARKS[name] for name in _marks_in(subjects)}
    caption = f"{counted(len(subjects), 'statement')}, one to a line. {_READING}"
    page = layout.Page(title, legend, [caption, *notes], indent + grid, _HEADER + height)
    axes = page.axes(indent, _HEADER, grid, height)
    layout.write_labels(axes, list_lines, indent, _POINTS)
    _draw_marks(axes, list_lines)
    return page


def _marks_in(subjects: Sequence[Line]) -> list[str]:
    used = {mark for each in subjects for mark in each["marks"].values()}
    return [name for name in _MARKS if name in used]


def _draw_counts(title: str, subjects: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    """Draw a table with a line for each row and a column for each result. A cell is darker for a larger share."""
    marks, indent, header = _marks_in(subjects), 1.25, 0.5
    width = max(layout.MIN_WIDTH - 2 * layout.MARGIN - indent, 0.7 * len(marks))
    height = 0.26 * len(ATTRIBUTES)
    caption = f"How many of {counted(len(subjects), 'statement')} have each result. {_READING}"
    page = layout.Page(title, {}, [caption, *notes], indent + width, header + height)
    axes = page.axes(indent, header, width, height)
    counts = Counter(cell for each in subjects for cell in each["marks"].items())
    for (attribute, mark), count in counts.items():
        x, y = marks.index(mark), ATTRIBUTES.index(attribute)
        shade = to_rgba(_MARKS[mark]["color"], 0.08 + 0.4 * count / len(subjects))
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=shade, edgecolor="white"))
        axes.text(x, y, f"{count:,}", size=_POINTS, ha="center", va="center_baseline")
    axes.set(xlim=(-0.5, len(marks) - 0.5), ylim=(len(ATTRIBUTES) - 0.5, -0.5))
    axes.set_xticks(range(len(marks)), [_in_short_lines(mark) for mark in marks])
    axes.set_yticks(range(len(ATTRIBUTES)), _row_names(), size=_POINTS)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return page


def _in_short_lines(mark: str) -> str:
    return textwrap.fill(mark.replace("NotA", "Not A"), 11, break_long_words=False)


def _row_names() -> list[str]:
    return [_COLUMN_NAMES.get(attribute, attribute) for attribute in ATTRIBUTES]


def _draw_marks(axes: Axes, list_lines: Sequence[ListLine]) -> None:
    axes.set_xlim(-0.5, len(ATTRIBUTES) - 0.5)
    axes.set_xticks(range(len(ATTRIBUTES)), _row_names(), rotation=90, size=_POINTS)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    families = [attribute.partition(".")[0] if "." in attribute else "" for attribute in ATTRIBUTES]
    for x in range(1, len(families)):
        if families[x] != families[x - 1]:
            axes.axvline(x - 0.5, color=layout.FAINT, linewidth=0.6, zorder=1)
    cells: dict[str, list[tuple[int, int]]] = {}
    for y, list_line in enumerate(list_lines):
        if list_line.item is None:
            continue
        for attribute, name in list_line.item["marks"].items():
            cells.setdefault(name, []).append((ATTRIBUTES.index(attribute), y))
    for name, places in cells.items():
        size = _POINTS * (1.0 if name in ("WARNED", "FAILED", "Error") else 0.66)
        axes.plot(*zip(*places, strict=True), linestyle="", markersize=size, label=name, **_MARKS[name])
