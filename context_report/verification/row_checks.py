"""What became of one row when it was derived again."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from context_report._util.stats import is_number
from context_report._util.text import short

_ABSENT = "(absent)"
_MOST_DIFFERENCES = 6


@dataclass(frozen=True)
class Difference:
    """`at` is a path into the row."""

    at: str
    stated: Any
    found: Any

    def __str__(self) -> str:
        stated, found = (
            short(each if each is _ABSENT else json.dumps(each), 120) for each in (self.stated, self.found)
        )
        return f"{self.at}: stated {stated}, found {found}"


@dataclass(frozen=True)
class RowCheck:
    attribute: str
    outcome: Literal["reproduced", "differs", "claimed", "unchecked"]
    reason: str = ""
    differences: Sequence[Difference] = ()

    def __str__(self) -> str:
        outcome = "could not be checked" if self.outcome == "unchecked" else self.outcome
        detail = "; ".join(filter(None, (self.reason, *map(str, self.differences))))
        return f"{self.attribute}  {outcome}{detail and f': {detail}'}"


def compared(attribute: str, stated: Any, found: Any, note: str = "") -> RowCheck:
    differences = list(islice(_differences("", stated, found), _MOST_DIFFERENCES))
    return RowCheck(attribute, "differs", "", differences) if differences else RowCheck(attribute, "reproduced", note)


def _differences(at: str, stated: Any, found: Any) -> Iterator[Difference]:
    if isinstance(stated, dict) and isinstance(found, dict):
        for key in sorted({*stated, *found}, key=lambda key: (key != "result", key == "inputHash", key)):
            yield from _differences(f"{at}.{key}".lstrip("."), stated.get(key, _ABSENT), found.get(key, _ABSENT))
    elif isinstance(stated, list) and isinstance(found, list) and len(stated) == len(found):
        for index, pair in enumerate(zip(stated, found, strict=True)):
            yield from _differences(f"{at}[{index}]", *pair)
    elif not _same(stated, found):
        yield Difference(at, stated, found)


def _same(stated: Any, found: Any) -> bool:
    """Another machine's arithmetic can differ in the last digit. True is not 1."""
    if is_number(stated) and is_number(found) and float in (type(stated), type(found)):
        return math.isclose(stated, found, rel_tol=1e-12, abs_tol=1e-15)
    return type(stated) is type(found) and bool(stated == found)
