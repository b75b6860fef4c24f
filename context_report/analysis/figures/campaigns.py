"""A campaign's cost against its success, and its two latencies, with a panel for each stratum."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from context_report._util.errors import InputError
from context_report.analysis.figures import sheet
from context_report.analysis.figures.sheet import Line, Mark
from context_report.analysis.tables import Tables

_ARMS: dict[str, Mark] = {
    "candidate": {"color": sheet.BLUE, "marker": "o", "linestyle": "-"},
    "previous": {"color": sheet.RED, "marker": "s", "linestyle": "--"},
    "minimal": {"color": sheet.GREY, "marker": "^", "linestyle": ":"},
}
_ENDPOINTS = {"first_mutation": "first change to a file", "verified_result": "verified result"}
_LEFT, _GAP, _TOP, _HEIGHT, _FOOT = 0.7, 0.55, 0.2, 1.9, 0.5
_NONE = "This store holds no campaign.", ["`context-report campaign lock SPEC --out STORE/campaigns/NAME` starts one."]


def plot_campaign_cost(tables: Tables, *, campaign: str | None = None, out: sheet.Destination = None) -> Figure:
    """Draw each arm's success rate and cost per verified success, in the metric of the campaign's claim.

    By default the store's first campaign is drawn. `out` is a path without a suffix, for an SVG and a PNG file.
    """
    title, claims = "What a verified success costs", _lines(tables, "claims", campaign)
    with sheet.house_style():
        if not claims:
            return sheet.blank(title, *_NONE).finish(out)
        metric = claims[0]["metric"]
        arms = [line for line in _lines(tables, "arms", campaign) if line["metric"] == metric]
        unsolved = sum(not line["verified"] for line in arms)
        notes = [
            f"{_origin(arms)} All assigned cost, of failures and planning too, is in the numerator. Bars are each "
            f"arm's own 95% intervals; claims are judged in pairs by task. Each panel has its own scale. "
            f"The primary claim: {claims[0]['verdict']}.",
            "An arrow marks a lower bound." * any(line["per_success_at_least"] is not None for line in arms),
            f"Not drawn, with no success: {sheet.counted(unsolved, 'arm')}." * bool(unsolved),
        ]
        legend = {arm: {**look, "linestyle": ""} for arm, look in _ARMS.items()}
        page = sheet.Page(title, legend, notes, 0, _TOP + _HEIGHT + _FOOT)
        for index, (axes, own) in enumerate(_panels(page, arms, 0)):
            axes.tick_params(labelleft=True)
            top = _top(own)
            for line in (line for line in own if line["verified"]):
                _point(axes, line, top)
            axes.set(xlim=(0, 1.03), ylim=(0, top), xlabel="assignments verified")
            axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
            axes.set_ylabel("" if index else f"{metric} per verified success")
        return page.finish(out)


def plot_campaign_latency(tables: Tables, *, campaign: str | None = None, out: sheet.Destination = None) -> Figure:
    """Draw the share of all assignments that had made a change, and that had a verified result, by each time."""
    title, units = "How long until a change, and a verified result?", _lines(tables, "assignments", campaign)
    with sheet.house_style():
        if not units:
            return sheet.blank(title, *_NONE).finish(out)
        unknown = sum(any(line[f"{key}_at_least"] is not None for key in _ENDPOINTS) for line in units)
        notes = [
            f"{_origin(units)} Times run from an assignment's start, planning included, and belong to the machine. "
            "Those that never got there stay in, so a curve can end below 100%.",
            f"With an unknown time, so drawn as never: {sheet.counted(unknown, 'assignment')}." * bool(unknown),
        ]
        row, longest = _TOP + _HEIGHT + _FOOT, max((line[key] or 0 for line in units for key in _ENDPOINTS), default=0)
        page = sheet.Page(title, {arm: {**look, "marker": ""} for arm, look in _ARMS.items()}, notes, 0, 2 * row)
        for number, (key, words) in enumerate(_ENDPOINTS.items()):
            for index, (axes, own) in enumerate(_panels(page, units, number * row)):
                for arm, look in _ARMS.items():
                    _curve(axes, [line[key] for line in own if line["arm"] == arm], 1.05 * longest or 1, look)
                axes.set(ylim=(0, 1.02), xlabel=f"seconds to the {words}", ylabel="" if index else "assignments")
                axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        return page.finish(out)


def _lines(tables: Tables, of: str, campaign: str | None) -> list[Line]:
    lines = sheet.lines_of(tables.campaigns(of))
    names = list(dict.fromkeys(line["campaign"] for line in lines))
    if campaign is not None and campaign not in names:
        raise InputError(f"the store has no campaign {campaign!r}; it has {', '.join(names) or 'none'}")
    return [line for line in lines if line["campaign"] == (campaign or names[0])]


def _origin(lines: Sequence[Line]) -> str:
    evidence = lines[0]["evidence"]
    rehearsal = f" A REHEARSAL: its evidence is {evidence}, and says nothing of a model." * (evidence != "model")
    return f"Campaign {sheet.label(lines[0]['campaign'], 40)}.{rehearsal}"


def _panels(page: sheet.Page, lines: Sequence[Line], top: float) -> list[tuple[Axes, list[Line]]]:
    strata = sorted({(line["provenance"], line["transport"]) for line in lines})
    width = (sheet.MIN_WIDTH - 2 * sheet.MARGIN - _LEFT - 0.1 + _GAP) / len(strata) - _GAP
    panels = []
    for index, stratum in enumerate(strata):
        axes = page.axes(_LEFT + index * (width + _GAP), top + _TOP, width, _HEIGHT)
        axes.set_title(", ".join(stratum), size=8.5 if len(strata) < 3 else 6.5, loc="left", weight="bold")
        axes.tick_params(labelleft=not index)
        panels.append((axes, [line for line in lines if (line["provenance"], line["transport"]) == stratum]))
    return panels


def _top(arms: Sequence[Line]) -> float:
    """Every point is shown. A bar that would flatten them all is cut off."""
    dearest = max(line["per_success"] or line["per_success_at_least"] or 0 for line in arms) or 1
    highs = [line["per_success_high"] or 0 for line in arms]
    return 1.1 * float(max([dearest, *(high for high in highs if high < 10 * dearest)]))


def _point(axes: Axes, line: Line, top: float) -> None:
    look, x = _ARMS[line["arm"]], line["success"]
    y = line["per_success_at_least"] if line["per_success"] is None else line["per_success"]
    bar: Mark = {"color": look["color"], "linewidth": 0.9}
    axes.plot([line["success_low"], line["success_high"]], [y, y], **bar)
    if line["per_success"] is None:
        axes.annotate("", (x, y + top / 8), (x, y), arrowprops={"arrowstyle": "->", **bar})
    elif line["per_success_low"] is not None:
        axes.plot([x, x], [line["per_success_low"], line["per_success_high"]], **bar)
    axes.plot(x, y, **{**look, "linestyle": "", "markersize": 6, "zorder": 3})


def _curve(axes: Axes, times: Sequence[float | None], end: float, look: Mark) -> None:
    reached = sorted(time for time in times if time is not None)
    shares = [count / len(times) for count in range(len(reached) + 1)]
    axes.step([0, *reached, end], [*shares, shares[-1]], where="post", **{**look, "marker": "", "linewidth": 1.3})
    axes.set_xlim(0, end)
