import json
from pathlib import Path

import pytest

from context_report import produce_statement
from context_report._util.errors import InputError
from context_report.report.reports import render_report
from context_report.statement.finding_ids import FindingId
from tests.report.sample_statements import HOSTILE, finding, row, saying, statement, store_of


def run_of(source, **options):
    log = json.loads(render_report(source, "sarif", **options))
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    for result in run["results"]:
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == result["ruleId"]
        assert rule["help"]["text"]
        assert result["level"] in ("error", "warning", "note")
    return run


def places(source, **options):
    located = (result["locations"][0]["physicalLocation"] for result in run_of(source, **options)["results"])
    return [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in located]


def failing(*findings, name="guard", **options):
    return statement(name, row("conformance", "FAILED", *findings), **options)


def test_a_finding_in_two_rows_is_one_result():
    rows = [row(name, "FAILED", finding()) for name in ("conformance", "reachability")]
    (result,) = run_of(statement("guard", *rows))["results"]
    assert result["message"]["text"] == "guard for claude_code: No guard.sh. Fix: Add it."
    assert result["properties"]["rows"] == ["conformance", "reachability"]


def test_our_own_id_gets_its_rule_from_the_registry():
    ours = FindingId.BAD_ENCODING
    run = run_of(statement("guard", row("conformance", "WARNED", finding(ours.value, "warning"))))
    (rule,) = run["tool"]["driver"]["rules"]
    assert rule["fullDescription"]["text"] == ours.meaning
    assert rule["help"]["text"] == f"{ours.meaning}\nFix: {ours.fix}"
    assert (rule["defaultConfiguration"]["level"], run["results"][0]["level"]) == ("error", "warning")


def test_another_producers_id_gets_a_rule_from_its_findings():
    (rule,) = run_of(failing(finding("acme-lint"), finding("acme-lint", "note")))["tool"]["driver"]["rules"]
    assert rule["shortDescription"]["text"] == "acme-lint"
    assert rule["help"]["text"] == "Found in the row conformance. Each result gives its own cause.\nFix: Add it."
    assert rule["defaultConfiguration"]["level"] == "error"


def test_rows_with_no_findings_are_results_or_notifications():
    said = {"conformance": "FAILED", "reachability": "WARNED", "decision": "NotAvailable", "interference": "Error"}
    run = run_of(statement("guard", *(row(name, result, reasoning="Because.") for name, result in said.items())))
    assert [(each["ruleId"], each["level"]) for each in run["results"]] == [
        ("conformance", "error"),
        ("reachability", "warning"),
    ]
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert [(each["level"], each["message"]["text"]) for each in invocation["toolExecutionNotifications"]] == [
        ("warning", "guard for claude_code: decision is NotAvailable. Because."),
        ("error", "guard for claude_code: interference is Error. Because."),
    ]


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("a b/é#?%.md", ("plugins/guard/a%20b/%C3%A9%23%3F%25.md", 7)),
        ("javascript:x", ("plugins/guard/javascript%3Ax", 7)),
        ("../shared.md", ("plugins/shared.md", 7)),
        ("../../../away", ("plugins/guard", 1)),
        ("//x.invalid/a", ("plugins/guard", 1)),
        ("(marketplace entry)", ("plugins/guard", 7)),
        ("/away", ("plugins/guard", 1)),
    ],
)
def test_locations_are_relative_uris_from_the_root(path, place, tmp_path):
    source = failing(finding(path=path))
    assert places(source, subject="plugins/guard") == places(store_of(tmp_path, {"shop": [source]})) == [place]


def test_findings_of_one_file_are_relative_to_its_folder(tree, tmp_path, monkeypatch):
    subject = tree({"docs/CLAUDE.md": "Be brief.\n\n@gone.md\n"}) / "docs/CLAUDE.md"
    source = produce_statement(subject=subject)
    assert places(source) == [("CLAUDE.md", 3)]
    assert places(store_of(tmp_path / "store", {"shop": [source]})) == [("plugins/CLAUDE.md", 3)]
    assert places(source, subject="elsewhere/CLAUDE.md") == [("elsewhere/CLAUDE.md", 3)]
    monkeypatch.chdir(subject.parent.parent)
    assert places(source, subject=subject) == [("docs/CLAUDE.md", 3)]
    with pytest.raises(InputError, match="outside the working folder"):
        places(source, subject=Path(".."))


def test_a_remote_entry_is_not_located_among_the_catalogs_files(tmp_path):
    index = store_of(tmp_path, {"shop": [failing(finding())]}) / "catalogs/shop/catalog.json"
    index.write_text(index.read_text().replace('"path": "plugins/guard"', '"path": ".", "url": "https://x.invalid/r"'))
    assert places(tmp_path) == [("remote-entries/guard/hooks/hooks.json", 7)]


def test_fingerprints_outlast_a_moved_line_and_tell_findings_apart():
    def prints(*findings, **options):
        return [str(result["partialFingerprints"]) for result in run_of(failing(*findings, **options))["results"]]

    assert prints(finding(message="It has 1,200 lines.")) == prints(finding(message="It has 999 lines.", line=8))
    assert len({*prints(finding(), finding(line=8), finding(path="b")), *prints(finding(), target="cursor")}) == 4


def test_a_message_has_no_link_or_placeholder():
    text = run_of(saying(HOSTILE))["results"][0]["message"]["text"]
    assert "](" not in text
    assert " {{0}}" in text
