"""Reads nested JSON, TOML or YAML whose shape is not known."""

from collections.abc import Mapping
from typing import Any


def dig(value: Any, *path: str) -> Any:
    """Return the value at a path of keys in nested objects, or None if there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def dotted(sections: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten one level of nesting, so that `{"a": {"b": 1}}` becomes `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for section, value in sections.items():
        if isinstance(value, dict):
            flat |= {f"{section}.{key}": each for key, each in value.items()}
        else:
            flat[section] = value
    return flat
