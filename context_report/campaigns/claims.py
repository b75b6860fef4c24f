"""Two arms compared in pairs by task, and what that does and does not establish."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from context_report._util.intervals import jackknife, padded_t
from context_report._util.text import counted
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import Amount, total

IMPROVED, WORSE, NOT_ESTABLISHED = "IMPROVED", "WORSE", "NOT ESTABLISHED"

FEWEST_TASKS = 10
"""Whatever a lock says."""
FEWEST_SOLVED = 5
"""With fewer tasks solved in an arm, the interval of its cost per success does not keep its coverage."""


@dataclass(frozen=True)
class Tally:
    """One task in one arm."""

    cost: Amount
    successes: int
    assigned: int


def cost_per_success(tallies: Sequence[Tally]) -> Json:
    """All assigned cost over the verified successes. `atLeast` stands for a `value` that is not known."""
    cost, successes = total(each.cost for each in tallies), sum(each.successes for each in tallies)
    if not successes:
        return {"value": None, "atLeast": None, "low": None, "high": None, "why": "no success was verified"}
    figure = Amount(cost.known / successes, cost.exact).to_dict()
    low, high = _unlogged(jackknife(*logs) if (logs := _logs(tallies)) else None)
    return {**figure, "low": low, "high": high, "why": None if cost.exact else "some of the cost is unknown"}


def compare(pairs: Sequence[tuple[Tally, Tally]], *, margin: float, least: int, doubts: Iterable[str] = ()) -> Json:
    """Each pair is the candidate and its rival on one task. Any of the `doubts` keeps a claim from standing."""
    ours, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    success = padded_t([a.successes / a.assigned - b.successes / b.assigned for a, b in pairs]) if pairs else None
    ratio = None
    if (mine := _logs(ours)) and (other := _logs(theirs)):
        whole = mine[0] - other[0]
        low, high = jackknife(whole, [a - b for a, b in zip(mine[1], other[1], strict=True)])
        ratio = {"estimate": whole, "low": low, "high": high}
    missing = list(doubts)
    if len(pairs) < (needed := max(least, FEWEST_TASKS)):
        missing.append(f"both arms finished {counted(len(pairs), 'task')}, and the claim needs {needed}")
    if not all(each.cost.exact for each in (*ours, *theirs)):
        missing.append("some of the cost is unknown, so there is no estimate of it")
    solved = min(sum(bool(each.successes) for each in arm) for arm in (ours, theirs))
    if missing or success is None:
        verdict, reasons = NOT_ESTABLISHED, missing
    elif success.high < -margin:
        verdict, reasons = WORSE, [f"the success rate fell by more than the {margin:.0%} that it may"]
    elif solved < FEWEST_SOLVED or ratio is None:
        cause = f"an arm solved {counted(solved, 'task')}, and a cost per success needs {FEWEST_SOLVED}"
        verdict, reasons = NOT_ESTABLISHED, [cause if solved < FEWEST_SOLVED else "an arm's cost is zero"]
    else:
        verdict, reasons = _weigh(ratio, success.low, margin)
    return {
        "verdict": verdict,
        "reasons": reasons,
        "tasks": len(pairs),
        "logCostRatio": ratio,
        "successDifference": success and {"estimate": success.mean, "low": success.low, "high": success.high},
    }


def _weigh(ratio: Json, least_difference: float, margin: float) -> tuple[str, list[str]]:
    if ratio["low"] > 0:
        return WORSE, ["a verified success costs more"]
    open_points = ["the interval of the cost ratio holds 1"] * (ratio["high"] >= 0)
    if least_difference < -margin:
        open_points.append(
            f"the success rate may have fallen by {-least_difference:.1%}, and only {margin:.0%} is allowed"
        )
    if open_points:
        return NOT_ESTABLISHED, open_points
    return IMPROVED, [f"a verified success costs less, and the success rate fell by no more than {margin:.0%}"]


def _logs(tallies: Sequence[Tally]) -> tuple[float, list[float]] | None:
    """The log of the cost per success, and of the same with each task left out; None unless all are finite."""
    cost, successes = total(each.cost for each in tallies), sum(each.successes for each in tallies)
    rest = [(cost.known - each.cost.known, successes - each.successes) for each in tallies]
    if not (cost.exact and rest and all(spent > 0 and solved for spent, solved in rest)):
        return None
    return math.log(cost.known / successes), [math.log(spent / solved) for spent, solved in rest]


def _unlogged(interval: tuple[float, float] | None) -> tuple[float | None, float | None]:
    return (math.exp(interval[0]), math.exp(min(interval[1], 700))) if interval else (None, None)
