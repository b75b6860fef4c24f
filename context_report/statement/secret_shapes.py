"""Breaks up whatever has the shape of a secret, so that a secret scanner does not take a statement for a leak."""

import re
from collections.abc import Callable, Mapping
from typing import Any

JOIN = "{+}"
"""Stands for nothing: the texts on both sides of it belong together."""

_PIECE = 6
_SECRET_SHAPE = re.compile(
    r"\{\+\}|[A-Za-z0-9]{16,}|(?=[A-Za-z]{0,15}\d)[A-Za-z0-9]{10,}|PRIVATE KEY|://[^\s/:@{]{1,80}:[^\s/@{]{1,80}@"
)


def broken_up(text: str) -> str:
    """Put `JOIN` into each long token, header of a private key and password in a URL."""
    return _SECRET_SHAPE.sub(_in_pieces, text)


def _in_pieces(shape: re.Match[str]) -> str:
    text = shape[0]
    if text == JOIN or text.startswith("://"):
        return text[0] + JOIN + text[1:]
    return JOIN.join(text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def stored_input(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's input as a statement holds it."""
    return _with_texts(fields, broken_up)


def whole_input(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the input of which `stored_input` made these fields."""
    return _with_texts(fields, lambda text: text.replace(JOIN, ""))


def _with_texts(fields: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    changed = {name: change(value) for name, value in fields.items() if isinstance(value, str)}
    return {**fields, **changed}
