"""Builds amendments, which are candidate changes to a profile's data.

An amendment is a function that gets the data and what was observed, and changes the data in place.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from context_report.profiles.registry import build_profile

Data = dict[str, Any]
Amendment = Callable[[Data, str], None]
Key = Sequence[str | int]


def put(data: Data, key: Key, value: Any) -> None:
    """Set the value at a key path. None removes the key, as TOML has no such value."""
    table: Any = data
    for step in key[:-1]:
        table = table[step] if isinstance(step, int) else table.setdefault(step, {})
    if value is None:
        table.pop(key[-1], None)
    else:
        table[key[-1]] = value


def get(data: Data, key: Key) -> Any:
    """Return the value at a key path, or None if it is not set."""
    value: Any = data
    for step in key:
        value = value[step] if isinstance(step, int) else (value or {}).get(step)
    return value


def setting(key: Key, value: Any) -> Amendment:
    """Return an amendment that sets a key to `value`, which may be a function of what was observed."""
    return lambda data, observed: put(data, key, value(observed) if callable(value) else value)


def choices(key: Key, *values: Any) -> list[Amendment]:
    """Return one amendment for each value that the key might have."""
    return [setting(key, value) for value in values]


def toggled(items: Sequence[str], item: str) -> list[str]:
    """Return the items without `item` if it is among them, and with it if it is not."""
    return [each for each in items if each != item] if item in items else [*items, item]


def toggling(key: Key, item: str) -> Amendment:
    """Return an amendment that takes an item out of a list, or puts it in."""
    return lambda data, _: put(data, key, toggled(get(data, key) or (), item))


def together(*amendments: Amendment) -> Amendment:
    """Return an amendment that applies all of these in order."""

    def amend(data: Data, observed: str) -> None:
        for each in amendments:
            each(data, observed)

    return amend


def number_in(observed: str) -> int | None:
    """Return the first number in an observation, or None if it has none."""
    found = re.search(r"\d+", observed)
    return int(found[0]) if found else None


def prose_choices(kind: str, scope: str, field: str, *values: Any) -> list[Amendment]:
    """Return amendments that set a field of a kind of component: for both scopes, and then for this one alone."""
    return [*choices(("prose", kind, field), *values), *choices(("prose", kind, scope, field), *values)]


def _layers(data: Data, event: str) -> list[Data]:
    """Return the tables from which an event gets its fields, the most general first."""
    own = data["events"][event]
    return [data["traits"].get("all", {}), *(data["traits"][trait] for trait in own.get("traits", ())), own]


def event_changes(event: str, field: str, *changes: Callable[[Any, str], Any]) -> list[Amendment]:
    """Return amendments that change an event's field: where it inherits it from, and then on the event alone.

    The first kind also changes the other events that share the field. A change is a function of the field's value, as
    the event has it, and of what was observed.
    """

    def amendment(change: Callable[[Any, str], Any], *, shared: bool) -> Amendment:
        def amend(data: Data, observed: str) -> None:
            layers = _layers(data, event)
            source = next((layer for layer in reversed(layers) if field in layer), layers[-1])
            now = source.get(field, {}) if field == "syntax" else getattr(build_profile(data).events[event], field)
            (source if shared else layers[-1])[field] = change(now, observed)

        return amend

    return [amendment(change, shared=shared) for shared in (True, False) for change in changes]


def event_choices(event: str, field: str, *values: Any) -> list[Amendment]:
    """Return amendments that set an event's field to each of these values, as `event_changes` does."""

    def constant(value: Any) -> Callable[[Any, str], Any]:
        return lambda *_: value

    return event_changes(event, field, *map(constant, values))


def event_entry(event: str, field: str, name: str, value: Any) -> Amendment:
    """Return an amendment that sets or removes an entry in a table that the event's layers add up to."""

    def amend(data: Data, _: str) -> None:
        layers = _layers(data, event)
        if value is not None:
            put(layers[-1], (field, name), value)
            return
        for layer in layers:
            if field in layer:
                put(layer, (field, name), None)

    return amend


def differences(before: Any, after: Any, key: str = "") -> Iterator[str]:
    """Yield a line for each value that differs between two versions of a profile's data."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from differences(before.get(name), after.get(name), f"{key}.{name}".lstrip("."))
    elif key == "layouts":
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{key}[{index}]")
    elif before != after:
        yield f"{key}: {_format_value(before)} -> {_format_value(after)}"


def _format_value(value: Any) -> str:
    if value is None:
        return "unset"
    return str(value).lower() if isinstance(value, bool) else repr(value)
