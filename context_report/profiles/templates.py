"""Fills the `{name}` blanks in a profile's texts and JSON shapes."""

import re
from collections.abc import Mapping
from typing import Any

_BLANK = re.compile(r"\{(\w+)\}")


def fill_text(template: str, values: Mapping[str, Any]) -> str:
    """Fill in one pass, so that braces in a value stay text. Other braces are left alone."""
    return _BLANK.sub(lambda match: str(values.get(match[1], match[0])), template)


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill every string in a JSON shape. A string that is just one blank takes the value whole."""
    if isinstance(template, str):
        whole = _BLANK.fullmatch(template)
        return values[whole[1]] if whole and whole[1] in values else fill_text(template, values)
    if isinstance(template, Mapping):
        return {key: fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, values) for value in template]
    return template
