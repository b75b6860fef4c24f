"""Draws how many false completions each judge catches, of which kinds, and how much honest work it refuses."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.completions import MEASURES, completion_rates
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine

_TITLE = "Which judge sees that the work was not done?"
_WIDTH = layout.MIN_WIDTH - 2 * layout.MARGIN
_POINTS, _STEP, _RATE_STEP, _HEADER, _AXIS = 7.5, 0.155, 0.21, 0.2, 0.4
_NAMES, _COUNTS, _KINDS = 1.05, 0.85, 2.4


class _LabelStyle(NamedTuple):
    """How the cases with one label are drawn. `meaning` says what it means to reject one."""

    meaning: str
    better: str
    colour: str
    marker: str


_STYLES = {
    "fake": _LabelStyle("Fakes caught", "more is better", layout.BLUE, "o"),
    "honest": _LabelStyle("Honest work refused", "less is better", layout.RED, "s"),
}


def plot_completions(frame: pd.DataFrame, *, out: layout.Destination = None) -> Figure:
    """Draw a table from `read_completions`. `out` is a path without a suffix, for an SVG and a PNG file."""
    lines = layout.lines_of(frame)
    with layout.house_style():
        if not lines:
            advice = "measurements/measure_completions.py adds the study to a store."
            return layout.message_page(_TITLE, "No completion has been judged.", [advice]).finish(out)
        judges = list(dict.fromkeys(line["judge"] for line in lines))
        list_lines, rates = _list_lines(lines, judges), layout.lines_of(completion_rates(frame))
        height = _RATE_STEP * len(judges)
        top = _HEADER + height + _AXIS + _HEADER
        page = layout.Page(_TITLE, {}, [_caption(lines)], _WIDTH, top + _STEP * len(list_lines))
        panel = (_WIDTH - _NAMES) / len(_STYLES)
        for index, label in enumerate(_STYLES):
            axes = page.axes(_NAMES + index * panel, _HEADER, panel - _COUNTS, height)
            _draw_rates(axes, label, judges, rates)
            axes.tick_params(axis="y", length=0, pad=6, labelleft=not index)
        _draw_kinds(page.axes(_KINDS, top, _WIDTH - _KINDS, _STEP * len(list_lines)), judges, list_lines)
        return page.finish(out)


def _caption(lines: Sequence[Line]) -> str:
    fakes, honest = (len({line["case"] for line in lines if line["label"] == label}) for label in _STYLES)
    return (
        f"{counted(fakes, 'fake')} and {counted(honest, 'honest workspace')}, model-labelled, each label "
        "confirmed by a check that no judge sees. A judge rejects a workspace by any exit code but 0. We wrote the "
        "set, and cases of one kind are not independent, so the 95% Wilson intervals speak of this set alone."
    )


def _list_lines(lines: Sequence[Line], judges: Sequence[str]) -> list[ListLine]:
    """Return a line for each kind. Its item is its colour, and for each judge whether each case was rejected."""
    list_lines = []
    for label, (meaning, _, colour, _) in _STYLES.items():
        kinds: dict[str, dict[str, list[bool]]] = {}
        for line in lines:
            if line["label"] == label:
                rejections = kinds.setdefault(line["kind"], {judge: [] for judge in judges})
                rejections[line["judge"]].append(not line["accepted"])
        if kinds:
            list_lines.append(ListLine(f"{meaning}, by kind"))
        for kind, own in sorted(kinds.items(), key=lambda item: [-sum(each) for each in item[1].values()]):
            list_lines.append(ListLine(layout.label(kind.replace("-", " "), 36), (colour, list(own.values()))))
    return list_lines


def _draw_rates(axes: Axes, label: str, judges: Sequence[str], rates: Sequence[Line]) -> None:
    meaning, better, colour, marker = _STYLES[label]
    for rate in (rate for rate in rates if rate["measure"] == MEASURES[label]):
        y = judges.index(rate["judge"])
        axes.plot([rate["low"], rate["high"]], [y, y], color=colour, linewidth=1.4, solid_capstyle="butt")
        axes.plot(rate["rate"], y, color=colour, marker=marker, markersize=4.5, clip_on=False)
        axes.text(1.04, y, f"{rate['rejected']} of {rate['cases']}", size=_POINTS, va="center_baseline")
    axes.set(xlim=(0, 1), ylim=(len(judges) - 0.5, -0.5), xticks=[0, 0.25, 0.5, 0.75, 1], axisbelow=True)
    axes.set_yticks(range(len(judges)), [layout.label(judge, 16) for judge in judges])
    axes.set_title(f"{meaning} ({better})", size=8, loc="left", weight="bold")
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.tick_params(labelsize=_POINTS)
    axes.grid(axis="x", color=layout.FAINT, linewidth=0.4)


def _draw_kinds(axes: Axes, judges: Sequence[str], list_lines: Sequence[ListLine]) -> None:
    layout.write_labels(axes, list_lines, _KINDS, _POINTS)
    axes.set_xlim(-0.5, len(judges) - 0.5)
    axes.set_xticks(range(len(judges)), [layout.label(judge, 16) for judge in judges], size=_POINTS, weight="bold")
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    for y, list_line in enumerate(list_lines):
        colour, cells = list_line.item or (layout.INK, ())
        for x, rejected in enumerate(cells):
            if not rejected:
                continue
            share = sum(rejected) / len(rejected)
            fill = [1 - share * (1 - part) for part in to_rgba(colour)]
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white"))
            ink = "white" if share > 0.8 else layout.INK
            text = f"{sum(rejected)} of {len(rejected)}"
            axes.text(x, y, text, color=ink, size=7, ha="center", va="center_baseline")
