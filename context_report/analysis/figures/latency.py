"""Draws the latency of hooks and servers: each from its median to its 95th percentile, or many by their events."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.tables import Tables

_TITLE = "How long each hook takes"
_FEW = 40
"""Up to this many hooks and servers get a line each."""
_MOST_EVENTS = 10
_ENOUGH_FOR_P95 = 20
_POINTS, _STEP, _NUMBERS_WIDTH, _FOOT = 8.5, 0.22, 1.15, 0.42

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

    More than 40 are drawn as their medians, on a line for each event. `out` is a path without a suffix,
    for an SVG and a PNG file.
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
        if not timed:
            page = layout.message_page(_TITLE, "No hook or server was timed.", notes)
        elif len(timed) <= _FEW:
            page = _draw_each(timed, notes)
        else:
            page = _draw_by_event(timed, notes)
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


def _caption(timed: Sequence[Line], *, with_p95: bool = True) -> str:
    servers = sum(line["scope"] == "server" for line in timed)
    counts = {"hook": len(timed) - servers, "server": servers}
    drawn = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    text = f"{drawn}, each run alone{runs_clause(timed)}. Times depend on the machine."
    few = sum(line["n"] < _ENOUGH_FOR_P95 for line in timed if line["n"])
    if few and with_p95:
        text += f" With fewer than {_ENOUGH_FOR_P95} runs ({few:,} of these), p95 is just the slowest run."
    return text


def _draw_each(timed: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    list_lines = layout.under_headings(_groups(timed))
    page, axes = _list_page(timed, list_lines, {"p95": _P95}, [_caption(timed), *notes])
    for y, list_line in enumerate(list_lines):
        line = list_line.item
        if line is None:
            _write_numbers(axes, y, "p50", "p95", weight="bold")
            continue
        _write_numbers(axes, y, milliseconds(line["p50"]), milliseconds(line["p95"]))
        mark = _MARKS[_mark(line)]
        axes.plot(line["p50"], y, markersize=_POINTS * 0.62, zorder=3, **mark)
        if line["p95"]:
            axes.plot([line["p50"], line["p95"]], [y, y], color=mark["color"], linewidth=1.3)
            axes.plot(line["p95"], y, markersize=_POINTS, **_P95)
    return page


def _event_of(line: Line) -> str:
    """Return a hook's event, without the tool that follows it in brackets."""
    if line["scope"] == "server":
        return "MCP servers"
    return str(line["event"] or "no event named").partition("(")[0]


def _by_event(timed: Sequence[Line]) -> list[ListLine]:
    """Return a line for each of the commonest events, and one for the servers."""
    events = [_event_of(line) for line in timed]
    groups: dict[str, list[Line]] = {event: [] for event, _ in Counter(events).most_common(_MOST_EVENTS)}
    for event, line in zip(events, timed, strict=True):
        groups.setdefault(event if event in groups else "other events", []).append(line)
    return [ListLine(layout.label(event, 26), members) for event, members in groups.items()]


def _draw_by_event(timed: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    list_lines = [ListLine("Event"), *_by_event(timed)]
    caption = f"Each mark is the median of one hook or server for one client. {_caption(timed, with_p95=False)}"
    page, axes = _list_page(timed, list_lines, {}, [caption, *notes])
    _write_numbers(axes, 0, "count", "middle", weight="bold")
    for y, list_line in enumerate(list_lines[1:], 1):
        medians = [line["p50"] for line in list_line.item]
        _write_numbers(axes, y, f"{len(medians):,}", milliseconds(statistics.median(medians)))
        for name, mark in _MARKS.items():
            xs = [line["p50"] for line in list_line.item if _mark(line) == name]
            axes.plot(xs, [y] * len(xs), linestyle="", markersize=4, alpha=0.45, **mark)
    return page


def _list_page(
    timed: Sequence[Line], list_lines: Sequence[ListLine], more_marks: Mapping[str, MarkStyle], notes: Sequence[str]
) -> tuple[layout.Page, Axes]:
    """Return a page with labels on the left, room for two numbers on the right, and the axes between them."""
    widest = max(layout.text_width(list_line.text, _POINTS) for list_line in list_lines if list_line.item)
    indent, height = max(widest + 0.1, 2.0), _STEP * len(list_lines)
    width = max(layout.MIN_WIDTH - 2 * layout.MARGIN - indent - _NUMBERS_WIDTH, 2.8)
    used = set(map(_mark, timed))
    legend = {name: mark for name, mark in _MARKS.items() if name in used} | dict(more_marks)
    page = layout.Page(_TITLE, legend, notes, indent + width + _NUMBERS_WIDTH, height + _FOOT)
    axes = page.axes(indent, 0, width, height)
    log_axes(axes, timed)
    layout.write_labels(axes, list_lines, indent, _POINTS)
    return page, axes


def _write_numbers(axes: Axes, y: int, first: str, second: str, weight: str = "normal") -> None:
    margin = _NUMBERS_WIDTH * axes.figure.dpi / axes.bbox.width
    across = axes.get_yaxis_transform()
    for text, x in ((first, 1 + margin / 2), (second, 1 + margin)):
        axes.text(x, y, text, transform=across, size=_POINTS, weight=weight, ha="right", va="center_baseline")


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


def milliseconds(value: float | None) -> str:
    """Format a time for a label, with a decimal only below 10. An unknown time gives nothing."""
    if not value:
        return ""
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
