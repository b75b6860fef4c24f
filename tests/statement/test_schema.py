import copy
import json
import subprocess
import sys
from collections import OrderedDict
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from context_report.statement.schema import (
    ATTRIBUTES,
    KINDS,
    NOT_APPLICABLE,
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    load_schema,
    validate,
)

ROOT = Path(__file__).parents[2]
ROW = "/predicate/attributes/0"


def cases(name: str) -> Any:
    return json.loads((ROOT / "tests" / "vectors" / f"{name}.json").read_text(encoding="utf-8"))["cases"]


def statement(kind: str = "plugin", **row: object) -> dict[str, Any]:
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"digest": {"sha256": "ab"}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "subjectKind": kind,
            "target": {"name": "claude_code"},
            "producer": {"id": "https://example.com/ci"},
            "attributes": [{"attribute": "conformance", "basis": "claimed", "result": "PASSED", **row}],
        },
    }


def pointers(stmt: object) -> list[str]:
    return [message.partition(": ")[0] for message in validate(stmt)]


@pytest.mark.parametrize("case", cases("statements-valid"), ids=lambda case: case["name"])
def test_valid_vectors(case: dict[str, Any]) -> None:
    assert validate(case["statement"]) == []


@pytest.mark.parametrize("case", cases("statements-invalid"), ids=lambda case: case["reason"])
def test_invalid_vectors_give_one_message_at_their_pointer(case: dict[str, Any]) -> None:
    assert pointers(case["statement"]) == [case["at"]]


def test_the_published_schema_is_the_packaged_one_and_is_a_schema() -> None:
    published = json.loads((ROOT / "spec" / "statement-v0.1.schema.json").read_text(encoding="utf-8"))
    assert published == load_schema()
    Draft202012Validator.check_schema(published)


def test_constants_agree_with_the_schema() -> None:
    schema = load_schema()
    assert schema["properties"]["_type"]["const"] == STATEMENT_TYPE
    assert schema["properties"]["predicateType"]["const"] == PREDICATE_TYPE
    assert tuple(schema["$defs"]["predicate"]["properties"]["subjectKind"]["enum"]) == KINDS
    assert tuple(schema["$defs"]["row"]["properties"]["attribute"]["anyOf"][0]["enum"]) == ATTRIBUTES
    assert tuple(NOT_APPLICABLE) == KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_not_applicable_lists_the_rows_that_the_schema_forces(kind: str) -> None:
    def refused(result: str) -> set[str]:
        return {a for a in ATTRIBUTES if validate(statement(kind, attribute=a, result=result, reasoning=""))}

    assert refused("NotAvailable") == NOT_APPLICABLE[kind]
    assert refused("NotApplicable") == set()


@pytest.mark.parametrize(
    ("stmt", "words"),
    [
        (statement(basis="re-derivable"), 'lacks "inputHash": a re-derivable row must'),
        (statement(result="Error"), 'lacks "reasoning": a row that was not measured must say why'),
        (statement(attribute="cost.latency_ms"), 'lacks "environmentSensitive", "environment": a measured'),
        (statement("skill", attribute="decision"), "does not apply this row to the kind skill"),
        (statement(attribute="speed"), "or x- and a lower-case name"),
        (statement(evidence=[{"name": "log"}]), "must have a uri, a digest or content"),
        (statement(measurement={"unit": "ms", "n": 0}), "must be at least 1, not 0"),
        (statement(a=1, b=1, c=1, d=1, e=1), 'unknown keys "a", "b", "c" and 2 more'),
    ],
)
def test_rules_are_explained_in_words(stmt: object, words: str) -> None:
    [message] = validate(stmt)
    assert words in message


@pytest.mark.parametrize(
    ("row", "at"),
    [
        ({"attribute": "x-size\n"}, "/attribute"),
        ({"inputHash": f"sha256:{'0' * 64}\n"}, "/inputHash"),
        ({"measurement": {"unit": "ms", "n": 1, "percentiles": {"50\n": 1}}}, "/measurement/percentiles"),
        ({"evidence": [{"digest": {"sha256": "ab\n"}}]}, "/evidence/0/digest/sha256"),
        ({"evidence": [{"digest": {"sha256\n": "ab"}}]}, "/evidence/0/digest"),
    ],
)
def test_a_trailing_newline_does_not_pass_a_pattern(row: dict[str, Any], at: str) -> None:
    assert pointers(statement(**row)) == [ROW + at]


@pytest.mark.parametrize("stmt", [None, [], (), {}, "text", 1, True, float("nan"), {1: 2}, b"{}", object()])
def test_what_is_no_statement_is_reported_at_the_root(stmt: object) -> None:
    assert pointers(stmt) == ["/"]


