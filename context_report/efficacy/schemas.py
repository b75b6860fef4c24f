"""Holding a manifest, tasks or a run's results against their schema, with errors that a person can act on."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.validation import check_against


@functools.cache
def _schema() -> Any:
    return read_json(Path(__file__).with_name("run-manifest.schema.json"))


def _object(properties: dict[str, Any], *optional: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


def _list_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


# What the summaries read of a row's values and of runs.json. The statement's own schema leaves values open.
_NUMBER, _TEXT = {"type": "number"}, {"type": "string"}
_BOUNDS = {**_list_of(_NUMBER), "minItems": 2}
_ACROSS = {"tasks": _NUMBER, "liftCI": _BOUNDS}
_RATES = dict.fromkeys(("lift", "adherenceWith", "adherenceWithout"), _NUMBER)
_RATE = _object({"invoked": _NUMBER, "n": _NUMBER, "prompts": _NUMBER, "rateCI": _BOUNDS, "acrossPromptsCI": _BOUNDS})
_VALUES = {
    "perRule": _list_of(_object({"ruleId": _TEXT, **_RATES, "liftCI": _BOUNDS, "verdict": _TEXT, "confirmed": {}})),
    "ungraded": _list_of(_TEXT),
    "acrossTasks": _object({**_ACROSS, "perRule": _list_of(_object({"ruleId": _TEXT, **_ACROSS, "pHolm": _NUMBER}))}),
    "tokensPerArm": {"type": "object", "if": {"required": ["with"]}, "then": {"additionalProperties": _object({})}},
    "perSkill": _list_of(_object({"skill": _TEXT, "should": _RATE, "shouldNot": _RATE})),
}
_ESTIMATE = {"type": ["array", "null"], "items": _NUMBER, "minItems": 3}
_INDEX_ROW = _object({"subject": _TEXT, "result": _TEXT, "estimate": _ESTIMATE}, "estimate")

_OBJECTS_OR_NULL = {"type": ["array", "null"], "items": {"type": "object"}}
_RUNS = {**_OBJECTS_OR_NULL, "items": _object({"graders": _OBJECTS_OR_NULL}, "graders")}
_CASE = _object({"name": _TEXT, "arms": _object({"with": _RUNS, "without": _RUNS}, "with", "without")})

PLUGIN_EVAL = _object({"schemaVersion": {}, "cases": {"type": "array"}})
"""What tells a result of `claude plugin eval` from any other file."""
PLUGIN_EVAL_CASES = _object({"cases": _list_of(_CASE)})
"""The parts of such a result that we need."""
SCENARIOS = {"type": "object", "additionalProperties": {**_list_of({**_TEXT, "minLength": 1}), "minItems": 1}}
"""The file of `efficacy --scenarios`: prompts, by the id of a rule."""

_EXPECTATIONS = {"type": ["array", "null"], "items": {"type": ["string", "object"]}}
_OPTIONAL_IN_EVAL = {
    "id": {"type": ["integer", "string"]},
    "expected_output": {"type": ["string", "null"]},
    "files": {"type": ["array", "null"], "items": _TEXT},
    "expectations": _EXPECTATIONS,
    "assertions": _EXPECTATIONS,
}
_EVAL = _object({"prompt": {**_TEXT, "minLength": 1}, **_OPTIONAL_IN_EVAL}, *_OPTIONAL_IN_EVAL)
SKILL_EVALS = _object({"evals": _list_of(_EVAL)})
"""The parts of skill-creator's evals.json that we read."""

CACHE_KEY_PREFIX = "context-report-cache-1:"
CACHE = {
    "type": "object",
    "propertyNames": {"pattern": f"^({CACHE_KEY_PREFIX}|[0-9a-f]{{16,}}$)"},
    "patternProperties": {f"^{CACHE_KEY_PREFIX}": {**_list_of(_TEXT), "minItems": 2, "maxItems": 2}},
}
"""The file of `efficacy --cache`. Our entries are a text and its ending, and those of 0.1.0 are under a bare digest."""


def fits(document: Any, schema: dict[str, Any]) -> bool:
    """Say whether a document fits a schema, for a caller that has a better message than the schema's."""
    try:
        check_against(schema, document, "")
    except InputError:
        return False
    return True


def check_values(values: Any, file: Path, attribute: str) -> None:
    """Raise `InputError` if a row's values are not in the shape that the summaries read."""
    check_against(_object(_VALUES, *_VALUES), values, f"{file}: the values of {attribute}")


def check_index(index: Any, where: object) -> None:
    """Raise `InputError` if this is not the content of a runs.json."""
    check_against(_list_of(_object({"runId": _TEXT, "rows": _list_of(_INDEX_ROW)})), index, where)


def check_manifest(document: Any, file: Path, version: str, part: str | None = None) -> None:
    """Raise `InputError` unless this is a manifest of the given version.

    `part` names a definition in the schema, for a file that holds only that.
    """
    from jsonschema import ValidationError

    def since(_validator: Any, first: str, _value: Any, _schema: Any) -> Iterator[ValidationError]:
        if version < first:
            yield ValidationError(f'needs "contextReportRun": "{first}" in the manifest')

    schema = _schema()
    if part:
        schema = {"$defs": schema["$defs"], "$ref": f"#/$defs/{part}"}
    check_against(schema, document, file, {"since": since})
