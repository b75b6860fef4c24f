"""The charts of the paper. Each is narrow, with large type, so that it can be read on a phone."""

import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox

from context_report.analysis.figures import layout
from context_report.analysis.figures.latency import milliseconds
from context_report.analysis.figures.layout import BLUE, FAINT, GREY, INK, ORANGE, RED

FIGURES = Path(os.environ.get("CONTEXT_REPORT_FIGURES", Path(__file__).resolve().parents[1] / "figures"))

_WIDTH, _POINTS, _TITLE_COLUMNS = 5.0, 10.5, 47
_SERIES = (BLUE, ORANGE)
_VERDICTS = {"helps": (BLUE, "o"), "inconclusive": (GREY, "x"), "harms": (RED, "v")}


@contextmanager
def _chart(name: str, title: str, height: float) -> Iterator[layout.NotebookFigure]:
    """Yield an empty figure with its title, and then write it to the folder of figures."""
    with layout.house_style(), matplotlib.rc_context({"font.size": _POINTS, "legend.frameon": False}):
        lines = textwrap.wrap(title, _TITLE_COLUMNS)
        figure = layout.NotebookFigure(figsize=(_WIDTH, height + 0.22 * len(lines)), layout="constrained")
        figure.suptitle("\n".join(lines), x=0.012, ha="left", size=12, weight="bold")
        yield figure
        # The layout's solver can differ in its last digits from run to run, so it is run once and then rounded.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for axes in figure.axes:
            axes.set_position(Bbox(axes.get_position().get_points().round(4)))
        layout.write_files(figure, FIGURES / name)


def _list_axes(axes: Axes, labels: Sequence[object], xlabel: str) -> None:
    axes.set_yticks(range(len(labels)), [str(label).replace("$", r"\$") for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(xlabel)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _share_axes(axes: Axes, labels: Sequence[object], xlabel: str) -> None:
    _list_axes(axes, labels, xlabel)
    axes.set(xlim=(0, 1), xticks=(0, 0.5, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def shares(name: str, title: str, table: pd.DataFrame, xlabel: str) -> Figure:
    """Draw the column `sum` as a share of `count`, with both written out.

    The index's first level gives each line's label, and a line has one bar for each of the second level's two values.
    """
    labels, series = (list(table.index.unique(level)) for level in (0, 1))
    thickness = 0.8 / len(series)
    height = 0.6 + len(labels) * (0.07 + 0.2 * len(series)) + 0.3
    with _chart(name, title, height) as figure:
        axes = figure.subplots()
        for number, each in enumerate(series):
            own = table[table.index.get_level_values(1) == each].droplevel(1)
            ys = np.array([labels.index(label) for label in own.index]) + (number + 0.5) * thickness - 0.4
            axes.barh(ys, 1, thickness * 0.9, color=layout.STRIPE)
            axes.barh(ys, (own["sum"] / own["count"]).astype(float), thickness * 0.9, color=_SERIES[number], label=each)
            for y, part, whole in zip(ys, own["sum"], own["count"], strict=True):
                axes.annotate(
                    f"{part:,} of {whole:,}", (1, y), (4, 0), textcoords="offset points", va="center_baseline"
                )
        _share_axes(axes, labels, xlabel)
        figure.legend(loc="outside lower center", ncols=len(series))
    return figure


def variants(name: str, title: str, table: pd.DataFrame, xlabel: str) -> Figure:
    """Write each `plain` call and its `variant`, and draw `sum` as a share of `count` below them."""
    with _chart(name, title, 0.55 + 0.6 * len(table)) as figure:
        axes = figure.subplots()
        ys = np.arange(len(table)) + 0.32
        axes.barh(ys, 1, 0.2, color=layout.STRIPE)
        axes.barh(ys, (table["sum"] / table["count"]).astype(float), 0.2, color=RED)
        for y, line in enumerate(layout.lines_of(table)):
            for down, word, call, colour in ((-0.2, "stops ", "plain", GREY), (0.06, "misses", "variant", INK)):
                text = f"{word} {layout.label(line[call], 44)}"
                axes.text(
                    0, y + down, text, family="DejaVu Sans Mono", color=colour, va="center_baseline", in_layout=False
                )
            axes.text(1.02, y + 0.32, f"{line['sum']} of {line['count']}", va="center_baseline")
        _share_axes(axes, [""] * len(table), xlabel)
    return figure


def strips(name: str, title: str, groups: Mapping[str, "pd.Series[float]"], xlabel: str) -> Figure:
    """Draw each group's positive values as dots on a log scale, with their median marked and written out."""
    chance = np.random.default_rng(0)
    with _chart(name, title, 0.65 + 0.5 * len(groups)) as figure:
        axes = figure.subplots()
        for y, values in enumerate(groups.values()):
            many = len(values) > 1
            ys = y + many * chance.uniform(-0.22, 0.22, len(values))
            axes.plot(values.astype(float), ys, ".", color=BLUE, alpha=0.35 if many else 1, markeredgewidth=0)
            middle = float(values.median())
            axes.plot([middle, middle], [y - 0.32, y + 0.32], color=INK, linewidth=1.6)
            axes.text(1.02, y, milliseconds(middle), transform=axes.get_yaxis_transform(), va="center_baseline")
        _list_axes(axes, list(groups), xlabel)
        ticks = layout.decades([value for values in groups.values() for value in values])
        axes.set_xscale("log")
        axes.set_xticks(ticks, map(layout.compact, ticks))
        axes.minorticks_off()
        axes.grid(axis="x", color=FAINT, linewidth=0.5)
    return figure


def intervals(name: str, title: str, panels: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw tables from `lift` side by side, with an upright interval for each row, in the order of the lifts."""
    with _chart(name, title, 3.5) as figure:
        widths = [len(lifts) + 24 for lifts in panels.values()]
        row = figure.subplots(1, len(panels), sharey=True, width_ratios=widths, squeeze=False)[0]
        for axes, (heading, lifts) in zip(row, panels.items(), strict=True):
            _draw_intervals(axes, lifts)
            axes.set_xlabel(heading)
        row[0].set_ylabel("lift, in points")
        marks = {label: mark for axes in row for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        figure.legend(marks.values(), marks, loc="outside lower center", ncols=len(marks))
    return figure


def _draw_intervals(axes: Axes, lifts: pd.DataFrame) -> None:
    ordered = lifts.sort_values(["lift", "subject"], ignore_index=True)
    points = ordered[["lift", "lower", "upper"]].astype(float) * 100
    for verdict, (colour, marker) in _VERDICTS.items():
        own = points[ordered["verdict"] == verdict]
        if len(own):
            axes.vlines(own.index, own["lower"], own["upper"], color=colour, linewidth=0.8, alpha=0.7)
            axes.plot(own.index, own["lift"], marker, color=colour, markersize=3.5, label=verdict)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set(xticks=[], xlim=(-1.5, len(ordered) + 0.5))
    axes.spines["bottom"].set_visible(False)
