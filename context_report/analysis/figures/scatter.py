"""What the scatter plots of tokens share: log scales that hold zero, marks, and names that cover nothing."""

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

from context_report.analysis.figures import sheet
from context_report.analysis.figures.sheet import Line, Mark

_SHAPES = "os^Dv<>PX*"
_COLOURS = (sheet.BLUE, sheet.ORANGE, sheet.GREEN, sheet.RED, sheet.PURPLE, sheet.SKY, sheet.INK)
_OTHERS: Mark = {"marker": "p", "color": sheet.GREY}
AT_LEAST: Mark = {"marker": r"$\nearrow$", "color": sheet.INK, "markeredgewidth": 0}


@dataclass(frozen=True)
class Scale:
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


def series(names: list[str], others: str) -> tuple[list[str], dict[str, Mark]]:
    """A mark for each of the commonest names, and the names with `others` in place of the rest."""
    largest = [name for name, _ in Counter(names).most_common(len(_SHAPES))]
    marks: dict[str, Mark] = {
        name: {"marker": _SHAPES[rank], "color": _COLOURS[rank % len(_COLOURS)]} for rank, name in enumerate(largest)
    }
    if len(set(names)) > len(marks):
        names = [name if name in marks else others for name in names]
        marks[others] = _OTHERS
    return names, marks


def draw_scales(axes: Axes, x: Scale, y: Scale, across: str, up: str) -> None:
    axes.set(xscale="log", yscale="log", xlim=x.limits, ylim=y.limits)
    axes.set_xticks(*x.ticks)
    axes.set_yticks(*y.ticks)
    axes.minorticks_off()
    axes.set_xlabel(f"{across} (tokens, log scale)")
    axes.set_ylabel(f"{up} (tokens, log scale)")
    axes.axvspan(*x.band, color="#E8E8E8", linewidth=0, zorder=1.6)
    axes.axhspan(*y.band, color="#E8E8E8", linewidth=0, zorder=1.6)
    axes.grid(color="#E3E3E3", linewidth=0.5)


def draw_points(axes: Axes, points: Sequence[Line], marks: dict[str, Mark], size: float) -> None:
    for name, mark in marks.items():
        if places := [point["at"] for point in points if point["series"] == name]:
            evened = size * (1 if mark["marker"] in "osD" else 1.3)  # The other shapes hold less ink.
            look: Mark = {"markersize": evened, "markeredgecolor": "white", "markeredgewidth": 0.3}
            axes.plot(*zip(*places, strict=True), linestyle="", label=name, **look, **mark)
    if places := [point["at"] for point in points if point["lower_bound"]]:
        beside = offset_copy(axes.transData, _figure(axes), size * 0.5 + 2.5, size * 0.5 + 2.5, "points")
        axes.plot(*zip(*places, strict=True), linestyle="", markersize=6, transform=beside, **AT_LEAST)


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def name_of(point: Line, points: Sequence[Line]) -> str:
    """A point's subject, with its target if the subject is drawn more than once."""
    name = sheet.label(point["subject"].removesuffix(".instructions.md"), 30)
    on_several = sum(each["subject"] == point["subject"] for each in points) > 1
    return f"{name} · {sheet.label(point['target'], 14)}" if on_several else name


def write_callouts(axes: Axes, points: Sequence[Line], callouts: Sequence[tuple[str, Line]]) -> None:
    """Put each name at the nearest place that covers no point and no other name, or leave it out."""
    figure = _figure(axes)
    renderer = FigureCanvasAgg(figure).get_renderer()  # type: ignore[no-untyped-call]
    pixel = figure.dpi / 72
    dots = axes.transData.transform([point["at"] for point in points])
    taken: list[Bbox] = []
    for name, point in callouts:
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
