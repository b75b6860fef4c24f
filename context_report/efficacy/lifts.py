"""From passes and fails to what an efficacy row says: lifts, both intervals, verdicts and the result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from context_report._util.intervals import AcrossTasks, Count, holm, newcombe, padded_t, wilson

FEWEST_TO_CONFIRM = {"keep": 3, "ineffective": 4, "dead-weight": 35, "weak": 51}


@dataclass(frozen=True)
class Observation:
    """`task` is whatever tells a new task from a repeat of one."""

    rule: str
    task: str
    arm: str
    passed: bool


@dataclass(frozen=True)
class EfficacyRow:
    """A claimed row, in the shape that `produce_statement` takes."""

    result: str
    conditions: Mapping[str, Any]
    values: Mapping[str, Any]
    estimate: Mapping[str, Any] | None = None
    reasoning: str | None = None
    attribute: str = "efficacy"
    basis: str = "claimed"

    def to_dict(self) -> dict[str, Any]:
        names = ("attribute", "basis", "result", "conditions", "values", "estimate", "reasoning")
        return {name: getattr(self, name) for name in names if getattr(self, name)}


@dataclass(frozen=True)
class Lifts:
    """`result` and `estimate` are None if no rule has an observation in both arms."""

    per_rule: list[dict[str, Any]]
    across_tasks: dict[str, Any] | None
    estimate: dict[str, Any] | None
    result: str | None


def lifts(observations: Sequence[Observation], rules: Sequence[str], *, evened: bool = False) -> Lifts:
    """With `evened`, a rule's arms are pooled as if both had as many observations as the smaller."""
    by_rule = {rule: own for rule, own in _grouped(observations, "rule").items() if all(n for _, n in _arms(own))}
    groups = {rule: by_rule[rule] for rule in rules if rule in by_rule}
    if not groups:
        return Lifts([], None, None, None)
    counts = [_evened(_arms(own)) if evened else _arms(own) for own in groups.values()]
    present, absent = ((sum(each[arm][0] for each in counts), sum(each[arm][1] for each in counts)) for arm in (0, 1))
    lift, (low, high) = float(Fraction(*present) - Fraction(*absent)), newcombe(present, absent)
    interval = {"confidenceLevel": 0.95, "lowerBound": low, "upperBound": high}
    return Lifts(
        [_of_rule(rule, own) for rule, own in groups.items()],
        _across_tasks(groups),
        {"pointEstimate": lift, "confidenceInterval": interval},
        "FAILED" if low <= 0 else "WARNED" if high - low > lift else "PASSED",
    )


def _grouped(observations: Iterable[Observation], key: str) -> dict[str, list[Observation]]:
    groups: dict[str, list[Observation]] = {}
    for each in observations:
        groups.setdefault(getattr(each, key), []).append(each)
    return groups


def _arms(observations: Sequence[Observation]) -> tuple[Count, Count]:
    present, absent = ([each.passed for each in observations if each.arm == arm] for arm in ("with", "without"))
    return (sum(present), len(present)), (sum(absent), len(absent))


def _evened(arms: tuple[Count, Count]) -> tuple[Count, Count]:
    n = min(arms[0][1], arms[1][1])
    return (round(Fraction(*arms[0]) * n), n), (round(Fraction(*arms[1]) * n), n)


def _of_rule(rule: str, observations: Sequence[Observation]) -> dict[str, Any]:
    present, absent = _arms(observations)
    rate_with, rate_without = Fraction(*present), Fraction(*absent)
    lift, (low, high), n = rate_with - rate_without, newcombe(present, absent), min(present[1], absent[1])
    repeated = n >= 2 * len({each.task for each in observations})
    if rate_with < Fraction(1, 2):
        verdict, confirmed = "ineffective", repeated and wilson(*present)[1] < 0.5
    elif rate_without >= Fraction(9, 10) and lift <= Fraction(1, 10):
        verdict, confirmed = "dead-weight", repeated and wilson(*absent)[0] >= 0.9 and high <= 0.1
    elif lift >= Fraction(1, 5):
        verdict, confirmed = "keep", low >= 0.2
    else:
        verdict, confirmed = "weak", high - low <= 0.1
    return {
        "ruleId": rule,
        "lift": float(lift),
        "liftCI": [low, high],
        "adherenceWith": float(rate_with),
        "adherenceWithout": float(rate_without),
        "observationsPerArm": n,
        "verdict": verdict,
        "confirmed": confirmed and n >= FEWEST_TO_CONFIRM[verdict],
    }


def _across_tasks(groups: Mapping[str, Sequence[Observation]]) -> dict[str, Any] | None:
    """A task counts once, however many rules and repeats it has, and only if both of its arms were graded."""
    by_rule = {rule: found for rule, own in groups.items() if (found := _differences(own))}
    if not by_rule:
        return None
    tasks: dict[str, list[float]] = {}
    for task, difference in (pair for differences in by_rule.values() for pair in differences.items()):
        tasks.setdefault(task, []).append(difference)
    tests = {rule: padded_t(list(differences.values())) for rule, differences in by_rule.items()}
    adjusted = holm([test.p for test in tests.values()])
    return {
        "method": "padded-t",
        "confidenceLevel": 0.95,
        **_fields(padded_t([sum(each) / len(each) for each in tasks.values()])),
        "perRule": [
            {"ruleId": rule, **_fields(test), "pHolm": p}
            for (rule, test), p in zip(tests.items(), adjusted, strict=True)
        ],
    }


def _differences(observations: Sequence[Observation]) -> dict[str, float]:
    arms = {task: _arms(own) for task, own in sorted(_grouped(observations, "task").items())}
    return {task: float(Fraction(*a) - Fraction(*b)) for task, (a, b) in arms.items() if a[1] and b[1]}


def _fields(test: AcrossTasks) -> dict[str, Any]:
    return {"tasks": test.tasks, "lift": test.mean, "liftCI": [test.low, test.high], "p": test.p}
