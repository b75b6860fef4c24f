"""Validates a file that a user typed against its JSON Schema, with errors that a person can act on."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short

_Item = TypeVar("_Item")


class Problem(NamedTuple):
    """One thing that is wrong with a document. `place` is a path into it, such as `tasks[0].plan`."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


def check_against(
    schema: Mapping[str, Any], document: Any, file: object, keywords: Mapping[str, Callable[..., Any]] | None = None
) -> None:
    """Raise `InputError` for a document's first problem. `keywords` are the schema's own, beyond the standard ones."""
    problems = _explained(schema, document, keywords)
    if problems:
        raise InputError(f"{file}: {problems[0]}")


def problems_against(schema_file: Path, document: Any) -> list[str]:
    """Return all that is wrong with a document, as lines that start with the place."""
    return [str(problem) for problem in find_problems(schema_file, document)]


def find_problems(schema_file: Path, document: Any) -> list[Problem]:
    """Return all that is wrong with a document. The usual case, nothing, is decided without the slow validator."""
    import jsonschema_rs

    schema = read_json(schema_file)
    with suppress(ValueError):  # A lone surrogate, which Rust's strings cannot hold.
        if jsonschema_rs.Draft202012Validator(schema).is_valid(document):
            return []
    return _explained(schema, document, None)


def _explained(
    schema: Mapping[str, Any], document: Any, keywords: Mapping[str, Callable[..., Any]] | None
) -> list[Problem]:
    from jsonschema import Draft202012Validator, validators

    checker = validators.extend(Draft202012Validator, keywords or {})  # type: ignore[no-untyped-call]
    errors = sorted(checker(schema).iter_errors(document), key=lambda error: error.validator != "additionalProperties")
    return list(dict.fromkeys(Problem(place_of(error.absolute_path), _cause(error)) for error in errors))


def repeats(items: Iterable[_Item]) -> list[_Item]:
    """Return the items that occur more than once."""
    return [item for item, count in Counter(items).items() if count > 1]


def place_of(steps: Iterable[str | int]) -> str:
    """Return a path into a document, such as `tasks[2].id`."""
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return short(where.lstrip(".")) or "the top level"


def unknown_key(key: str, known: Sequence[str]) -> str:
    """Say that a key is unknown, and which one was probably meant."""
    import difflib

    close = difflib.get_close_matches(key, known, n=1)
    advice = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(known)}"
    return f'unknown key "{short(key, 40)}"; {advice}'


def _cause(error: Any) -> str:
    if error.validator == "additionalProperties":
        known = list(error.schema["properties"])
        return unknown_key(next(key for key in error.instance if key not in known), known)
    if error.validator == "type":
        return f"must be of the type {error.validator_value}"
    if error.validator == "pattern" and "description" in error.schema:
        return f"{short(repr(error.instance), 40)} {error.schema['description']}"
    if error.validator in ("oneOf", "not", "contains") and "description" in error.schema:
        return str(error.schema["description"])
    return short(error.message, 200)
