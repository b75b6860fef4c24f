"""Compares the facts of a stated row with those of a fresh one, and describes the outcome."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from context_report._util.stats import is_number
from context_report._util.text import short, some
from context_report.statement.model import FIRST_METHOD_VERSION, Row
from context_report.verification.wording import is_rewording

_ABSENT = "(absent)"
_MOST_DIFFERENCES = 6
_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Difference:
    """A fact that is not as stated. `at` is its path in the row, such as `values.findings[0].line`."""

    at: str
    stated: Any
    found: Any

    def __str__(self) -> str:
        return f"{self.at}: stated {_shown(self.stated)}, found {_shown(self.found)}"


def _shown(value: Any) -> str:
    return _ABSENT if value is _ABSENT else short(json.dumps(value), 120)


@dataclass(frozen=True)
class RowCheck:
    """What became of one row when it was derived again."""

    attribute: str
    outcome: Literal["reproduced", "differs", "claimed", "unchecked"]
    reason: str = ""
    differences: Sequence[Difference] = ()

    def __str__(self) -> str:
        outcome = "could not be checked" if self.outcome == "unchecked" else self.outcome
        detail = _joined(self.reason, *map(str, self.differences))
        return f"{self.attribute}  {outcome}: {detail}" if detail else f"{self.attribute}  {outcome}"


def other_method(stated: Row, current_version: int) -> RowCheck:
    """Return the check of a row that another version of its method made, which ours can neither confirm nor refute."""
    reason = (
        f"it was made by version {stated.method_version} of its method, and version {current_version} is installed; "
        "measure it anew, or verify it with the release that made it"
    )
    return RowCheck(stated.attribute, "unchecked", reason)


def compare_rows(stated: Row, fresh: Row, note: str = "") -> RowCheck:
    """Compare the facts of two rows. `note` is said of a row that is reproduced."""
    if stated.method_version != fresh.method_version:
        return other_method(stated, fresh.method_version)
    return compare_json(stated.attribute, stated.stated, fresh.stated, note)


def compare_json(attribute: str, stated: Mapping[str, Any], found: Mapping[str, Any], note: str = "") -> RowCheck:
    """Compare the facts of two rows, or of like parts of them, as JSON, so that unknown keys count too."""
    differences, reworded = [], []
    for path, there, here in _unequal((), _without_first_version(stated), _without_first_version(found)):
        if _is_text(there) and _is_text(here) and is_rewording(path, there, here):
            reworded.append(_spelt(path))
        else:
            differences.append(Difference(_spelt(path), there, here))
    if differences:
        return RowCheck(attribute, "differs", "", differences[:_MOST_DIFFERENCES])
    if reworded:
        note = _joined(f"only its wording differs, at {some(reworded)}", note)
    return RowCheck(attribute, "reproduced", note)


def _is_text(value: Any) -> bool:
    """A text that one side lacks is not a rewording."""
    return isinstance(value, str) and value is not _ABSENT


def _without_first_version(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row of a method's first version may say so or not, and has no `conditions` if that was the only one."""
    conditions = dict(row.get("conditions", {}))
    if _same(conditions.get("methodVersion"), FIRST_METHOD_VERSION):
        del conditions["methodVersion"]
    plain = {key: value for key, value in row.items() if key != "conditions"}
    if conditions:
        plain["conditions"] = conditions
    return plain


def _unequal(path: _Path, stated: Any, found: Any) -> Iterator[tuple[_Path, Any, Any]]:
    """Yield each path at which two JSON values differ, with both values. `result` is first and `inputHash` last."""
    if isinstance(stated, dict) and isinstance(found, dict):
        for key in sorted({*stated, *found}, key=lambda key: (key != "result", key == "inputHash", key)):
            yield from _unequal((*path, key), stated.get(key, _ABSENT), found.get(key, _ABSENT))
    elif isinstance(stated, list) and isinstance(found, list) and len(stated) == len(found):
        for index, (there, here) in enumerate(zip(stated, found, strict=True)):
            yield from _unequal((*path, index), there, here)
    elif not _same(stated, found):
        yield path, stated, found


def _same(stated: Any, found: Any) -> bool:
    """Another machine's arithmetic can differ in the last digit. True is not 1."""
    if is_number(stated) and is_number(found) and float in (type(stated), type(found)):
        return math.isclose(stated, found, rel_tol=1e-12, abs_tol=1e-15)
    return type(stated) is type(found) and bool(stated == found)


def _spelt(path: _Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def _joined(*clauses: str) -> str:
    return "; ".join(clause for clause in clauses if clause)
