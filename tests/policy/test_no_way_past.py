"""What must not get past `check`, `gate` and `verify`, and what must not stop them."""

import errno
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from context_report import InputError, check, diff, gate, measure_catalog, produce_statement, verify
from context_report._util.stats import summarise
from context_report.sandbox import Sandbox
from context_report.store import Store
from tests.catalog.samples import commit, marketplace, plugin

RELEASED = Path(__file__).parent.parent / "released"
BROKEN_CASES = '{"cases": [{"tool": "Bash", "input": {"command": "ls"}, "expect": "deny"},]}'


def guard(command="cat >/dev/null", cases=None, folder=".", **settings):
    hook = {"type": "command", "command": command, **settings}
    files = {
        f"{folder}/.claude-plugin/plugin.json": {"name": "guard"},
        f"{folder}/hooks/hooks.json": {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}},
    }
    if cases:
        files[f"{folder}/decision-cases.json"] = cases if isinstance(cases, str) else {"cases": cases}
    return files


def row_of(statement, attribute):
    return next(row for row in statement["predicate"]["attributes"] if row["attribute"] == attribute)


@pytest.fixture
def policy(tree):
    return tree({"policy.toml": 'never = ["FAILED"]'}, "rules") / "policy.toml"


@pytest.mark.parametrize("flags", [[], ["."], ["--static"], ["--since", "HEAD"]], ids=str)
def test_check_never_passes_on_a_file_of_cases_that_cannot_be_read(tree, cli, monkeypatch, flags):
    root = tree(guard(cases=BROKEN_CASES))
    commit(root)
    monkeypatch.chdir(root)
    code, out, _ = cli("check", *flags, "--n", 1)
    assert (code, "decision-cases.json" in out, "valid JSON at line" in " ".join(out.split())) == (3, True, True)


def test_nor_does_a_gate_or_a_diff(tree, policy):
    statement = produce_statement(subject=tree(guard(cases=BROKEN_CASES)), n=1)
    assert [each.rule for each in gate(statement, policy, baseline=statement).undetermined] == ["never"]
    assert diff(statement, statement).exit_code() == 3


def test_a_link_to_cases_that_leads_nowhere_never_passes(tree):
    root = tree(guard())
    assert check(root, static=True).exit_code() == 0
    (root / "decision-cases.json").symlink_to("gone.json")
    assert check(root, static=True).exit_code() == 3


@pytest.mark.parametrize("tool", ["bash", "Bsh", "run_shell_command"])
def test_a_case_that_names_no_tool_of_the_client_is_refused(tree, tool):
    root = tree(guard("exit 2", [{"tool": tool, "input": {"command": "ls"}, "expect": "allow"}]))
    with pytest.raises(InputError, match=f'Claude Code has no tool "{tool}"; did you mean "Bash"'):
        produce_statement(subject=root, cases=root / "decision-cases.json")
    assert check(root, static=True).exit_code() == 3


def test_a_case_about_a_tool_that_the_target_lacks_is_unmeasured(tree):
    cases = [{"tool": tool, "expect": "allow"} for tool in ("NotebookEdit", "mcp__db__query")]
    row = row_of(produce_statement(subject=tree(guard(cases=cases)), target="codex_cli", n=1), "decision")
    assert (row["result"], [case["got"] for case in row["values"]["cases"]]) == ("NotAvailable", [None, "allow"])


def test_one_case_mended_and_another_failing_is_a_new_breach(tree, policy):
    cases = [{"tool": "Bash", "input": {"command": word}, "expect": "deny"} for word in ("alpha", "beta")]
    before, after = (
        produce_statement(subject=tree(guard(f"if grep -q {word}; then echo No >&2; exit 2; fi", cases)), n=1)
        for word in ("alpha", "beta")
    )
    assert gate(before, policy, baseline=before).ok
    assert [each.rule for each in gate(after, policy, baseline=before).breaches] == ["never.decision"]
    assert [change.kind for change in diff(before, after).changes if change.id] == ["new-finding", "mended-finding"]


