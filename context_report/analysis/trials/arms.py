"""Tells from a name, such as `with-skills` or `baseline`, which arm a trial was in."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_ARTIFACT = r" ?(?:the )?(?:skill|plugin|rule|mcp|agents md|claude md)s?\b"
_USUAL_NAMES = {
    "without": re.compile(rf"\b(?:without|no){_ARTIFACT}|\b(?:without|baseline|vanilla)$|^(?:control|off)$"),
    "with": re.compile(rf"\bwith{_ARTIFACT}|\bwith$|^(?:skills?|skilled|treatment|on)$"),
}


def words(name: str) -> str:
    """Return a name's words in lower case, with one space between them."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


@dataclass
class ArmNames:
    """The names that the user gave for each arm. An arm with none is known by its usual names."""

    with_arm: Sequence[str] = ()
    without_arm: Sequence[str] = ()
    unplaced: Counter[str] = field(default_factory=Counter)
    """How many trials were left out under each name, because it is the name of neither arm."""

    def arm_of(self, name: str) -> str | None:
        """Return `with` or `without`, or None if the name says neither or both."""
        said = words(name)
        given = {"with": self.with_arm, "without": self.without_arm}
        for arm, names in given.items():
            if said in map(words, names):
                return arm
        if {"with", "without"} <= set(said.split()):
            return None
        arms = [arm for arm, usual in _USUAL_NAMES.items() if not given[arm] and usual.search(said)]
        return arms[0] if len(arms) == 1 else None

    def first_arm(self, names: Iterable[str]) -> str | None:
        """Return the arm of the first name that has one."""
        return next(filter(None, map(self.arm_of, names)), None)

    def folder_arm(self, folders: Iterable[Path]) -> str | None:
        """Return the arm of the first folder that has one. `skills` is an arm only beside a folder of the other."""
        for folder in folders:
            arm = self.arm_of(folder.name)
            if arm and not self.with_arm and words(folder.name) in ("skill", "skills"):
                siblings = [self.arm_of(each.name) for each in folder.parent.iterdir()]
                arm = arm if "without" in siblings else None
            if arm:
                return arm
        return None


def less_arm(name: str) -> str:
    """Return a name's words, less those that are the usual name of an arm."""
    rest = words(name)
    for usual in _USUAL_NAMES.values():
        rest = usual.sub("", rest)
    return "-".join(rest.split())
