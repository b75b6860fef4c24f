"""Subjects by rows: one mark for each result."""

import math
from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report._util.errors import InputError
from context_report.analysis.figures import sheet
from context_report.analysis.figures.sheet import Line, Mark, Slot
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
_TWINS = {extension_attribute(attribute): attribute for attribute in ATTRIBUTES}

_PARTIAL, _OPEN, _CLOSED = "PASSED, parts unmeasured", "measured: fails open", "measured: fails closed"
_MARKS: dict[str, Mark] = {
    "PASSED": {"marker": "o", "color": sheet.BLUE},
    _PARTIAL: {"marker": "o", "color": sheet.BLUE, "fillstyle": "left", "markerfacecoloralt": "white"},
    "WARNED": {"marker": "^", "color": sheet.ORANGE, "markeredgecolor": sheet.INK, "markeredgewidth": 0.5},
    "FAILED": {"marker": "X", "color": sheet.RED, "markeredgecolor": sheet.INK, "markeredgewidth": 0.5},
    _OPEN: {"marker": "s", "color": sheet.INK, "markerfacecolor": "white"},
    _CLOSED: {"marker": "s", "color": sheet.INK},
    "NotAvailable": {"marker": "o", "color": "#999999", "markerfacecolor": "white", "markeredgewidth": 0.6},
    "NotApplicable": {"marker": "_", "color": "#B3B3B3"},
    "Error": {"marker": "*", "color": sheet.PURPLE, "markeredgecolor": sheet.INK, "markeredgewidth": 0.5},
}


def plot_status(tables: Tables, *, kind: str | None = None, out: sheet.Destination = None) -> Figure:
    """Draw each subject's result in each row, grouped by catalog.

    With no `kind`, a store with plugins and more than 40 statements shows its plugins, and any other
    store shows every subject. `out` is a path without a suffix, for an SVG and a PNG file.
    """
    if kind is not None and kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind; use one of {', '.join(KINDS)}")
    rows, delisted = sheet.current(tables, tables.rows())
    everything = _subjects(rows)
    if kind is None and len(everything) > _FEW and any(each["kind"] == "plugin" for each in everything):
        kind = "plugin"
    subjects = [each for each in everything if kind in (None, each["kind"])]
    statuses = Counter(tables.entries()["status"].dropna())
    left_out = sheet.tally(
        {
            "{n} statement{s} of other kinds": len(everything) - len(subjects),
            "{n} listed but not fetched": statuses["not-fetched"],
            "{n} refused": statuses["refused"],
            "{n} on which context-report crashed": statuses["error"],
        }
    )
    notes = [left_out and f"Not drawn: {left_out}.", delisted]
    title = f"What each row found, {kind or 'subject'} by {kind or 'subject'}"
    with sheet.house_style():
        page = _draw(title, subjects, notes) if subjects else sheet.blank(title, "No statements.", notes)
        return page.finish(out)


def _subjects(rows: Sequence[Line]) -> list[Line]:
    """One line for each statement, whose `marks` name what to draw for each attribute."""
    subjects: dict[str, Line] = {}
    for row in sorted(rows, key=lambda row: row["attribute"] in _TWINS):
        marks = subjects.setdefault(row["file"], {**row, "marks": {}})["marks"]
        attribute = _TWINS.get(row["attribute"], row["attribute"])
        if attribute in ATTRIBUTES and marks.get(attribute, "NotApplicable") == "NotApplicable":
            marks[attribute] = _mark(row)
    return sorted(subjects.values(), key=lambda each: (each["subject"].casefold(), each["target"]))


def _mark(row: Line) -> str:
    if row["result"] != "PASSED":
        return str(row["result"])
    passed = _PARTIAL if row["unmeasured_parts"] or row["lower_bound"] else "PASSED"
    return {"fail-open": _OPEN, "fail-closed": _CLOSED}.get(row["fail_mode"], passed)


def _groups(subjects: Sequence[Line], most: int) -> dict[str, list[Slot]]:
    groups: dict[str, list[Slot]] = {}
    one_kind = sheet.shared(subjects, "kind")
    for lines in sheet.by_catalog(subjects).values():
        varying = ["kind"] * (not one_kind) + ["target"] * (not sheet.shared(lines, "target"))
        slots = []
        for line in lines:
            details = "".join(f" · {sheet.label(line[column], 16)}" for column in varying)
            slots.append(Slot(sheet.label(line["subject"], max(most - len(details), 16)) + details, line))
        groups[sheet.heading(lines, groups)] = slots
    return groups


def _draw(title: str, subjects: Sequence[Line], notes: Sequence[str]) -> sheet.Page:
    few = len(subjects) <= _FEW
    points, step, cell = (8.5, 0.21, 0.3) if few else (7.0, 0.128, 0.128)
    groups = _groups(subjects, 50 if few else 30 if sheet.shared(subjects, "kind") else 44)
    grid = cell * len(ATTRIBUTES)
    widest = max(sheet.text_width(slot.text, points) for slots in groups.values() for slot in slots)
    indent = max(widest + 0.1, sheet.MIN_WIDTH - 2 * sheet.MARGIN - grid if few else 1.7)
    pitch, header = indent + grid + 0.15, _HEADER_HEIGHT * points
    # As many panels as give the page the shape of a sheet of paper.
    upright = math.ceil(math.sqrt((len(subjects) + len(groups)) * step / (1.3 * pitch)))
    columns = sheet.flow(groups, 1 if few else max(upright, 2))
    used = {mark for each in subjects for mark in each["marks"].values()}
    legend = {name: mark for name, mark in _MARKS.items() if name in used}
    reading = (
        f"{sheet.counted(len(subjects), 'statement')}, one to a line. In the fault and cost rows PASSED "
        "means measured, not good; a fault row fails open if any one guard does. NotAvailable is a limit "
        "of the measurement, not a fault of the subject."
    )
    height = header + step * max(map(len, columns))
    page = sheet.Page(title, legend, [reading, *notes], pitch * len(columns) - 0.15, height)
    for index, slots in enumerate(columns):
        axes = page.axes(index * pitch + indent, header, grid, step * len(slots))
        sheet.write_slots(axes, slots, indent, points)
        _draw_marks(axes, slots, points)
    return page


def _draw_marks(axes: Axes, slots: Sequence[Slot], points: float) -> None:
    axes.set_xlim(-0.5, len(ATTRIBUTES) - 0.5)
    names = [_COLUMN_NAMES.get(attribute, attribute) for attribute in ATTRIBUTES]
    axes.set_xticks(range(len(names)), names, rotation=90, size=points)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    families = [attribute.partition(".")[0] if "." in attribute else "" for attribute in ATTRIBUTES]
    for x in range(1, len(families)):
        if families[x] != families[x - 1]:
            axes.axvline(x - 0.5, color=sheet.FAINT, linewidth=0.6, zorder=1)
    cells: dict[str, list[tuple[int, int]]] = {}
    for y, slot in enumerate(slots):
        for attribute, name in slot.item["marks"].items() if slot.item else ():
            cells.setdefault(name, []).append((ATTRIBUTES.index(attribute), y))
    for name, places in cells.items():
        size = points * (1.0 if name in ("WARNED", "FAILED", "Error") else 0.66)
        axes.plot(*zip(*places, strict=True), linestyle="", markersize=size, label=name, **_MARKS[name])
