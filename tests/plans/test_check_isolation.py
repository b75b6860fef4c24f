import importlib.util
import os
import shlex
import subprocess
import sys

import pytest

from context_report.ledger import KEY_FILE_VARIABLE, KEY_VARIABLE, find_key
from context_report.plans.check_isolation import check_environment, key_folder
from context_report.plans.checks import run_check


def outcomes(work, scripts):
    with check_environment(work.path, find_key(work.path), []) as environment:
        return {each: run_check(environment, {"type": "run", "argv": ["sh", "-c", each]}).passed for each in scripts}


@pytest.mark.parametrize("place", ["guard", "no_guard"])
def test_only_bubblewrap_keeps_a_check_from_the_key_and_the_ledger(sealed, key_file, request, caplog, place):
    request.getfixturevalue(place)
    work, keys = sealed(), shlex.quote(str(key_file.parent))
    key_folder().mkdir(parents=True)
    (key_folder() / "other.key").write_text("secret")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath, KEY_VARIABLE: "secret"}) as holder:
        attempts = [
            f"grep -q secret {keys}/test.key",
            'grep -rq secret "$XDG_CONFIG_HOME"',
            f"grep -q secret /proc/{holder.pid}/environ",
            f"grep -q secret /proc/{holder.pid}/root{keys}/test.key",
            "echo >> .plan-auditor/context-report/ledger.jsonl",
            "rm .plan-auditor/context-report/ledger.head",
            "echo >> .plan-auditor/plan.json",
            "mv .plan-auditor aside && mv aside .plan-auditor",
            "mv ../work ../aside && mv ../aside ../work",
            f"mv {keys} {keys}-aside && mv {keys}-aside {keys}",
        ]
        assert outcomes(work, attempts) == dict.fromkeys(attempts, place == "no_guard")
    assert ("Checks can read the key" in caplog.text) == (place == "no_guard")


@pytest.mark.usefixtures("guard")
def test_a_guarded_check_has_the_user_s_files_and_variables_but_for_the_key(sealed, key_file, monkeypatch):
    work = sealed()
    monkeypatch.delenv(KEY_FILE_VARIABLE)
    monkeypatch.setenv(KEY_VARIABLE, key_file.read_text())
    monkeypatch.setenv("COPY", f"key={key_file.read_text()}")
    monkeypatch.setenv("MINE", "kept")
    scripts = ['test "$MINE" = kept', "! env | grep -q secretsecret", "touch ../beside && ln ../beside linked"]
    assert outcomes(work, scripts) == dict.fromkeys(scripts, True)


@pytest.mark.usefixtures("no_guard")
def test_with_no_bubblewrap_the_statement_says_so_and_the_user_can_forbid_it(sealed, monkeypatch):
    work = sealed()
    assert work.audit().statement["predicate"]["guarded"] is False
    monkeypatch.setenv("PLAN_AUDITOR_CHECK_ISOLATION", "required")
    assert "bubblewrap is not on PATH" in work.audit().summary
    monkeypatch.setenv("PLAN_AUDITOR_CHECK_UID", "1")
    assert (work.run().exit_code, "another user" in work.run().summary) == (2, True)


@pytest.mark.usefixtures("no_guard")
def test_a_check_that_ends_its_runner_leaves_it_undetermined(sealed):
    work = sealed("test -f a.txt || kill -9 $PPID")
    (work.path / "a.txt").unlink()
    assert work.audit().exit_code == 3


def test_a_missing_pytest_is_not_the_work_s_failure(sealed, monkeypatch):
    work = sealed({"type": "pytest"})
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert (work.run().exit_code, work.records("step")) == (2, [])


def test_a_closed_pipe_does_not_turn_a_refusal_into_success(draft):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "context_report", "auditor", "audit", draft().path]
    run = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (run.returncode, run.stderr) == (2, b"")
