"""The vocabulary of a v0.1 statement, and validation against its JSON Schema."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jsonschema_rs
    from jsonschema import Draft202012Validator, ValidationError

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://open-coder-ai.github.io/context-report/attestation/v0.1"

KINDS: tuple[str, ...] = ("plugin", "instruction-file", "skill", "subagent", "mcp-server", "hook")
PROJECT_KIND = "project"
"""A project's whole agent configuration. v0.1 has no such kind, so it is stored as an annotated `plugin`."""
MEASURED_KINDS: tuple[str, ...] = (*KINDS, PROJECT_KIND)

ATTRIBUTES: tuple[str, ...] = (
    "conformance",
    "reachability",
    "decision",
    "fault.scriptMissing",
    "fault.interpreterMissing",
    "fault.timeout",
    "fault.malformedOutput",
    "cost.latency_ms",
    "cost.context_tokens",
    "interference",
    "efficacy",
)

_EXECUTED = frozenset({"decision", "cost.latency_ms", *(a for a in ATTRIBUTES if a.startswith("fault."))})

#: For each kind, the rows whose result v0.1 forces to be NotApplicable.
NOT_APPLICABLE: Mapping[str, frozenset[str]] = MappingProxyType(
    {
        "plugin": frozenset(),
        "instruction-file": _EXECUTED,
        "skill": _EXECUTED,
        "subagent": _EXECUTED | {"interference"},
        "mcp-server": frozenset({"decision", "interference"}),
        "hook": frozenset({"cost.context_tokens", "efficacy"}),
    }
)

MAX_DEPTH = 200

_MAX_INTEGER_BITS = 2048  # Python may refuse to print an integer of more than 640 digits.
_PLAIN_DEPTH = 32
_PLAIN_NUMBER = 2**53
_MAX_QUOTED = 60
_MAX_POINTER = 160
_MAX_KEYS_LISTED = 3
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "more than", "exclusiveMaximum": "less than"}

_Path = tuple[str | int, ...]


def extension_attribute(attribute: str) -> str:
    """The `x-` row that holds our measurement where v0.1 forces `attribute` to be NotApplicable."""
    return f"x-{attribute.lower()}"


def validate(stmt: object) -> list[str]:
    """Say what keeps `stmt` from being a valid v0.1 statement. An empty list means that it is one.

    Each message is `<JSON pointer>: <problem>`, with `/` for the statement as a whole. Data that JSON
    cannot hold, such as NaN or a key that is not a string, is reported alone, before the schema applies.
    """
    if _is_plainly_valid(stmt):
        return []
    problems = list(_not_json(stmt)) or [
        (tuple(error.absolute_path), _explain(error)) for error in _validator().iter_errors(stmt)
    ]
    return list(dict.fromkeys(f"{_pointer(path)}: {problem}" for path, problem in problems))


def load_schema() -> dict[str, Any]:
    """Read a fresh copy of the statement's JSON Schema."""
    resource = Path(__file__).with_name("statement-v0.1.schema.json")
    schema: dict[str, Any] = json.loads(resource.read_text(encoding="utf-8"))
    return schema


def _is_plainly_valid(stmt: Any) -> bool:
    """The usual case, decided by the Rust validator. Whatever it does not pass is left to the Python one."""
    try:
        return _is_plain([stmt], _PLAIN_DEPTH) and _fast_validator().is_valid(stmt)
    except ValueError:  # A lone surrogate, which Rust's strings cannot hold.
        return False


def _is_plain(values: Iterable[Any], depth: int) -> bool:
    """Whether both validators see the same in these values. Rust's takes a tuple for an array, for one."""
    if not depth:
        return False
    for value in values:
        kind = type(value)
        if kind is str:
            continue
        if kind is dict:
            for key in value:
                if type(key) is not str:
                    return False
            plain = _is_plain(value.values(), depth - 1)
        elif kind is list:
            plain = _is_plain(value, depth - 1)
        elif kind is int or kind is float:
            plain = -_PLAIN_NUMBER < value < _PLAIN_NUMBER
        else:
            plain = kind is bool or value is None
        if not plain:
            return False
    return True


@cache
def _fast_validator() -> jsonschema_rs.Draft202012Validator:
    import jsonschema_rs

    return jsonschema_rs.Draft202012Validator(load_schema())


@cache
def _validator() -> Draft202012Validator:
    from jsonschema import Draft202012Validator  # Slow to import, and a valid statement seldom needs it.

    return Draft202012Validator(load_schema())


def _not_json(root: object) -> Iterator[tuple[_Path, str]]:
    """Find what JSON cannot hold, without recursion. The depth limit also ends a cycle."""
    pending: list[tuple[_Path, object]] = [((), root)]
    while pending:
        path, value = pending.pop()
        if len(path) > MAX_DEPTH:
            yield path[:4], f"is nested more than {MAX_DEPTH} levels deep"
            return
        if isinstance(value, dict):
            for key, item in reversed(value.items()):
                if isinstance(key, str):
                    pending.append(((*path, key), item))
                else:
                    yield path, f"keys must be strings, not {type(key).__name__}"
        elif isinstance(value, list | tuple):
            pending.extend(((*path, index), value[index]) for index in reversed(range(len(value))))
        elif isinstance(value, float):
            if not math.isfinite(value):
                yield path, f"must be a finite number, not {value}"
        elif isinstance(value, int):
            if value.bit_length() > _MAX_INTEGER_BITS:
                yield path, "is too large a number"
        elif not (value is None or isinstance(value, str)):
            yield path, f"must be a JSON value, not {type(value).__name__}"


def _explain(error: ValidationError) -> str:
    """Word an error ourselves: jsonschema's messages quote the whole instance and never say why."""
    rule: Any = error.validator_value
    schema: Any = error.schema
    value: Any = error.instance
    description = schema.get("description")
    reason = f": {description}" if description else ""
    match error.validator:
        case "type":
            return f"must be {'an' if rule[0] in 'aio' else 'a'} {rule}, not {_quote(value)}"
        case "const":
            return f"must be {json.dumps(rule)}, not {_quote(value)}{reason}"
        case "enum":
            return f"must be one of {', '.join(rule)}, not {_quote(value)}"
        case "required":
            return f"lacks {', '.join(_quote(key) for key in rule if key not in value)}{reason}"
        case "additionalProperties":
            return _unknown_keys([key for key in value if key not in schema["properties"]])
        case "minItems" | "minLength" | "minProperties":
            return "must not be empty"
        case str(bound) if bound in _BOUNDS:
            return f"must be {_BOUNDS[bound]} {rule}, not {_quote(value)}"
        case _:  # A pattern or an anyOf, which the schema describes in words.
            return f"{description}, not {_quote(value)}" if isinstance(value, str) else str(description)


def _unknown_keys(keys: list[str]) -> str:
    listed = ", ".join(map(_quote, keys[:_MAX_KEYS_LISTED]))
    more = f" and {len(keys) - _MAX_KEYS_LISTED} more" if len(keys) > _MAX_KEYS_LISTED else ""
    return f"has the unknown key{'s' if len(keys) > 1 else ''} {listed}{more}"


def _quote(value: object) -> str:
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "an array"
    if isinstance(value, tuple):
        return "a tuple"
    return _shorten(json.dumps(value), _MAX_QUOTED)


def _pointer(path: Iterable[str | int]) -> str:
    pointer = "/" + "/".join(str(part).replace("~", "~0").replace("/", "~1") for part in path)
    # A key comes from the statement's author, and must not carry control characters to a terminal.
    return _shorten(pointer if pointer.isprintable() else json.dumps(pointer)[1:-1], _MAX_POINTER)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
