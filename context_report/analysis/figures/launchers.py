"""Draws one guard's latency under each program that can start it."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.latency import is_timed, log_axes, milliseconds, runs_clause
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.tables import Tables

_TITLE = "What a hook's launcher costs"
_POINTS, _STEP, _COLUMN, _FOOT = 8.5, 0.28, 0.62, 0.42
_P50: MarkStyle = {"marker": "o", "color": layout.BLUE}
_P95: MarkStyle = {"marker": "|", "color": layout.INK}


def plot_launchers(tables: Tables, *, catalog: str = "launchers", out: layout.Destination = None) -> Figure:
    """Draw the hooks of `catalog` from p50 to p95 on a log scale, each with its multiple of the fastest median.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines = [line for line in layout.lines_of(tables.latency()) if line["catalog"] == catalog]
    timed = sorted((line for line in lines if line["scope"] == "hook" and is_timed(line)), key=lambda line: line["p50"])
    drawn = {line["file"] for line in timed}
    untimed = sorted({line["subject"] or "" for line in lines if line["file"] not in drawn})
    left_out = f"Not timed, so not drawn: {layout.label(', '.join(untimed), 90)}." if untimed else ""
    with layout.house_style():
        if not timed:
            advice = "`python measurements/measure_launchers.py --out STORE` measures the launchers."
            message = f"This store has no timed hook in a catalog named {layout.label(catalog, 24)}."
            return layout.message_page(_TITLE, message, [advice, left_out]).finish(out)
        return _draw(timed, [_caption(timed), _decisions(tables, drawn), left_out]).finish(out)


def _caption(timed: Sequence[Line]) -> str:
    how = f"Each hook was run alone{runs_clause(timed)}, after a warm-up."
    return f"{how} The ratio is to the fastest p50. Times depend on the machine."


def _decisions(tables: Tables, files: set[str]) -> str:
    rows = layout.lines_of(tables.rows())
    passed = {row["file"] for row in rows if (row["attribute"], row["result"]) == ("decision", "PASSED")}
    unproven = len(files - passed)
    if unproven:
        return f"Not shown to decide as their cases say: {unproven:,} of {len(files):,}."
    return "Each decides as its cases say."


def _draw(timed: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    columns = ["subject", *(column for column in ("name", "target") if not layout.all_same(timed, column))]
    names = (layout.label(" · ".join(line[column] or "" for column in columns), 30) for line in timed)
    list_lines = [ListLine("launcher"), *map(ListLine, names, timed)]
    indent = max(layout.text_width(list_line.text, _POINTS) for list_line in list_lines) + 0.3
    width, height = layout.MIN_WIDTH - 2 * layout.MARGIN - indent - 3 * _COLUMN, _STEP * len(list_lines)
    page = layout.Page(_TITLE, {"p50": _P50, "p95": _P95}, notes, 0, height + _FOOT)
    axes = page.axes(indent, 0, width, height)
    log_axes(axes, timed)
    layout.write_labels(axes, list_lines, indent, _POINTS)
    across = axes.get_yaxis_transform()
    for y, line in enumerate([None, *timed]):
        cells = _cells(line, timed[0]["p50"]) if line else ("p50", "p95", "ratio")
        for index, cell in enumerate(cells, 1):
            style: MarkStyle = {"size": _POINTS, "weight": "normal" if line else "bold"}
            axes.text(1 + index * _COLUMN / width, y, cell, transform=across, ha="right", va="center_baseline", **style)
        if line:
            axes.plot(line["p50"], y, markersize=5.5, zorder=3, **_P50)
        if line and line["p95"]:
            axes.plot([line["p50"], line["p95"]], [y, y], color=layout.BLUE, linewidth=1.3)
            axes.plot(line["p95"], y, markersize=10, zorder=4, **_P95)
    return page


def _cells(line: Line, fastest: float) -> tuple[str, str, str]:
    ratio = line["p50"] / fastest
    decimals = 1 if ratio < 10 else 0
    return milliseconds(line["p50"]), milliseconds(line["p95"]), f"{ratio:,.{decimals}f}\u00d7"
