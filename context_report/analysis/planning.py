"""Says how many tasks a study needs."""

from typing import TYPE_CHECKING

from context_report._util.errors import InputError
from context_report._util.power import MOST_TASKS, fewest_tasks, pass_fail_sd

if TYPE_CHECKING:
    import pandas as pd


def tasks_needed(
    lift: float | None = None,
    *,
    base_rate: float | None = None,
    spread: float = 0.0,
    repeats: int = 1,
    pilot: "pd.DataFrame | None" = None,
    power: float = 0.8,
) -> int:
    """Return the fewest tasks at which the 95% interval would exclude zero with that `power`, if `lift` is true.

    Give a `base_rate` for trials that pass or fail: the share that pass without the subject. `spread` is then the
    standard deviation of the true lift between tasks, and `repeats` the trials of each task in each arm.

    Or give a `pilot`: the trials of one subject, as `lift` takes them. The study is then taken to have the pilot's
    repeats and models, and `lift` is the pilot's own unless you give one.
    """
    if not 0.5 <= power < 1:
        raise InputError(f"power is {power}; it must be at least 0.5 and less than 1")
    if pilot is not None:
        if (base_rate, spread, repeats) != (None, 0, 1):
            raise InputError("a pilot has its own base rate, spread and repeats; give either it or those")
        seen, sd = _from_pilot(pilot)
        lift = seen if lift is None else lift
    elif lift is None or base_rate is None:
        raise InputError("give a lift and a base_rate, or a pilot")
    else:
        sd = pass_fail_sd(lift, base_rate, spread, repeats)
    if not -1 <= lift <= 1:
        raise InputError(f"lift is {lift}; it is a fraction, so ten points are 0.1")
    tasks = fewest_tasks(lift, sd, power)
    if tasks is None:
        raise InputError(f"not even {MOST_TASKS:,} tasks would show a lift of {lift:.2g}; give the least that matters")
    return tasks


def _from_pilot(pilot: "pd.DataFrame") -> tuple[float, float]:
    """Return the mean and the standard deviation of the lifts on a pilot's tasks."""
    from context_report.analysis.lifts import lift

    rows = lift(pilot, by="subject")
    if len(rows) != 1:
        raise InputError(f"the pilot has {len(rows)} subjects; pass the trials of one")
    row = rows.iloc[0]
    if row["tasks"] < 2:
        raise InputError("a pilot needs at least two tasks that were scored in both arms")
    return float(row["lift"]), float(row["sd"])
