"""Converts between JSON objects and the frozen dataclasses that a statement is made of.

A statement may come from another producer or a later release, so reading is tolerant: a key that we do not know, or
a value of an unexpected type, is kept in `extra` and the field is left unknown. Nothing is lost on writing.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Self, Union, get_args, get_origin, get_type_hints

_LARGEST_COUNT = 2**53
_EMPTY_VALUES: tuple[Any, ...] = ("", [], {})
_Reader = Callable[[Any], Any]


def json_key(name: str | None = None, *, null: bool = False) -> Any:
    """Declare an optional field whose key is not its name in camel case, or that is written as null when unknown."""
    return field(default=None, metadata={"key": name, "null": null})


def not_stored() -> Any:
    """Declare an optional field that exists only in memory."""
    return field(default=None, compare=False, metadata={"stored": False})


@dataclass(frozen=True)
class Record:
    """A JSON object with typed fields. A field's key is its name in camel case, and None means unknown."""

    extra: Mapping[str, Any] = field(
        default_factory=dict, kw_only=True, repr=False, hash=False, metadata={"stored": False}
    )
    """The keys that have no field, and the values that did not fit their field."""

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read a JSON object. A required text that is absent becomes empty."""
        layout = _layout(cls)
        known = {each.name: each.when_absent for each in layout.values() if each.required}
        extra = {}
        for key, value in data.items():
            typed = layout[key].read(value) if key in layout else None
            if typed is None:
                extra[key] = value
            else:
                known[layout[key].name] = typed
        return cls(**known, extra=extra).remember(data)

    def remember(self, data: Mapping[str, Any]) -> Self:
        """Keep the object that this record was read from. A copy made by `dataclasses.replace` forgets it."""
        vars(self)["_source"] = data
        return self

    @property
    def stated(self) -> Mapping[str, Any]:
        """The JSON object, not copied. It tells an absent text from an empty one, and has values of any type."""
        source: Mapping[str, Any] | None = vars(self).get("_source")
        return self.to_dict() if source is None else source

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object. A record that was read gives back exactly what it was read from."""
        if "_source" in vars(self):
            return copy.deepcopy(dict(vars(self)["_source"]))
        written = self._fields_as_json()
        for key, value in self.extra.items():
            written.setdefault(key, to_json(value))
        return written

    def _fields_as_json(self) -> dict[str, Any]:
        written = {}
        for key, each in _layout(type(self)).items():
            value = getattr(self, each.name)
            if value is not None or each.writes_null:
                written[key] = to_json(value)
        return written


_PLAIN_TYPES = frozenset((str, int, float, bool, type(None)))


def to_json(value: Any) -> Any:
    """Return a value with every record in it turned into a JSON object."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, str):
        return str(value)  # A member of an enumeration becomes plain text.
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value


class _Field(NamedTuple):
    """How one field is read and written."""

    name: str
    read: _Reader
    required: bool
    when_absent: Any
    writes_null: bool


_LAYOUTS: dict[type[Record], dict[str, _Field]] = {}


def _layout(record: type[Record]) -> dict[str, _Field]:
    """Return a record's stored fields by their JSON keys."""
    if record in _LAYOUTS:
        return _LAYOUTS[record]
    hints = get_type_hints(record)
    layout = {}
    for each in fields(record):
        if not each.metadata.get("stored", True):
            continue
        first, *rest = each.name.split("_")
        key = each.metadata.get("key") or first + "".join(word.capitalize() for word in rest)
        read = _reader(hints[each.name])
        required = each.default is MISSING and each.default_factory is MISSING
        empties = map(read, _EMPTY_VALUES)
        when_absent = next((empty for empty in empties if empty is not None), None) if required else None
        layout[key] = _Field(each.name, read, required, when_absent, each.metadata.get("null", False))
    _LAYOUTS[record] = layout
    return layout


def _reader(hint: Any) -> _Reader:
    """Return a function from a JSON value to a value of this type, or to None if it does not fit."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        (only,) = (argument for argument in arguments if argument is not NoneType)
        return _reader(only)
    if origin is Sequence:
        return _list_reader(_reader(arguments[0]))
    if origin is Mapping:
        return _mapping_reader(_reader(arguments[1]))
    if origin is Literal:
        return _read_text  # Another producer may use a word that we do not.
    if hint is Any:
        return lambda value: value
    if issubclass(hint, Record):
        return lambda value: hint.from_dict(value) if isinstance(value, dict) else None
    return _SCALARS[hint]


def _list_reader(read_item: _Reader) -> _Reader:
    """Records that do not fit are left out. A list of figures is unknown as a whole if one of them is."""

    def read(value: Any) -> tuple[Any, ...] | None:
        if not isinstance(value, list):
            return None
        items = tuple(item for item in map(read_item, value) if item is not None)
        if read_item is _read_number and len(items) < len(value):
            return None
        return items

    return read


def _mapping_reader(read_item: _Reader) -> _Reader:
    def read(value: Any) -> dict[str, Any] | None:
        if not isinstance(value, dict):
            return None
        items = {key: read_item(item) for key, item in value.items()}
        return {key: item for key, item in items.items() if item is not None}

    return read


def _read_text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _read_flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def _read_number(value: Any) -> float | None:
    if type(value) not in (int, float):
        return None
    try:
        return value if math.isfinite(value) else None
    except OverflowError:
        return None


def _read_integer(value: Any) -> int | None:
    """JSON does not tell 900 from 900.0."""
    number = _read_number(value)
    if number is None or number != int(number) or abs(number) > _LARGEST_COUNT:
        return None
    return int(number)


_SCALARS: dict[type, _Reader] = {str: _read_text, bool: _read_flag, float: _read_number, int: _read_integer}
