"""What a person is told of an ablation: `helps`, `harms` or `inconclusive`, by the interval across tasks.

The row's stored result is v0.1's, which speaks only of the tasks that were tried.
"""

from context_report._util.intervals import Verdict, verdict
from context_report._util.stats import is_number
from context_report.statement.efficacy_values import EfficacyValues, TaskLift
from context_report.statement.model import Row

VERDICTS: tuple[Verdict, ...] = ("helps", "inconclusive", "harms")
LENGTH_CAVEAT = "may be about length"

_SIGNIFICANCE = 0.05


def verdict_of(lift: TaskLift | None) -> Verdict:
    """Say on which side of zero an interval lies. One rule of several must also have a Holm-adjusted p under 0.05."""
    if lift is None or (lift.p_holm is not None and lift.p_holm >= _SIGNIFICANCE):
        return "inconclusive"
    match lift.lift_ci:
        case [low, high] if is_number(low) and is_number(high):
            return verdict(low, high)
    return "inconclusive"


def has_verdict(row: Row) -> bool:
    """Say whether a row is a measured ablation, whose verdict is shown in the place of its result."""
    return row.attribute == "efficacy" and row.is_measured and row.estimate is not None


def shown_result(row: Row) -> str:
    """Return the word that a reader sees for a row: an ablation's verdict, or any other row's result."""
    return verdict_of(row.values_as(EfficacyValues).across_tasks) if has_verdict(row) else row.result


def may_be_about_length(values: EfficacyValues) -> bool:
    """Say whether more than a tenth of either arm's answers were cut off."""
    arms = (values.trials or {}).values()
    return any(10 * (arm.cut_off or 0) > arm.planned - (arm.failed or 0) > 0 for arm in arms if arm.planned)
