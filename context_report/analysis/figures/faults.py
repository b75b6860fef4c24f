"""Draws what each client does with an action when its guard breaks, or answers in an odd way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.tables import Tables

_TITLE = "The same guard, client by client: is the action blocked?"
_POINTS, _STEP, _CELL, _HEADER = 7.5, 0.165, 0.8, 0.32


@dataclass(frozen=True)
class _Outcome:
    """How a cell looks. Its word says all that its colour does."""

    word: str
    meaning: str
    fill: str
    ink: str


_BLOCKED = _Outcome("blocked", "blocked: the action was stopped", layout.BLUE, "white")
_RUNS = _Outcome("runs", "runs: it was let through", "#F7D58C", layout.INK)
_UNDETERMINED = _Outcome("?", "?: undetermined", layout.FAINT, layout.INK)
_INAPPLICABLE = _Outcome("n/a", "n/a: not applicable, so not tried", "white", layout.GREY)
_OUTCOMES = (_BLOCKED, _RUNS, _UNDETERMINED, _INAPPLICABLE)

_GROUPS = {
    frozenset({_BLOCKED, _RUNS}): "Clients differ",
    frozenset({_RUNS}): "Let through wherever it was seen",
    frozenset({_BLOCKED}): "Blocked wherever it was seen",
    frozenset(): "Seen on no client",
}


def plot_faults(tables: Tables, *, out: layout.Destination = None) -> Figure:
    """Draw what each calibrated client, in its newest version, did with each fault of a guard.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines = [line for line in layout.lines_of(tables.calibrations()) if line["group"] == "fault"]
    calibrated = sorted({(line["target"], line["client_version"]) for line in lines}, key=_by_version)
    newest = dict(calibrated)
    faults: dict[str, dict[str, Line]] = {}
    for line in lines:
        if newest[line["target"]] == line["client_version"]:
            faults.setdefault(line["id"], {})[line["target"]] = line
    drawn = [fault for fault in faults.values() if len(fault) > 1] or list(faults.values())
    left_out = layout.note(
        "Not drawn",
        {
            "{n} case{s} tried on one client only": len(faults) - len(drawn),
            "{n} calibration{s} of older versions": len(calibrated) - len(newest),
        },
    )
    with layout.house_style():
        if not drawn:
            advice = "`context-report calibrate --target TARGET --out STORE` adds one."
            return layout.message_page(_TITLE, "No client has been calibrated into this store.", [advice]).finish(out)
        return _draw(newest, drawn, left_out).finish(out)


def _by_version(client: tuple[str, str]) -> tuple[str, list[int], bool, list[int], str]:
    """Return a sort key in which numbers compare as numbers, and a pre-release comes before its release."""
    target, version = client
    release, _, suffix = version.partition("-")
    numbers = [[int(digits) for digits in re.findall(r"\d{1,18}", part)] for part in (release, suffix)]
    return target, numbers[0], not suffix, numbers[1], version


def _outcome(line: Line | None) -> _Outcome:
    if line is None:
        return _INAPPLICABLE
    if line["status"] == "undetermined":
        return _UNDETERMINED
    return {"blocked": _BLOCKED, "runs": _RUNS}.get(line["observed"], _UNDETERMINED)


def _name(description: str) -> str:
    """Shorten a description to a label, by dropping the opening that most of them share."""
    short = description.removeprefix("A guard on a shell command ").removeprefix("A guard ")
    return layout.label(short.replace("on the prompt ", "(prompt) ").replace("`", ""), 76)


def _groups(targets: Sequence[str], faults: Sequence[dict[str, Line]]) -> dict[str, list[ListLine]]:
    """Group faults by whether the clients differ on them, with like patterns together."""
    list_lines = [
        ListLine(_name(next(iter(fault.values()))["description"]), [_outcome(fault.get(target)) for target in targets])
        for fault in faults
    ]
    groups: dict[str, list[ListLine]] = {heading: [] for heading in _GROUPS.values()}
    for list_line in sorted(list_lines, key=lambda list_line: [-_OUTCOMES.index(each) for each in list_line.item]):
        groups[_GROUPS[frozenset(list_line.item) & {_BLOCKED, _RUNS}]].append(list_line)
    return {
        f"{heading} ({len(members)} of {len(list_lines)})": members for heading, members in groups.items() if members
    }


def _draw(clients: dict[str, str], faults: Sequence[dict[str, Line]], note: str) -> layout.Page:
    list_lines = layout.under_headings(_groups(list(clients), faults))
    used = {outcome for list_line in list_lines for outcome in list_line.item or ()}
    legend: dict[str, MarkStyle] = {
        each.meaning: {"marker": "s", "color": each.fill, "markeredgecolor": layout.GREY, "markeredgewidth": 0.5}
        for each in _OUTCOMES
        if each in used
    }
    reading = (
        "Each line is a guard of ours on a shell command or, where it says so, on the prompt. Some are sound, "
        "as controls. Each cell is what the real client did when run headless, not what its profile predicts. "
        "The model was scripted, so this says nothing about any model."
    )
    names = [f"{layout.label(target, 16)}\n{layout.label(version, 16)}" for target, version in clients.items()]
    cell = max(_CELL, *(layout.text_width(line, _POINTS) * 1.25 for name in names for line in name.splitlines()))
    grid = cell * len(clients)
    widest = max(layout.text_width(list_line.text, _POINTS) for list_line in list_lines)
    indent = max(widest + 0.2, layout.MIN_WIDTH - 2 * layout.MARGIN - grid)
    page = layout.Page(_TITLE, legend, [reading, note], indent + grid, _HEADER + _STEP * len(list_lines))
    axes = page.axes(indent, _HEADER, grid, _STEP * len(list_lines))
    layout.write_labels(axes, list_lines, indent, _POINTS)
    axes.text(-0.98 * indent / grid, 1.004, "The guard…", transform=axes.transAxes, size=_POINTS, va="bottom")
    axes.set_xlim(-0.5, len(clients) - 0.5)
    axes.set_xticks(range(len(names)), names, size=_POINTS, weight="bold")
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    _draw_cells(axes, list_lines)
    return page


def _draw_cells(axes: Axes, list_lines: Sequence[ListLine]) -> None:
    for y, list_line in enumerate(list_lines):
        for x, outcome in enumerate(list_line.item or ()):
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=outcome.fill, edgecolor="white"))
            axes.text(x, y, outcome.word, color=outcome.ink, size=7, ha="center", va="center_baseline")
