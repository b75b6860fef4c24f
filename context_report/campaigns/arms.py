"""The figures of one arm in one stratum. Every assignment counts, started or not."""

import math
from collections import Counter
from collections.abc import Sequence

from context_report._util.intervals import wilson
from context_report._util.stats import percentile
from context_report.campaigns.assignments import STATUSES, Unit
from context_report.campaigns.claims import Tally, cost_per_success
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
    return ("tokens", "seconds", *(["money"] if "prices" in spec else ()))


def tallies(units: Sequence[Unit], metric: str) -> dict[str, Tally]:
    tasks: dict[str, list[Unit]] = {}
    for unit in units:
        tasks.setdefault(unit.assignment["task"], []).append(unit)
    return {
        task: Tally(total(unit.cost(metric) for unit in own), sum(unit.verified for unit in own), len(own))
        for task, own in tasks.items()
    }


def describe_arm(units: Sequence[Unit], spec: Json) -> Json:
    attempts, verified = [each for unit in units for each in unit.attempts], sum(unit.verified for unit in units)
    statuses, calls = Counter(each.status for each in attempts), [each for unit in units for each in unit.calls()]
    charges = [each for unit in units for each in unit.charges()]
    judged = [each for each in attempts if each.fact("verification", "passed") is not None]
    claimed = [each for each in judged if each.fact("work", "claimed")]
    metrics, tasks = metrics_of(spec), len({unit.assignment["task"] for unit in units})
    return {
        "assigned": len(units),
        "started": sum(bool(unit.attempts) for unit in units),
        "finished": sum(unit.finished for unit in units),
        "verified": verified,
        "notAdmitted": statuses["verified"] - verified,
        "success": _rate(verified, len(units), tasks),
        "attempts": {status: statuses[status] for status in STATUSES},
        "retried": sum(len(unit.attempts[1:]) for unit in units),
        "falseCompletions": _rate(
            sum(not each.fact("verification", "passed") for each in claimed), len(claimed), tasks
        ),
        "cost": {metric: total(unit.cost(metric) for unit in units).to_dict() for metric in metrics},
        "costPerSuccess": {metric: cost_per_success(list(tallies(units, metric).values())) for metric in metrics},
        "tokens": {name: total(tokens_of(each, part) for each in calls).to_dict() for name, part in _PARTS.items()},
        "tokensByPhase": {
            phase: total(tokens_of(call) for each in charges if each.phase == phase for call in each.calls).to_dict()
            for phase in dict.fromkeys(each.phase for each in charges if each.calls)
        },
        "usageSources": dict(sorted(Counter(each["source"] for each in calls).items())),
        "firstMutationSeconds": latency([unit.first_mutation() for unit in units]),
        "verifiedResultSeconds": latency([unit.verified_result() for unit in units]),
    }


def latency(times: Sequence[Amount | None]) -> Json:
    """Percentiles by nearest rank. One that was never reached is infinite, and one that is unknown may be."""
    least = [math.inf if each is None else each.known for each in times]
    most = [each.known if each and each.exact else math.inf for each in times]
    found: Json = {"reached": sum(each is not None for each in times), "of": len(times)}
    for percent in _PERCENTS:
        low, high = percentile(least, percent), percentile(most, percent)
        found[f"p{percent}"] = "not reached" if low == math.inf else Amount(round(low, 3), low == high).to_dict()
    return found


def _rate(hits: int, n: int, tasks: int) -> Json:
    """Repeats of a task are not independent, so the interval counts no more observations than there are tasks."""
    low, high = wilson(hits / n * min(n, tasks), min(n, tasks)) if n else (None, None)
    return {"count": hits, "of": n, "rate": hits / n if n else None, "low": low, "high": high}
