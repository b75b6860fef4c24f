"""What a release wrote opens whole in every later one. Add samples here; never rewrite them."""

import json
from pathlib import Path

from context_report import Campaign, gate, open_store, render_history, resolve_run_dir, validate, verify
from context_report.campaigns.spec import read_spec
from context_report.efficacy.regrade import regraded
from context_report.profiles.profile_file import read_profile
from context_report.repository.settings import read_settings
from context_report.store import Store

RELEASED = Path(__file__).parent / "released"


def test_a_version_1_store_opens_whole():
    store = open_store(RELEASED / "store-1")
    assert len(store.rows()) == 11
    assert dict(zip(store.entries()["subject"], store.entries()["status"], strict=True)) == {
        "guard": "measured",
        "remote": "not-fetched",
    }
    assert store.findings().query("severity == 'error'")["id"].tolist() == ["case-mismatch"]
    assert store.latency().query("scope == 'hook'")["n"].tolist() == [3]
    assert store.tokens()["always_loaded"].tolist() == [8]


def test_its_statement_is_valid_and_still_bound_to_its_subject():
    statement = json.loads((RELEASED / "store-1/catalogs/shop/claude_code/guard.json").read_text())
    assert validate(statement) == []
    assert verify(statement, subject_path=RELEASED / "catalog-1/guard").ok


def test_a_version_1_calibration_opens_and_an_older_store_has_none():
    (calibration,) = Store.open(RELEASED / "calibration-1").calibrations()
    assert (calibration["target"], calibration["clientVersion"]) == ("codex_cli", "0.177.3")
    assert [each["observed"] for each in calibration["behaviours"]] == ["runs", "blocked", "cut to 32768 bytes"]
    assert list(Store.open(RELEASED / "store-1").calibrations()) == []


def test_a_format_1_profile_opens():
    profile = read_profile(RELEASED / "profile-1.toml")
    assert (profile.name, profile.version, profile.instructions.cut_at_bytes) == ("codex_cli", "0.177.3", 32768)


def test_an_out_folder_opens_and_regrades_with_no_model_and_no_subject():
    """Its formats are manifest v0.2, design.json 1 and calls.jsonl 1. A scripted model and judge made it."""
    out = RELEASED / "ablation-1"
    ((stated, row),) = regraded(resolve_run_dir(out))
    assert (row.result, row.values.trials, row.values.judge_agreement.n) == (
        stated.row().result,
        stated.row().values.trials,
        2,
    )
    assert [(each.lift, each.observations_per_arm) for each in row.values.per_rule] == [(1, 1), (1, 1)]
    assert (row.values.failed_calls, row.values.trials["with"].cut_off) == (4, 2)
    assert len(open_store(out).rows().query("attribute == 'efficacy'")) == 1
    assert "across 1 task" in render_history(out)


def test_an_envelope_still_verifies_and_a_version_1_policy_still_rules():
    folder = RELEASED / "signed-1"
    assert verify(json.loads((folder / "envelope.json").read_text()), key=folder / "author.pub.pem").ok
    result = gate(folder / "envelope.json", folder / "policy.toml")
    assert [each.rule for each in result.breaches] == ["max_always_loaded_tokens"]


def test_version_1_trials_open():
    trials = open_store(RELEASED / "trials-1").trials()
    assert trials[["arm", "score", "evidence"]].to_numpy().tolist() == [
        ["with", 1, "imported"],
        ["without", 0.25, "imported"],
    ]


def test_a_version_2_spec_and_its_campaign_open():
    folder = RELEASED / "campaign-2"
    spec = read_spec(folder / "campaign.json")
    assert (spec.found, [task["intent"] for task in spec.document["tasks"]]) == ([], ["Fix last", "Fix double"])
    assert Campaign(folder).verify().ok
    scores = open_store(folder).trials().groupby("arm")["score"].agg(list)
    assert scores.to_dict() == {"with": [1, 1], "without": [0, 0]}


def test_version_1_settings_of_a_repository_open():
    settings = read_settings(RELEASED / "repository-1")
    assert (settings.targets, settings.exclude) == (["claude_code", "codex_cli"], ["examples/"])
    assert [each.id for each in settings.waive] == ["script-missing"]
    assert settings.policy.max_always_loaded_tokens == 2000
