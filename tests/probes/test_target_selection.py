"""A profile file alone brings a client that context-report has never heard of."""

import json

import pytest

from context_report import measure_catalog


@pytest.fixture
def acme(examples):
    return examples / "custom-client" / "acme.toml"


def test_a_made_up_client_is_measured_by_its_own_rules(examples, acme, measure, caplog):
    report = measure(examples / "leaky-guard", profile=acme)
    assert report.statement["predicate"]["target"] == {"name": "acme"}
    assert report.result("decision") == "PASSED"  # Exit 1 blocks there, and not in Claude Code.
    assert report.values("fault.scriptMissing")["failMode"] == "fail-closed"
    assert "no profile" not in caplog.text


def test_its_cases_may_use_its_own_event_names(acme, tree, measure, tmp_path):
    profile = tmp_path / "acme.toml"
    profile.write_text(acme.read_text().replace("[events.PreToolUse]", '[events.onCall]\nrole = "PreToolUse"'))
    files = {
        ".claude-plugin/plugin.json": {"name": "demo"},
        "hooks/hooks.json": {"hooks": {"onCall": [{"hooks": [{"type": "command", "command": "echo No >&2; exit 2"}]}]}},
        "decision-cases.json": {"cases": [{"event": "onCall", "tool": "Bash", "expect": "deny"}]},
    }
    assert measure(tree(files), profile=profile).result("decision") == "PASSED"


def test_a_catalog_is_measured_for_it_without_a_warning(examples, acme, tmp_path, caplog):
    result = measure_catalog(examples, out=tmp_path / "store", profile=acme, only=["commit-message"])
    assert [(entry["target"], entry["status"]) for entry in result.entries] == [("acme", "measured")]
    (path,) = (tmp_path / "store" / "catalogs").glob("*/acme/*.json")
    assert json.loads(path.read_text())["predicate"]["attributes"][1]["result"] == "PASSED"
    assert "no profile" not in caplog.text


def test_live_without_a_driver_gives_the_offline_rows(examples, acme, measure, caplog):
    report = measure(examples / "commit-message", profile=acme, live=True)
    assert report["reachability"]["conditions"]["evidence"] == "static"
    assert "No live evidence" in caplog.text
