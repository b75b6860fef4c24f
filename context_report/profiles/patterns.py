"""Compiles regular expressions that someone else wrote: a hook's matcher, or a grader's pattern."""

import re
from typing import Any

_MOST_STEPS = 100_000
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]?|\{\s*+(\d[\d\s]{0,20})[,\d\s]*+\}|.", re.DOTALL)


def compile_pattern(pattern: str, flags: str = "") -> Any:
    """Compile a pattern. `flags` are letters out of `imsx`.

    Raises ValueError, with the cause, for a pattern that cannot be used.
    """
    # Unlike `re`, this package reads JavaScript's named groups and can give up on a runaway pattern.
    import regex

    if _is_too_large(pattern):
        raise ValueError("its repeats multiply to more than can be compiled")
    try:
        return regex.compile(pattern, sum({getattr(regex, flag.upper()) for flag in flags}))
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _is_too_large(pattern: str) -> bool:
    """Tell whether a pattern's repeats multiply to too many steps.

    The compiler writes out each required repeat, and has no timeout: `((a{999}){999}){999}` fills the memory.
    """
    openings: list[int] = []
    steps = 0
    last = 0  # The steps of the item that a repeat would apply to.
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            openings.append(steps)
        elif token[0] == ")" and openings:
            last = steps - openings.pop()
        elif token[0] == "+" or token[1]:
            repeats = int("".join((token[1] or "1").split()))
            steps += last * repeats
            last = 0
        else:
            steps += 1
            last = 1
        if steps > _MOST_STEPS + len(pattern):
            return True
    return False
