"""Compares two arms in pairs by task, and decides whether that establishes a claim."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from context_report._util.intervals import jackknife, padded_t
from context_report._util.text import counted
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import Amount, total

IMPROVED, WORSE, NOT_ESTABLISHED = "IMPROVED", "WORSE", "NOT ESTABLISHED"

MIN_TASKS = 10
"""A claim needs this many finished tasks, even if the lock asks for fewer."""
MIN_SOLVED = 5
"""With fewer tasks solved in an arm, the interval of its cost per success does not keep its coverage."""


@dataclass(frozen=True)
class TaskTotals:
    """The cost, successes and count of the assignments of one task in one arm."""

    cost: Amount
    successes: int
    assigned: int


@dataclass(frozen=True)
class _Estimate:
    """A figure with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class _LogCosts:
    """The log of an arm's cost per success over all tasks, and with each task left out in turn."""

    whole: float
    leave_one_out: list[float]


def cost_per_success(totals: Sequence[TaskTotals]) -> Json:
    """Divide all assigned cost by the verified successes. If that `value` is unknown, `atLeast` is a lower bound."""
    cost = total(each.cost for each in totals)
    successes = sum(each.successes for each in totals)
    if not successes:
        return {"value": None, "atLeast": None, "low": None, "high": None, "why": "no success was verified"}
    figure = Amount(cost.known / successes, cost.exact).to_dict()
    low = high = None
    logs = _log_costs(totals)
    if logs:
        log_low, log_high = jackknife(logs.whole, logs.leave_one_out)
        low, high = math.exp(log_low), math.exp(min(log_high, 700))
    return {**figure, "low": low, "high": high, "why": None if cost.exact else "some of the cost is unknown"}


def compare(
    pairs: Sequence[tuple[TaskTotals, TaskTotals]], *, margin: float, least: int, doubts: Iterable[str] = ()
) -> Json:
    """Decide a claim from pairs, each of which is the candidate and its rival on one task.

    The success rate may fall by `margin`, and `least` tasks are needed. Any of the `doubts` prevents a claim.
    """
    candidate = [pair[0] for pair in pairs]
    rival = [pair[1] for pair in pairs]
    success = _success_difference(pairs)
    ratio = _log_cost_ratio(candidate, rival)
    missing = [*doubts, *_too_few(len(pairs), least)]
    if not all(each.cost.exact for each in (*candidate, *rival)):
        missing.append("some of the cost is unknown, so there is no estimate of it")
    if missing or success is None:
        verdict, reasons = NOT_ESTABLISHED, missing
    else:
        verdict, reasons = _decide(ratio, success, min(_solved(candidate), _solved(rival)), margin)
    return _claim(verdict, reasons, len(pairs), ratio, success)


def compare_success(pairs: Mapping[str, tuple[TaskTotals, TaskTotals]], *, least: int, doubts: Iterable[str]) -> Json:
    """Decide whether the candidate solves more, from the pairs by task. The cost is given, and decides nothing."""
    candidate = [pair[0] for pair in pairs.values()]
    rival = [pair[1] for pair in pairs.values()]
    success = _success_difference(list(pairs.values()))
    missing = [*doubts, *_too_few(len(pairs), least)]
    if missing or success is None:
        verdict, reasons = NOT_ESTABLISHED, missing
    elif success.low > 0:
        verdict, reasons = IMPROVED, ["the candidate solves more tasks"]
    elif success.high < 0:
        verdict, reasons = WORSE, ["the candidate solves fewer tasks"]
    else:
        verdict, reasons = NOT_ESTABLISHED, ["the interval of the difference in success holds 0"]
    return {
        **_claim(verdict, reasons, len(pairs), _log_cost_ratio(candidate, rival), success),
        "tasksWon": [task for task, (ours, theirs) in pairs.items() if ours.successes > theirs.successes],
        "tasksLost": [task for task, (ours, theirs) in pairs.items() if ours.successes < theirs.successes],
    }


def cost_metric(metric: str) -> str:
    """Return the cost that is shown with a claim of this metric. Beside a claim of success it is tokens."""
    return "tokens" if metric == "success" else metric


def _too_few(tasks: int, least: int) -> list[str]:
    needed = max(least, MIN_TASKS)
    return [f"both arms finished {counted(tasks, 'task')}, and the claim needs {needed}"] if tasks < needed else []


def _claim(verdict: str, reasons: list[str], tasks: int, ratio: _Estimate | None, success: _Estimate | None) -> Json:
    return {
        "verdict": verdict,
        "reasons": reasons,
        "tasks": tasks,
        "logCostRatio": asdict(ratio) if ratio else None,
        "successDifference": asdict(success) if success else None,
    }


def _decide(ratio: _Estimate | None, success: _Estimate, solved: int, margin: float) -> tuple[str, list[str]]:
    """Return the verdict and its reasons, once the evidence is known to be complete."""
    if success.high < -margin:
        return WORSE, [f"the success rate fell by more than the {margin:.0%} that it may"]
    if solved < MIN_SOLVED:
        return NOT_ESTABLISHED, [f"an arm solved {counted(solved, 'task')}, and a cost per success needs {MIN_SOLVED}"]
    if ratio is None:
        return NOT_ESTABLISHED, ["an arm's cost is zero"]
    if ratio.low > 0:
        return WORSE, ["a verified success costs more"]
    reasons = []
    if ratio.high >= 0:
        reasons.append("the interval of the cost ratio holds 1")
    if success.low < -margin:
        reasons.append(f"the success rate may have fallen by {-success.low:.1%}, and only {margin:.0%} is allowed")
    if reasons:
        return NOT_ESTABLISHED, reasons
    return IMPROVED, [f"a verified success costs less, and the success rate fell by no more than {margin:.0%}"]


def _solved(totals: Sequence[TaskTotals]) -> int:
    return sum(bool(each.successes) for each in totals)


def _success_difference(pairs: Sequence[tuple[TaskTotals, TaskTotals]]) -> _Estimate | None:
    if not pairs:
        return None
    interval = padded_t([a.successes / a.assigned - b.successes / b.assigned for a, b in pairs])
    return _Estimate(interval.mean, interval.low, interval.high)


def _log_cost_ratio(candidate: Sequence[TaskTotals], rival: Sequence[TaskTotals]) -> _Estimate | None:
    ours, theirs = _log_costs(candidate), _log_costs(rival)
    if ours is None or theirs is None:
        return None
    whole = ours.whole - theirs.whole
    low, high = jackknife(whole, [a - b for a, b in zip(ours.leave_one_out, theirs.leave_one_out, strict=True)])
    return _Estimate(whole, low, high)


def _log_costs(totals: Sequence[TaskTotals]) -> _LogCosts | None:
    """Return the logs that the jackknife needs, or None unless all of them are known and finite."""
    cost = total(each.cost for each in totals)
    successes = sum(each.successes for each in totals)
    rest = [(cost.known - each.cost.known, successes - each.successes) for each in totals]
    if not (cost.exact and rest and all(spent > 0 and solved for spent, solved in rest)):
        return None
    return _LogCosts(math.log(cost.known / successes), [math.log(spent / solved) for spent, solved in rest])
