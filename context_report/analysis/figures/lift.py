"""Draws the lift of each subject, rule and model, with both of its intervals."""

import posixpath
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.forest import forest_page
from context_report.analysis.figures.layout import ListLine, MarkStyle
from context_report.analysis.lifts import lift
from context_report.analysis.tables import Tables

_TITLE = "Does the rule change what the model does?"
_POINTS, _STEP, _PANEL, _GAP, _HEADER, _FOOTER = 7.5, 0.27, 2.3, 0.45, 0.36, 0.38
_MOST_MODELS, _MOST_LINES = 4, 120
_POOLED: MarkStyle = {"color": layout.SKY, "linewidth": 2.2, "linestyle": "-", "solid_capstyle": "butt"}
_ACROSS: MarkStyle = {"color": layout.INK, "linewidth": 0.9, "linestyle": "-", "solid_capstyle": "butt"}
_SIGNIFICANT: MarkStyle = {"marker": "o", "color": layout.BLUE, "markersize": 5, "linestyle": ""}
_NOT_SIGNIFICANT: MarkStyle = {**_SIGNIFICANT, "markerfacecolor": "white"}
_ALL_RULES: MarkStyle = {"marker": "D", "color": layout.GREY, "markersize": 4, "linestyle": ""}
_LEGEND = {
    "95% interval, on these tasks": _POOLED,
    "95% interval, across tasks": _ACROSS,
    "all of a subject's rules": _ALL_RULES,
    "Holm-adjusted p under 0.05": _SIGNIFICANT,
    "not shown to have an effect": _NOT_SIGNIFICANT,
}


def plot_lift(efficacy: Tables | pd.DataFrame, *, out: layout.Destination = None) -> Figure:
    """Draw a store, or lines of its `efficacy()`, with a panel for each model. Of several runs, the last is drawn.

    What `lift` returns is drawn as a forest plot, and so are trials, and a store that has trials but no ablation.
    `out` is a path without a suffix, for an SVG and a PNG file.
    """
    if isinstance(efficacy, Tables) and efficacy.efficacy().empty and len(trials := efficacy.trials()):
        efficacy = trials
    if isinstance(efficacy, pd.DataFrame) and "across_low" not in efficacy:
        with layout.house_style():
            return forest_page(efficacy if "verdict" in efficacy else lift(efficacy)).finish(out)
    lines = layout.lines_of(efficacy.efficacy() if isinstance(efficacy, Tables) else efficacy)
    last = {(line["subject"], line["model"]): line["file"] for line in lines}
    lines = [line for line in lines if last[line["subject"], line["model"]] == line["file"]]
    with layout.house_style():
        if not lines:
            advice = "`context-report run MANIFEST` makes one, and its out folder opens as a store."
            return layout.message_page(_TITLE, "This store holds no ablation.", [advice]).finish(out)
        return _draw(lines).finish(out)


def _list_lines(lines: Sequence[Line]) -> list[ListLine]:
    subjects: dict[str, dict[str | None, dict[str, Line]]] = {}
    for line in lines:
        subjects.setdefault(line["subject"], {}).setdefault(line["rule"], {})[line["model"]] = line
    list_lines = []
    for subject, rules in subjects.items():
        whole = rules.pop(None, {})
        list_lines += [
            ListLine(layout.label(subject, 40)),
            *(ListLine(layout.label(str(id), 40), by) for id, by in rules.items()),
        ]
        if len(rules) != 1:
            list_lines.append(ListLine("all rules", whole))
    return list_lines


def _draw(lines: Sequence[Line]) -> layout.Page:
    every_model, every_line = list(dict.fromkeys(line["model"] for line in lines)), _list_lines(lines)
    models, list_lines = every_model[:_MOST_MODELS], every_line[:_MOST_LINES]
    left_out = layout.note(
        "Not drawn", {"{n} model{s}": len(every_model) - len(models), "{n} line{s}": len(every_line) - len(list_lines)}
    )
    notes = [
        "Lift is the share of answers that keep the rule when the model is given it, less the share when it is not; "
        "the two shares stand beside each line. The interval across tasks counts a repeated task once. "
        "Answers that were cut off are graded as they stand.",
        left_out,
    ]
    indent = max(layout.text_width(list_line.text, _POINTS) for list_line in list_lines) + 0.25
    panel = max(_PANEL, (layout.MIN_WIDTH - 2 * layout.MARGIN - indent + _GAP) / len(models) - _GAP)
    width, height = indent + (panel + _GAP) * len(models) - _GAP, _STEP * len(list_lines)
    page = layout.Page(_TITLE, _LEGEND, notes, width, _HEADER + height + _FOOTER)
    labels = page.axes(indent, _HEADER, width - indent, height)
    layout.write_labels(labels, list_lines, indent, _POINTS)
    labels.set_axis_off()
    for index, model in enumerate(models):
        axes = page.axes(indent + index * (panel + _GAP), _HEADER, panel, height)
        _panel(axes, list_lines, model)
        axes.set_title(_heading(model, [line for line in lines if line["model"] == model]), size=_POINTS, loc="left")
    return page


def _heading(model: str, lines: Sequence[Line]) -> str:
    subjects = [line for line in lines if line["rule"] is None]
    known = all(line["cut_off"] is not None for line in subjects)
    cut, trials = (sum(line[key] or 0 for line in subjects) for key in ("cut_off", "trials"))
    note = f"{cut:,} of {trials:,} answers cut off" if known else "answers cut off: not recorded"
    return f"{layout.label(posixpath.basename(model), 34)}\n{note}"


def _panel(axes: Axes, list_lines: Sequence[ListLine], model: str) -> None:
    axes.set(xlim=(-1.02, 1.02), ylim=(len(list_lines) - 0.5, -0.5), yticks=[], facecolor="none")
    axes.set_xticks([-1, -0.5, 0, 0.5, 1], ["\u2212100", "\u221250", "0", "+50", "+100"], size=_POINTS)
    axes.set_xlabel("lift, in points", size=_POINTS)
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color=layout.GREY, linewidth=0.6)
    for y, list_line in enumerate(list_lines):
        if list_line.item is not None:
            _draw_lift(axes, y, list_line.item.get(model))


def _draw_lift(axes: Axes, y: int, line: Line | None) -> None:
    if line is None or line["lift"] is None:
        axes.text(-1, y, "not measured", size=6.5, color=layout.GREY, va="center_baseline")
        return
    for low, high, shift, style in (("low", "high", -0.13, _POOLED), ("across_low", "across_high", 0.13, _ACROSS)):
        if line[low] is not None:
            axes.plot([line[low], line[high]], [y + shift] * 2, **style)
    axes.plot(line["lift"], y, clip_on=False, **_point_style(line))
    if line["rate_with"] is not None and line["rate_without"] is not None:
        side, align = (1, "right") if line["lift"] < 0 else (-1, "left")
        rates = f"{line['rate_without']:.0%}\u2192{line['rate_with']:.0%}"
        axes.text(side, y, rates, size=6.5, color=layout.GREY, ha=align, va="center_baseline")


def _point_style(line: Line) -> MarkStyle:
    if line["rule"] is None:
        return _ALL_RULES
    is_significant = line["p_holm"] is not None and line["p_holm"] < 0.05
    return _SIGNIFICANT if is_significant else _NOT_SIGNIFICANT
