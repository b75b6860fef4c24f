"""Draws a campaign's cost against its success, and its two latencies, with a panel for each stratum."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from context_report._util.errors import InputError
from context_report.analysis.columns import Line
from context_report.analysis.figures import layout
from context_report.analysis.figures.layout import MarkStyle
from context_report.analysis.tables import Tables
from context_report.campaigns.claims import cost_metric

_ARMS: dict[str, MarkStyle] = {
    "candidate": {"color": layout.BLUE, "marker": "o", "linestyle": "-"},
    "previous": {"color": layout.RED, "marker": "s", "linestyle": "--"},
    "minimal": {"color": layout.GREY, "marker": "^", "linestyle": ":"},
}
_ENDPOINTS = {"first_mutation": "first change to a file", "verified_result": "verified result"}
_LEFT, _GAP, _TOP, _HEIGHT, _FOOT = 0.7, 0.55, 0.2, 1.9, 0.5
_NO_CAMPAIGN = (
    "This store holds no campaign.",
    ["`context-report campaign lock SPEC --out STORE/campaigns/NAME` starts one."],
)


def plot_campaign_cost(tables: Tables, *, campaign: str | None = None, out: layout.Destination = None) -> Figure:
    """Draw each arm's success rate and cost per verified success, in the metric of the campaign's claim.

    By default the store's first campaign is drawn. `out` is a path without a suffix, for an SVG and a PNG file.
    """
    title, claims = "What a verified success costs", _lines(tables, "claims", campaign)
    with layout.house_style():
        if not claims:
            return layout.message_page(title, *_NO_CAMPAIGN).finish(out)
        metric = cost_metric(claims[0]["metric"])
        arms = [line for line in _lines(tables, "arms", campaign) if line["metric"] == metric]
        notes = _cost_notes(arms, claims[0]["verdict"])
        legend = {arm: {**style, "linestyle": ""} for arm, style in _styles(arms).items()}
        page = layout.Page(title, legend, notes, 0, _TOP + _HEIGHT + _FOOT)
        for index, (axes, own) in enumerate(_panels(page, arms, 0)):
            axes.tick_params(labelleft=True)
            top = _top(own)
            for line in own:
                if line["verified"]:
                    _draw_arm(axes, line, top)
            axes.set(xlim=(0, 1.03), ylim=(0, top), xlabel="assignments verified")
            axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
            axes.set_ylabel("" if index else f"{metric} per verified success")
        return page.finish(out)


def plot_campaign_latency(tables: Tables, *, campaign: str | None = None, out: layout.Destination = None) -> Figure:
    """Draw the share of all assignments that had made a change, and that had a verified result, by each time."""
    title, assignments = "How long until a change, and a verified result?", _lines(tables, "assignments", campaign)
    with layout.house_style():
        if not assignments:
            return layout.message_page(title, *_NO_CAMPAIGN).finish(out)
        row = _TOP + _HEIGHT + _FOOT
        longest = max(line[key] or 0 for line in assignments for key in _ENDPOINTS)
        notes = _latency_notes(assignments)
        styles = _styles(assignments)
        page = layout.Page(title, {arm: {**style, "marker": ""} for arm, style in styles.items()}, notes, 0, 2 * row)
        for number, (key, words) in enumerate(_ENDPOINTS.items()):
            for index, (axes, own) in enumerate(_panels(page, assignments, number * row)):
                for arm, style in styles.items():
                    _draw_curve(axes, [line[key] for line in own if line["arm"] == arm], 1.05 * longest or 1, style)
                axes.set(ylim=(0, 1.02), xlabel=f"seconds to the {words}", ylabel="" if index else "assignments")
                axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        return page.finish(out)


def _styles(lines: Sequence[Line]) -> dict[str, MarkStyle]:
    """Return the style of each arm that the campaign has."""
    present = {line["arm"] for line in lines}
    return {arm: style for arm, style in _ARMS.items() if arm in present}


def _cost_notes(arms: Sequence[Line], verdict: str) -> list[str]:
    notes = [
        f"{_origin(arms)} All assigned cost, of failures and planning too, is in the numerator. Bars are each "
        "arm's own 95% intervals; claims are judged in pairs by task. Each panel has its own scale. "
        f"The primary claim: {verdict}."
    ]
    if any(line["per_success_at_least"] is not None for line in arms):
        notes.append("An arrow marks a lower bound.")
    unsolved = sum(not line["verified"] for line in arms)
    notes.append(layout.note("Not drawn, with no success", {"{n} arm{s}": unsolved}))
    return notes


def _latency_notes(assignments: Sequence[Line]) -> list[str]:
    unknown = sum(any(line[f"{key}_at_least"] is not None for key in _ENDPOINTS) for line in assignments)
    return [
        f"{_origin(assignments)} Times run from an assignment's start, planning included, and belong to the machine. "
        "Those that never got there stay in, so a curve can end below 100%.",
        layout.note("With an unknown time, so drawn as never", {"{n} assignment{s}": unknown}),
    ]


def _lines(tables: Tables, of: str, campaign: str | None) -> list[Line]:
    lines = layout.lines_of(tables.campaigns(of))
    names = list(dict.fromkeys(line["campaign"] for line in lines))
    if campaign is not None and campaign not in names:
        raise InputError(f"the store has no campaign {campaign!r}; it has {', '.join(names) or 'none'}")
    return [line for line in lines if line["campaign"] == (campaign or names[0])]


def _origin(lines: Sequence[Line]) -> str:
    evidence = lines[0]["evidence"]
    origin = f"Campaign {layout.label(lines[0]['campaign'], 40)}."
    if evidence != "model":
        origin += f" A REHEARSAL: its evidence is {evidence}, and says nothing of a model."
    return origin


def _panels(page: layout.Page, lines: Sequence[Line], top: float) -> list[tuple[Axes, list[Line]]]:
    strata = sorted({(line["provenance"], line["transport"]) for line in lines})
    width = (layout.MIN_WIDTH - 2 * layout.MARGIN - _LEFT - 0.1 + _GAP) / len(strata) - _GAP
    panels = []
    for index, stratum in enumerate(strata):
        axes = page.axes(_LEFT + index * (width + _GAP), top + _TOP, width, _HEIGHT)
        axes.set_title(", ".join(stratum), size=8.5 if len(strata) < 3 else 6.5, loc="left", weight="bold")
        axes.tick_params(labelleft=not index)
        panels.append((axes, [line for line in lines if (line["provenance"], line["transport"]) == stratum]))
    return panels


def _top(arms: Sequence[Line]) -> float:
    """Return the top of the cost axis. Every point is shown, but a bar that would flatten them all is cut off."""
    highest_cost = max(line["per_success"] or line["per_success_at_least"] or 0 for line in arms) or 1
    highs = [line["per_success_high"] or 0 for line in arms]
    return 1.1 * float(max([highest_cost, *(high for high in highs if high < 10 * highest_cost)]))


def _draw_arm(axes: Axes, line: Line, top: float) -> None:
    style, x = _ARMS[line["arm"]], line["success"]
    y = line["per_success_at_least"] if line["per_success"] is None else line["per_success"]
    bar: MarkStyle = {"color": style["color"], "linewidth": 0.9}
    axes.plot([line["success_low"], line["success_high"]], [y, y], **bar)
    if line["per_success"] is None:
        axes.annotate("", (x, y + top / 8), (x, y), arrowprops={"arrowstyle": "->", **bar})
    elif line["per_success_low"] is not None:
        axes.plot([x, x], [line["per_success_low"], line["per_success_high"]], **bar)
    axes.plot(x, y, **{**style, "linestyle": "", "markersize": 6, "zorder": 3})


def _draw_curve(axes: Axes, times: Sequence[float | None], end: float, style: MarkStyle) -> None:
    reached = sorted(time for time in times if time is not None)
    shares = [count / len(times) for count in range(len(reached) + 1)]
    axes.step([0, *reached, end], [*shares, shares[-1]], where="post", **{**style, "marker": "", "linewidth": 1.3})
    axes.set_xlim(0, end)
