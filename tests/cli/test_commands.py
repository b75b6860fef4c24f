import csv
import io
import json
import sys

import pytest


@pytest.fixture
def statement(cli, examples, tmp_path):
    file = tmp_path / "statement.json"
    assert cli("produce", "--subject", examples / "leaky-guard", "--n", 1, "--out", file)[:2] == (0, "")
    return file


def test_produce_exits_0_on_failed_rows_and_stdout_is_only_the_statement(cli, examples):
    code, out, _ = cli("produce", "--subject", examples / "leaky-guard", "--n", 1)
    assert (code, json.loads(out)["predicate"]["attributes"][0]["result"]) == (0, "FAILED")


def test_a_terminal_also_gets_the_report(cli, examples, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, out, err = cli("produce", "--subject", examples / "commit-message")
    assert json.loads(out)["subject"][0]["name"] == "commit-message"
    assert "tokens always loaded" in err


def test_show_gives_each_finding_once_with_its_fix(cli, statement):
    code, out, _ = cli("show", statement)
    assert (code, out.count("skill-file-name"), "Fix: Rename it to SKILL.md." in out) == (0, 1, True)
    assert "\x1b" not in out


def test_show_takes_any_valid_statement_and_keeps_its_text_as_text(cli, vectors, tmp_path):
    for case in vectors("statements-valid")["cases"]:
        case["statement"]["subject"][0]["name"] = "[red]x\x1b[2J:smile:"
        case["statement"]["predicate"]["attributes"][0]["values"] = {"findings": [1, {"id": []}], "failMode": {}}
        (tmp_path / "s.json").write_text(json.dumps(case["statement"]))
        code, out, _ = cli("show", tmp_path / "s.json")
        assert (code, out.split()[0]) == (0, "[red]x\\x1b[2J:smile:")


def test_verify_exits_by_what_it_found(cli, statement, examples, tmp_path):
    assert cli("verify", statement, "--subject", examples / "leaky-guard")[0] == 0
    code, out, _ = cli("verify", statement, "--subject", examples / "push-guard", "--json")
    assert (code, json.loads(out)["subject_digest_matches"], json.loads(out)["ok"]) == (1, False, False)
    (tmp_path / "list.json").write_text("[]")
    assert cli("verify", tmp_path / "list.json")[0] == 1


def test_from_a_catalog_to_a_table(cli, examples, tmp_path):
    store = tmp_path / "store"
    code, out, err = cli("catalog", examples, "--out", store, "--n", 1, "--sandbox", "auto")
    assert (code, out, "8 measured" in err) == (0, "", True)
    rows = list(csv.DictReader(io.StringIO(cli("table", store, "--format", "csv")[1])))
    assert {row["subject"] for row in rows if row["result"] in ("FAILED", "WARNED")} == {"leaky-guard"}
    assert len(json.loads(cli("table", store, "--format", "json")[1])) == len(rows) == 8 * 11 + 1
    assert "case-mismatch" in cli("show", store)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["produce", "--subject", "gone"], "gone: no such file"),
        (["produce", "--subject", "."], "pass --kind"),
        (["produce", "--subject", "skill", "--out", "skill/s.json"], "inside the subject"),
        (["produce", "--subject", "skill", "--cases", "text.txt"], "text.txt: not valid JSON"),
        (["produce", "--subject", "skill", "--with", "gone"], "gone: no such file"),
        (["produce", "--subject", "skill", "--env", "A"], "NAME=VALUE"),
        (["produce", "--subject", "skill", "--out", "text.txt/s.json"], "cannot be written"),
        (["produce", "--subject", "app/CLAUDE.md", "--out", "app/style.md"], "write over"),
        (["verify", "text.txt"], "text.txt: not valid JSON"),
        (["show", "list.json"], "not a valid statement"),
        (["table", "skill"], "not a store"),
        (["catalog", "gone", "--out", "store"], "no such file"),
    ],
)
def test_bad_input_exits_2_with_the_cause(cli, tree, monkeypatch, arguments, cause):
    project = {"app/CLAUDE.md": "@style.md", "app/style.md": "x", "app/.mcp.json": {}, "app/.claude/agents/a.md": "x"}
    monkeypatch.chdir(tree({**project, "skill/SKILL.md": "Do it.", "text.txt": "words", "list.json": "[]"}))
    code, out, err = cli(*arguments)
    assert (code, out, cause in err, "Traceback" in err) == (2, "", True, False)


def test_with_no_terminal_produce_still_says_what_it_found(cli, examples, tmp_path):
    err = cli("produce", "--subject", examples / "commit-message", "--out", tmp_path / "s.json")[2]
    assert (" PASSED, " in err, f"context-report show {tmp_path / 's.json'}" in err) == (True, True)
