"""Simulate how often the interval of `lift` holds the true lift, and the power of studies that `tasks_needed` sizes.

Each study is a subject, so that one call of `lift` analyses them all.
"""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, stdtrit

from context_report import lift, tasks_needed

STUDIES = 1000
RANDOM = np.random.default_rng(0)
Values = NDArray[np.float64]


def rates(shape: tuple[int, ...], effect: float, varies: float) -> Values:
    """Draw each task's mean score with the subject and without it, which the last axis holds."""
    ease, gain = RANDOM.normal(0, 1.5, shape), RANDOM.normal(effect, varies, shape)
    return np.stack([expit(ease + gain / 2), expit(ease - gain / 2)], axis=-1)


def scores(means: Values, repeats: int, *, partial: bool) -> Values:
    """Draw trials that pass or fail, or that score the share of ten checks."""
    checks = 10 if partial else 1
    return RANDOM.binomial(checks, means[..., None], (*means.shape, repeats)) / checks


def as_table(drawn: Values) -> pd.DataFrame:
    """Return scores by study, task, arm and repeat as a table of trials."""
    study, task, arm, _ = np.indices(drawn.shape).reshape(4, -1)
    arms = pd.Categorical.from_codes(arm, pd.Index(["with", "without"]))
    return pd.DataFrame({"subject": study, "task": task, "arm": arms, "score": drawn.ravel()})


def coverage(tasks: int, partial: bool, effect: float, varies: float) -> dict[str, object]:
    """Each arm of a task has one to four trials. A quarter of the calls with the subject fail, and 5% without."""
    truth = -np.diff(rates((1_000_000,), effect, varies)).mean()
    drawn = scores(rates((STUDIES, tasks), effect, varies), 4, partial=partial)
    unmade = np.arange(4) >= RANDOM.integers(1, 5, (STUDIES, tasks, 2, 1))
    drawn[unmade | (RANDOM.random(drawn.shape) < np.array([[0.25], [0.05]]))] = np.nan
    rows = lift(as_table(drawn)).query("tasks > 1")
    n = rows["tasks"].to_numpy(float)
    plain = stdtrit(n - 1, 0.975) * rows["sd"] / np.sqrt(n)
    return {
        "scores": "partial" if partial else "pass or fail",
        "tasks": tasks,
        "true lift": truth,
        "coverage": ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean(),
        "coverage of plain t": ((rows["lift"] - truth).abs() <= plain).mean(),
        "width over plain t": (rows["upper"] - rows["lower"]).mean() / (2 * plain.mean()),
    }


def power(gain: float, base_rate: float, spread: float, repeats: int) -> dict[str, object]:
    """The lift on a task is `gain`, plus or minus `spread`."""
    tasks = tasks_needed(gain, base_rate=base_rate, spread=spread, repeats=repeats)
    present = base_rate + gain + spread * RANDOM.choice([-1, 1], (STUDIES, tasks))
    means = np.stack([present, np.full_like(present, base_rate)], axis=-1)
    plan = f"lift {gain}, base rate {base_rate}, spread {spread}, repeats {repeats}"
    return {"plan": plan, "tasks": tasks, "power": share_shown(scores(means, repeats, partial=False))}


def power_from_pilot(partial: bool) -> dict[str, object]:
    """The pilot is large, so that this tests the formula and not the pilot's luck."""
    tasks = tasks_needed(pilot=as_table(scores(rates((1, 5000), 0.7, 1), 2, partial=partial)))
    drawn = scores(rates((STUDIES, tasks), 0.7, 1), 2, partial=partial)
    return {"plan": f"pilot, partial={partial}", "tasks": tasks, "power": share_shown(drawn)}


def share_shown(drawn: Values) -> float:
    return float((lift(as_table(drawn))["verdict"] == "helps").mean())


def main() -> None:
    cells = itertools.product((6, 12, 30, 100), (False, True), ((0, 1), (1, 1), (1, 3)))
    table = pd.DataFrame(coverage(tasks, partial, *effect) for tasks, partial, effect in cells)
    print(table.sort_values(["scores", "tasks"]).round(3).to_string(index=False), end="\n\n")
    plans = [(0.1, 0.5, 0, 1), (0.1, 0.85, 0, 3), (0.2, 0.1, 0.2, 4), (0.3, 0.3, 0.3, 2), (0.5, 0.2, 0, 1)]
    rows = [*(power(*plan) for plan in plans), power_from_pilot(False), power_from_pilot(True)]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
