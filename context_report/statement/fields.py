"""Tolerant reads of the fields that the schema leaves free. One of an unexpected type is unknown."""

import math
from collections.abc import Mapping
from typing import Any

from context_report._util.text import encodable

Line = dict[str, Any]


def nested(holder: Mapping[str, Any], key: str) -> Line:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def records(holder: Mapping[str, Any], key: str) -> list[Line]:
    items = holder.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def as_text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value if value.isascii() else encodable(value)


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None


def as_count(value: object) -> int | None:
    number = as_number(value)
    return int(number) if number is not None and number.is_integer() and 0 <= number <= 2**53 else None


def as_flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None
