"""The tokens that every conversation pays, against those that it may pay."""

import math
from collections import Counter
from collections.abc import Sequence

from matplotlib.figure import Figure

from context_report.analysis.figures import scatter, sheet
from context_report.analysis.figures.sheet import Line, Mark
from context_report.analysis.tables import Tables
from context_report.statement.schema import KINDS

_TITLE = "Tokens always loaded, and tokens loaded on demand"
_OWN_PANEL = 30
"""A kind with this many subjects is drawn apart."""
_NAME_ALL = 8
_LEFT, _FOOT, _HEAD = 0.6, 0.5, 0.25


def plot_tokens(tables: Tables, *, out: sheet.Destination = None) -> Figure:
    """Draw each subject's always-loaded tokens against its on-demand tokens, on log scales.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines, delisted = sheet.current(tables, tables.tokens())
    drawn = [line for line in lines if line["always_loaded"] is not None]
    unknown = [line for line in lines if line["total"] is None]
    inapplicable = sum(line["result"] == "NotApplicable" for line in unknown)
    left_out = sheet.tally(
        {
            "{n} not measured": len(unknown) - inapplicable,
            "{n} to which the row does not apply": inapplicable,
            "{n} with only a total, as v0.1 counts it": len(lines) - len(drawn) - len(unknown),
        }
    )
    notes = [left_out and f"Not drawn: {left_out}.", delisted]
    with sheet.house_style():
        page = _draw(drawn, notes) if drawn else sheet.blank(_TITLE, "No statement gives both counts.", notes)
        return page.finish(out)


def _panels(lines: Sequence[Line]) -> dict[str, list[Line]]:
    sizes = Counter(line["kind"] for line in lines)
    families = [[kind] for kind, size in sizes.most_common() if size >= _OWN_PANEL]
    families.sort(key=lambda kinds: KINDS.index(kinds[0]))
    families.append([kind for kind in KINDS if 0 < sizes[kind] < _OWN_PANEL])
    return {", ".join(kinds): [line for line in lines if line["kind"] in kinds] for kinds in families if kinds}


def _series(lines: Sequence[Line]) -> tuple[list[str], dict[str, Mark]]:
    """Each line's name in the legend (its catalog, or its kind if that says more), and the names' marks."""
    by_kind = sheet.shared(lines, "catalog") or len(lines) <= _NAME_ALL
    names = [sheet.label(line["kind" if by_kind else "catalog"] or "no catalog", 38) for line in lines]
    return scatter.series(names, "other catalogs")


def _reading(lines: Sequence[Line]) -> str:
    tokenizers = sorted({sheet.label(line["tokenizer"] or "an unnamed tokenizer", 40) for line in lines})
    text = f"{sheet.counted(len(lines), 'statement')}, counted with {' and '.join(tokenizers)}."
    if len(tokenizers) > 1:
        text += " Counts by different tokenizers are not comparable."
    text += " On demand is the sum of all that could load; a conversation loads a part, or none."
    zeros = sheet.tally(
        {
            "{n} with nothing always loaded": sum(not line["always_loaded"] for line in lines),
            "{n} with nothing on demand": sum(not line["on_demand"] for line in lines),
        }
    )
    if zeros:
        text += f" Zeros lie in the grey bands, off the log scales, and may coincide: {zeros}."
    if bounds := sum(line["lower_bound"] for line in lines):
        text += f" Lower bounds, where a part could not be measured: {bounds:,}."
    return text


def _draw(lines: Sequence[Line], notes: Sequence[str]) -> sheet.Page:
    names, marks = _series(lines)
    x, y = (scatter.Scale(sheet.decades([line[key] for line in lines])) for key in ("always_loaded", "on_demand"))
    points = [
        {**line, "series": name, "at": (x.place(line["always_loaded"]), y.place(line["on_demand"]))}
        for line, name in zip(lines, names, strict=True)
    ]
    every = _panels(points)
    panels = {kinds: members for kinds, members in every.items() if any(each["total"] for each in members)} or every
    notes = [
        *notes,
        *(f"No panel for {kinds} ({len(every[kinds]):,}): all are zero." for kinds in every if kinds not in panels),
    ]
    across = min(len(panels), 2)
    width, height = (5.9, 4.2) if len(panels) == 1 else (3.3, 3.1)
    pitch, drop = _LEFT + width + 0.1, _HEAD + height + _FOOT
    legend = marks | ({"a lower bound": scatter.AT_LEAST} if any(line["lower_bound"] for line in lines) else {})
    depth = drop * math.ceil(len(panels) / across)
    page = sheet.Page(_TITLE, legend, [_reading(lines), *notes], pitch * across, depth)
    for index, (kinds, members) in enumerate(panels.items()):
        axes = page.axes(index % across * pitch + _LEFT, index // across * drop + _HEAD, width, height)
        if len(panels) > 1 or sheet.shared(members, "kind"):
            axes.set_title(f"{kinds} ({len(members):,})", loc="left", size=9, weight="bold")
        scatter.draw_scales(axes, x, y, "always loaded", "on demand")
        scatter.draw_points(axes, members, marks, 6.5 if len(lines) < _OWN_PANEL else 4.2)
        scatter.write_callouts(axes, members, _callouts(members))
    return page


def _callouts(points: Sequence[Line]) -> list[tuple[str, Line]]:
    """Names for every point of a few, or else for the largest on each axis; and a count of the empty."""
    empty = [point for point in points if not point["total"]]
    piled = len(empty) > 2
    named = [point for point in points if point["total"] or not piled]
    few = len(named) <= _NAME_ALL
    chosen: dict[tuple[str | None, str], Line] = {}
    for key in ("always_loaded", "on_demand"):
        ranked = sorted((point for point in named if few or point[key]), key=lambda point: -point[key])
        for point in ranked[: _NAME_ALL if few else 3]:
            chosen.setdefault((point["catalog"], point["subject"]), point)
    callouts = [(f"{len(empty):,} with no tokens", empty[0])] if piled else []
    return callouts + [(scatter.name_of(point, points), point) for point in chosen.values()]
