import json
import re
import shlex

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from context_report import Auditor, verify
from context_report.ledger import KEY_FILE_VARIABLE


def test_init_leads_to_a_sealed_plan_by_the_commands_that_it_prints(cli, tree, monkeypatch, tmp_path):
    work = tree({"tests/test_a.py": ""}, "my work")
    assert [cli("auditor", command, work)[0] for command in ("doctor", "validate", "run", "audit")] == [0, 1, 1, 1]
    export, *commands = map(shlex.split, cli("auditor", "init", work, "--task", "Mend it")[1].splitlines()[1:])
    monkeypatch.setenv(*export[1].split("=", 1))
    results = [cli(*command[1:]) for command in commands]
    assert ([each[0] for each in results], "1 pinned file" in results[1][1]) == ([0, 0, 0], True)
    assert export[1].startswith(f"{KEY_FILE_VARIABLE}={tmp_path}/config/")
    assert "exists already" in cli("auditor", "init", work)[1]


@pytest.mark.parametrize(
    ("task", "key", "cause"), [(" ", "new", "blank"), ("Work", "work/key", "inside"), ("Work", "short", "32 bytes")]
)
def test_init_writes_nothing_that_could_not_be_used(tree, task, key, cause):
    folder = tree({"short": "key"})
    assert cause in Auditor(folder / "work", key_file=folder / key).init(task).summary
    assert [each.name for each in folder.iterdir()] == ["short"]


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("supervisor start", 2, "plan-auditor's daemon"),
        ("task list", 2, "plan-auditor's daemon"),
        ("agents list", 2, "agent registry"),
        ("formal", 2, "formal planning"),
        ("plan", 2, "give one of these commands"),
        ("--help", 0, "evidence verify"),
        ("plan verify --reseal", 2, "plan amend"),
        ("validate gone", 2, "no such folder"),
        ("audit --plan none", 1, "no plan named none"),
        ("audit --out audit.json", 2, "would change the workspace"),
        ("audit --out ..", 2, "is a folder, or the key"),
        ("audit --out ../keys/test.key", 2, "is a folder, or the key"),
        ("audit --plan default --out .plan-auditor/audits/a.json", 0, "PROVEN"),
        ("run 1", 0, "1 of 1 step verified"),
        ("run . --force 1 2 --json", 0, '"outcome": "passed"'),
    ],
)
def test_the_command_line(cli, sealed, monkeypatch, words, code, said):
    monkeypatch.chdir(sealed().path)
    exit_code, out, err = cli("auditor", *words.split())
    assert (exit_code, said in out + err) == (code, True)


def test_a_third_party_verifies_an_audit_with_no_secret(cli, sealed, tmp_path, monkeypatch):
    work, key = sealed(), Ed25519PrivateKey.generate()
    monkeypatch.chdir(tmp_path)
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    work.write("../key.pem", private.decode())
    work.write(
        "../pub.pem", key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()
    )
    assert cli("auditor", "audit", "work", "--out", "audit.json")[0] == 0
    monkeypatch.delenv(KEY_FILE_VARIABLE)
    assert cli("sign", "audit.json", "--key", "key.pem", "--out", "signed.json")[0] == 0
    checking = ("verify", "signed.json", "--key", "pub.pem", "--subject", "work")
    assert (cli(*checking)[0], "The audit PASSED" in cli(*checking)[1]) == (0, True)
    work.write("a.txt", "no")
    work.plan["steps"].pop()
    work.save()
    code, out, _ = cli(*checking)
    assert (code, re.findall("differs: (.*?):", out)) == (1, ["the workspace", "plan.json"])


def test_the_statement_of_a_failed_audit_does_not_verify_and_holds_no_output(sealed, tmp_path):
    work = sealed("cat a.txt; false", files={"a.txt": "private"})
    assert "| private" in repr(work.audit(tmp_path / "audit.json"))
    text = (tmp_path / "audit.json").read_text()
    result = verify(json.loads(text), subject_path=work.path)
    assert (result.subject_digest_matches, result.ok, "private" in text) == (True, False, False)
