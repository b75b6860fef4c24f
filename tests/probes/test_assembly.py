import os
import shutil
from types import SimpleNamespace

import pytest

import context_report
from context_report import InputError, produce_statement
from context_report.probes import options, registry
from context_report.statement.digests import scan
from context_report.statement.schema import ATTRIBUTES


def test_the_public_names_are_these_and_all_resolve():
    assert all(getattr(context_report, name) is not None for name in context_report.__all__)
    assert {"produce_statement", "validate", "verify", "measure_catalog", "open_store"} <= set(context_report.__all__)


@pytest.mark.parametrize("name", ["push-guard", "leaky-guard", "release-helper", "line-counter", "commit-message"])
@pytest.mark.slow
def test_rows_are_the_same_from_any_folder_and_the_subject_is_untouched(examples, tmp_path, measure, monkeypatch, name):
    copy = shutil.copytree(examples / name, tmp_path / "some where" / name)
    before = scan(copy)
    monkeypatch.chdir(copy.parent)
    here, there = measure(examples / name), measure(name)
    assert list(here.rows)[:11] == list(ATTRIBUTES)
    assert here["cost.latency_ms"]["inputHash"] == there["cost.latency_ms"]["inputHash"]
    assert {**here.rows, "cost.latency_ms": None} == {**there.rows, "cost.latency_ms": None}
    assert str(tmp_path) not in str(there.statement)
    assert scan(copy) == before
    assert bool(here.alarms()) == (name == "leaky-guard")


def test_an_unknown_target_is_accepted_with_a_guess(examples, measure):
    report = measure(examples / "push-guard", target="claude-code")
    assert {row["result"] for row in report.rows.values()} == {"NotAvailable"}
    assert "did you mean claude_code?" in report["conformance"]["reasoning"]


def test_a_documented_profile_says_so(examples, measure):
    conditions = measure(examples / "commit-message", target="cursor")["reachability"]["conditions"]
    assert conditions["profile"] == {"basis": "documented"}


def test_our_own_crash_is_an_error_in_that_row_alone(examples, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "conformance", registry.Probe("conformance", lambda context: 1 / 0))
    rows = produce_statement(subject=examples / "commit-message")["predicate"]["attributes"]
    assert [row["result"] for row in rows[:2]] == ["Error", "PASSED"]


def test_without_bubblewrap_require_runs_nothing_and_auto_says_so(examples, measure, monkeypatch, caplog):
    monkeypatch.setattr(options, "isolation_problem", lambda: "bubblewrap is not installed.")
    strict = measure(examples / "push-guard", sandbox="require")
    executed = ["reachability", "decision", "fault.timeout", "fault.scriptMissing", "cost.latency_ms"]
    assert [strict.result(name) for name in ["conformance", *executed]] == ["PASSED"] + ["NotAvailable"] * 5
    assert "NO SANDBOX" not in caplog.text
    loose = measure(examples / "push-guard", sandbox="auto")
    assert (loose.result("decision"), loose["decision"]["conditions"]["sandbox"]) == ("PASSED", "none")
    assert "NO SANDBOX" in caplog.text


def test_the_v01_arguments_are_recorded(examples, measure):
    row = {"attribute": "efficacy", "basis": "claimed", "result": "PASSED"}
    extras = {"client_version": "9.9", "producer_id": "https://example.com/ci", "byproducts": [{"uri": "log.txt"}]}
    report = measure(examples / "commit-message", efficacy_row=SimpleNamespace(to_dict=lambda: row), **extras)
    predicate = report.statement["predicate"]
    assert (report["efficacy"], predicate["byproducts"]) == (row, [{"uri": "log.txt"}])
    assert predicate["target"]["annotations"] == {"clientVersion": "9.9"}
    assert predicate["producer"]["id"] == "https://example.com/ci"


def test_a_file_name_that_is_not_utf8_gives_a_statement_that_is(tree, measure):
    name = os.fsdecode(b"commands/caf\xe9.md")
    report = measure(tree({".claude-plugin/plugin.json": {"name": "a"}, name: "Do it.\n"}))
    assert report.values("reachability")["components"][0]["path"] == "commands/caf\\xe9.md"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"n": 0}, "--n"),
        ({"subject_kind": "extension"}, "not a kind"),
        ({"hook_command": "true"}, "registers its own"),
        ({"tokenizer": "o200k"}, "o200k_base"),
        ({"timeout_cap": float("nan")}, "--timeout-cap"),
        ({"target": ""}, "--target"),
    ],
)
def test_bad_arguments_are_refused(examples, arguments, cause):
    with pytest.raises(InputError, match=cause):
        produce_statement(subject=examples / "push-guard", **arguments)


def test_a_failing_hook_does_not_get_its_prose_into_the_statement(tree, measure):
    handler = {"type": "command", "command": 'cat "$CLAUDE_PLUGIN_ROOT/rules.md" >&2; exit 1'}
    files = {
        "hooks/hooks.json": {"hooks": {"Stop": [{"hooks": [handler]}]}},
        "rules.md": "Our unpublished way of working.",
    }
    report = measure(tree(files))
    assert (report.alarms(), "unpublished" in str(report.statement)) == ({"hook-exits-nonzero": "warning"}, False)
