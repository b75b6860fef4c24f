import json

import pytest

from context_report.profiles import matchers
from context_report.profiles.hook_inputs import hook_inputs_for, hook_inputs_of_case, on_source_files
from context_report.profiles.registry import load_profile


def hook_inputs(target, event, matcher, condition=None):
    profile = load_profile(target)
    return hook_inputs_for(profile, profile.events[event], matcher, condition)


@pytest.mark.parametrize(
    ("target", "event", "matcher", "reached"),
    [
        ("claude_code", "PreToolUse", "Edit, Bash", ["Bash", "Edit"]),
        ("claude_code", "PreToolUse", "Task", ["Agent"]),
        ("claude_code", "PreToolUse", "Edit.*", ["Edit", "NotebookEdit"]),
        ("claude_code", "PreToolUse", "mcp__db__(drop|wipe)", ["mcp__db__drop", "mcp__db__wipe"]),
        *(("claude_code", "PreToolUse", dead, []) for dead in ("bash", "mcp__db", "Bash(touch *)", "[", "(?i)bash")),
        ("claude_code", "SessionStart", "clear|compact", ["clear", "compact"]),
        ("codex_cli", "PreToolUse", "Write", ["apply_patch"]),
        ("codex_cli", "PreToolUse", "Edit, Write", []),
        ("copilot", "preToolUse", "Bash", []),
        ("copilot", "PreToolUse", "create", ["Write"]),
        ("gemini_cli", "BeforeTool", "shell", ["run_shell_command"]),
        ("gemini_cli", "SessionStart", "startup|clear", []),
    ],
)
def test_what_a_matcher_reaches(target, event, matcher, reached):
    assert [each.tool_name or each.value for each in hook_inputs(target, event, matcher)] == reached


@pytest.mark.parametrize(
    ("command", "fits"),
    [("true && touch a", True), ("A=1 touch b", True), ("echo $(touch c)", True), ("/bin/touch d", False)],
)
def test_a_condition_looks_at_each_command(command, fits):
    assert matchers.argument_fits(matchers.parse_condition("Bash(touch:*)")[1], command) is fits


@pytest.mark.parametrize(("rule", "file"), [("Write(src/**/*.ts)", "src/a.ts"), ("Write(.env)", ".env")])
def test_a_condition_shapes_the_payload(rule, file):
    [hook_input] = hook_inputs("claude_code", "PostToolUse", None, rule)
    payload = json.loads(hook_input.payload({"project": "/p"}))
    assert (hook_input.file, payload["tool_input"]["file_path"]) == (file, f"/p/{file}")


def test_source_files_follow_the_hooks_text():
    [write] = hook_inputs("claude_code", "PostToolUse", "Write")
    assert [each.file for each in on_source_files(write, "python3 fmt.js; case $f in *.py|*.ts)")] == ["a.py", "a.ts"]


def test_a_shell_case_fires_both_of_cursors_events():
    found = hook_inputs_of_case(load_profile("cursor"), "PreToolUse", "Bash", {"command": "ls"})
    assert sorted(each.event.name for each in found) == ["beforeShellExecution", "preToolUse"]


def test_a_case_on_a_file_reaches_a_guard_of_codex_as_a_patch():
    fields = {"file_path": "a.py", "old_string": "x\ny", "new_string": "z"}
    (hook_input,) = hook_inputs_of_case(load_profile("codex_cli"), "PreToolUse", "Edit", fields)
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n-y\n+z\n*** End Patch"
    assert hook_input.tool_input == {"command": patch}