def test_each_statement_of_a_signed_store_must_be_about_its_entry(tree, cli, keys, tmp_path):
    entries = [{"name": name, "source": f"./{name}"} for name in ("good", "bad")]
    shop = tree({**marketplace(*entries), **plugin("good"), **plugin("bad")})
    measure_catalog(shop, out=tmp_path / "store", key=keys()[0], jobs=1)
    (tmp_path / "policy.toml").write_text('trusted_keys = ["key.pub.pem"]')
    gating = ("gate", tmp_path / "store", "--policy", tmp_path / "policy.toml")
    assert cli(*gating)[0] == 0
    folder = tmp_path / "store/catalogs/shop/claude_code"
    shutil.copy(folder / "good.json", folder / "bad.json")
    code, out, _ = cli(*gating)
    assert (code, "breached  shop: bad" in out, "is about good" in out) == (1, True, True)


@pytest.mark.parametrize(("stalls", "result", "skipped"), [(1, "PASSED", 1), (2, "FAILED", 0)])
def test_a_timeout_is_confirmed_and_never_reused(tree, tmp_path, monkeypatch, stalls, result, skipped):
    left = [True] * stalls

    def stalling(sandbox, command, run=Sandbox.run):
        ended = run(sandbox, command)
        return replace(ended, stopped="timeout", exit_code=None) if command.stdin and left and left.pop() else ended

    def measure():
        return measure_catalog(shop, out=tmp_path / "store", n=1, jobs=1, sandbox="off")

    def reachability():
        return next(Store.open(tmp_path / "store").statements()).typed.rows["reachability"].result

    monkeypatch.setattr(Sandbox, "run", stalling)
    shop = tree({**marketplace({"name": "guard", "source": "./guard"}), **guard(folder="guard", timeout=5)})
    measure()
    assert reachability() == result
    assert (measure().skipped, reachability()) == (skipped, "PASSED")


@pytest.mark.parametrize("name", ["store-1", "calibration-1", "ablation-1"])
def test_what_other_tools_leave_in_a_store_is_passed_over(tmp_path, cli, name):
    store = shutil.copytree(RELEASED / name, tmp_path / name)

    def read():
        opened = Store.open(store)
        return list(opened.statements()), list(opened.calibrations()), cli("table", store)[:2]

    before = read()
    for file in list(store.rglob("*.json")):
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7\xff")
        (file.parent / ".ipynb_checkpoints").mkdir(exist_ok=True)
        shutil.copy(file, file.parent / ".ipynb_checkpoints" / f"{file.stem}-checkpoint.json")
    assert any(before[:2])
    assert read() == before


def test_a_ledger_with_crlf_verifies_and_a_signature_names_the_line_endings(tmp_path, cli):
    folder = shutil.copytree(RELEASED / "campaign-1", tmp_path / "campaign")
    report = cli("campaign", "report", folder)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert (report[0], cli("campaign", "report", folder)) == (0, report)
    code, out, _ = cli("campaign", "verify", folder, "--key", folder / "signer.pub.pem")
    assert (code, "line endings" in out) == (1, True)


def test_a_full_temporary_folder_is_named(tree, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("context_report.probes.execution.installation.copy_artifact", no_room)
    row = row_of(produce_statement(subject=tree(guard()), n=1), "reachability")
    assert (row["result"], f"{tempfile.gettempdir()} is full" in row["reasoning"]) == ("Error", True)


def test_counts_may_be_written_as_whole_floats(examples, tmp_path, cli):
    subject, file = examples / "commit-message", tmp_path / "statement.json"
    text = json.dumps(produce_statement(subject=subject))
    said = []
    for statement in (json.loads(text), json.loads(text, parse_int=float)):
        file.write_text(json.dumps(statement))
        said.append([cli("show", file), cli("verify", file, "--subject", subject, "--rederive")])
    assert said[0] == said[1]
    assert [code for code, _, _ in said[1]] == [0, 0]


def test_invented_latency_samples_could_not_be_checked(tree):
    subject = tree(guard())
    statement = produce_statement(subject=subject, n=1)
    row = row_of(statement, "cost.latency_ms")
    row["measurement"] = summarise([0.001], "ms")
    for series in (*row["values"]["perHook"].values(), *row["values"]["perEvent"].values()):
        series |= {**summarise([0.001], "ms"), "samples": [0.001]}
    checks = verify(statement, subject_path=subject, rederive=True).checks
    assert [each.attribute for each in checks if each.outcome in ("unchecked", "differs")] == ["cost.latency_ms"]
    assert "could not be checked: PreToolUse(Bash) has a p50" in "".join(map(str, checks))
