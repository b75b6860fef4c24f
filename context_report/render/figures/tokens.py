"""The tokens that every conversation pays, against those that it may pay."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, offset_copy

from context_report.render.figures import sheet
from context_report.render.figures.sheet import Line, Mark
from context_report.statement.schema import KINDS
from context_report.tables import Tables

_TITLE = "Tokens always loaded, and tokens loaded on demand"
_OWN_PANEL = 30
"""A kind with this many subjects is drawn apart."""
_NAME_ALL = 8
_LEFT, _FOOT, _HEAD = 0.6, 0.5, 0.25

_SHAPES = "os^Dv<>PX*"
_COLOURS = (sheet.BLUE, sheet.ORANGE, sheet.GREEN, sheet.RED, sheet.PURPLE, sheet.SKY, sheet.INK)
_OTHERS: Mark = {"marker": "p", "color": sheet.GREY}
_AT_LEAST: Mark = {"marker": r"$\nearrow$", "color": sheet.INK, "markeredgewidth": 0}


@dataclass(frozen=True)
class _Scale:
    """A log scale, with a band set apart below it for the zeros that it cannot hold."""

    decades: list[float]

    @property
    def _band(self) -> float:
        return float((self.decades[-1] / self.decades[0]) ** 0.045)

    @property
    def band(self) -> tuple[float, float]:
        return self.place(0) / self._band, self.place(0) * self._band

    @property
    def limits(self) -> tuple[float, float]:
        return self.band[0], self.decades[-1] * self._band

    @property
    def ticks(self) -> tuple[list[float], list[str]]:
        return [self.place(0), *self.decades], ["0", *map(sheet.compact, self.decades)]

    def place(self, count: int) -> float:
        return count or self.decades[0] / self._band**2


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
    largest = [name for name, _ in Counter(names).most_common(len(_SHAPES))]
    marks: dict[str, Mark] = {
        name: {"marker": _SHAPES[rank], "color": _COLOURS[rank % len(_COLOURS)]} for rank, name in enumerate(largest)
    }
    if len(set(names)) > len(marks):
        names = [name if name in marks else "other catalogs" for name in names]
        marks["other catalogs"] = _OTHERS
    return names, marks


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
    x, y = (_Scale(sheet.decades([line[key] for line in lines])) for key in ("always_loaded", "on_demand"))
    points = [
        {**line, "series": name, "at": (x.place(line["always_loaded"]), y.place(line["on_demand"]))}
        for line, name in zip(lines, names, strict=True)
    ]
    panels = _panels(points)
    across = min(len(panels), 2)
    width, height = (5.9, 4.2) if len(panels) == 1 else (3.9, 3.3)
    pitch, drop = _LEFT + width + 0.1, _HEAD + height + _FOOT
    legend = marks | ({"a lower bound": _AT_LEAST} if any(line["lower_bound"] for line in lines) else {})
    depth = drop * math.ceil(len(panels) / across)
    page = sheet.Page(_TITLE, legend, [_reading(lines), *notes], pitch * across, depth)
    for index, (kinds, members) in enumerate(panels.items()):
        axes = page.axes(index % across * pitch + _LEFT, index // across * drop + _HEAD, width, height)
        if len(panels) > 1 or sheet.shared(members, "kind"):
            axes.set_title(f"{kinds} ({len(members):,})", loc="left", size=9, weight="bold")
        _draw_scales(axes, x, y)
        _draw_points(axes, members, marks, 6.5 if len(lines) < _OWN_PANEL else 4.2)
        _write_callouts(axes, members)
    return page


def _draw_scales(axes: Axes, x: _Scale, y: _Scale) -> None:
    axes.set(xscale="log", yscale="log", xlim=x.limits, ylim=y.limits)
    axes.set_xticks(*x.ticks)
    axes.set_yticks(*y.ticks)
    axes.minorticks_off()
    axes.set_xlabel("always loaded (tokens, log scale)")
    axes.set_ylabel("on demand (tokens, log scale)")
    axes.axvspan(*x.band, color="#E8E8E8", linewidth=0, zorder=1.6)
    axes.axhspan(*y.band, color="#E8E8E8", linewidth=0, zorder=1.6)
    axes.grid(color="#E3E3E3", linewidth=0.5)


def _draw_points(axes: Axes, points: Sequence[Line], marks: dict[str, Mark], size: float) -> None:
    for name, mark in marks.items():
        if places := [point["at"] for point in points if point["series"] == name]:
            evened = size * (1 if mark["marker"] in "osD" else 1.3)  # The other shapes hold less ink.
            look: Mark = {"markersize": evened, "markeredgecolor": "white", "markeredgewidth": 0.3}
            axes.plot(*zip(*places, strict=True), linestyle="", label=name, **look, **mark)
    if places := [point["at"] for point in points if point["lower_bound"]]:
        beside = offset_copy(axes.transData, _figure(axes), size * 0.5 + 2.5, size * 0.5 + 2.5, "points")
        axes.plot(*zip(*places, strict=True), linestyle="", markersize=6, transform=beside, **_AT_LEAST)


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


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
    for point in chosen.values():
        name = sheet.label(point["subject"].removesuffix(".instructions.md"), 30)
        on_several = sum(each["subject"] == point["subject"] for each in points) > 1
        callouts.append((f"{name} · {sheet.label(point['target'], 14)}" if on_several else name, point))
    return callouts


def _write_callouts(axes: Axes, points: Sequence[Line]) -> None:
    """Put each name at the nearest place that covers no point and no other name, or leave it out."""
    figure = _figure(axes)
    renderer = FigureCanvasAgg(figure).get_renderer()  # type: ignore[no-untyped-call]
    pixel = figure.dpi / 72
    dots = axes.transData.transform([point["at"] for point in points])
    taken: list[Bbox] = []
    for name, point in _callouts(points):
        text = axes.text(0, 0, name, size=7)
        width, height = text.get_window_extent(renderer).size
        text.remove()
        start = axes.transData.transform(point["at"])
        for distance, degrees in product((8, 14, 22, 32, 45, 60, 80), (0, 180, 90, 270, 135, 315, 45, 225)):
            toward = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])
            end = start + toward * distance * pixel
            corner = end + (toward.round() - 1) / 2 * (width, height)
            box = Bbox.from_bounds(corner[0], corner[1], width, height)
            leader = Bbox(np.sort([start + toward * 5 * pixel, end], axis=0))
            if (
                axes.bbox.count_contains(box.corners()) == 4
                and not box.padded(4.5 * pixel).count_contains(dots)
                and not any(box.padded(pixel).overlaps(each) or leader.overlaps(each) for each in taken)
            ):
                taken += [box, leader]
                to_data = axes.transData.inverted().transform
                middle = to_data(corner + np.array([width, height]) / 2)
                axes.text(middle[0], middle[1], name, size=7, ha="center", va="center")
                axes.plot(*to_data([start, end - toward * pixel]).T, color=sheet.INK, linewidth=0.4, zorder=1.9)
                break
