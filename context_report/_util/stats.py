"""Percentiles and summaries of samples."""

import math
from collections.abc import Sequence
from typing import Any


def percentile(samples: Sequence[float], percent: int) -> float:
    """Return the nearest-rank percentile, which is always one of the samples."""
    if not samples:
        raise ValueError("a percentile needs at least one sample")
    rank = -(-percent * len(samples) // 100)
    return sorted(samples)[max(rank, 1) - 1]


def summarise(samples: Sequence[float], unit: str) -> dict[str, Any]:
    """Return a v0.1 `measurement`. As that format asks, one sample has a standard deviation of 0."""
    percentiles = {str(percent): percentile(samples, percent) for percent in (50, 95, 99)}
    count = len(samples)
    mean = math.fsum(samples) / count
    variance = math.fsum((sample - mean) ** 2 for sample in samples) / max(count - 1, 1)
    return {
        "unit": unit,
        "n": count,
        "percentiles": percentiles,
        "min": min(samples),
        "max": max(samples),
        "mean": mean,
        "stddev": math.sqrt(variance),
    }


def is_number(value: Any) -> bool:
    """Return whether a JSON value is a number that arithmetic can use. A boolean is not."""
    return type(value) in (int, float) and abs(value) < 1e100


def as_integer_if_whole(value: Any) -> Any:
    """Return 900 for 900.0, which JSON does not tell apart, and any other value as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value
