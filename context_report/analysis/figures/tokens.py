"""Draws the tokens that every conversation pays against those that it may pay."""

import math
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from matplotlib.figure import Figure

from context_report._util.text import counted
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout, scatter
from context_report.analysis.figures.layout import MarkStyle
from context_report.analysis.tables import Tables
from context_report.statement.schema import KINDS

_TITLE = "Tokens always loaded, and tokens loaded on demand"
_OWN_PANEL = 30
"""A kind with this many subjects is drawn apart."""
_MOST_PANELS = 4
_NAME_ALL = 8
_LEFT, _FOOT, _HEAD = 0.6, 0.5, 0.25


def plot_tokens(tables: Tables, *, out: layout.Destination = None) -> Figure:
    """Draw each subject's always-loaded tokens against its on-demand tokens, on log scales.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines = layout.lines_of(tables.tokens())
    drawn = [line for line in lines if line["always_loaded"] is not None]
    unknown = [line for line in lines if line["total"] is None]
    inapplicable = sum(line["result"] == "NotApplicable" for line in unknown)
    left_out = layout.note(
        "Not drawn",
        {
            "{n} not measured": len(unknown) - inapplicable,
            "{n} to which the row does not apply": inapplicable,
            "{n} with only a total, as v0.1 counts it": len(lines) - len(drawn) - len(unknown),
        },
    )
    notes = [left_out, layout.delisted_note(tables)]
    with layout.house_style():
        page = _draw(drawn, notes) if drawn else layout.message_page(_TITLE, "No statement gives both counts.", notes)
        return page.finish(out)


def _panels(lines: Sequence[Line]) -> dict[str, list[Line]]:
    sizes = Counter(line["kind"] for line in lines)
    apart = [kind for kind, size in sizes.most_common(_MOST_PANELS - 1) if size >= _OWN_PANEL]
    families = [[kind] for kind in KINDS if kind in apart]
    families.append([kind for kind in KINDS if sizes[kind] and kind not in apart])
    return {", ".join(kinds): [line for line in lines if line["kind"] in kinds] for kinds in families if kinds}


def _without_empty(panels: dict[str, list[Line]]) -> tuple[dict[str, list[Line]], list[str]]:
    """Leave out each panel that has only zeros, unless all do. Return the rest, and a note for each one left out."""
    kept, notes = {}, []
    for kinds, members in panels.items():
        if any(member["total"] for member in members):
            kept[kinds] = members
        else:
            notes.append(f"No panel for {kinds} ({len(members):,}): all are zero.")
    return (kept, notes) if kept else (panels, [])


def _series(lines: Sequence[Line]) -> tuple[list[str], dict[str, MarkStyle]]:
    """Return each line's name in the legend (its catalog, or its kind if that says more), and the names' marks."""
    by_kind = layout.all_same(lines, "catalog") or len(lines) <= _NAME_ALL
    names = [layout.label(line["kind" if by_kind else "catalog"] or "no catalog", 38) for line in lines]
    return scatter.series(names, "other catalogs")


def _caption(lines: Sequence[Line]) -> str:
    tokenizers = sorted({layout.label(line["tokenizer"] or "an unnamed tokenizer", 40) for line in lines})
    text = f"{counted(len(lines), 'statement')}, counted with {' and '.join(tokenizers)}."
    if len(tokenizers) > 1:
        text += " Counts by different tokenizers are not comparable."
    text += " On demand is the sum of all that could load; a conversation loads a part, or none."
    zeros = layout.tally(
        {
            "{n} with nothing always loaded": sum(not line["always_loaded"] for line in lines),
            "{n} with nothing on demand": sum(not line["on_demand"] for line in lines),
        }
    )
    if zeros:
        text += f" Zeros lie in the grey bands, off the log scales, and may coincide: {zeros}."
    bounds = sum(line["lower_bound"] for line in lines)
    if bounds:
        text += f" Lower bounds, where a part could not be measured: {bounds:,}."
    return text


def _draw(lines: Sequence[Line], notes: Sequence[str]) -> layout.Page:
    names, marks = _series(lines)
    x, y = (scatter.Scale(layout.decades([line[key] for line in lines])) for key in ("always_loaded", "on_demand"))
    points = [
        {**line, "series": name, "at": (x.place(line["always_loaded"]), y.place(line["on_demand"]))}
        for line, name in zip(lines, names, strict=True)
    ]
    panels, omitted = _without_empty(_panels(points))
    across = min(len(panels), 2)
    width, height = (5.9, 4.2) if len(panels) == 1 else (3.3, 3.1)
    pitch, drop = _LEFT + width + 0.1, _HEAD + height + _FOOT
    legend = dict(marks)
    if any(line["lower_bound"] for line in lines):
        legend["a lower bound"] = scatter.AT_LEAST
    depth = drop * math.ceil(len(panels) / across)
    page = layout.Page(_TITLE, legend, [_caption(lines), *notes, *omitted], pitch * across, depth)
    for index, (kinds, members) in enumerate(panels.items()):
        axes = page.axes(index % across * pitch + _LEFT, index // across * drop + _HEAD, width, height)
        if len(panels) > 1 or layout.all_same(members, "kind"):
            axes.set_title(f"{kinds} ({len(members):,})", loc="left", size=9, weight="bold")
        scatter.draw_scales(axes, x, y, "always loaded", "on demand")
        scatter.draw_points(axes, members, marks, 6.5 if len(lines) < _OWN_PANEL else 4.2)
        scatter.write_callouts(axes, members, _callouts(members))
    return page


def _callouts(points: Sequence[Line]) -> list[tuple[str, Line]]:
    """Return names for every point of a few, or else for the largest on each axis, and a count of the empty ones."""
    empty = [point for point in points if not point["total"]]
    callouts = []
    candidates = points
    if len(empty) > 2:
        callouts.append((f"{len(empty):,} with no tokens", empty[0]))
        candidates = [point for point in points if point["total"]]
    return callouts + [(scatter.name_of(point, points), point) for point in _points_to_name(candidates)]


def _points_to_name(points: Sequence[Line]) -> list[Line]:
    chosen: dict[tuple[str | None, str], Line] = {}
    for key in ("always_loaded", "on_demand"):
        ranked = sorted(points, key=itemgetter(key), reverse=True)
        if len(points) > _NAME_ALL:
            ranked = [point for point in ranked[:3] if point[key]]
        for point in ranked:
            chosen.setdefault((point["catalog"], point["subject"]), point)
    return list(chosen.values())
