"""Draws the always-loaded tokens that were counted offline against those that a real client sent."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout, scatter
from context_report.analysis.figures.layout import MarkStyle
from context_report.analysis.statement_tables import TOKEN_ROWS
from context_report.analysis.tables import Tables
from context_report.statement.model import TOKEN_TOLERANCE

_TITLE = "Always-loaded tokens: counted offline, and seen in the client"
_LEFT, _WIDTH, _HEAD, _HEIGHT, _GAP, _STRIP, _FOOT = 0.65, 5.85, 0.25, 4.0, 0.8, 1.3, 0.45
_MOST_NAMED = 8
_CLOSE_UP = 2.5 * TOKEN_TOLERANCE
"""The largest difference that the lower panel shows."""
_BAND = "#CFE8DF"


def plot_live_tokens(tables: Tables, *, out: layout.Destination = None) -> Figure:
    """Draw each statement's offline count of always-loaded tokens against its live one, on log scales.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    live, tokens = tables.live(), tables.tokens()
    counts = live[live["attribute"].isin(TOKEN_ROWS)].merge(tokens[["file", "lower_bound", "tokenizer"]], on="file")
    lines = layout.lines_of(counts)
    drawn = [line for line in lines if line["agrees"] is not None]
    left_out = layout.note(
        "Not drawn",
        {
            "{n} for which the client's run gave no count to compare": len(lines) - len(drawn),
            "{n} statement{s} not counted in a client": len(tokens) - len({line["file"] for line in lines}),
        },
    )
    notes = [left_out, layout.delisted_note(tables)]
    with layout.house_style():
        if not drawn:
            advice = "`context-report catalog PATH --live --out STORE` counts them."
            return layout.message_page(_TITLE, "No tokens were counted in a real client.", [advice, *notes]).finish(out)
        return _draw(drawn, notes).finish(out)


def _share(lines: Sequence[Line]) -> str:
    """Return how many lines agree, and their share. It is rounded down, so that 100% means all."""
    within = sum(line["agrees"] for line in lines)
    return f"{within:,} of {len(lines):,} ({100 * within // len(lines)}%)"


def _caption(lines: Sequence[Line]) -> str:
    tokenizers = sorted({layout.label(line["tokenizer"] or "an unnamed tokenizer", 40) for line in lines})
    text = (
        "Live is what the subject adds to the client's first request to a scripted model. "
        f"Both counts are by {' or '.join(tokenizers)}, so this tests what is loaded, not the tokenizer."
    )
    positive = [line for line in lines if line["always_loaded"] and line["offline_always_loaded"]]
    zeros = len(lines) - len(positive)
    if zeros:
        text += f" Zeros lie in the grey bands, off the log scales, and may coincide: {zeros:,} with a zero count."
        if positive:
            text += f" Of the others, {_share(positive)} are within {TOKEN_TOLERANCE:.0%}."
    bounds = sum(bool(line["lower_bound"]) for line in lines)
    if bounds:
        text += f" Lower bounds, where a part could not be measured: {bounds:,}."
    return text


def _draw(lines: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    clients = [layout.label(f"{line['target']} {line['client_version'] or ''}".strip(), 30) for line in lines]
    names, marks = scatter.series(clients, "other clients")
    keys = ("always_loaded", "offline_always_loaded")
    scale = scatter.Scale(layout.decades([line[key] for line in lines for key in keys]))
    points = [
        {**line, "series": name, "at": tuple(scale.place(line[key]) for key in keys)}
        for line, name in zip(lines, names, strict=True)
    ]
    legend: dict[str, MarkStyle] = {**marks, f"within {TOKEN_TOLERANCE:.0%} of live": {"marker": "s", "color": _BAND}}
    if any(line["lower_bound"] for line in lines):
        legend["a lower bound"] = scatter.AT_LEAST
    height = _HEAD + _HEIGHT + _GAP + _STRIP + _FOOT
    page = layout.Page(_TITLE, legend, [_caption(lines), *notes], _LEFT + _WIDTH, height)
    axes = page.axes(_LEFT, _HEAD, _WIDTH, _HEIGHT)
    axes.set_title(f"{_share(lines)} are within {TOKEN_TOLERANCE:.0%}", loc="left", size=9, weight="bold")
    scatter.draw_scales(axes, scale, scale, "live", "offline")
    ends = (scale.decades[0], scale.limits[1])
    low, high = ([end * (1 + sign * TOKEN_TOLERANCE) for end in ends] for sign in (-1, 1))
    axes.fill_between(ends, low, high, color=_BAND, linewidth=0, zorder=1.7)
    scatter.draw_points(axes, points, marks, 4.2)
    scatter.write_callouts(axes, points, _callouts(points))
    _draw_close_up(page.axes(_LEFT, _HEAD + _HEIGHT + _GAP, _WIDTH, _STRIP), scale, points, marks)
    return page


def _callouts(points: Sequence[Line]) -> list[tuple[str, Line]]:
    """Return names for the points outside the band, the most tokens off first, and counts of those that coincide."""
    by_counts: dict[tuple[int, int], list[Line]] = {}
    for point in points:
        if not point["agrees"] or not point["always_loaded"]:
            by_counts.setdefault((point["offline_always_loaded"], point["always_loaded"]), []).append(point)
    callouts = []
    for (offline, live), same in sorted(by_counts.items(), key=lambda item: -abs(item[0][0] - item[0][1])):
        name = scatter.name_of(same[0], points) if len(same) == 1 else counted(len(same), "statement")
        callouts.append((f"{name}: {offline:,} offline, {live:,} live", same[0]))
    return callouts[:_MOST_NAMED]


def _draw_close_up(axes: Axes, scale: scatter.Scale, points: Sequence[Line], marks: dict[str, MarkStyle]) -> None:
    """Draw the differences near the band in a panel of their own, since the band is a sliver on log scales."""
    near = []
    for point in points:
        live = point["always_loaded"]
        if not live:
            continue
        difference = point["offline_always_loaded"] / live - 1
        if abs(difference) <= _CLOSE_UP:
            near.append({**point, "at": (live, difference)})
    axes.set_title(
        f"Close up: the {len(near):,} within {_CLOSE_UP:.0%}, zeros apart", loc="left", size=9, weight="bold"
    )
    axes.set(xscale="log", xlim=scale.limits, ylim=(-1.1 * _CLOSE_UP, 1.1 * _CLOSE_UP))
    axes.set(xlabel="live (tokens, log scale)", ylabel="offline less live")
    axes.set_xticks(scale.decades, [layout.compact(each) for each in scale.decades])
    ticks = [step * TOKEN_TOLERANCE for step in range(-2, 3)]
    axes.set_yticks(ticks, [f"{tick:+.0%}".replace("-", "\N{MINUS SIGN}") if tick else "0" for tick in ticks])
    axes.minorticks_off()
    axes.axhspan(-TOKEN_TOLERANCE, TOKEN_TOLERANCE, color=_BAND, linewidth=0)
    axes.axhline(0, color=layout.GREY, linewidth=0.5, zorder=1.5)
    scatter.draw_points(axes, near, marks, 4.2)
