import pytest

from context_report.ledger import KEY_FILE_VARIABLE


@pytest.mark.parametrize("cause", ["edited plan", "edited ledger", "lost key", "unknown plan"])
def test_a_refused_audit_leaves_no_earlier_proof(sealed, no_guard, cli, tmp_path, monkeypatch, cause):
    work, out = sealed("true"), tmp_path / "audit.json"
    assert work.audit(out).ok
    assert out.is_file()
    if cause == "edited plan":
        work.plan["steps"][0]["verify"] = [{"type": "run", "argv": ["false"]}]
        work.save()
    elif cause == "edited ledger":
        work.ledger.write_text("{}\n")
    elif cause == "lost key":
        monkeypatch.setenv(KEY_FILE_VARIABLE, str(tmp_path / "gone.key"))
    flags = ["--plan", "other"] if cause == "unknown plan" else []
    assert cli("auditor", "audit", work.path, "--out", out, *flags)[0] != 0
    assert not out.exists()


def test_a_refused_audit_deletes_no_other_file(sealed, key_file):
    work = sealed("true")
    work.ledger.write_text("{}\n")
    assert not work.audit(key_file).ok
    assert key_file.is_file()
