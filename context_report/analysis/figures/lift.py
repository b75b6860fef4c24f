"""Lift by subject, rule and model, each with both of its intervals."""

import posixpath
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report.analysis.figures import sheet
from context_report.analysis.figures.sheet import Line, Mark, Slot
from context_report.analysis.tables import Tables

_TITLE = "Does the rule change what the model does?"
_POINTS, _STEP, _PANEL, _GAP, _HEADER, _FOOTER = 7.5, 0.27, 2.3, 0.45, 0.36, 0.38
_MOST_MODELS, _MOST_LINES = 4, 120
_POOLED: Mark = {"color": sheet.SKY, "linewidth": 2.2, "linestyle": "-", "solid_capstyle": "butt"}
_ACROSS: Mark = {"color": sheet.INK, "linewidth": 0.9, "linestyle": "-", "solid_capstyle": "butt"}
_CLEAR: Mark = {"marker": "o", "color": sheet.BLUE, "markersize": 5, "linestyle": ""}
_UNCLEAR: Mark = {**_CLEAR, "markerfacecolor": "white"}
_WHOLE: Mark = {"marker": "D", "color": sheet.GREY, "markersize": 4, "linestyle": ""}
_LEGEND = {
    "95% interval, on these tasks": _POOLED,
    "95% interval, across tasks": _ACROSS,
    "all of a subject's rules": _WHOLE,
    "Holm-adjusted p under 0.05": _CLEAR,
    "not shown to have an effect": _UNCLEAR,
}


def plot_lift(efficacy: Tables | pd.DataFrame, *, out: sheet.Destination = None) -> Figure:
    """Draw a store, or lines of its `efficacy()`, with a panel for each model. Of several runs, the last is drawn.

    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    lines = sheet.lines_of(efficacy.efficacy() if isinstance(efficacy, Tables) else efficacy)
    last = {(line["subject"], line["model"]): line["file"] for line in lines}
    lines = [line for line in lines if last[line["subject"], line["model"]] == line["file"]]
    with sheet.house_style():
        if not lines:
            advice = "`context-report run MANIFEST` makes one, and its out folder opens as a store."
            return sheet.blank(_TITLE, "This store holds no ablation.", [advice]).finish(out)
        return _draw(lines).finish(out)


def _slots(lines: Sequence[Line]) -> list[Slot]:
    subjects: dict[str, dict[str | None, dict[str, Line]]] = {}
    for line in lines:
        subjects.setdefault(line["subject"], {}).setdefault(line["rule"], {})[line["model"]] = line
    slots = []
    for subject, rules in subjects.items():
        whole = rules.pop(None, {})
        slots += [Slot(sheet.label(subject, 40)), *(Slot(sheet.label(str(id), 40), by) for id, by in rules.items())]
        slots += [Slot("all rules", whole)] if len(rules) != 1 else []
    return slots


def _draw(lines: Sequence[Line]) -> sheet.Page:
    every_model, every_slot = list(dict.fromkeys(line["model"] for line in lines)), _slots(lines)
    models, slots = every_model[:_MOST_MODELS], every_slot[:_MOST_LINES]
    left_out = sheet.tally(
        {"{n} model{s}": len(every_model) - len(models), "{n} line{s}": len(every_slot) - len(slots)}
    )
    notes = [
        "Lift is the share of answers that keep the rule when the model is given it, less the share when it is not; "
        "the two shares stand beside each line. The interval across tasks counts a repeated task once. "
        "Answers that were cut off are graded as they stand.",
        left_out and f"Not drawn: {left_out}.",
    ]
    indent = max(sheet.text_width(slot.text, _POINTS) for slot in slots) + 0.25
    panel = max(_PANEL, (sheet.MIN_WIDTH - 2 * sheet.MARGIN - indent + _GAP) / len(models) - _GAP)
    width, height = indent + (panel + _GAP) * len(models) - _GAP, _STEP * len(slots)
    page = sheet.Page(_TITLE, _LEGEND, notes, width, _HEADER + height + _FOOTER)
    labels = page.axes(indent, _HEADER, width - indent, height)
    sheet.write_slots(labels, slots, indent, _POINTS)
    labels.set_axis_off()
    for index, model in enumerate(models):
        axes = page.axes(indent + index * (panel + _GAP), _HEADER, panel, height)
        _panel(axes, slots, model)
        axes.set_title(_heading(model, [line for line in lines if line["model"] == model]), size=_POINTS, loc="left")
    return page


def _heading(model: str, lines: Sequence[Line]) -> str:
    counted = [line for line in lines if line["rule"] is None]
    known = all(line["cut_off"] is not None for line in counted)
    cut, trials = (sum(line[key] or 0 for line in counted) for key in ("cut_off", "trials"))
    note = f"{cut:,} of {trials:,} answers cut off" if known else "answers cut off: not recorded"
    return f"{sheet.label(posixpath.basename(model), 34)}\n{note}"


def _panel(axes: Axes, slots: Sequence[Slot], model: str) -> None:
    axes.set(xlim=(-1.02, 1.02), ylim=(len(slots) - 0.5, -0.5), yticks=[], facecolor="none")
    axes.set_xticks([-1, -0.5, 0, 0.5, 1], ["\u2212100", "\u221250", "0", "+50", "+100"], size=_POINTS)
    axes.set_xlabel("lift, in points", size=_POINTS)
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color=sheet.GREY, linewidth=0.6)
    for y, slot in ((y, slot) for y, slot in enumerate(slots) if slot.item is not None):
        line = slot.item.get(model)
        if line is None or line["lift"] is None:
            axes.text(-1, y, "not measured", size=6.5, color=sheet.GREY, va="center_baseline")
            continue
        for low, high, shift, look in (("low", "high", -0.13, _POOLED), ("across_low", "across_high", 0.13, _ACROSS)):
            if line[low] is not None:
                axes.plot([line[low], line[high]], [y + shift] * 2, **look)
        clear = line["p_holm"] is not None and line["p_holm"] < 0.05
        axes.plot(line["lift"], y, clip_on=False, **(_WHOLE if line["rule"] is None else _CLEAR if clear else _UNCLEAR))
        if line["rate_with"] is not None and line["rate_without"] is not None:
            side = 1 if line["lift"] < 0 else -1
            rates = f"{line['rate_without']:.0%}\u2192{line['rate_with']:.0%}"
            align = "right" if side > 0 else "left"
            axes.text(side, y, rates, size=6.5, color=sheet.GREY, ha=align, va="center_baseline")
