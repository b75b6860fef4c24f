"""Provides what the figures share: a page laid out in inches, safe labels, and files whose bytes never vary."""

import io
import math
import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from context_report._util.errors import InputError
from context_report._util.text import counted, printable
from context_report.analysis.columns import Line, plain_values
from context_report.analysis.tables import Tables

MarkStyle = Mapping[str, Any]
"""Matplotlib's keyword arguments for a marker, a line or a text."""
Destination = str | os.PathLike[str] | None
"""A path without a suffix, to which a figure is written as SVG and as PNG."""

# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
BLUE, SKY, GREEN, ORANGE, RED, PURPLE = "#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#CC79A7"
INK, GREY, FAINT, STRIPE = "#1A1A1A", "#666666", "#CCCCCC", "#F2F2F2"

MARGIN = 0.2
MIN_WIDTH = 7.0

_FONT = "DejaVu Sans"  # It ships with matplotlib, so every machine has it.
_NOTE_POINTS = 8
_NOTE_HEIGHT = 0.155
_TITLE_HEIGHT = 0.5
_LEGEND_HEIGHT = 0.19
_MAX_PIXELS = 6000
_BOLD = 1.15
"""How much wider bold text is."""
_STYLE = {
    "font.family": _FONT,
    "font.size": 8,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "context-report",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Apply our settings in place of the user's, so that a store gives the same picture everywhere."""
    with style.context(["default", _STYLE]):
        yield


class NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return self.encode("png", 110)

    def encode(self, format: str, dpi: float) -> bytes:
        """Return the figure as the bytes of an image file, with no date in them."""
        out = io.BytesIO()
        dpi = min(dpi, _MAX_PIXELS / max(self.get_size_inches()))
        with house_style():
            self.savefig(out, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None)
        return out.getvalue()


def write_files(figure: NotebookFigure, out: str | os.PathLike[str]) -> None:
    """Write a figure to `out` with `.svg` and `.png` added."""
    for format in ("svg", "png"):
        path = Path(f"{os.fspath(out)}.{format}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(figure.encode(format, 200))
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None


class Page:
    """A title and a legend above a body of a given size, and a caption below it."""

    def __init__(
        self, title: str, legend: Mapping[str, MarkStyle], notes: Sequence[str], width: float, height: float
    ) -> None:
        self._width = max(width + 2 * MARGIN, MIN_WIDTH)
        room = self._width - 2 * MARGIN
        caption = textwrap.wrap(" ".join(filter(None, notes)), int(room / text_width("e", _NOTE_POINTS) * 1.1))
        widest = max((text_width(name, _NOTE_POINTS) for name in legend), default=0) + 0.35
        legend_lines = math.ceil(len(legend) / max(int(room / widest), 1))
        self._top = _TITLE_HEIGHT + legend_lines * _LEGEND_HEIGHT + 0.1
        self._height = self._top + height + 0.15 + len(caption) * _NOTE_HEIGHT + MARGIN
        self.figure = NotebookFigure(figsize=(self._width, self._height))
        self.figure.text(*self._at(MARGIN, MARGIN), title, size=12, weight="bold", va="top")
        self.figure.text(
            *self._at(MARGIN, self._top + height + 0.15),
            "\n".join(caption),
            size=_NOTE_POINTS,
            color=GREY,
            va="top",
            linespacing=1.35,
        )
        if legend:
            self.figure.legend(
                [Line2D([], [], **{"linestyle": "", "markersize": 6, **mark}) for mark in legend.values()],
                list(legend),
                loc="upper left",
                bbox_to_anchor=self._at(MARGIN, _TITLE_HEIGHT),
                ncols=math.ceil(len(legend) / legend_lines),
                frameon=False,
                borderpad=0,
                borderaxespad=0,
                handlelength=1.2,
                handletextpad=0.5,
                columnspacing=1.4,
            )

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        """Add axes, placed in inches from the body's top left corner."""
        x, y = self._at(MARGIN + left, self._top + top + height)
        return self.figure.add_axes((x, y, width / self._width, height / self._height))

    def finish(self, out: Destination) -> Figure:
        """Write the figure to `out` with `.svg` and `.png` added, if `out` is given, and return it."""
        if out is not None:
            write_files(self.figure, out)
        return self.figure

    def _at(self, left: float, top: float) -> tuple[float, float]:
        return left / self._width, 1 - top / self._height


def message_page(title: str, message: str, notes: Sequence[str]) -> Page:
    """Return a page that has only a message, for when there is nothing to draw."""
    page = Page(title, {}, notes, 0, 0.3)
    axes = page.axes(0, 0, MIN_WIDTH - 2 * MARGIN, 0.3)
    axes.set_axis_off()
    axes.text(0, 0.5, message, size=10, va="center")
    return page


@dataclass(frozen=True)
class ListLine:
    """One line of a long list: an item with its label, or a group's heading if it has no item."""

    text: str
    item: Any = None


def under_headings(groups: Mapping[str, Sequence[ListLine]]) -> list[ListLine]:
    """Join groups into one list, in which each that has any lines follows its heading."""
    list_lines: list[ListLine] = []
    for heading, members in groups.items():
        if members:
            list_lines += [ListLine(heading), *members]
    return list_lines


def write_labels(axes: Axes, list_lines: Sequence[ListLine], indent: float, points: float) -> None:
    """Label each line of `axes`, starting `indent` inches to its left, and stripe every other line."""
    width = axes.bbox.width / axes.figure.dpi
    left = -indent / width
    across = axes.get_yaxis_transform()
    axes.set_ylim(len(list_lines) - 0.5, -0.5)
    axes.set_yticks([])
    for y, list_line in enumerate(list_lines):
        heading = list_line.item is None
        if heading or y % 2 == 0:
            shade = "#D9DEE3" if heading else STRIPE
            band = Rectangle((left, y - 0.5), 1 - left, 1, color=shade, linewidth=0)
            band.set(transform=across, clip_on=False, zorder=2.5 if heading else 0)
            axes.add_artist(band)
        size = min(points, points * (indent + width - 0.1) / (text_width(list_line.text, points) * _BOLD or 1))
        font: MarkStyle = {"weight": "bold", "size": size} if heading else {"size": points}
        axes.text(left * 0.98, y, list_line.text, transform=across, va="center_baseline", **font)


def lines_of(frame: pd.DataFrame) -> list[Line]:
    """Return a table's lines, with None for what is missing."""
    return [dict(zip(frame.columns, line, strict=True)) for line in plain_values(frame)]


def delisted_note(tables: Tables) -> str:
    """Return a note of the delisted entries, which no table of statements has, or nothing if there are none."""
    delisted = int(tables.entries()["status"].isin(["delisted"]).sum())
    return f"Left out: {counted(delisted, 'delisted statement')}." if delisted else ""


def by_catalog(lines: Sequence[Line]) -> dict[str | None, list[Line]]:
    """Group lines by catalog, in the order of their names. Lines with no catalog come last."""
    groups: dict[str | None, list[Line]] = {}
    for line in sorted(lines, key=lambda line: (line["catalog"] is None, line["catalog"] or "")):
        groups.setdefault(line["catalog"], []).append(line)
    return groups


def all_same(lines: Sequence[Line], column: str) -> bool:
    """Return whether all lines have the same value in a column."""
    return len({line[column] for line in lines}) == 1


def heading(lines: Sequence[Line], taken: Mapping[str, object]) -> str:
    """Return a name for a catalog's group, with the target if it has only one, and unlike any that is `taken`."""
    text = label(lines[0]["catalog"] or "no catalog", 36)
    if all_same(lines, "target"):
        text += f" · {label(lines[0]['target'], 14)}"
    return f"{text} #{len(taken) + 1}" if text in taken else text


def label(text: str, most: int) -> str:
    """Make any text a label: one line, cut in the middle, in glyphs that we have, and never mathtext."""
    if len(text) > 4 * most:
        text = text[: 2 * most] + text[-2 * most :]
    text = "".join(char if char in _advances() else ascii(char)[1:-1] for char in printable(text))
    if len(text) > most:
        tail = most // 3
        text = f"{text[: most - 1 - tail]}…{text[-tail:]}"
    return text.replace("$", r"\$")


@cache
def _advances() -> dict[str, float]:
    """Return each character that the font has, and its width in ems."""
    font = FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))
    font.set_size(100, 72)
    return {chr(code): font.load_char(code).linearHoriAdvance / 65536 / 100 for code in font.get_charmap()}


def text_width(text: str, points: float) -> float:
    """Return how many inches a label takes."""
    return sum(_advances().get(char, 1) for char in text) * points / 72


def tally(counts: Mapping[str, int]) -> str:
    """Join the counts that are not zero into a phrase. Each key is a template for `{n}`, with `{s}` for a plural."""
    return "; ".join(text.format(n=f"{n:,}", s="" if n == 1 else "s") for text, n in counts.items() if n)


def note(opening: str, counts: Mapping[str, int]) -> str:
    """Return a sentence for a caption that ends in a `tally`, or nothing if every count is zero."""
    phrase = tally(counts)
    return f"{opening}: {phrase}." if phrase else ""


def decades(values: Sequence[float]) -> list[float]:
    """Return the powers of ten that enclose the positive `values`. There are at least two."""
    powers = [math.log10(value) for value in values if value > 0] or [1]
    low = math.floor(min(powers))
    return [10.0**power for power in range(low, max(math.ceil(max(powers)), low + 1) + 1)]


def compact(value: float) -> str:
    """Return a short label for a number, such as `10k`."""
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
