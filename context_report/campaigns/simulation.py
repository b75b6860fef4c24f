"""Simulates campaigns whose truth is known, to show how often the rule for claims gives each verdict.

No model is involved.
"""

import random
from collections import Counter

from context_report.campaigns.claims import IMPROVED, NOT_ESTABLISHED, WORSE, TaskTotals, compare
from context_report.campaigns.usage import Amount


def simulate_claims(
    *,
    tasks: int = 40,
    cost_ratio: float = 1.0,
    success_ratio: float = 1.0,
    margin: float = 0.2,
    repeats: int = 2,
    campaigns: int = 1000,
    seed: int = 0,
) -> dict[str, float]:
    """Return the share of simulated campaigns with each verdict. The ratios are the candidate's to its rival's.

    A task's chance of success is Beta(3, 1), which is 75% on average, and its size is log-normal with a sigma of 0.5.
    Each assignment succeeds independently, and costs the size times a log-normal with a sigma of 0.3.
    """
    rng = random.Random(seed)

    def arm(rate: float, size: float) -> TaskTotals:
        cost = sum(size * rng.lognormvariate(0, 0.3) for _ in range(repeats))
        return TaskTotals(Amount(cost), sum(rng.random() < rate for _ in range(repeats)), repeats)

    verdicts: Counter[str] = Counter()
    for _ in range(campaigns):
        drawn = [(rng.betavariate(3, 1), rng.lognormvariate(0, 0.5)) for _ in range(tasks)]
        pairs = [(arm(rate * success_ratio, size * cost_ratio), arm(rate, size)) for rate, size in drawn]
        verdicts[compare(pairs, margin=margin, least=tasks)["verdict"]] += 1
    return {verdict: verdicts[verdict] / campaigns for verdict in (IMPROVED, WORSE, NOT_ESTABLISHED)}
