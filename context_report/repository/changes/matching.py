"""Tells which subject or finding of a new measurement is which of an old one."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from context_report.policy.enforcement import identity
from context_report.repository.result import Measured
from context_report.statement.overview import MergedFinding

_Item = TypeVar("_Item")
_NUMBER = re.compile(r"\b\d+(?:[,.]\d+)*\b")


@dataclass(frozen=True)
class Matches(Generic[_Item]):
    """Pairs of an old and a new item, and those of each side that have no counterpart."""

    pairs: list[tuple[_Item, _Item]]
    only_old: list[_Item]
    only_new: list[_Item]


def match(old: Iterable[_Item], new: Iterable[_Item], keys: Sequence[Callable[[_Item], Hashable]]) -> Matches[_Item]:
    """Pair the items whose first key is equal, then those left by the next key, and so on. None equals nothing."""
    pairs = []
    only_old, only_new = list(old), list(new)
    for key in keys:
        waiting: dict[Hashable, list[_Item]] = {}
        for item in only_old:
            waiting.setdefault(key(item), []).append(item)
        unpaired = []
        for item in only_new:
            value = key(item)
            if value is not None and waiting.get(value):
                pairs.append((waiting[value].pop(0), item))
            else:
                unpaired.append(item)
        only_old, only_new = [item for items in waiting.values() for item in items], unpaired
    return Matches(pairs, only_old, only_new)


def without_numbers(text: str) -> str:
    """Blank out the numbers in a text, since a hook's number and a line change when something is put before them."""
    return _NUMBER.sub("#", text)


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


def match_findings(
    old: Iterable[MergedFinding], new: Iterable[MergedFinding], *, reworded: bool = False
) -> Matches[MergedFinding]:
    """Pair the findings of one fault. With `reworded`, another version wrote the old messages."""

    def kind(each: MergedFinding) -> Hashable:
        return each.id, each.severity, each.path

    keys: list[Callable[[MergedFinding], Hashable]] = [
        lambda each: (kind(each), without_numbers(each.message), each.line),
        lambda each: (kind(each), without_numbers(each.message)),
        lambda each: (kind(each), each.line),
    ]
    return match(old, new, [*keys, kind] if reworded else keys)