@pytest.mark.parametrize(
    "value",
    [float("nan"), float("inf"), {None: 1}, {1, 2}, Path("a"), pytest.param(10**5000, id="huge")],
)
def test_what_json_cannot_hold_is_reported_even_in_free_objects(value: object) -> None:
    assert pointers(statement(values={"a/b~": value})) == [f"{ROW}/values/a~1b~0"]


def test_deep_nesting_and_cycles_give_a_message() -> None:
    deep: list[object] = []
    for _ in range(50_000):
        deep = [deep]
    cycle: list[object] = []
    cycle += [cycle, cycle]
    for value in deep, cycle:
        [message] = validate(statement(reasoning=value))
        assert "levels deep" in message


def test_messages_are_short_and_printable() -> None:
    long = "\x1b[2J\ud800" * 1000
    stmt = statement(result=long, reasoning={long: long}, evidence=[{"digest": {long: long}, long: 1}])
    messages = validate(stmt)
    assert len(messages) == 5
    assert all(len(message) < 300 and message.isprintable() for message in messages)


def places(value: Any) -> list[tuple[Any, Any]]:
    if not isinstance(value, dict | list):
        return []
    keys = list(value) if isinstance(value, dict) else range(len(value))
    return [place for key in keys for place in [(value, key), *places(value[key])]]


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=5,
)


@settings(deadline=None, database=None)
@given(st.sampled_from(cases("statements-valid")[4:]), ANYTHING, st.integers(min_value=0))
def test_any_change_gives_worded_messages(case: dict[str, Any], value: object, choice: int) -> None:
    stmt = copy.deepcopy(case["statement"])
    candidates = places(stmt)
    container, key = candidates[choice % len(candidates)]
    container[key] = value
    for message in validate(stmt):
        assert message.startswith("/")
        assert ": None" not in message


def without_rust(stmt: object) -> list[str]:
    with mock.patch("context_report.statement.schema._is_plainly_valid", return_value=False):
        return validate(stmt)


class Text(str):
    pass


HASH = "sha256:" + "a" * 64
EDGES = [
    *(0, 1, -1, 1.0, 1.5, -0.0, -5e-324, 1 - 2**-53, 2**53, 2**64, -(2**64), 2**3000, 1e308, float("nan"), True, None),
    *(
        "",
        "Z",
        "Z\n",
        "Z\r",
        "Z\u2028",
        "x-a",
        "x-a\n",
        "a\nx-a",
        "x-\u0661",
        "\ud800",
        Text("PASSED"),
        HASH,
        HASH + "\n",
    ),
    *("efficacy", "cost.latency_ms", "claimed", "re-derivable", "Error", "NotApplicable", *KINDS),
    *((), ({"uri": "a"},), [], {}, {1: 1}, {"\ud800": 1}, {"50\n": 1}, {"\u0665": 1}, OrderedDict(uri="a"), b"a", {1}),
]


@pytest.mark.parametrize("value", EDGES, ids=lambda value: ascii(value)[:20])
@pytest.mark.slow
def test_the_validators_agree_on_an_edge_in_any_place(value: object) -> None:
    interval = {"confidenceLevel": 0.9, "lowerBound": 0, "upperBound": 1}
    stmt = statement(
        inputHash=HASH,
        values={"free": 1},
        measurement={"unit": "ms", "n": 1, "stddev": 0, "percentiles": {"50": 1}},
        estimate={"pointEstimate": 0, "confidenceInterval": interval},
        evidence=[{"uri": "a"}],
    )
    stmt["predicate"]["metadata"] = {"startedOn": "Z"}
    assert validate(stmt) == []
    for container, key in places(stmt):
        usual, container[key] = container[key], value
        assert validate(stmt) or not without_rust(stmt)
        container[key] = usual


@settings(deadline=None, database=None)
@given(st.sampled_from(cases("statements-valid")), ANYTHING | st.sampled_from(EDGES), st.integers(0), st.booleans())
def test_the_validators_agree_on_any_change(case: dict[str, Any], value: object, choice: int, remove: bool) -> None:
    stmt = copy.deepcopy(case["statement"])
    candidates = places(stmt)
    container, key = candidates[choice % len(candidates)]
    container[key] = value
    if remove:
        del container[key]
    assert validate(stmt) == without_rust(stmt)


def test_a_valid_statement_needs_only_the_rust_validator() -> None:
    code = f"import sys, context_report as c; sys.exit(c.validate({statement()}) or 'jsonschema' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_importing_does_not_import_jsonschema() -> None:
    code = "import sys, context_report.statement.schema; sys.exit('jsonschema' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
