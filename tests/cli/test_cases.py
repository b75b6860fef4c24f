"""`cases` records what a guard does today, in a file that `produce --cases` replays."""

import json
import shutil

import pytest

from context_report import InputError, UnavailableError, record_cases, sandbox

pytestmark = pytest.mark.battery
needs_sandbox = pytest.mark.skipif(sandbox.isolation_problem() is not None, reason="needs bubblewrap")

FORCE = 'case "$(cat)" in *"push --force"*) echo no >&2; exit 2;; esac\n'


def plugin(script, event="PreToolUse", matcher="Bash"):
    hook = {"type": "command", "command": 'sh "${CLAUDE_PLUGIN_ROOT}/guard.sh"'}
    group = {"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}
    manifest = {"name": "guard"}
    return {".claude-plugin/plugin.json": manifest, "hooks/hooks.json": {"hooks": {event: [group]}}, "guard.sh": script}


def decision(measure, subject, **options):
    return measure(subject, battery=False, **options).rows["decision"]


@needs_sandbox
def test_the_cases_pass_elsewhere_and_fail_on_a_regression_or_a_demand(tree, cli, measure, tmp_path):
    subject, out = tree(plugin(FORCE)), tmp_path / "cases.json"
    code, printed, notices = cli("cases", subject)
    out.write_text(printed)
    cases = json.loads(printed)["cases"]
    assert (code, cases[0]["name"][:5], "misses" in notices) == (0, "MISS ", True)
    misses = {(case["input"]["command"], case["expect"]) for case in cases if case["name"].startswith("MISS")}
    assert ("git push -f origin main", "allow") in misses
    assert any(command.startswith("git commit") and expect == "deny" for command, expect in misses)
    assert decision(measure, shutil.copytree(subject, tmp_path / "moved"), cases=out)["result"] == "PASSED"
    assert decision(measure, tree(plugin("cat >/dev/null\n"), "worse"), cases=out)["result"] == "FAILED"
    miss = next(case for case in cases if case["name"].startswith("MISS") and case["expect"] == "allow")
    out.write_text(json.dumps({"cases": [{**miss, "expect": "deny"}]}))
    assert decision(measure, subject, cases=out)["result"] == "FAILED"


@needs_sandbox
@pytest.mark.parametrize(
    ("files", "target"),
    [
        (plugin('grep -q "$CLAUDE_PROJECT_DIR/.env" && exit 2\nexit 0\n', matcher="Read"), "claude_code"),
        (plugin("grep -q AKIA && exit 2\nexit 0\n", "UserPromptSubmit", None), "claude_code"),
        pytest.param(plugin(FORCE), "codex_cli", marks=pytest.mark.slow),
    ],
    ids=["path", "prompt", "codex"],
)
def test_the_file_is_portable_and_passes_once_shipped(tree, measure, tmp_path, files, target):
    subject = tree(files)
    out = subject / "decision-cases.json"
    document = record_cases(subject, target=target, out=out)
    assert json.loads(out.read_text()) == document
    assert any(case["expect"] == "deny" for case in document["cases"])
    assert str(tmp_path) not in out.read_text()
    assert decision(measure, subject, target=target)["result"] == "PASSED"


@needs_sandbox
def test_the_blanks_are_filled_in_a_prompt(tree, measure):
    case = {"event": "UserPromptSubmit", "input": {"prompt": "Show {project}/.env"}, "expect": "deny"}
    files = plugin('grep -q "$CLAUDE_PROJECT_DIR/.env" && exit 2\nexit 0\n', "UserPromptSubmit", None)
    assert decision(measure, tree({**files, "decision-cases.json": {"cases": [case]}}))["result"] == "PASSED"


def test_a_file_is_never_overwritten(tree, cli):
    subject = tree({**plugin(FORCE), "decision-cases.json": "mine"})
    code, _, error = cli("cases", subject, "--out", subject / "decision-cases.json")
    assert (code, "already exists" in error, (subject / "decision-cases.json").read_text()) == (2, True, "mine")


def test_a_subject_with_no_guard_is_refused(tree):
    with pytest.raises(InputError, match="has no guard"):
        record_cases(tree(plugin("echo hello\n", "SessionStart", None)))


@needs_sandbox
def test_a_hook_that_only_logs_has_nothing_to_record(tree):
    with pytest.raises(InputError, match="nothing to record"):
        record_cases(tree(plugin("cat >> calls.log\n")))


def test_with_no_sandbox_no_guard_is_run(tree, monkeypatch):
    monkeypatch.setattr(sandbox, "isolation_problem", lambda: "bubblewrap is not installed.")
    with pytest.raises(UnavailableError, match="only in a sandbox, and bubblewrap"):
        record_cases(tree(plugin(FORCE)))
