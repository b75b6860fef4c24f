"""Draws the worst coverage of each interval, by the number of tasks and of repeats."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from context_report._util.text import counted
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import MarkStyle

_TITLE = "How often does a 95% interval hold the lift on tasks in general?"
_STYLES: tuple[MarkStyle, ...] = (
    {"color": layout.RED, "marker": "s", "linestyle": "--", "markersize": 4},
    {"color": layout.BLUE, "marker": "o", "linestyle": "-", "markersize": 4},
)
_LEFT, _GAP, _TOP, _HEIGHT = 0.55, 0.2, 0.2, 2.0


def plot_coverage(coverage: pd.DataFrame, *, out: layout.Destination = None) -> Figure:
    """Draw a table from `simulate_coverage`. `out` is a path without a suffix, for an SVG and a PNG file."""
    worst = coverage.groupby(["repeats", "interval", "tasks"], as_index=False)[["coverage"]].min()
    legend = dict(zip(coverage["interval"].unique(), _STYLES, strict=False))
    repeats, tasks = sorted(set(worst["repeats"])), sorted(set(worst["tasks"]))
    note = (
        f"Each point is the worst of {coverage['scenario'].nunique()} scenarios, with "
        f"{coverage['studies'].min():,} simulated studies in each. The grey line is at 95%. No model is involved."
    )
    width = layout.MIN_WIDTH - 2 * layout.MARGIN
    panel = (width - _LEFT + _GAP) / len(repeats) - _GAP
    with layout.house_style():
        page = layout.Page(_TITLE, legend, [note], width, _TOP + _HEIGHT + 0.4)
        for index, times in enumerate(repeats):
            axes = page.axes(_LEFT + index * (panel + _GAP), _TOP, panel, _HEIGHT)
            axes.axhline(0.95, color=layout.FAINT, linewidth=1)
            for interval, style in legend.items():
                own = worst[(worst["repeats"] == times) & (worst["interval"] == interval)]
                axes.plot([tasks.index(count) for count in own["tasks"]], own["coverage"], clip_on=False, **style)
            axes.set(ylim=(min(0.5, worst["coverage"].min()), 1), xlim=(-0.3, len(tasks) - 0.7), xlabel="tasks")
            axes.set_xticks(range(len(tasks)), map(str, tasks))
            axes.set_title(f"{counted(times, 'trial')} of each task", size=8.5, loc="left", weight="bold")
            axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
            axes.tick_params(labelleft=not index)
            axes.set_ylabel("" if index else "worst coverage")
        return page.finish(out)
