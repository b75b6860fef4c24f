"""Hooks that come without a plugin: in a project's settings, as one script, as a command, or in a skill."""

import json

import pytest

GUARD = '#!/bin/sh\ncase "$(cat)" in *--force*) echo No >&2; exit 2;; esac\n'
CASES = {"cases": [{"tool": "Bash", "input": {"command": "git push --force"}, "expect": "deny"}]}


@pytest.fixture(autouse=True)
def short_hangs(monkeypatch):
    monkeypatch.setattr("context_report.probes.hooks.fault_injection.HANG_TIMEOUT", 0.1)


def settings(command):
    return {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}}


@pytest.mark.parametrize(
    ("target", "command", "alarms"),
    [
        ("claude_code", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh', {}),
        ("claude_code", 'cd "$CLAUDE_PROJECT_DIR" && sh .claude/hooks/guard.sh', {}),
        ("claude_code", "$CLAUDE_PROJECT_DIR/.claude/hooks/guard.sh", {"path-with-space": "warning"}),
        ("claude_code", ".claude/hooks/guard.sh", {"relative-path": "error"}),
        ("claude_code", '"$CLAUDE_PLUGIN_ROOT"/.claude/hooks/guard.sh', {"variable-unset": "error"}),
        ("claude_code", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/gaurd.sh', {"script-missing": "error"}),
        ("codex_cli", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh', {"variable-unset": "error"}),
        ("codex_cli", '"$(git rev-parse --show-toplevel)"/.claude/hooks/guard.sh', {}),
    ],
)
@pytest.mark.slow
def test_project_settings(tree, measure, target, command, alarms):
    path = ".claude/settings.json" if target == "claude_code" else ".codex/hooks.json"
    folder = tree({path: settings(command), ".claude/hooks/guard.sh": GUARD})
    report = measure(
        folder / path if target == "claude_code" else folder, subject_kind="hook", target=target, timeout_cap=2
    )
    assert report.alarms() == alarms


def test_a_single_script_with_its_helper_and_cases(tree, measure):
    files = {"guard.sh": '#!/bin/sh\n. "$(dirname "$0")/lib.sh"\n', "lib.sh": GUARD, "decision-cases.json": CASES}
    report = measure(tree(files) / "guard.sh", subject_kind="hook")
    assert report.alarms() == {}
    assert report.result("decision") == "PASSED"


@pytest.mark.parametrize(
    ("read", "fired_on", "alarms"),
    [
        ("['tool_input']['file_path']", "PreToolUse(Write)", {}),
        ("['tool_response']", "PostToolUse(Bash)", {}),
        ("['prompt']", "UserPromptSubmit", {}),
        ("['toolInput']", "PreToolUse(Bash)", {"crash": "error"}),
    ],
)
@pytest.mark.slow
def test_a_single_script_is_given_an_event_that_it_was_written_for(tree, measure, read, fired_on, alarms):
    script = f"#!/usr/bin/env python3\nimport json, sys\njson.load(sys.stdin){read}\n"
    report = measure(tree({"hook.py": script}) / "hook.py", subject_kind="hook")
    assert report.alarms() == alarms
    assert [hook["firedOn"] for hook in report.values("reachability")["perHook"].values()] == [[fired_on]]


def test_a_script_beyond_the_settings_folder_needs_a_root(tree, measure):
    folder = tree({".claude/settings.json": settings('"$CLAUDE_PROJECT_DIR"/bin/guard.sh'), "bin/guard.sh": GUARD})
    subject = folder / ".claude/settings.json"
    assert "pass --root" in measure(subject, subject_kind="hook")["reachability"]["reasoning"]
    assert measure(subject, subject_kind="hook", root=folder).result("reachability") == "PASSED"


def test_a_project_file_by_a_relative_path(tree, measure):
    folder = tree({".claude/settings.json": settings("cat docs/a.md >/dev/null"), "docs/a.md": "A"})
    assert measure(folder, subject_kind="hook").alarms() == {"relative-path": "error"}


def test_codex_sends_no_file_path(tree, measure):
    hooks = settings('test "$(cat | grep -o file_path)" != .env')
    hooks["hooks"]["PreToolUse"][0]["matcher"] = "Edit|Write"
    report = measure(tree({".codex/hooks.json": hooks}), subject_kind="hook", target="codex_cli")
    assert report.alarms() == {"wrong-payload-field": "warning"}


def test_a_command_and_variables_with_paths_into_the_subject(tree, measure, tmp_path):
    folder = tree({"guard.sh": '#!/bin/sh\n. "$RULES"\n', "rules.sh": GUARD, "decision-cases.json": CASES})
    env = {"RULES": str(folder / "rules.sh"), "KEY": "sesame-street"}
    report = measure(folder, subject_kind="hook", hook_command=f"sh {folder}/guard.sh", env=env)
    assert report.alarms() == {}
    assert report.result("decision") == "PASSED"
    assert report.values("reachability")["unreachable_from"] == []
    assert str(tmp_path) not in json.dumps(report.statement)


@pytest.mark.parametrize("command", ['echo "bad $KEY" >&2; exit 1', '"$KEY"', 'cat "$KEY"', 'sh "$KEY.sh"', '"./$KEY"'])
def test_a_variables_value_never_reaches_the_statement(tree, measure, command):
    report = measure(tree({"a": ""}), subject_kind="hook", hook_command=command, env={"KEY": "sesame-street"})
    assert "sesame" not in json.dumps(report.statement)


def test_a_file_given_from_outside_the_sandbox_is_our_limit(tree, measure):
    report = measure(
        tree({"a": ""}), subject_kind="hook", hook_command='cat "$RULES"', env={"RULES": "/home/ann/rules"}
    )
    assert report.result("reachability") == "NotAvailable"


@pytest.mark.parametrize(
    ("command", "alarms"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/skills/demo/scripts/guard.sh', {}),
        ("./scripts/guard.sh", {"relative-path": "error"}),
    ],
)
def test_a_skills_own_hooks(tree, measure, command, alarms):
    head = f"---\nname: demo\ndescription: Push safely.\nhooks: {json.dumps(settings(command)['hooks'])}\n---\nPush.\n"
    assert measure(tree({"SKILL.md": head, "scripts/guard.sh": GUARD}, "demo"), subject_kind="skill").alarms() == alarms


@pytest.mark.parametrize(
    ("command", "alarms"), [("cat", {}), ("""sed 's/"command":"/&nice /'""", {"output-discarded": "warning"})]
)
def test_input_that_is_printed_back_is_lost_only_if_it_was_changed(tree, measure, command, alarms):
    hooks = {"hooks": {"PostToolUse": settings(command)["hooks"]["PreToolUse"]}}
    report = measure(tree({".claude/settings.json": hooks}) / ".claude/settings.json", subject_kind="hook")
    assert report.alarms() == alarms
