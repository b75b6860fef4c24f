"""Wording is not evidence, and a row of another method is neither confirmed nor refuted.

The released statement is verified with the profile that made it, so editing a shipped profile does not affect it.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from context_report import produce_statement, verify
from context_report.probes import registry
from context_report.sandbox import isolation_problem
from context_report.statement.model import Row

pytestmark = pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap")

RELEASED = Path(__file__).parents[1] / "released"
SUBJECT = RELEASED / "catalog-1/guard"
PROFILE = RELEASED / "statement-1/profile.toml"


@pytest.fixture(scope="module")
def texts():
    return {
        "released": (RELEASED / "statement-1/guard.json").read_text(),
        "current": json.dumps(produce_statement(subject=SUBJECT, profile=PROFILE, n=2)),
    }


@pytest.fixture(params=["released", "current"])
def statement(request, texts):
    """The release's statement, and one of today's methods, whose rows can always be checked."""
    return json.loads(texts[request.param])


@pytest.fixture
def verify_command(cli, tmp_path):
    def run(statement):
        file = tmp_path / "statement.json"
        file.write_text(json.dumps(statement))
        code, out, _ = cli("verify", file, "--subject", SUBJECT, "--profile", PROFILE, "--rederive")
        return code, out

    return run


def decision(statement):
    return next(row for row in statement["predicate"]["attributes"] if row["attribute"] == "decision")


def checkable_rows(statement):
    """Return the rows that were made by the methods that are installed."""
    versions = {
        row["attribute"]: row.get("conditions", {}).get("methodVersion", 1)
        for row in statement["predicate"]["attributes"]
    }
    return {name for name, probe in registry.BUILT_IN.items() if versions.get(name) == probe.method_version}


def change_probe(monkeypatch, attribute, **changes):
    monkeypatch.setitem(registry.BUILT_IN, attribute, replace(registry.BUILT_IN[attribute], **changes))


def test_a_statement_still_verifies_after_a_fix_is_reworded(statement, verify_command, monkeypatch):
    measure = registry.BUILT_IN["decision"].measure

    def reworded(context):
        row = measure(context)
        findings = [replace(finding, fix="Put it right.") for finding in row.findings]
        return replace(row, values=replace(row.values, findings=findings))

    change_probe(monkeypatch, "decision", measure=reworded)
    code, out = verify_command(statement)
    checkable = checkable_rows(statement)
    assert code == (0 if checkable == set(registry.BUILT_IN) - {registry.GUARD} else 3)
    if "decision" in checkable:
        assert "decision  reproduced: only its wording differs, at values.findings[0].fix" in out
    else:
        assert "decision  could not be checked" in out


def test_an_edited_result_fails(statement, verify_command):
    decision(statement)["result"] = "PASSED"
    code, out = verify_command(statement)
    if "decision" in checkable_rows(statement):
        assert code == 1
        assert 'result: stated "PASSED", found "FAILED"' in out
    else:
        assert code == 3


def test_a_figure_that_is_edited_within_a_message_fails(texts, verify_command):
    statement = json.loads(texts["current"])
    finding = decision(statement)["values"]["findings"][0]
    finding["message"] = finding["message"].replace("0", "2")
    code, out = verify_command(statement)
    assert (code, "values.findings[0].message" in out) == (1, True)


def test_a_row_of_an_older_method_is_unchecked_even_if_edited(statement, verify_command, monkeypatch):
    change_probe(monkeypatch, "decision", method_version=registry.BUILT_IN["decision"].method_version + 1)
    decision(statement)["result"] = "PASSED"
    code, out = verify_command(statement)
    assert (code, "decision  could not be checked: it was made by version" in out) == (3, True)


def test_a_row_that_was_built_in_later_is_unchecked(statement, verify_command, monkeypatch):
    probe = registry.Probe("x-later", lambda context: Row("x-later", "NotAvailable", "It has nothing to measure."))
    monkeypatch.setitem(registry.BUILT_IN, probe.attribute, probe)
    code, out = verify_command(statement)
    assert (code, "x-later  could not be checked" in out) == (3, True)


def test_a_statement_that_was_judged_by_an_older_profile_is_unchecked():
    stored = json.loads((RELEASED / "store-1/catalogs/shop/claude_code/guard.json").read_text())
    result = verify(stored, subject_path=SUBJECT, root=SUBJECT.parent, rederive=True)
    assert {check.outcome for check in result.checks} == {"unchecked", "claimed"}
