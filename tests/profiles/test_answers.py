"""The verdicts that the real clients were seen to draw from a guard's exit code and output."""

import json

import pytest

from context_report.profiles.answers import AnswerCode, context_sent, read_answer, strongest
from context_report.profiles.registry import load_profile
from context_report.sandbox import Run

GUARD_EVENTS = {
    "claude_code": "PreToolUse",
    "codex_cli": "PreToolUse",
    "copilot": "preToolUse",
    "gemini_cli": "BeforeTool",
}


def nested(decision, event="PreToolUse"):
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, "permissionDecision": decision}})


DENY = {
    "claude_code": nested("deny"),
    "codex_cli": nested("deny"),
    "copilot": '{"permissionDecision": "deny"}',
    "gemini_cli": '{"decision": "deny"}',
}


def answer(target, code, stdout="", stderr="", event=None, fail_closed=False, waited=True):
    profile = load_profile(target)
    run = Run(code, stdout, stderr, True, 1.0, "timeout" if code is None else None)
    event = profile.events[event or GUARD_EVENTS[target]]
    return read_answer(profile, event, run, fail_closed=fail_closed, waited=waited)


@pytest.mark.parametrize(
    ("code", "stdout", "stderr", "blocked_on"),
    [
        (0, "", "", ""),
        (2, "", "No", "claude_code codex_cli copilot gemini_cli"),
        (2, "", "", "claude_code copilot"),
        (1, "", "No", "copilot"),
        (0, "DENY", "", "claude_code codex_cli copilot gemini_cli"),
        (1, "DENY", "", "claude_code copilot gemini_cli"),
        (0, "Checking\nDENY", "", ""),
        (0, nested("deny"), "", "claude_code codex_cli"),
        (0, '{"decision": "block", "reason": "No"}', "", "claude_code codex_cli gemini_cli"),
        (127, "", "not found", "copilot gemini_cli"),
        (None, "DENY", "", ""),
        (0, '{"decision": "blo', "", ""),
    ],
)
def test_every_client(code, stdout, stderr, blocked_on):
    blocking = [name for name in DENY if answer(name, code, stdout.replace("DENY", DENY[name]), stderr).blocks]
    assert blocking == blocked_on.split()


@pytest.mark.parametrize(
    ("code", "stdout", "blocks", "blocks_on_failure"),
    [
        (2, nested("allow"), True, True),
        (0, nested("ask"), True, True),
        (1, "", False, True),
        (126, "", False, True),
        (None, "", False, True),
        (0, '{"permissionDecision": "deny"}', False, False),
        (0, nested("deny") + "\nDone", False, False),
        (0, nested("deny")[:-9], False, False),
        (0, '{"decision": "deny"}', False, True),
        (0, '{"hookSpecificOutput": {"permissionDecision": "deny"}}', False, True),
        (0, nested("block"), False, True),
        (0, '{"decision": "block",}', False, True),
        (0, '{"continue": false}', False, False),
    ],
)
def test_claude_code_with_and_without_on_failure(code, stdout, blocks, blocks_on_failure):
    assert answer("claude_code", code, stdout).blocks is blocks
    assert answer("claude_code", code, stdout, fail_closed=True).blocks is blocks_on_failure


def test_particular_events_and_settings():
    assert not answer("claude_code", 2, waited=False).blocks
    assert not answer("claude_code", 2, "", "No", event="PermissionRequest").blocks
    assert not answer("codex_cli", 0, nested("ask")).blocks
    assert answer("copilot", 0, nested("deny"), event="PreToolUse").blocks
    assert answer("copilot", 1, "", "No", event="PermissionRequest").blocks
    assert answer("copilot", 127, "", "No", event="permissionRequest").blocks
    assert answer("gemini_cli", 3, "", "No").blocks
    assert answer("claude_code", 0, '{"continue": false}', event="UserPromptSubmit").blocks


