"""The logic of a calibration. No real client is needed."""

import copy
import json

import pytest

from context_report._util.errors import InputError
from context_report.calibration import suite
from context_report.calibration.amendments import choices, differences, put
from context_report.calibration.checks import Check, control
from context_report.calibration.harness import Harness
from context_report.calibration.profile_fit import fit
from context_report.calibration.results import Behaviour, Calibration
from context_report.calibration.runner import calibrate
from context_report.clients.client import Client
from context_report.clients.drivers import DRIVERS
from context_report.clients.scenario import ClientRun, StepRecord
from context_report.llm.gateway.wire_formats import Request
from context_report.profiles.profile_checks import check_profile
from context_report.profiles.profile_file import write_profile_file
from context_report.profiles.registry import load_profile
from context_report.report.calibration import calibration_lines
from context_report.sandbox import isolation_problem
from context_report.store import Store

CLAUDE = load_profile("claude_code")


def checks_of(target, scratch, tested=None):
    shipped = load_profile(target)
    harness = Harness(Client(target, "none", "1.0.0", ""), shipped, tested or shipped, scratch / target)
    return [check for experiment in suite.experiments(harness) for check in experiment]


def edited(key, value):
    data = copy.deepcopy(dict(CLAUDE.data))
    put(data, key, value)
    return check_profile(data)


def hops(id, observed, *amendments):
    return Check(id, "Hops", lambda profile: str(profile.instructions.import_hops), observed, amendments)


@pytest.fixture
def result():
    return Calibration(
        *("claude_code", "9.0.0", "scripted", "2.1.358", "0" * 64),
        behaviours=[
            Behaviour("fault.exit-0", "fault", "Exits 0", "runs", "runs", "agrees"),
            Behaviour("fault.exit-1", "fault", "Exits 1", "runs", "blocked\x1b[2J", "drift"),
            Behaviour("cap.text", "cap", "Long", "whole", "", "undetermined", "the hook did not fire"),
        ],
        unchecked=["The rest."],
    )


def test_a_failed_control_is_neither_drift_nor_agreement():
    observers = (lambda: "4", lambda: "5", lambda: control(False, "no hook fired"))
    judged = [hops("cap.hops", observer).judge(CLAUDE) for observer in observers]
    assert [each.status for each in judged] == ["agrees", "drift", "undetermined"]
    assert (judged[2].observed, judged[2].reason) == ("", "no hook fired")


def test_an_amendment_is_kept_only_if_it_mends_and_breaks_nothing():
    wanted = hops("cap.a", None, *choices(("instructions", "import_hops"), 3, "seven", 7))
    fitted, wrong = fit(CLAUDE, [wanted], {"cap.a": "7"})
    assert (list(differences(CLAUDE.data, fitted.data)), wrong) == (["instructions.import_hops: 4 -> 7"], set())
    assert fit(CLAUDE, [wanted, hops("cap.b", None)], {"cap.a": "7", "cap.b": "4"}) == (CLAUDE, {"cap.a"})
    assert fit(CLAUDE, [wanted], {}) == (CLAUDE, set())


def test_ids_are_unique_and_the_faults_are_the_same_on_every_client(tmp_path):
    faults = {}
    for target in DRIVERS:
        ids = [check.id for check in checks_of(target, tmp_path)]
        assert len(ids) == len(set(ids))
        if not load_profile(target).events:
            continue  # It has no hooks to break.
        faults[target] = {id for id in ids if id.startswith("fault.") and ".claude-format." not in id} - {"fault.ask"}
    assert all(each == faults["claude_code"] for each in faults.values())


def test_the_suite_takes_in_what_a_profile_adds_and_keeps_what_it_lacks(tmp_path):
    tested = edited(("hooks", "files"), [".claude/mine.json"])
    ids = {check.id for check in checks_of("claude_code", tmp_path, tested)}
    assert {"discovery.hooks..claude/mine.json", "discovery.hooks..claude/settings.local.json"} <= ids


def test_a_client_that_loads_nothing_and_fires_nothing_decides_nothing(tmp_path, monkeypatch):
    def idle(client, scenario):
        phases = [StepRecord(["Summarise a.txt"], True, False, {}, False, []) for _ in range(len(scenario.steps) + 1)]
        return ClientRun(Request(["Summarise a.txt"], {}), phases, 0, "", "")

    monkeypatch.setattr("context_report.calibration.harness.run_scenario", idle)
    assert {check.judge(CLAUDE).status for check in checks_of("claude_code", tmp_path)} == {"undetermined"}


@pytest.mark.skipif(bool(isolation_problem()), reason="needs the real sandbox")
def test_a_client_that_never_calls_the_model_leaves_all_undetermined_and_no_profile(tree, tmp_path):
    script = '#!/bin/sh\n[ "$1" = --version ] && echo 9.9.9 && exit\necho Please log in >&2; exit 1\n'
    steps = []
    found = calibrate(
        client=tree({"claude": script}) / "claude",
        out=tmp_path / "store",
        write_profile=tmp_path / "new.toml",
        progress=lambda done, total: steps.append(total - done),
    )
    assert (found.drift, found.undetermined) == ([], list(found.behaviours))
    assert {each.reason for each in found.behaviours} == {"the client never called the model (Please log in)"}
    assert list(Store.open(tmp_path / "store").calibrations()) == [found.to_dict()]
    assert not (tmp_path / "new.toml").exists()
    assert steps[-1] == 0


def test_bad_arguments_are_refused_before_any_client_is_looked_for(tmp_path):
    write_profile_file(tmp_path / "p.toml", CLAUDE.data, [])
    with pytest.raises(InputError, match="a profile of claude_code, not of copilot"):
        calibrate("copilot", profile=tmp_path / "p.toml", client=tmp_path / "none")
    with pytest.raises(InputError, match="did you mean codex_cli"):
        calibrate("codex", client=tmp_path / "none")
    with pytest.raises(InputError, match="is a folder"):
        calibrate(write_profile=tmp_path, client=tmp_path / "none")


def test_it_is_stored_by_client_and_version_and_is_no_statement(result, tmp_path):
    store = Store.create(tmp_path)
    assert store.write_calibration(result.to_dict()) == "calibrations/claude_code/9.0.0.json"
    assert (list(store.calibrations()), list(store.statements())) == ([result.to_dict()], [])
    assert ["reason" in each for each in result.to_dict()["behaviours"]] == [False, False, True]


@pytest.mark.parametrize(
    ("change", "said"),
    [({"version": 2}, "Upgrade"), ({"format": "x"}, "not a calibration"), ({"behaviours": [{}]}, "malformed")],
)
def test_a_stored_one_that_cannot_be_read_says_why(result, tmp_path, change, said):
    store = Store.create(tmp_path)
    (tmp_path / store.write_calibration(result.to_dict())).write_text(json.dumps(result.to_dict() | change))
    with pytest.raises(InputError, match=said):
        list(store.calibrations())


def test_the_terminal_gets_drift_first_and_nothing_to_obey(result):
    lines = calibration_lines(result)
    assert lines[2:6] == ["DRIFT fault.exit-1", "  Exits 1", "  profile: runs", "  client:  blocked\\x1b[2J"]
    assert "  the hook did not fire" in lines
    assert lines[-1] == "Drift in 1 of 3 behaviours; 1 undetermined."
    assert repr(result) == "<Calibration of claude_code 9.0.0: 3 behaviours, 1 drift, 1 undetermined>"
