"""Draws each hook's and server's latency, from its median to its 95th percentile."""

import math
from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.tables import Tables

_TITLE = "How long each hook takes"
_ONE_PANEL = 70
_ENOUGH_FOR_P95 = 20
_NUMBERS_WIDTH = 0.95
_FOOT = 0.42

_WAITED, _BACKGROUND, _SERVER, _OTHER = (
    "p50, the agent waits",
    "p50, in the background",
    "p50, MCP server start-up",
    "p50",
)
_MARKS: dict[str, MarkStyle] = {
    _WAITED: {"marker": "o", "color": layout.BLUE},
    _BACKGROUND: {"marker": "o", "color": layout.RED, "markerfacecolor": "white"},
    _SERVER: {"marker": "s", "color": layout.GREEN},
    _OTHER: {"marker": "D", "color": layout.GREY},
}
_P95: MarkStyle = {"marker": "|", "color": layout.INK}


def plot_latency(tables: Tables, *, out: layout.Destination = None) -> Figure:
    """Draw each hook and server from p50 to p95 on a log scale, and count those that were not timed.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines = layout.lines_of(tables.latency())
    parts = [line for line in lines if line["scope"] != "event"]
    timed = [line for line in parts if is_timed(line)]
    untimed = Counter(line["scope"] for line in parts if not is_timed(line))
    left_out = layout.tally(
        {
            "{n} hook{s}": untimed["hook"],
            "{n} server{s}": untimed["server"],
            "{n} other part{s}": untimed[None],
            "{n} subject{s} as a whole": untimed["subject"],
        }
    )
    notes = [layout.delisted_note(tables)]
    if left_out:
        notes.insert(0, f"Not timed, so not drawn: {left_out}. The latency table gives each reason.")
    with layout.house_style():
        page = _draw(timed, notes) if timed else layout.message_page(_TITLE, "No hook or server was timed.", notes)
        return page.finish(out)


def is_timed(line: Line) -> bool:
    """Return whether a line has a median that a log scale can hold, and a p95 that is absent or no smaller."""
    return line["p50"] is not None and 1e-6 < line["p50"] <= (line["p95"] or line["p50"]) < 1e12


def _mark(line: Line) -> str:
    if line["scope"] == "server":
        return _SERVER
    return {True: _WAITED, False: _BACKGROUND}.get(line["waited"], _OTHER)


def _groups(timed: Sequence[Line]) -> dict[str, list[ListLine]]:
    groups: dict[str, list[ListLine]] = {}
    for lines in layout.by_catalog(sorted(timed, key=lambda line: -line["p50"])).values():
        columns = ["subject", "name"]
        if not layout.all_same(lines, "target"):
            columns.append("target")
        list_lines = []
        for line in lines:
            names = dict.fromkeys(layout.label(line[column], 26) for column in columns if line[column])
            list_lines.append(ListLine(" · ".join(names), line))
        groups[layout.heading(lines, groups)] = list_lines
    return groups


def runs_clause(timed: Sequence[Line]) -> str:
    """Return how often the hooks were run, as a clause to add to a sentence."""
    sizes = [line["n"] for line in timed if line["n"]]
    if not sizes:
        return ""
    low, high = min(sizes), max(sizes)
    if low == high:
        return f", {counted(high, 'time')}"
    return f", {low:,} to {high:,} times"


def _caption(timed: Sequence[Line]) -> str:
    servers = sum(line["scope"] == "server" for line in timed)
    counts = {"hook": len(timed) - servers, "server": servers}
    drawn = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    text = f"{drawn}, each run alone{runs_clause(timed)}. Times depend on the machine."
    few = sum(line["n"] < _ENOUGH_FOR_P95 for line in timed if line["n"])
    if few:
        text += f" With fewer than {_ENOUGH_FOR_P95} runs ({few:,} of these), p95 is just the slowest run."
    return text


def _draw(timed: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    points, step = (8.5, 0.22) if len(timed) <= 20 else (7.0, 0.135)
    groups = _groups(timed)
    columns = layout.split_into_columns(groups, math.ceil(math.sqrt(len(timed) / _ONE_PANEL)))
    widest = max(
        layout.text_width(list_line.text, points) for list_lines in groups.values() for list_line in list_lines
    )
    indent = max(widest + 0.1, 2.0)
    numbers = _NUMBERS_WIDTH * points / 7
    height = step * max(map(len, columns)) + _FOOT
    # Narrow plots keep the labels large on a page, unless the figure would then be scaled by its height.
    width = max(1.35, height / 1.5 / len(columns) - indent - numbers)
    if len(columns) == 1:
        width = max(layout.MIN_WIDTH - 2 * layout.MARGIN - indent - numbers, 2.8)
    pitch = indent + width + numbers + 0.2
    used = set(map(_mark, timed))
    legend = {name: mark for name, mark in _MARKS.items() if name in used} | {"p95": _P95}
    page = layout.Page(_TITLE, legend, [_caption(timed), *notes], pitch * len(columns) - 0.2, height)
    for index, list_lines in enumerate(columns):
        axes = page.axes(index * pitch + indent, 0, width, step * len(list_lines))
        log_axes(axes, timed)
        layout.write_labels(axes, list_lines, indent, points)
        _draw_ranges(axes, list_lines, points, numbers / width)
    return page


def log_axes(axes: Axes, timed: Sequence[Line]) -> None:
    """Give `axes` a log scale of milliseconds that holds every line's p50 and p95."""
    ticks = layout.decades([line[rank] for line in timed for rank in ("p50", "p95") if line[rank]])
    axes.set_xscale("log")
    axes.set_xlim(ticks[0] / 1.2, ticks[-1] * 1.2)
    axes.set_xticks(ticks, map(layout.compact, ticks))
    axes.tick_params(which="minor", labelbottom=False)
    axes.set_xlabel("milliseconds (log scale)")
    axes.grid(axis="x", color=layout.FAINT, linewidth=0.5)
    axes.spines["left"].set_visible(False)


def _draw_ranges(axes: Axes, list_lines: Sequence[ListLine], points: float, margin: float) -> None:
    across = axes.get_yaxis_transform()
    for y, list_line in enumerate(list_lines):
        line = list_line.item
        for rank, x in (("p50", 1 + margin / 2), ("p95", 1 + margin)):
            text, weight = (milliseconds(line[rank]), "normal") if line else (rank, "bold")
            axes.text(x, y, text, transform=across, size=points, weight=weight, ha="right", va="center_baseline")
        if not line:
            continue
        mark = _MARKS[_mark(line)]
        axes.plot(line["p50"], y, markersize=points * 0.62, zorder=3, **mark)
        if line["p95"]:
            axes.plot([line["p50"], line["p95"]], [y, y], color=mark["color"], linewidth=1.3)
            axes.plot(line["p95"], y, markersize=points, **_P95)


def milliseconds(value: float | None) -> str:
    """Format a time for a label, with a decimal only below 10. An unknown time gives nothing."""
    if not value:
        return ""
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