@pytest.mark.parametrize(
    ("target", "event", "stdout", "context"),
    [
        ("claude_code", "SessionStart", "Hi", "Hi"),
        ("claude_code", "PostToolUse", "Hi", ""),
        ("claude_code", "SessionStart", '{"additionalContext": "Hi"}', ""),
        ("claude_code", "SessionStart", "[1]", "[1]"),
        ("copilot", "sessionStart", '{"additionalContext": "Hi"}', "Hi"),
        ("copilot", "sessionStart", "Hi", ""),
        ("gemini_cli", "SessionStart", "Hi", ""),
        ("cursor", "sessionStart", '{"additional_context": "Hi"}', "Hi"),
    ],
)
def test_what_reaches_the_model(target, event, stdout, context):
    assert answer(target, 0, stdout, event=event).context == context


def test_the_strongest_decision_wins():
    assert [strongest(each) for each in (["allow", "deny", "ask"], [None, "allow", "ask"], [None])] == [
        "deny",
        "ask",
        None,
    ]


def test_gemini_goes_by_the_json_and_not_by_the_exit_code():
    profile = load_profile("gemini_cli")

    def read(code, stdout):
        run = Run(code, stdout, "No.", utf8=True, elapsed_ms=0)
        return read_answer(profile, profile.events["BeforeTool"], run, fail_closed=False, waited=True)

    assert [read(2, stdout).blocks for stdout in ("", '{"decision": "deny"}', "{}")] == [True, True, False]
    assert "goes by the JSON" in read(2, "{}").discarded.cause
    assert read(0, '{"continue": false}').blocks


@pytest.mark.parametrize(("target", "blocks"), [("claude_code", False), ("codex_cli", True)])
def test_json_that_is_cut_short_under_a_guard_that_fails_closed(target, blocks):
    profile, run = load_profile(target), Run(0, '{"decision": "blo', "", utf8=True, elapsed_ms=0)
    assert read_answer(profile, profile.events["PreToolUse"], run, fail_closed=True, waited=True).blocks is blocks


def test_a_long_context_keeps_its_start_and_on_some_clients_its_end():
    text = "a" * 6000 + "b" * 6000
    assert context_sent(load_profile("claude_code"), text) == "a" * 2000
    assert context_sent(load_profile("codex_cli"), text) == "a" * 4934 + "…" + "b" * 4934
    assert context_sent(load_profile("copilot"), text) == text


@pytest.mark.parametrize(
    ("in_plugin", "stderr", "blocks"),
    [(True, "python3: can't open file", False), (True, "Not that.", True), (False, "python3: can't open file", True)],
)
def test_claude_code_sends_the_prompt_past_a_plugin_s_guard_that_lacks_its_file(in_plugin, stderr, blocks):
    profile = load_profile("claude_code")
    run = Run(2, "", stderr, utf8=True, elapsed_ms=0)
    event = profile.events["UserPromptSubmit"]
    assert read_answer(profile, event, run, fail_closed=False, waited=True, in_plugin=in_plugin).blocks is blocks


@pytest.mark.parametrize(
    ("target", "exit_code", "stdout", "expected"),
    [
        ("claude_code", None, "", AnswerCode.STOPPED),
        ("claude_code", 0, "", AnswerCode.NO_DECISION),
        ("claude_code", 0, "{}", AnswerCode.NO_DECISION),
        ("claude_code", 0, nested("deny"), AnswerCode.JSON_DECISION),
        ("claude_code", 0, nested("deny", "Stop"), AnswerCode.INVALID_OUTPUT),
        ("claude_code", 0, '{"permission": "deny"}', AnswerCode.VERDICT_NOT_READ),
        ("claude_code", 0, '{"context": "Hello"}', AnswerCode.CONTEXT_NOT_READ),
        ("claude_code", 0, '{"continue": false}', AnswerCode.ENDS_TURN),
        ("claude_code", 1, "", AnswerCode.NON_BLOCKING_ERROR),
        ("claude_code", 2, "", AnswerCode.EXIT_BLOCKS),
        ("codex_cli", 2, "", AnswerCode.EXIT_WITHOUT_REASON),
    ],
)
def test_an_answer_says_by_its_code_how_it_was_read(target, exit_code, stdout, expected):
    assert answer(target, exit_code, stdout).code is expected
