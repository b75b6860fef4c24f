"""Provides what the scatter plots of tokens share: log scales that hold zero, marks, and names that cover nothing."""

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

from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import MarkStyle

_SHAPES = "os^Dv<>PX*"
_COLOURS = (layout.BLUE, layout.ORANGE, layout.GREEN, layout.RED, layout.PURPLE, layout.SKY, layout.INK)
_OTHERS: MarkStyle = {"marker": "p", "color": layout.GREY}
AT_LEAST: MarkStyle = {"marker": r"$\nearrow$", "color": layout.INK, "markeredgewidth": 0}


@dataclass(frozen=True)
class Scale:
    """A log scale, with a band set apart below it for the zeros that it cannot hold."""

    decades: list[float]

    @property
    def _margin(self) -> float:
        """The factor that half the width of the zero band stands for."""
        return float((self.decades[-1] / self.decades[0]) ** 0.045)

    @property
    def band(self) -> tuple[float, float]:
        """The two edges of the band that holds the zeros."""
        return self.place(0) / self._margin, self.place(0) * self._margin

    @property
    def limits(self) -> tuple[float, float]:
        """The two ends of the axis."""
        return self.band[0], self.decades[-1] * self._margin

    @property
    def ticks(self) -> tuple[list[float], list[str]]:
        """The places of the ticks, and their labels."""
        return [self.place(0), *self.decades], ["0", *map(layout.compact, self.decades)]

    def place(self, count: int) -> float:
        """Return where a count is drawn: at itself, or in the middle of the band if it is zero."""
        return count or self.decades[0] / self._margin**2


def series(names: list[str], others: str) -> tuple[list[str], dict[str, MarkStyle]]:
    """Return the names with `others` in place of the rarest, and a mark for each name."""
    largest = [name for name, _ in Counter(names).most_common(len(_SHAPES))]
    marks: dict[str, MarkStyle] = {
        name: {"marker": _SHAPES[rank], "color": _COLOURS[rank % len(_COLOURS)]} for rank, name in enumerate(largest)
    }
    if len(set(names)) > len(marks):
        names = [name if name in marks else others for name in names]
        marks[others] = _OTHERS
    return names, marks


def draw_scales(axes: Axes, x: Scale, y: Scale, across: str, up: str) -> None:
    """Set up both log axes with their bands for zeros. `across` and `up` name the axes."""
    axes.set(xscale="log", yscale="log", xlim=x.limits, ylim=y.limits)
    axes.set_xticks(*x.ticks)
    axes.set_yticks(*y.ticks)
    axes.minorticks_off()
    axes.set_xlabel(f"{across} (tokens, log scale)")
    axes.set_ylabel(f"{up} (tokens, log scale)")
    axes.axvspan(*x.band, color="#E8E8E8", linewidth=0, zorder=1.6)
    axes.axhspan(*y.band, color="#E8E8E8", linewidth=0, zorder=1.6)
    axes.grid(color="#E3E3E3", linewidth=0.5)


def draw_points(axes: Axes, points: Sequence[Line], marks: dict[str, MarkStyle], size: float) -> None:
    """Draw each point in the mark of its series, with an arrow beside one that is a lower bound."""
    for name, mark in marks.items():
        places = [point["at"] for point in points if point["series"] == name]
        if places:
            evened = size * (1 if mark["marker"] in "osD" else 1.3)  # The other shapes hold less ink.
            style: MarkStyle = {"markersize": evened, "markeredgecolor": "white", "markeredgewidth": 0.3}
            axes.plot(*zip(*places, strict=True), linestyle="", label=name, **style, **mark)
    places = [point["at"] for point in points if point["lower_bound"]]
    if places:
        beside = offset_copy(axes.transData, _figure(axes), size * 0.5 + 2.5, size * 0.5 + 2.5, "points")
        axes.plot(*zip(*places, strict=True), linestyle="", markersize=6, transform=beside, **AT_LEAST)


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def name_of(point: Line, points: Sequence[Line]) -> str:
    """Return a point's subject, with its target if the subject is drawn more than once."""
    name = layout.label(point["subject"].removesuffix(".instructions.md"), 30)
    on_several = sum(each["subject"] == point["subject"] for each in points) > 1
    return f"{name} · {layout.label(point['target'], 14)}" if on_several else name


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
                axes.plot(*to_data([start, end - toward * pixel]).T, color=layout.INK, linewidth=0.4, zorder=1.9)
                break
