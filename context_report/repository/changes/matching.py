"""Tells which subject of a new measurement is which of an old one."""

from collections.abc import Callable, Hashable, Sequence

from context_report._util.matching import Matches, match
from context_report.policy.enforcement import identity
from context_report.repository.result import Measured


def match_subjects(old: Sequence[Measured], new: Sequence[Measured]) -> Matches[Measured]:
    """Pair the measurements of one subject for one client, even if the subject has been moved or renamed."""

    def digests(each: Measured) -> Hashable:
        return frozenset((each.statement.subject.digest or {}).items())

    keys: list[Callable[[Measured], Hashable]] = [
        lambda each: (identity(each.statement), each.kind, each.path, digests(each)),
        lambda each: (identity(each.statement), each.kind, each.path),
        lambda each: (identity(each.statement), each.kind),
        lambda each: (each.target, each.kind, digests(each)),
        lambda each: (each.target, each.kind, each.path),
    ]
    return match(old, new, keys)
