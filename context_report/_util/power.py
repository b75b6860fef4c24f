"""How many tasks the padded t needs to show a lift, by a normal approximation."""

import math
from bisect import bisect_left
from statistics import NormalDist

from context_report._util.errors import InputError
from context_report._util.intervals import newcombe, padded_moments

MOST_TASKS = 10_000_000
USUAL_POWER = 0.8


def pass_fail_sd(lift: float, base_rate: float, spread: float, repeats: int) -> float:
    """Return the standard deviation of the lifts seen on tasks whose trials pass or fail.

    Every task is taken to have the same base rate. Tasks that differ in difficulty give less, as the arms are paired.
    """
    rate_with = round(base_rate + lift, 12)
    if not (0 <= base_rate <= 1 and 0 <= rate_with <= 1):
        raise InputError(f"a base rate of {base_rate:g} and a lift of {lift:g} must both leave a rate from 0 to 1")
    if not 0 <= spread <= 1:
        raise InputError(f"the spread is {spread:g}; it must be from 0 to 1")
    if repeats < 1:
        raise InputError(f"repeats is {repeats}; it must be at least 1")
    within_task = base_rate * (1 - base_rate) + max(rate_with * (1 - rate_with) - spread**2, 0)
    return math.sqrt(spread**2 + within_task / repeats)


def fewest_tasks(lift: float, sd: float, power: float = USUAL_POWER) -> int | None:
    """Return the fewest tasks that show a lift with that power, or None if no study could.

    `sd` is the standard deviation of the lifts that are seen on single tasks.
    """
    sizes = range(2, MOST_TASKS + 1)
    at = bisect_left(sizes, True, key=lambda tasks: _is_shown(tasks, abs(lift), sd, power))
    return sizes[at] if at < len(sizes) else None


def _unlucky(tasks: int, lift: float, sd: float, power: float) -> float:
    """Return the mean lift that a share `power` of studies would exceed."""
    return lift - NormalDist().inv_cdf(power) * sd / math.sqrt(tasks)


def _is_shown(tasks: int, lift: float, sd: float, power: float) -> bool:
    mean = _unlucky(tasks, lift, sd, power)
    centre, error, t = padded_moments(tasks, tasks * mean, tasks * mean**2 + (tasks - 1) * sd**2)
    return centre > t * error


def detectable_lift(
    tasks: int, repeats: int, *, across_tasks: bool, base_rate: float | None = None, spread: float = 0.0
) -> float | None:
    """Return the smallest lift whose interval would exclude zero four times in five, or None if there is none.

    With no `base_rate` it holds for any, since the two rates are put around a half, where they vary most.
    """
    for lift in (step / 100 for step in range(1, 101)):
        base = (1 - lift) / 2 if base_rate is None else base_rate
        if round(base + lift, 12) > 1:
            break
        if across_tasks:
            is_shown = _is_shown(tasks, lift, pass_fail_sd(lift, base, spread, repeats), USUAL_POWER)
        else:
            seen = max(_unlucky(tasks, lift, pass_fail_sd(lift, base, 0, repeats), USUAL_POWER), 0)
            middle, n = base + lift / 2, tasks * repeats
            is_shown = newcombe((n * (middle + seen / 2), n), (n * (middle - seen / 2), n))[0] > 0
        if is_shown:
            return lift
    return None
