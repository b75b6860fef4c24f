"""From passes and fails to what an efficacy row says: lifts, both intervals, verdicts and the result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from context_report._util.intervals import AcrossTasks, Count, holm, newcombe, padded_t, wilson
from context_report.statement.efficacy_values import LiftAcrossTasks, RuleLift, TaskLift
from context_report.statement.model import ConfidenceInterval, Estimate, Result

FEWEST_TO_CONFIRM = {"keep": 3, "ineffective": 4, "dead-weight": 35, "weak": 51}


@dataclass(frozen=True)
class Observation:
    """`task` is whatever tells a new task from a repeat of one."""

    rule: str
    task: str
    arm: str
    passed: bool


@dataclass(frozen=True)
class Lifts:
    """What the observations show. `result` and `estimate` are None if no rule has an observation in both arms."""

    per_rule: Sequence[RuleLift] = ()
    across_tasks: LiftAcrossTasks | None = None
    estimate: Estimate | None = None
    result: Result | None = None

    def ungraded(self, rules: Iterable[str]) -> list[str]:
        """Return those of the rules that have no lift."""
        graded = {each.rule_id for each in self.per_rule}
        return [rule for rule in rules if rule not in graded]


def lifts(observations: Sequence[Observation], rules: Sequence[str], *, evened: bool = False) -> Lifts:
    """Compute each rule's lift, and the lift of all rules together.

    With `evened`, a rule's arms are pooled as if both had as many observations as the smaller.
    """
    by_rule = _grouped(observations, lambda each: each.rule)
    groups = {rule: by_rule[rule] for rule in rules if _has_both_arms(by_rule.get(rule, ()))}
    if not groups:
        return Lifts()
    counts = [_arms(own) for own in groups.values()]
    if evened:
        counts = [_evened(arms) for arms in counts]
    present, absent = _pooled([arms[0] for arms in counts]), _pooled([arms[1] for arms in counts])
    lift = float(Fraction(*present) - Fraction(*absent))
    low, high = newcombe(present, absent)
    interval = ConfidenceInterval(confidence_level=0.95, lower_bound=low, upper_bound=high)
    return Lifts(
        [_rule_lift(rule, own) for rule, own in groups.items()],
        _across_tasks(groups),
        Estimate(point_estimate=lift, confidence_interval=interval),
        _result(lift, low, high),
    )


def _result(lift: float, low: float, high: float) -> Result:
    if low <= 0:
        return "FAILED"
    return "WARNED" if high - low > lift else "PASSED"


def _grouped(observations: Iterable[Observation], key: Callable[[Observation], str]) -> dict[str, list[Observation]]:
    groups: dict[str, list[Observation]] = {}
    for each in observations:
        groups.setdefault(key(each), []).append(each)
    return groups


def _has_both_arms(observations: Sequence[Observation]) -> bool:
    return all(n for _, n in _arms(observations))


def _pooled(counts: Sequence[Count]) -> Count:
    return sum(passes for passes, _ in counts), sum(n for _, n in counts)


def _arms(observations: Sequence[Observation]) -> tuple[Count, Count]:
    """Count the passes and the observations with the rule, and without it."""
    present = [each.passed for each in observations if each.arm == "with"]
    absent = [each.passed for each in observations if each.arm == "without"]
    return (sum(present), len(present)), (sum(absent), len(absent))


def _evened(arms: tuple[Count, Count]) -> tuple[Count, Count]:
    n = min(arms[0][1], arms[1][1])
    return (round(Fraction(*arms[0]) * n), n), (round(Fraction(*arms[1]) * n), n)


def _rule_lift(rule: str, observations: Sequence[Observation]) -> RuleLift:
    present, absent = _arms(observations)
    rate_with, rate_without = Fraction(*present), Fraction(*absent)
    lift = rate_with - rate_without
    low, high = newcombe(present, absent)
    n = min(present[1], absent[1])
    repeated = n >= 2 * len({each.task for each in observations})
    if rate_with < Fraction(1, 2):
        verdict, confirmed = "ineffective", repeated and wilson(*present)[1] < 0.5
    elif rate_without >= Fraction(9, 10) and lift <= Fraction(1, 10):
        verdict, confirmed = "dead-weight", repeated and wilson(*absent)[0] >= 0.9 and high <= 0.1
    elif lift >= Fraction(1, 5):
        verdict, confirmed = "keep", low >= 0.2
    else:
        verdict, confirmed = "weak", high - low <= 0.1
    return RuleLift(
        rule_id=rule,
        lift=float(lift),
        lift_ci=(low, high),
        adherence_with=float(rate_with),
        adherence_without=float(rate_without),
        observations_per_arm=n,
        verdict=verdict,
        confirmed=confirmed and n >= FEWEST_TO_CONFIRM[verdict],
    )


def _across_tasks(groups: Mapping[str, Sequence[Observation]]) -> LiftAcrossTasks | None:
    """A task counts once, however many rules and repeats it has, and only if both of its arms were graded."""
    tests: dict[str, AcrossTasks] = {}
    by_task: dict[str, list[float]] = {}
    for rule, own in groups.items():
        differences = _differences(own)
        if differences:
            tests[rule] = padded_t(list(differences.values()))
        for task, difference in differences.items():
            by_task.setdefault(task, []).append(difference)
    if not tests:
        return None
    adjusted = holm([test.p for test in tests.values()])
    per_rule = [
        TaskLift(rule_id=rule, tasks=test.tasks, lift=test.mean, lift_ci=(test.low, test.high), p=test.p, p_holm=p)
        for (rule, test), p in zip(tests.items(), adjusted, strict=True)
    ]
    whole = padded_t([sum(each) / len(each) for each in by_task.values()])
    return LiftAcrossTasks(
        method="padded-t",
        confidence_level=0.95,
        tasks=whole.tasks,
        lift=whole.mean,
        lift_ci=(whole.low, whole.high),
        p=whole.p,
        per_rule=per_rule,
    )


def _differences(observations: Sequence[Observation]) -> dict[str, float]:
    """Return the lift on each task that was graded in both arms."""
    differences = {}
    for task, own in sorted(_grouped(observations, lambda each: each.task).items()):
        if _has_both_arms(own):
            present, absent = _arms(own)
            differences[task] = float(Fraction(*present) - Fraction(*absent))
    return differences
