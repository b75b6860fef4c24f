import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from context_report.ledger import KEY_FILE_VARIABLE, KEY_VARIABLE


def statuses(result):
    return [step.status for step in result.steps]


def test_a_failure_blocks_what_depends_on_it_and_every_attempt_is_kept(sealed):
    work = sealed("grep -q ok a.txt", "true", "true", files={"a.txt": "no"})
    assert (statuses(failed := work.run()), failed.exit_code) == (["failed", "blocked", "blocked"], 1)
    assert [check.passed for check in failed.steps[0].checks] == [False, True]
    work.write("a.txt", "ok")
    assert statuses(work.run([2])) == ["failed", "blocked"]
    assert statuses(work.run([1])) == ["verified"]
    assert work.run().ok
    assert [each["status"] for each in work.records("step") if each["id"] == 1] == ["failed", "verified"]


def test_a_step_is_blocked_if_an_output_that_it_needs_is_gone(sealed):
    work = sealed("true", "true")
    work.plan["steps"][0]["outputs"][0]["verify"] = [{"type": "run", "cmd": "mkdir ../once"}]
    work.save()
    assert work.plan_amend("An output that holds only once").ok
    (work.path.parent / "once").rmdir()  # Sealing ran the check.
    result = work.audit()
    assert (result.exit_code, statuses(result)) == (1, ["verified", "blocked"])
    assert result.steps[1].reason == "the output made of step 1 no longer holds"


def test_a_verified_step_is_run_again_only_when_the_workspace_has_changed(sealed):
    work = sealed()
    assert (work.run().ok, work.run().ok, len(work.records("step"))) == (True, True, 2)
    work.write("a.txt", "no")
    assert statuses(work.plan_inspect()) == ["stale", "stale"]
    assert statuses(work.run([2])) == ["failed", "blocked"]


def test_three_attempts_bind_run_but_not_force_nor_an_audit_nor_a_recheck(sealed):
    work = sealed("grep -q ok a.txt", "test -f b.txt")
    reasons = [work.run().steps[1].reason for _ in range(4)]
    assert reasons == [*(f"attempt {n} of 3" for n in (1, 2, 3)), "not run: its 3 attempts failed; --force runs it"]
    work.write("b.txt", "")
    assert [work.run().exit_code, work.run(force=True).exit_code] == [1, 0]
    work.write("a.txt", "no")
    assert statuses(work.run()) == ["failed", "blocked"]
    work.write("a.txt", "ok again")
    assert [work.run().exit_code, work.run([2]).exit_code, work.audit().exit_code] == [0, 1, 0]


def test_the_number_of_attempts_is_a_sealed_setting(sealed):
    work = sealed("false", files={".plan-auditor/supervisor.json": {"max_attempts": 1}})
    assert work.run().steps[0].reason == "attempt 1 of 1"
    work.write(".plan-auditor/supervisor.json", {"max_attempts": 9})
    assert work.run().details == ["supervisor.json: max_attempts: was 1, is now 9"]
    assert (work.plan_amend("More attempts").ok, work.run().steps[0].reason) == (True, "attempt 1 of 9")


def test_an_audit_trusts_no_earlier_run_and_doctor_only_the_last_audit(sealed):
    work = sealed("test ! -e ../broken")
    assert [work.doctor().exit_code, work.audit().exit_code, work.doctor().exit_code] == [2, 0, 0]
    work.write("../broken", "")
    assert [work.run().exit_code, work.audit().exit_code, work.doctor().exit_code] == [0, 1, 2]


@pytest.mark.parametrize("key", ["", "z" * 32])
def test_with_no_key_or_another_nothing_counts_and_a_preview_still_runs(sealed, monkeypatch, key):
    work = sealed()
    before = work.ledger.read_bytes()
    monkeypatch.delenv(KEY_FILE_VARIABLE)
    monkeypatch.setenv(KEY_VARIABLE, key)
    results = [work.run(), work.audit(), work.evidence_verify(), work.plan_amend("Why"), work.integrity_init()]
    assert [result.exit_code for result in results] == [2] * 5
    assert (work.preview().ok, work.ledger.read_bytes()) == (True, before)


def test_a_ledger_that_was_built_again_with_no_key_proves_nothing(draft, key_file, monkeypatch):
    work = draft()
    assert [work.preview().ok, work.request_init().ok, work.plan_verify().ok, work.run().ok] == [True] * 4
    assert (work.audit().exit_code, "anyone could rewrite it" in work.integrity_status().summary) == (2, True)
    monkeypatch.setenv(KEY_FILE_VARIABLE, str(key_file))
    assert (work.audit().exit_code, "the ledger was replaced" in work.audit().summary) == (2, True)


@pytest.mark.parametrize("ending", ["true", "false"])
def test_checks_that_change_the_workspace_are_refused_by_an_audit(sealed, ending):
    work = sealed(f"echo >> log; mkdir -p __pycache__; echo >> __pycache__/x; {ending}")
    assert work.run().details == ["warning: the checks changed the workspace, which an audit refuses: log was added"]
    result = work.audit()
    assert (result.exit_code, result.details, result.statement) == (2, ["log was edited"], None)


def test_a_missing_tool_refuses_the_audit(sealed):
    work = sealed(required_tools=["sh", "no-such-tool"])
    assert [(each.exit_code, each.details[0]) for each in (work.audit(), work.doctor())] == [(2, "no-such-tool")] * 2


def test_every_plan_must_pass(sealed):
    work = sealed("true")
    work.write(".plan-auditor/plans/more.json", json.dumps(work.plan).replace('"true"', '"false"'))
    assert (work.audit().details, work.plan_verify("more").ok) == (["plans/more.json"], True)
    results = [work.run([1]), work.run(plan="default"), work.run(plan="more"), work.run([7]), work.run(plan="none")]
    assert [result.exit_code for result in results] == [0, 0, 1, 1, 1]
    assert "FAILED   plans/more.json step 1" in repr(work.audit())


def test_two_runs_at_once_leave_a_whole_ledger(sealed):
    work = sealed()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: work.run([1, 2]).ok, range(2))) == [True, True]
    assert (work.evidence_verify().ok, len(work.records("step"))) == (True, 4)
