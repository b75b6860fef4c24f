"""Intervals and tests for rates and for differences between two arms. All are two-sided, at 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Z = 1.96

Count = tuple[int, int]
"""Hits, and observations."""

Verdict = Literal["helps", "harms", "inconclusive"]


def wilson(hits: float, n: float) -> tuple[float, float]:
    """Return Wilson's score interval for a rate."""
    if not n:
        return 0.0, 1.0
    rate, spread = hits / n, Z * Z / n
    half = Z * math.sqrt(rate * (1 - rate) / n + spread / (4 * n))
    low, high = ((rate + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return 0.0 if hits == 0 else max(low, 0.0), 1.0 if hits == n else min(high, 1.0)


def newcombe(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    """Return Newcombe's interval for the rate of `a` less that of `b`. It takes every observation as independent."""
    if not (a[1] and b[1]):
        return -1.0, 1.0
    (rate_a, rate_b), (low_a, high_a), (low_b, high_b) = (a[0] / a[1], b[0] / b[1]), wilson(*a), wilson(*b)
    low = rate_a - rate_b - math.hypot(rate_a - low_a, high_b - rate_b)
    high = rate_a - rate_b + math.hypot(high_a - rate_a, rate_b - low_b)
    return max(low, -1.0), min(high, 1.0)


@dataclass(frozen=True)
class AcrossTasks:
    """The mean difference over tasks, with its interval and its two-sided p-value."""

    tasks: int
    mean: float
    low: float
    high: float
    p: float


def padded_t(differences: Sequence[float]) -> AcrossTasks:
    """A t interval on each task's difference, with half a task added at +1 and half at -1.

    The padding keeps it from collapsing when the few tasks that were tried all happen to agree.
    """
    from scipy.special import stdtr

    tasks, total = len(differences), math.fsum(differences)
    centre, error, t = padded_moments(tasks, total, math.fsum(each * each for each in differences))
    p = min(2 * float(stdtr(tasks, -abs(centre) / error)), 1.0)
    return AcrossTasks(tasks, total / tasks, max(centre - t * error, -1.0), min(centre + t * error, 1.0), p)


def verdict(low: float, high: float) -> Verdict:
    """Say in a word what the interval of a lift shows. One that holds zero shows nothing, not that there is no lift."""
    if low > 0:
        return "helps"
    return "harms" if high < 0 else "inconclusive"


def padded_moments(tasks: int, total: float, squares: float) -> tuple[float, float, float]:
    """From the sum of the differences and of their squares: the centre, its standard error, and the t quantile."""
    from scipy.special import stdtrit

    n = tasks + 1
    centre = total / n
    return centre, math.sqrt((squares + 1 - n * centre * centre) / tasks / n), float(stdtrit(tasks, 0.975))


def jackknife(whole: float, left_out: Sequence[float]) -> tuple[float, float]:
    """A t interval for an estimate, from what it would be with each task left out in turn."""
    from scipy.special import stdtrit

    n = len(left_out)
    mean = math.fsum(left_out) / n
    half = float(stdtrit(n - 1, 0.975)) * math.sqrt((n - 1) / n * math.fsum((each - mean) ** 2 for each in left_out))
    return whole - half, whole + half


def holm(p_values: Sequence[float]) -> list[float]:
    """Return each p-value adjusted by Holm's method for there being several."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min((len(p_values) - rank) * p_values[index], 1.0))
    return adjusted
