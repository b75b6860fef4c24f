"""Draws a grid of subjects by rows, with one mark for each result."""

import math
from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report._util.errors import InputError
from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.tables import Tables
from context_report.statement.schema import ATTRIBUTES, KINDS, extension_attribute

_FEW = 40
_HEADER_HEIGHT = 0.145
"""Inches for each point of font size."""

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
    """Draw each subject's result in each row, grouped by catalog.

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
    title = f"What each row found, {kind or 'subject'} by {kind or 'subject'}"
    with layout.house_style():
        page = _draw(title, subjects, notes) if subjects else layout.message_page(title, "No statements.", notes)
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


def _groups(subjects: Sequence[Line], most: int) -> dict[str, list[ListLine]]:
    groups: dict[str, list[ListLine]] = {}
    one_kind = layout.all_same(subjects, "kind")
    for lines in layout.by_catalog(subjects).values():
        varying = [] if one_kind else ["kind"]
        if not layout.all_same(lines, "target"):
            varying.append("target")
        list_lines = []
        for line in lines:
            details = "".join(f" · {layout.label(line[column], 16)}" for column in varying)
            list_lines.append(ListLine(layout.label(line["subject"], max(most - len(details), 16)) + details, line))
        groups[layout.heading(lines, groups)] = list_lines
    return groups


def _longest_label(subjects: Sequence[Line]) -> int:
    """Return how many characters a label may have. It needs more where it also names the kind."""
    if len(subjects) <= _FEW:
        return 50
    return 30 if layout.all_same(subjects, "kind") else 44


def _draw(title: str, subjects: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    few = len(subjects) <= _FEW
    points, step, cell = (8.5, 0.21, 0.3) if few else (7.0, 0.128, 0.128)
    groups = _groups(subjects, _longest_label(subjects))
    grid = cell * len(ATTRIBUTES)
    widest = max(
        layout.text_width(list_line.text, points) for list_lines in groups.values() for list_line in list_lines
    )
    indent = max(widest + 0.1, layout.MIN_WIDTH - 2 * layout.MARGIN - grid if few else 1.7)
    pitch, header = indent + grid + 0.15, _HEADER_HEIGHT * points
    # As many panels as give the page the shape of a sheet of paper.
    upright = math.ceil(math.sqrt((len(subjects) + len(groups)) * step / (1.3 * pitch)))
    columns = layout.split_into_columns(groups, 1 if few else max(upright, 2))
    used = {mark for each in subjects for mark in each["marks"].values()}
    legend = {name: mark for name, mark in _MARKS.items() if name in used}
    caption = (
        f"{counted(len(subjects), 'statement')}, one to a line. In the fault and cost rows PASSED "
        "means measured, not good; a fault row fails open if any one guard does. NotAvailable is a limit "
        "of the measurement, not a fault of the subject."
    )
    height = header + step * max(map(len, columns))
    page = layout.Page(title, legend, [caption, *notes], pitch * len(columns) - 0.15, height)
    for index, list_lines in enumerate(columns):
        axes = page.axes(index * pitch + indent, header, grid, step * len(list_lines))
        layout.write_labels(axes, list_lines, indent, points)
        _draw_marks(axes, list_lines, points)
    return page


def _draw_marks(axes: Axes, list_lines: Sequence[ListLine], points: float) -> None:
    axes.set_xlim(-0.5, len(ATTRIBUTES) - 0.5)
    names = [_COLUMN_NAMES.get(attribute, attribute) for attribute in ATTRIBUTES]
    axes.set_xticks(range(len(names)), names, rotation=90, size=points)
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
        size = points * (1.0 if name in ("WARNED", "FAILED", "Error") else 0.66)
        axes.plot(*zip(*places, strict=True), linestyle="", markersize=size, label=name, **_MARKS[name])
