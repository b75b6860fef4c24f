"""Each hook's and server's latency, from its median to its 95th percentile."""

import math
from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report.analysis.figures import sheet
from context_report.analysis.figures.sheet import Line, Mark, Slot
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
_MARKS: dict[str, Mark] = {
    _WAITED: {"marker": "o", "color": sheet.BLUE},
    _BACKGROUND: {"marker": "o", "color": sheet.RED, "markerfacecolor": "white"},
    _SERVER: {"marker": "s", "color": sheet.GREEN},
    _OTHER: {"marker": "D", "color": sheet.GREY},
}
_P95: Mark = {"marker": "|", "color": sheet.INK}


def plot_latency(tables: Tables, *, out: sheet.Destination = None) -> Figure:
    """Draw each hook and server from p50 to p95 on a log scale, and count those that were not timed.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines, delisted = sheet.current(tables, tables.latency())
    parts = [line for line in lines if line["scope"] != "event"]
    timed = [line for line in parts if is_timed(line)]
    untimed = Counter(line["scope"] for line in parts if not is_timed(line))
    left_out = sheet.tally(
        {
            "{n} hook{s}": untimed["hook"],
            "{n} server{s}": untimed["server"],
            "{n} other part{s}": untimed[None],
            "{n} subject{s} as a whole": untimed["subject"],
        }
    )
    notes = [left_out and f"Not timed, so not drawn: {left_out}. The latency table gives each reason.", delisted]
    with sheet.house_style():
        page = _draw(timed, notes) if timed else sheet.blank(_TITLE, "No hook or server was timed.", notes)
        return page.finish(out)


def is_timed(line: Line) -> bool:
    """Whether it has a median that a log scale can hold, and a p95 that is absent or no smaller."""
    return line["p50"] is not None and 1e-6 < line["p50"] <= (line["p95"] or line["p50"]) < 1e12


def _mark(line: Line) -> str:
    if line["scope"] == "server":
        return _SERVER
    return {True: _WAITED, False: _BACKGROUND}.get(line["waited"], _OTHER)


def _groups(timed: Sequence[Line]) -> dict[str, list[Slot]]:
    groups: dict[str, list[Slot]] = {}
    for lines in sheet.by_catalog(sorted(timed, key=lambda line: -line["p50"])).values():
        columns = ["subject", "name"] + ["target"] * (not sheet.shared(lines, "target"))
        slots = []
        for line in lines:
            names = dict.fromkeys(sheet.label(line[column], 26) for column in columns if line[column])
            slots.append(Slot(" · ".join(names), line))
        groups[sheet.heading(lines, groups)] = slots
    return groups


def runs(timed: Sequence[Line]) -> str:
    """How often they were run, as a clause to add to a sentence."""
    if not (sizes := [line["n"] for line in timed if line["n"]]):
        return ""
    low, high = min(sizes), max(sizes)
    return f", {f'{low:,} to ' * (low != high)}{sheet.counted(high, 'time')}"


def _reading(timed: Sequence[Line]) -> str:
    servers = sum(line["scope"] == "server" for line in timed)
    drawn = sheet.tally({"{n} hook{s}": len(timed) - servers, "{n} server{s}": servers}).replace(";", " and")
    text = f"{drawn}, each run alone{runs(timed)}. Times depend on the machine."
    if few := sum(line["n"] < _ENOUGH_FOR_P95 for line in timed if line["n"]):
        text += f" With fewer than {_ENOUGH_FOR_P95} runs ({few:,} of these), p95 is just the slowest run."
    return text


def _draw(timed: Sequence[Line], notes: Sequence[str]) -> sheet.Page:
    points, step = (8.5, 0.22) if len(timed) <= 20 else (7.0, 0.135)
    groups = _groups(timed)
    columns = sheet.flow(groups, math.ceil(math.sqrt(len(timed) / _ONE_PANEL)))
    widest = max(sheet.text_width(slot.text, points) for slots in groups.values() for slot in slots)
    indent = max(widest + 0.1, 2.0)
    numbers = _NUMBERS_WIDTH * points / 7
    height = step * max(map(len, columns)) + _FOOT
    # Narrow plots keep the labels large on a page, unless the figure would then be scaled by its height.
    narrow = max(1.35, height / 1.5 / len(columns) - indent - numbers)
    width = max(sheet.MIN_WIDTH - 2 * sheet.MARGIN - indent - numbers, 2.8) if len(columns) == 1 else narrow
    pitch = indent + width + numbers + 0.2
    used = set(map(_mark, timed))
    legend = {name: mark for name, mark in _MARKS.items() if name in used} | {"p95": _P95}
    page = sheet.Page(_TITLE, legend, [_reading(timed), *notes], pitch * len(columns) - 0.2, height)
    for index, slots in enumerate(columns):
        axes = page.axes(index * pitch + indent, 0, width, step * len(slots))
        log_axes(axes, timed)
        sheet.write_slots(axes, slots, indent, points)
        _draw_ranges(axes, slots, points, numbers / width)
    return page


def log_axes(axes: Axes, timed: Sequence[Line]) -> None:
    ticks = sheet.decades([line[rank] for line in timed for rank in ("p50", "p95") if line[rank]])
    axes.set_xscale("log")
    axes.set_xlim(ticks[0] / 1.2, ticks[-1] * 1.2)
    axes.set_xticks(ticks, map(sheet.compact, ticks))
    axes.tick_params(which="minor", labelbottom=False)
    axes.set_xlabel("milliseconds (log scale)")
    axes.grid(axis="x", color=sheet.FAINT, linewidth=0.5)
    axes.spines["left"].set_visible(False)


def _draw_ranges(axes: Axes, slots: Sequence[Slot], points: float, margin: float) -> None:
    across = axes.get_yaxis_transform()
    for y, slot in enumerate(slots):
        line = slot.item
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
    return "" if not value else f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
