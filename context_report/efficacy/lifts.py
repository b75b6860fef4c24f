"""From passes and fails to what an efficacy row says: lifts, both intervals, verdicts and the result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from context_report._util.intervals import AcrossTasks, holm, newcombe, padded_t, wilson
from context_report.statement.efficacy_values import LiftAcrossTasks, RuleLift, TaskLift
from context_report.statement.model import ConfidenceInterval, Estimate, Result

FEWEST_TO_CONFIRM = {"keep": 3, "ineffective": 4, "dead-weight": 35, "weak": 51}

Count = tuple[int | Fraction, int]
"""The passes and the observations of an arm. An arm that was scaled down may have a part of a pass."""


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


def lifts(
    observations: Sequence[Observation], rules: Sequence[str], *, evened: bool = False, paired: bool = True
) -> Lifts:
    """Compute each rule's lift, and the lift of all rules together.

    If `paired`, only tasks with both arms count, and each weighs the same in both, so that lost trials cannot shift
    an arm towards the easier tasks. With `evened`, each rule's passes are rounded to whole ones before they are pooled.
    """
    by_rule = _grouped(observations, lambda each: each.rule)
    groups = {rule: _paired(by_rule.get(rule, ())) if paired else by_rule.get(rule, []) for rule in rules}
    groups = {rule: own for rule, own in groups.items() if _has_both_arms(own)}
    if not groups:
        return Lifts()
    arms_of = {rule: _matched_arms(own) if paired else _arms(own) for rule, own in groups.items()}
    counts = [_evened(arms) for arms in arms_of.values()] if paired else list(arms_of.values())
    if evened:
        counts = [(_rounded(present), _rounded(absent)) for present, absent in counts]
    present, absent = _pooled([arms[0] for arms in counts]), _pooled([arms[1] for arms in counts])
    lift = float(Fraction(*present) - Fraction(*absent))
    low, high = newcombe(_floats(present), _floats(absent))
    interval = ConfidenceInterval(confidence_level=0.95, lower_bound=low, upper_bound=high)
    return Lifts(
        [_rule_lift(rule, own, *arms_of[rule]) for rule, own in groups.items()],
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


def unpaired_tasks(observations: Sequence[Observation]) -> set[str]:
    """Return the tasks that have only one arm for some rule, and so do not count for it."""
    by_rule = _grouped(observations, lambda each: each.rule)
    tasks = (task for own in by_rule.values() for task in _tasks(own))
    return {task[0].task for task in tasks if not _has_both_arms(task)}


def _tasks(observations: Iterable[Observation]) -> list[list[Observation]]:
    return list(_grouped(observations, lambda each: each.task).values())


def _paired(observations: Iterable[Observation]) -> list[Observation]:
    return [each for task in _tasks(observations) if _has_both_arms(task) for each in task]


def _matched_arms(observations: Sequence[Observation]) -> tuple[Count, Count]:
    """Count one rule's arms so that both have the same mix of tasks. A single task is that already."""
    tasks = [_arms(task) for task in _tasks(observations)]
    if len(tasks) > 1:
        tasks = [_evened(arms) for arms in tasks]
    return _pooled([arms[0] for arms in tasks]), _pooled([arms[1] for arms in tasks])


def _evened(arms: tuple[Count, Count]) -> tuple[Count, Count]:
    """Scale the larger arm down to the size of the smaller, at the same pass rate."""
    n = min(arms[0][1], arms[1][1])
    return (Fraction(*arms[0]) * n, n), (Fraction(*arms[1]) * n, n)


def _rounded(count: Count) -> Count:
    return round(count[0]), count[1]


def _floats(count: Count) -> tuple[float, float]:
    return float(count[0]), count[1]


def _rule_lift(rule: str, observations: Sequence[Observation], present: Count, absent: Count) -> RuleLift:
    rate_with, rate_without = Fraction(*present), Fraction(*absent)
    lift = rate_with - rate_without
    low, high = newcombe(_floats(present), _floats(absent))
    n = min(present[1], absent[1])
    repeated = n >= 2 * len({each.task for each in observations})
    if rate_with < Fraction(1, 2):
        verdict, confirmed = "ineffective", repeated and wilson(*_floats(present))[1] < 0.5
    elif rate_without >= Fraction(9, 10) and lift <= Fraction(1, 10):
        verdict, confirmed = "dead-weight", repeated and wilson(*_floats(absent))[0] >= 0.9 and high <= 0.1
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
