"""Declares which texts of a row are wording. All else in a row is a fact, keys that we do not know included."""

import re
from collections.abc import Sequence

# Each is a path into a row, where `*` stands for any one index or key.
_ADVICE = ("values.findings.*.fix", "values.offline.findings.*.fix")
_EXPLANATIONS = (
    "reasoning",
    "values.findings.*.message",
    "values.offline.findings.*.message",
    "values.unmeasured.*.reason",
    "values.unseen.*.reason",
    "values.notApplicable.*.reason",
    "values.perHook.*.why",
)
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")


def is_rewording(path: Sequence[str | int], stated: str, found: str) -> bool:
    """Return whether two different texts, at one path in two rows, differ in wording alone.

    An explanation that is the same but for its numbers has an edited figure. Advice states no figure of the subject.
    """
    if any(_matches(path, pattern) for pattern in _ADVICE):
        return True
    if any(_matches(path, pattern) for pattern in _EXPLANATIONS):
        return _NUMBER.split(stated) != _NUMBER.split(found)
    return False


def _matches(path: Sequence[str | int], pattern: str) -> bool:
    steps = pattern.split(".")
    return len(steps) == len(path) and all(step in ("*", taken) for step, taken in zip(steps, path, strict=True))
