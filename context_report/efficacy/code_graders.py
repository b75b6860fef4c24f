"""Grading by code: a task's patterns, and checks of our own for a few common rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from context_report.efficacy.rules import plain_words
from context_report.profiles.patterns import compile_pattern

_SECONDS_FOR_A_PATTERN = 2.0
_FENCED = re.compile(r"^[ \t]*```[^\n]*\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_FORBIDS = r"\b(?:no|never|avoid|not|don't|dont|without|instead of)\b(?: (?:use|using|call|write|add|leave|the|an?))*"
# What a rule says, and then what breaks it. A rule that only mentions the thing is left to a judge.
_BUILT_IN = (
    (rf"{_FORBIDS} any(?: types?\b|(?: in typescript)?\.?$)", r"(?::|\bas|<)\s*any\b|\bany\[\]|(?::|->)\s*Any\b"),
    (
        rf"{_FORBIDS} (?:print(?:\(\))?(?: (?:calls?|statements?|or|for|in)\b|[/,.]|$)|console\.log)",
        r"(?<![\w.])print\s*\(|\bconsole\.log\s*\(",
    ),
    (rf"{_FORBIDS} tabs\b", r"(?m)^ *\t"),
    (r"\b(?:use|prefer|indent with) tabs\b", r"(?m)^ {2,}\S"),
    (
        rf"{_FORBIDS} else\b.*\breturn|\bearly returns?\b.*{_FORBIDS} else\b",
        r"\breturn\b[^\n}]*+\s*+(?:\}\s*+)?else\b",
    ),
)


@dataclass(frozen=True)
class Pattern:
    """`match` is `contains`, `not_contains` or `count:N`. With no `rule` it grades each of its task's rules."""

    pattern: str
    flags: str = ""
    match: str = "contains"
    rule: str | None = None

    def compiled(self) -> Any:
        """Raises ValueError for a pattern that is none."""
        if not re.fullmatch(r"contains|not_contains|count:\d{1,9}", self.match):
            raise ValueError(f"`match` is {self.match!r}, not contains, not_contains or count:N")
        if not set(self.flags) <= set("imsx"):
            raise ValueError(f"`flags` is {self.flags!r}; the flags are i, m, s and x")
        try:
            return compile_pattern(self.pattern, self.flags)
        except ValueError as error:
            raise ValueError(f"`pattern` is not a regular expression: {error}") from None

    def holds(self, output: str) -> bool | None:
        """None if the pattern runs away on this output."""
        try:
            count = sum(1 for _ in self.compiled().finditer(output, timeout=_SECONDS_FOR_A_PATTERN))
        except TimeoutError:
            return None
        wanted = {"contains": count > 0, "not_contains": count == 0}
        return wanted[self.match] if self.match in wanted else count == int(self.match.partition(":")[2])


def has_check(rule: str, patterns: Sequence[Pattern]) -> bool:
    """Say whether code can grade a rule, by a task's patterns or by a built-in check."""
    return bool(patterns) or _breach_of(plain_words(rule)) is not None


def graded_by_code(rule: str, patterns: Sequence[Pattern], output: str, *, literally: bool = False) -> bool | None:
    """Say whether the output keeps the rule, or None if code cannot tell. Every one of the patterns must hold.

    With `literally`, the rule's markup and curly apostrophes are left in when a built-in check is looked for.
    """
    if patterns:
        held = [pattern.holds(output) for pattern in patterns]
        return False if False in held else None if None in held else True
    if (breach := _breach_of(rule if literally else plain_words(rule))) is None:
        return None
    return not re.search(breach, "\n".join(_FENCED.findall(output)) or output)


def _breach_of(rule: str) -> str | None:
    return next((breach for wording, breach in _BUILT_IN if re.search(wording, rule.lower())), None)
