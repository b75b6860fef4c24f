"""Holding a manifest, tasks or a run's results against their schema, with errors that a person can act on."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from context_report._util.files import read_json
from context_report._util.validation import check_against


@functools.cache
def _schema() -> Any:
    return read_json(Path(__file__).with_name("run-manifest.schema.json"))


def _having(properties: dict[str, Any], *optional: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


def _list_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


# What the summaries read of a row's values and of runs.json. The statement's own schema leaves values open.
_NUMBER, _TEXT = {"type": "number"}, {"type": "string"}
_BOUNDS = {**_list_of(_NUMBER), "minItems": 2}
_ACROSS = {"tasks": _NUMBER, "liftCI": _BOUNDS}
_RATES = dict.fromkeys(("lift", "adherenceWith", "adherenceWithout"), _NUMBER)
_RATE = _having({"invoked": _NUMBER, "n": _NUMBER, "prompts": _NUMBER, "rateCI": _BOUNDS, "acrossPromptsCI": _BOUNDS})
_VALUES = {
    "perRule": _list_of(_having({"ruleId": _TEXT, **_RATES, "liftCI": _BOUNDS, "verdict": _TEXT, "confirmed": {}})),
    "ungraded": _list_of(_TEXT),
    "acrossTasks": _having({**_ACROSS, "perRule": _list_of(_having({"ruleId": _TEXT, **_ACROSS, "pHolm": _NUMBER}))}),
    "tokensPerArm": {"type": "object", "if": {"required": ["with"]}, "then": {"additionalProperties": _having({})}},
    "perSkill": _list_of(_having({"skill": _TEXT, "should": _RATE, "shouldNot": _RATE})),
}
_ESTIMATE = {"type": ["array", "null"], "items": _NUMBER, "minItems": 3}
_INDEX_ROW = _having({"subject": _TEXT, "result": _TEXT, "estimate": _ESTIMATE}, "estimate")


def check_values(values: Any, file: Path, attribute: str) -> None:
    _hold(values, _having(_VALUES, *_VALUES), f"{file}: the values of {attribute}", "v0.2")


def check_index(index: Any, where: object) -> None:
    _hold(index, _list_of(_having({"runId": _TEXT, "rows": _list_of(_INDEX_ROW)})), where, "v0.2")


def check(document: Any, file: Path, version: str, part: str | None = None) -> None:
    """`part` names a definition in the schema, for a file that holds only that."""
    _hold(document, {"$defs": _schema()["$defs"], "$ref": f"#/$defs/{part}"} if part else _schema(), file, version)


def _hold(document: Any, schema: Any, file: object, version: str) -> None:
    from jsonschema import ValidationError

    def since(_validator: Any, first: str, _value: Any, _schema: Any) -> Iterator[ValidationError]:
        if version < first:
            yield ValidationError(f'needs "contextReportRun": "{first}" in the manifest')

    check_against(schema, document, file, {"since": since})
