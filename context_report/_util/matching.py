"""Pairs the items of an old list with those of a new one."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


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
