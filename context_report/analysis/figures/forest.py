"""Draws the rows of `lift` as a forest plot."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine, MarkStyle

_TITLE = "Does it help?"
_POINTS, _STEP, _PANEL, _FIGURES, _FOOTER = 7.5, 0.18, 2.8, 2.1, 0.38
_MOST_ROWS = 150
_MARKS: dict[str, MarkStyle] = {
    "helps": {"marker": "^", "color": layout.BLUE, "markersize": 5},
    "harms": {"marker": "v", "color": layout.RED, "markersize": 5},
    "inconclusive": {"marker": "o", "color": layout.GREY, "markerfacecolor": "white", "markersize": 4.5},
}


def forest_page(lifts: pd.DataFrame) -> layout.Page:
    """Return a page with a line for each row, in the order given."""
    lines = layout.lines_of(lifts.head(_MOST_ROWS))
    if not lines:
        return layout.message_page(_TITLE, "There are no trials.", ["`context-report ingest` imports some."])
    notes = [
        "Lift is the mean score with the subject less that without it, over the tasks that have both. Each line is a "
        "95% interval across tasks, with no allowance for there being several. Inconclusive does not mean no effect.",
        layout.note("Not drawn", {"{n} row{s}": len(lifts) - len(lines)}),
    ]
    list_lines = _list_lines(lines)
    indent = max(layout.text_width(each.text, _POINTS) for each in list_lines if each.item) + 0.25
    panel = max(_PANEL, layout.MIN_WIDTH - 2 * layout.MARGIN - indent - _FIGURES)
    height = _STEP * len(list_lines)
    page = layout.Page(_TITLE, _MARKS, notes, indent + panel + _FIGURES, height + _FOOTER)
    labels = page.axes(indent, 0, panel + _FIGURES, height)
    layout.write_labels(labels, list_lines, indent, _POINTS)
    labels.set_axis_off()
    axes = page.axes(indent, 0, panel, height)
    _draw_scale(axes, lines, len(list_lines))
    for y, each in enumerate(list_lines):
        if each.item:
            _draw_row(axes, y, each.item)
    return page


def _list_lines(lines: Sequence[Line]) -> list[ListLine]:
    """A subject with several models gets a heading. Pooled rows need none."""
    subjects: dict[str, list[Line]] = {}
    for line in lines:
        subjects.setdefault(str(line["subject"]), []).append(line)
    if len(subjects) == len(lines) and len({line["model"] for line in lines}) == 1:
        return [ListLine(layout.label(subject, 44), own[0]) for subject, own in subjects.items()]
    list_lines = []
    for subject, own in subjects.items():
        list_lines.append(ListLine(layout.label(subject, 44)))
        list_lines += [ListLine(layout.label(line["model"] or "all models", 44), line) for line in own]
    return list_lines


def _draw_scale(axes: Axes, lines: Sequence[Line], rows: int) -> None:
    ends = [0.0, *(100 * line[end] for line in lines for end in ("lower", "upper") if line[end] is not None)]
    limits = 10 * math.floor(min(ends) / 10) - 2, 10 * math.ceil(max(ends) / 10) + 2
    axes.set(xlim=limits, ylim=(rows - 0.5, -0.5), yticks=[], facecolor="none")
    axes.tick_params(labelsize=_POINTS)
    axes.set_xlabel("lift, in points", size=_POINTS)
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color=layout.GREY, linewidth=0.6)


def _draw_row(axes: Axes, y: int, line: Line) -> None:
    text = "no task has both arms"
    if line["lift"] is not None:
        lift, lower, upper = (100 * line[name] for name in ("lift", "lower", "upper"))
        mark = _MARKS[line["verdict"]]
        axes.plot([lower, upper], [y, y], color=mark["color"], linewidth=1.1, solid_capstyle="butt")
        axes.plot(lift, y, linestyle="", clip_on=False, **mark)
        text = f"{lift:+.1f} ({lower:+.1f} to {upper:+.1f}), {counted(line['tasks'], 'task')}".replace("-", "\u2212")
    axes.text(1.03, y, text, transform=axes.get_yaxis_transform(), size=7, va="center_baseline")
