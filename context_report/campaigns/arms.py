"""Computes the figures of one arm in one stratum. Every assignment counts, whether it was started or not."""

import math
from collections import Counter
from collections.abc import Sequence

from context_report._util.intervals import wilson
from context_report._util.stats import percentile
from context_report.campaigns.assignments import STATUSES, AssignmentState, AttemptState, calls_of
from context_report.campaigns.claims import TaskTotals, cost_per_success
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import Amount, tokens_of, total

_PERCENTS = (50, 90, 95)
_PARTS = {
    "input": "input_tokens",
    "ofWhichCached": "cached_input_tokens",
    "output": "output_tokens",
    "ofWhichReasoning": "reasoning_tokens",
}


def metrics_of(spec: Json) -> tuple[str, ...]:
    """Return the kinds of cost that a campaign reports. Money is one only if the spec has prices."""
    if "prices" in spec:
        return ("tokens", "seconds", "money")
    return ("tokens", "seconds")


def task_totals(assignments: Sequence[AssignmentState], metric: str) -> dict[str, TaskTotals]:
    """Add up the cost and the successes of an arm's assignments for each task."""
    by_task: dict[str, list[AssignmentState]] = {}
    for assignment in assignments:
        by_task.setdefault(assignment.task, []).append(assignment)
    totals = {}
    for task, group in by_task.items():
        cost = total(assignment.cost(metric) for assignment in group)
        successes = sum(assignment.verified for assignment in group)
        totals[task] = TaskTotals(cost, successes, len(group))
    return totals


def describe_arm(assignments: Sequence[AssignmentState], spec: Json) -> Json:
    """Return an arm's counts, rates, costs and latencies, as the report gives them."""
    attempts = [attempt for assignment in assignments for attempt in assignment.attempts]
    statuses = Counter(attempt.status for attempt in attempts)
    verified = sum(assignment.verified for assignment in assignments)
    tasks = len({assignment.task for assignment in assignments})
    return {
        "assigned": len(assignments),
        "started": sum(bool(assignment.attempts) for assignment in assignments),
        "finished": sum(assignment.finished for assignment in assignments),
        "verified": verified,
        "notAdmitted": statuses["verified"] - verified,
        "success": _rate(verified, len(assignments), tasks),
        "attempts": {status: statuses[status] for status in STATUSES},
        "retried": sum(len(assignment.tries[1:]) for assignment in assignments),
        "falseCompletions": _false_completions(attempts, tasks),
        **_costs(assignments, spec),
        **_token_breakdown(assignments),
        "firstMutationSeconds": latency([assignment.first_mutation() for assignment in assignments]),
        "verifiedResultSeconds": latency([assignment.verified_result() for assignment in assignments]),
    }


def _false_completions(attempts: Sequence[AttemptState], tasks: int) -> Json:
    """Return how often the oracle failed an attempt whose agent said that it was done."""
    judged = [attempt for attempt in attempts if attempt.fact("verification", "passed") is not None]
    claimed = [attempt for attempt in judged if attempt.fact("work", "claimed")]
    failed = sum(not attempt.fact("verification", "passed") for attempt in claimed)
    return _rate(failed, len(claimed), tasks)


def _costs(assignments: Sequence[AssignmentState], spec: Json) -> Json:
    cost, per_success = {}, {}
    for metric in metrics_of(spec):
        cost[metric] = total(assignment.cost(metric) for assignment in assignments).to_dict()
        per_success[metric] = cost_per_success(list(task_totals(assignments, metric).values()))
    return {"cost": cost, "costPerSuccess": per_success}


def _token_breakdown(assignments: Sequence[AssignmentState]) -> Json:
    """Break the tokens down by kind and by phase, and the calls by who counted them."""
    calls = calls_of(assignments)
    by_kind = {}
    for name, part in _PARTS.items():
        by_kind[name] = total(tokens_of(call, part) for call in calls).to_dict()
    by_phase: dict[str, Amount] = {}
    for assignment in assignments:
        for charge in assignment.charges():
            for call in charge.calls:
                by_phase[charge.phase] = by_phase.get(charge.phase, Amount()) + tokens_of(call)
    return {
        "tokens": by_kind,
        "tokensByPhase": {phase: amount.to_dict() for phase, amount in by_phase.items()},
        "usageSources": dict(sorted(Counter(call["source"] for call in calls).items())),
    }


def latency(times: Sequence[Amount | None]) -> Json:
    """Return percentiles by nearest rank. A time that was never reached is infinite, and an unknown one may be."""
    least = [math.inf if each is None else each.known for each in times]
    most = [each.known if each and each.exact else math.inf for each in times]
    found: Json = {"reached": sum(each is not None for each in times), "of": len(times)}
    for percent in _PERCENTS:
        low, high = percentile(least, percent), percentile(most, percent)
        found[f"p{percent}"] = "not reached" if low == math.inf else Amount(round(low, 3), low == high).to_dict()
    return found


def _rate(hits: int, n: int, tasks: int) -> Json:
    """Return a rate with its Wilson interval.

    Repeats of a task are not independent, so the interval counts no more observations than there are tasks.
    """
    if not n:
        return {"count": hits, "of": n, "rate": None, "low": None, "high": None}
    observations = min(n, tasks)
    low, high = wilson(hits / n * observations, observations)
    return {"count": hits, "of": n, "rate": hits / n, "low": low, "high": high}
