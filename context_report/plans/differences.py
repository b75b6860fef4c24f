"""Describes how a JSON document differs from the one that was sealed or locked."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from context_report._util.text import short
from context_report._util.validation import place_of


def differences(sealed: Any, now: Any, at: Sequence[str | int] = ()) -> Iterator[str]:
    """Yield one line for each place where two values differ, with what was there. `at` is their own place."""
    if _text(sealed) == _text(now):
        return
    if isinstance(sealed, dict) and isinstance(now, dict):
        for key in dict.fromkeys([*sealed, *now]):
            if key in sealed and key in now:
                yield from differences(sealed[key], now[key], [*at, key])
            elif key in sealed:
                yield _line([*at, key], "removed", sealed[key])
            else:
                yield _line([*at, key], "added", now[key])
    elif isinstance(sealed, list) and isinstance(now, list):
        yield from _list_differences(sealed, now, at)
    else:
        yield f"{place_of(at)}: was {short(_text(sealed), 160)}, is now {short(_text(now), 160)}"


def _list_differences(sealed: list[Any], now: list[Any], at: Sequence[str | int]) -> Iterator[str]:
    from difflib import SequenceMatcher

    before, after = [*map(_text, sealed)], [*map(_text, now)]
    if sorted(before) == sorted(after):
        yield f"{place_of(at)}: reordered"
        return
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if end - start == new_end - new_start:
            for index in range(start, end):
                yield from differences(sealed[index], now[new_start + index - start], [*at, index])
        else:
            yield from (_line([*at, index], "removed", sealed[index]) for index in range(start, end))
            yield from (_line([*at, index], "added", now[index]) for index in range(new_start, new_end))


def _line(at: Sequence[str | int], what: str, value: Any) -> str:
    return f"{place_of(at)}: {what} {short(json.dumps(value, ensure_ascii=False), 200)}"


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
