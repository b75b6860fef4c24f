"""A workspace that a release sealed opens whole in every later one. Never rewrite the sample."""

import json
import shutil
from pathlib import Path

from context_report import Auditor, verify

SAMPLE = Path(__file__).parents[1] / "released/plan-1"


def test_a_version_1_ledger_still_stands_proven_and_can_be_extended(tmp_path):
    auditor = Auditor(shutil.copytree(SAMPLE / "workspace", tmp_path / "work"), key_file=SAMPLE / "throwaway.key")
    assert "9 records, authenticated" in auditor.evidence_verify().summary
    assert (auditor.doctor().ok, [step.status for step in auditor.plan_inspect().steps]) == (True, ["verified"])
    result = auditor.audit()
    assert (result.ok, result.details) == (True, ["The plan has 1 amendment."])


def test_its_signed_audit_is_still_bound_to_the_workspace():
    envelope = json.loads((SAMPLE / "audit.json").read_text())
    result = verify(envelope, key=SAMPLE / "auditor.pub.pem", subject_path=SAMPLE / "workspace")
    assert (result.ok, result.signature, result.subject_digest_matches) == (True, "verified", True)


def test_a_version_2_seal_still_holds_its_tests_and_its_held_out_folder(tmp_path):
    sample = shutil.copytree(SAMPLE.with_name("plan-2"), tmp_path / "sample")
    auditor = Auditor(sample / "workspace", key_file=sample / "throwaway.key")
    assert auditor.doctor().ok
    assert verify(json.loads((sample / "audit.json").read_text()), subject_path=sample / "workspace").ok
    result = auditor.audit()
    assert (result.ok, result.steps[0].checks[0].fixed_tests) == (True, ["checks/GreetingTest.py::test_greeting"])
    (sample / "held-out/note.txt").write_text("Changed.")
    assert auditor.audit().exit_code == 2
