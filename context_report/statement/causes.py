"""Tells which finding of a new measurement is which of an old one, for `diff` and for a gate's baseline."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from context_report._util.matching import Matches, match
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding
from context_report.statement.model import Statement
from context_report.statement.overview import MergedFinding
from context_report.statement.values import DecisionValues

_Item = TypeVar("_Item")
_NUMBER = re.compile(r"\b\d+(?:[,.]\d+)*\b")
_QUOTED = re.compile(r'"[^"]*"|`[^`]*`')


@dataclass(frozen=True)
class Cause:
    """The facts by which a finding is known again."""

    kind: Hashable
    """Its id, severity and file, and its decision case if it is about one."""
    is_of_case: bool
    message: str
    line: int | None

    @classmethod
    def of(cls, finding: Finding | MergedFinding, statement: Statement | None = None) -> "Cause":
        """Return the cause of a finding. `statement` is the one that holds it, if any."""
        is_of_case = finding.id in (FindingId.CASE_MISMATCH, FindingId.CASE_UNGUARDED)
        case = _case_named_in(finding.message, statement) if is_of_case and statement else None
        kind = (finding.id, finding.severity, finding.path, case)
        return cls(kind, case is not None, without_numbers(finding.message), finding.line)


def without_numbers(text: str) -> str:
    """Blank out the numbers in a text, since a hook's number and a line change when something is put before them."""
    return _NUMBER.sub("#", text)


def match_causes(
    old: Iterable[tuple[Cause, _Item]], new: Iterable[tuple[Cause, _Item]], *, reworded: bool = False
) -> Matches[_Item]:
    """Pair the items whose causes are one fault. With `reworded`, another version wrote the old messages."""
    keys: list[Callable[[tuple[Cause, _Item]], Hashable]] = [
        lambda each: each[0],
        lambda each: (each[0].kind, each[0].message),
        # Two faults can share a line, and then their messages quote different names.
        lambda each: (each[0].kind, each[0].line, tuple(_QUOTED.findall(each[0].message))),
        lambda each: (each[0].kind, each[0].line) if reworded else None,
        lambda each: each[0].kind if reworded or each[0].is_of_case else None,
    ]
    found = match(old, new, keys)
    pairs = [(before, after) for (_, before), (_, after) in found.pairs]
    return Matches(pairs, [item for _, item in found.only_old], [item for _, item in found.only_new])


def _case_named_in(message: str, statement: Statement) -> tuple[str, str] | None:
    """Return the name and the expectation of the case that a message quotes. One name can hold another."""
    row = statement.measurement_row("decision")
    cases = (row.values_as(DecisionValues).cases if row else None) or ()
    named = [(case.name, case.expected) for case in cases if case.got != case.expected and f'"{case.name}"' in message]
    return max(named, key=lambda case: len(case[0]), default=None)
