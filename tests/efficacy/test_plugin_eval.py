import json

import pytest

from context_report import validate
from tests.efficacy.scripted import VECTORS, load, rounded

HIT, MISS = ({"graders": [{"name": "g", "type": "regex", "passed": passed}]} for passed in (True, False))


def result(present, absent, name="a", **more):
    return {"schemaVersion": 1, "cases": [{"name": name, "arms": {"with": present, "without": absent}}], **more}


@pytest.fixture
def ingest(cli, tree):
    def call(given):
        file = VECTORS / "ingest-eval" / given if isinstance(given, str) else tree({"r.json": given}) / "r.json"
        flags = ("--subject", VECTORS / "run/style.md", "--kind", "instruction-file", "--model", "fake-model")
        return cli("ingest-eval", file, *flags)

    return call


@pytest.fixture
def row(ingest):
    def call(given):
        code, printed, said = ingest(given)
        statement = json.loads(printed or "{}")
        assert (code, validate(statement)) == (0, []), said
        found = next(each for each in statement["predicate"]["attributes"] if each["attribute"] == "efficacy")
        return {**found, "byproducts": statement["predicate"]["byproducts"]}

    return call


def test_the_made_up_vector(row):
    found, vector = rounded(row("aggregate-result.json")), rounded(load(VECTORS / "ingest-eval/expected.json"))
    expected = vector["efficacyRow"]
    assert found["values"].pop("acrossTasks")["tasks"] == 3
    found["conditions"]["measuredOn"] = expected["conditions"]["measuredOn"]
    assert found | {"reasoning": ""} == expected | {"reasoning": "", "byproducts": vector["byproducts"]}


def test_the_captured_file(row):
    found = row("captured-2.1.358.json")
    assert (found["estimate"]["pointEstimate"], found["conditions"]["nPerArm"]) == (pytest.approx(5 / 6), 3)
    assert (found["conditions"]["measuredOn"], found["values"]["vendor"]["version"]) == ("2026-12-25", "2.1.358")
    assert "/example" not in json.dumps(found)


@pytest.mark.parametrize(
    ("odd", "why"),
    [
        ({**HIT, "error": "timed out"}, "errored"),
        ({**HIT, "skippedPaidGraders": True}, "unscored"),
        ({"graders": []}, "unscored"),
        ({}, "unscored"),
        ({"graders": [{"passed": True, "scored": False}]}, "unscored"),
        ({"graders": [{"passed": True, "withOnly": True}]}, "unscored"),
        ({"graders": [{"passed": "false"}]}, "unscored"),
    ],
)
def test_a_run_that_is_no_result_is_left_out(row, odd, why):
    values = row(result([HIT, MISS, odd], [MISS, MISS]))["values"]
    assert (values["perRule"][0]["adherenceWith"], values["runsLeftOut"]) == (0.5, {why: 1})
    assert row(result([odd], [MISS]))["result"] == "NotAvailable"


def test_a_grader_that_only_one_arm_has_decides_nothing(row):
    run = {"graders": [*HIT["graders"], {"passed": False, "withOnly": True}]}
    assert row(result([run], [HIT]))["estimate"]["pointEstimate"] == 0


def test_a_partial_or_newer_file_is_noted(row):
    said = row(result([HIT], [MISS], partial=True, schemaVersion=2))["reasoning"]
    assert ("partial" in said, "schemaVersion is 2" in said) == (True, True)
    assert row({"schemaVersion": 1, "cases": []})["result"] == "NotAvailable"


def test_a_start_that_is_no_date_is_not_recorded_as_one(row):
    assert row(result([HIT], [MISS], startedAt=1790000000000))["conditions"]["measuredOn"].count("-") == 2


@pytest.mark.parametrize(
    "given",
    [b"{", [], {"cases": []}, {"schemaVersion": 1, "cases": [1]}, result(3, []), result([{"graders": [1]}], [])],
)
def test_a_bad_file_is_named(ingest, given):
    code, printed, said = ingest(given)
    assert (code, printed, "r.json" in said) == (2, "", True)
