"""Holding a file that a user typed against its JSON Schema, with an error that a person can act on."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from context_report.errors import InputError
from context_report.statement.rows import short


def check_against(
    schema: Mapping[str, Any], document: Any, file: object, keywords: Mapping[str, Callable[..., Any]] | None = None
) -> None:
    """`keywords` are the schema's own, beyond the standard ones."""
    from jsonschema import Draft202012Validator, validators

    checker = validators.extend(Draft202012Validator, keywords or {})  # type: ignore[no-untyped-call]
    errors = sorted(checker(schema).iter_errors(document), key=lambda error: error.validator != "additionalProperties")
    if errors:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in errors[0].absolute_path)
        raise InputError(f"{file}: {short(where.lstrip('.')) or 'the top level'}: {_cause(errors[0])}")


def _cause(error: Any) -> str:
    if error.validator == "additionalProperties":
        known = list(error.schema["properties"])
        key = next(key for key in error.instance if key not in known)
        close = difflib.get_close_matches(key, known, n=1)
        advice = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(known)}"
        return f'unknown key "{short(key, 40)}"; {advice}'
    if error.validator == "type":
        return f"must be of the type {error.validator_value}"
    if error.validator == "pattern" and "description" in error.schema:
        return f"{short(repr(error.instance), 40)} {error.schema['description']}"
    return short(error.message, 200)
