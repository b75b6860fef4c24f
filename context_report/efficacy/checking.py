"""Holding a manifest or a file of tasks against the schema, with errors that a person can act on."""

import difflib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from context_report.errors import InputError
from context_report.files import read_json
from context_report.statement.rows import short


@functools.cache
def _schema() -> Any:
    return read_json(Path(__file__).with_name("run-manifest.schema.json"))


def check(document: Any, file: Path, version: str, part: str | None = None) -> None:
    """`part` names a definition in the schema, for a file that holds only that."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    def since(_validator: Any, first: str, _value: Any, _schema: Any) -> Iterator[ValidationError]:
        if version < first:
            yield ValidationError(f'needs "contextReportRun": "{first}" in the manifest')

    schema = {"$defs": _schema()["$defs"], "$ref": f"#/$defs/{part}"} if part else _schema()
    checker = validators.extend(Draft202012Validator, {"since": since})  # type: ignore[no-untyped-call]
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
    if error.validator == "pattern" and "A-Z" in error.validator_value:
        return f"{short(error.instance, 40)!r} may hold only letters, digits, '.', '_' and '-'"
    return short(error.message, 200)
