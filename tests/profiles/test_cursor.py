"""What Cursor's documentation says of hooks, servers and instructions."""

import json

import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.profiles.answers import read_answer
from context_report.profiles.hook_inputs import hook_inputs_for
from context_report.profiles.registry import load_profile
from context_report.sandbox import Run

CURSOR = load_profile("cursor")
MANIFEST = {".cursor-plugin/plugin.json": {"name": "demo"}}


def group(matcher):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": "true"}]}


@pytest.mark.parametrize(
    ("event", "stdout", "fail_closed", "decision"),
    [
        ("preToolUse", '{"hookSpecificOutput": {"permissionDecision": "deny"}}', False, "deny"),
        ("preToolUse", '{"permission": "ask"}', False, None),
        ("subagentStart", '{"permission": "ask"}', False, "deny"),
        ("beforeShellExecution", '{"permission": "ask"}', False, "ask"),
        ("beforeShellExecution", '{"permission": "maybe"}', False, "deny"),
        ("beforeShellExecution", "Fine.", False, "deny"),
        ("beforeShellExecution", "", False, None),
        ("beforeShellExecution", "", True, "deny"),
    ],
)
def test_answers(event, stdout, fail_closed, decision):
    run = Run(0, stdout, "", utf8=True, elapsed_ms=0)
    assert read_answer(CURSOR, CURSOR.events[event], run, fail_closed=fail_closed, waited=True).decision == decision


def test_a_matcher_on_an_edit_is_tested_against_a_word_that_is_not_sent():
    event = CURSOR.events["afterFileEdit"]
    assert hook_inputs_for(CURSOR, event, r"\.py$", None) == []
    (hook_input,) = hook_inputs_for(CURSOR, event, "Write", None)
    assert "Write" not in json.loads(hook_input.payload({})).values()


def test_claude_code_s_settings_are_translated_and_what_has_no_counterpart_is_a_note(tree):
    events = {"PreToolUse": [group("Bash|Edit"), group("WebFetch")], "Notification": [group("")]}
    folder = tree({".claude/settings.json": {"hooks": events}})
    artifact = read_artifact(Source(folder / ".claude/settings.json", folder), "hook", CURSOR)
    assert [(hook.event.name, hook.matcher) for hook in artifact.hooks] == [("preToolUse", "Shell|Write")]
    assert [finding.severity for finding in (*artifact.conformance, *artifact.reachability)] == ["note", "note"]


def test_a_plugin_s_prompt_hook_is_refused(tree):
    hooks = {"hooks": {"stop": [{"type": "prompt", "prompt": "Is it done?"}]}}
    artifact = read_artifact(Source(tree({**MANIFEST, "hooks/hooks.json": hooks})), "plugin", CURSOR)
    assert [finding.id for finding in artifact.reachability] == ["hook-type-refused"]


@pytest.mark.parametrize(("variable", "unset"), [("PLUGIN_ROOT", ["PLUGIN_ROOT"]), ("CURSOR_PLUGIN_ROOT", [])])
def test_the_standard_s_root_variable_is_not_expanded(tree, variable, unset):
    files = {
        "plugin.json": {"$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json", "name": "demo"},
        "mcp.json": {"mcpServers": {"a": {"command": "node", "args": [f"${{{variable}}}/a.js"]}}},
        "a.js": "",
    }
    assert list(read_artifact(Source(tree(files)), "plugin", CURSOR).servers[0].unset) == unset
