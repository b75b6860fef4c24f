"""Simulates how often each interval holds the true lift, when tasks differ and each is repeated."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from context_report._util.errors import InputError
from context_report._util.intervals import newcombe, padded_t

_Draw = Callable[[np.random.Generator, Any], Any]

_DIFFICULTY_SPREAD = 1.5
_TASKS_FOR_THE_TRUTH = 1_000_000
# On the logit scale: the mean ease of a task, the effect on it, and how much of that effect the bare arm loses.
_SCENARIOS: dict[str, tuple[float, _Draw, float]] = {
    "no lift": (0, lambda random, size: random.normal(0, 1, size), 0.5),
    "modest lift": (0, lambda random, size: random.normal(1, 1, size), 0.5),
    "uneven lift": (0, lambda random, size: random.normal(1, 3, size), 0.5),
    "large lift": (0, lambda random, size: random.normal(5, 1, size), 0.5),
    "hard tasks": (-4, lambda random, size: random.normal(1, 1, size), 0),
    "few tasks respond": (-2, lambda random, size: 5.0 * (random.random(size) < 0.2), 0),
}


def simulate_coverage(
    tasks: Iterable[int] = (3, 6, 12, 30), repeats: Iterable[int] = (1, 4, 10), *, studies: int = 2000, seed: int = 0
) -> pd.DataFrame:
    """Return the share of simulated studies that covered the true lift, for each scenario, design and interval.

    The truth is the mean lift over all tasks that could have been drawn. The intervals are those of an efficacy row.
    """
    designs = list(product(tasks, repeats))
    if min((studies, *(min(design) for design in designs))) < 1:
        raise InputError("tasks, repeats and studies must be at least 1")
    random, lines = np.random.default_rng(seed), []
    for scenario in _SCENARIOS:
        truth = float(np.mean(np.subtract(*_rates(random, scenario, _TASKS_FOR_THE_TRUTH))))
        for count, times in designs:
            present, absent = (random.binomial(times, rates) for rates in _rates(random, scenario, (studies, count)))
            for interval, bounds in _intervals(present, absent, times).items():
                low, high = np.transpose(bounds)
                covered = float(np.mean((low <= truth) & (truth <= high)))
                lines.append((scenario, truth, count, times, interval, studies, covered, float(np.mean(high - low))))
    return pd.DataFrame(
        lines, columns=["scenario", "true_lift", "tasks", "repeats", "interval", "studies", "coverage", "width"]
    )


def _intervals(present: Any, absent: Any, repeats: int) -> dict[str, list[tuple[float, float]]]:
    """Return each study's bounds by both methods, from its passes on each task with and without the artifact."""
    trials = present.shape[1] * repeats
    totals = zip(present.sum(1).tolist(), absent.sum(1).tolist(), strict=True)
    across_tasks = map(padded_t, ((present - absent) / repeats).tolist())
    return {
        "pooled Newcombe": [newcombe((with_it, trials), (without, trials)) for with_it, without in totals],
        "padded t": [(interval.low, interval.high) for interval in across_tasks],
    }


def _rates(random: np.random.Generator, scenario: str, size: Any) -> tuple[Any, Any]:
    """Draw each task's chance of a pass, with the artifact and without it."""
    ease, draw, lost = _SCENARIOS[scenario]
    base, effect = random.normal(ease, _DIFFICULTY_SPREAD, size), draw(random, size)
    return 1 / (1 + np.exp(-base - (1 - lost) * effect)), 1 / (1 + np.exp(-base + lost * effect))
