import pytest

FILES = {
    "claude_code": ".claude/settings.json",
    "codex_cli": ".codex/hooks.json",
    "copilot": ".github/hooks/guard.json",
    "gemini_cli": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}
GUARDS = {
    "claude_code": ("PreToolUse", "Bash"),
    "codex_cli": ("PreToolUse", "Bash"),
    "copilot": ("preToolUse", "bash"),
    "gemini_cli": ("BeforeTool", "run_shell_command"),
    "cursor": ("preToolUse", "Shell"),
}


def hooks(target, event=None, matcher=None, group=None, **keys):
    handler = {"type": "command", "command": "true", **keys}
    entry = handler if target in ("copilot", "cursor") else {"hooks": [handler]}
    matcher = GUARDS[target][1] if matcher is None else matcher
    return {"hooks": {event or GUARDS[target][0]: [{"matcher": matcher, **entry, **(group or {})}]}}


@pytest.mark.parametrize("target", FILES)
def test_missing_wrapper(twins, target):
    broken, fixed = {FILES[target]: hooks(target)["hooks"]}, {FILES[target]: hooks(target)}
    twins(broken, fixed, "error hooks-wrapper", "top level", "hook", target)
    twins(broken, fixed, "error hooks-wrapper", "top level", "hook", target, FILES[target])
    twins(broken, fixed, "error hooks-wrapper", "top level", "hook", target, FILES[target], rooted=True)


@pytest.mark.parametrize(
    ("target", "broken", "fixed", "alarm", "cause"),
    [
        ("claude_code", {"event": "preToolUse"}, {}, "error unknown-event", "case-sensitive"),
        ("claude_code", {"event": "BeforeTool"}, {}, "error unknown-event", "Use PreToolUse."),
        ("codex_cli", {"event": "Notification"}, {}, "error unknown-event", "Notification"),
        ("gemini_cli", {"event": "PreToolUse"}, {}, "error unknown-event", "Use BeforeTool."),
        ("cursor", {"event": "PreToolUse"}, {}, "error unknown-event", "Use preToolUse."),
        ("claude_code", {"matcher": "bash"}, {"matcher": "^Bas"}, "error matcher-dead", 'Write "Bash"'),
        ("claude_code", {"matcher": "Bash(rm *)"}, {"if": "Bash(rm *)"}, "error matcher-dead", "permission rule"),
        ("claude_code", {"matcher": "mcp__db"}, {"matcher": "mcp__db__.*"}, "error matcher-dead", "MCP tool"),
        ("claude_code", {"matcher": "*.py"}, {"matcher": "*"}, "error matcher-dead", "regular expression"),
        ("claude_code", {"matcher": ["Edit"]}, {"matcher": "Edit, Write"}, "error hooks-invalid", "not a string"),
        ("claude_code", {"matcher": "Edit|write"}, {"matcher": "Edit|MultiEdit"}, "warning matcher-misses", "Write"),
        ("codex_cli", {"matcher": "exec_command"}, {"matcher": "Edit|Write"}, "error matcher-dead", "no tool name"),
        ("copilot", {"matcher": "*"}, {"matcher": ".*"}, "error matcher-dead", "regular expression"),
        ("copilot", {"matcher": "Bash"}, {}, "error matcher-dead", 'Write "bash"'),
        ("gemini_cli", {"matcher": "Bash"}, {"matcher": "shell"}, "error matcher-dead", "run_shell_command"),
        ("claude_code", {"timeout": 30000}, {"timeout": 1800}, "warning timeout-unit", "Write 30."),
        ("copilot", {"timeoutSec": 5000}, {"timeoutSec": 5}, "warning timeout-unit", "milliseconds"),
        ("gemini_cli", {"timeout": 30}, {"timeout": 30000}, "warning timeout-unit", "Write 30000."),
        ("claude_code", {"timeout": "30"}, {"timeout": 0.5}, "error hooks-invalid", "positive number"),
        ("claude_code", {"timeoutMs": 5000}, {"timeout": 5}, "warning hook-key-ignored", "timeoutMs"),
        ("claude_code", {"group": {"timeout": 5}}, {"timeout": 5}, "warning hook-key-ignored", "into the handler"),
        ("claude_code", {"type": "shell"}, {"type": "prompt", "prompt": "Safe?"}, "error hooks-invalid", "type"),
        ("codex_cli", {"if": "Bash(rm *)"}, {"async": True}, "warning hook-key-ignored", "`if`"),
        ("claude_code", {"if": "Edit(*.py)"}, {"if": "Bash(git push:*)"}, "error condition-dead", "never fires"),
        (
            "gemini_cli",
            {"event": "SessionStart", "matcher": "startup|clear"},
            {"event": "SessionStart", "matcher": "startup"},
            "error matcher-dead",
            "source",
        ),
        (
            "claude_code",
            {"event": "Stop"},
            {"event": "FileChanged", "matcher": ".envrc|.env"},
            "warning matcher-ignored",
            "every Stop",
        ),
        (
            "copilot",
            {"event": "PreToolUse", "matcher": ""},
            {"event": "PreToolUse", "matcher": "Bash"},
            "error hooks-invalid",
            "empty matcher",
        ),
    ],
)
def test_entries(twins, target, broken, fixed, alarm, cause):
    files = ({FILES[target]: hooks(target, **keys)} for keys in (broken, fixed))
    twins(*files, alarm, cause, "hook", target, FILES[target])


@pytest.mark.parametrize(
    ("target", "keys", "alarm", "cause"),
    [
        ("claude_code", {"hooks": []}, "error hooks-invalid", "not an object"),
        ("claude_code", {"disableAllHooks": True}, "error hooks-ignored", "disableAllHooks"),
        ("claude_code", {"hooks": {"Stop": [{"type": "command", "command": "true"}]}}, "error hooks-invalid", "list"),
        ("codex_cli", {"version": 1}, "error hooks-invalid", '"version"'),
    ],
)
def test_whole_file(twins, target, keys, alarm, cause):
    twins({FILES[target]: hooks(target) | keys}, {FILES[target]: hooks(target)}, alarm, cause, "hook", target)


@pytest.mark.parametrize(
    ("target", "wrong"),
    [("claude_code", ".claude/hooks.json"), ("copilot", ".github/hooks.json"), ("codex_cli", ".claude/settings.json")],
)
def test_file_that_the_client_does_not_open(twins, read, target, wrong):
    twins({wrong: hooks(target)}, {FILES[target]: hooks(target)}, "error not-discovered", wrong, "hook", target)
    assert read({wrong: hooks(target)}, "hook", target, wrong, rooted=True).alarms == {"not-discovered": "error"}


def test_settings_without_hooks_do_not_hide_a_stray_file(read):
    files = {".claude/settings.json": {"model": "opus"}, ".claude/hooks.json": hooks("claude_code")}
    assert read(files, "hook").alarms == {"not-discovered": "error"}


def test_one_invalid_guard_drops_the_plugin(read):
    files = {"hooks/hooks.json": hooks("claude_code", timeout="5"), "commands/go.md": "---\ndescription: Go.\n---\n"}
    reading = read(files)
    assert (reading.statuses, reading.artifact.lost) == ({"commands/go.md": "dropped"}, ["hook"])


def test_file_shared_by_two_clients_alarms_neither(read):
    both = {"hooks": {**hooks("claude_code")["hooks"], **hooks("gemini_cli")["hooks"], "disabled": ["x"], "Soon": []}}
    for target in ("claude_code", "gemini_cli"):
        reading = read({"hooks.json": both}, "hook", target)
        assert ([hook.event.name for hook in reading.artifact.hooks], reading.alarms) == ([GUARDS[target][0]], {})


def test_timeouts_are_kept_in_seconds(read):
    reading = read({"hooks.json": hooks("gemini_cli", timeout=2500)}, "hook", "gemini_cli")
    assert [hook.timeout for hook in reading.artifact.hooks] == [2.5]


def test_finding_gives_the_line(read):
    text = '{"hooks": {\n"Stop": [],\n"PrePush": [{"hooks": []}]}}'
    assert {finding.place.line for finding in read({"hooks.json": text}, "hook").findings} == {3}


@pytest.mark.parametrize(
    ("matcher", "alarms"),
    [
        ("mcp__notes__.*", {"matcher-misses": "error"}),
        ("mcp__notes__save", {"matcher-misses": "error"}),
        ("mcp__plugin_kit_notes__save", {}),
        ("mcp__.*notes__.*", {}),
        ("mcp__(plugin_kit_)?notes__.*|mcp__notes__.*", {}),
        ("mcp__github__.*", {}),
    ],
)
def test_a_matcher_for_the_plugins_own_server_needs_its_prefix(tree, measure, matcher, alarms):
    files = {
        ".claude-plugin/plugin.json": {"name": "kit"},
        ".mcp.json": {"mcpServers": {"notes": {"type": "http", "url": "https://example.com"}}},
        "hooks/hooks.json": {
            "hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"type": "command", "command": ":"}]}]}
        },
    }
    assert measure(tree(files)).alarms() == alarms


@pytest.mark.parametrize(
    ("dead", "live", "command", "severity"),
    [
        ("MultiEdit", "Edit", "true", "note"),
        ("MultiEdit", "Edit", "false", "error"),
        ("MultiEdit", "Bash", "true", "error"),
        ("bash", "Edit", "true", "error"),
    ],
)
def test_a_dead_matcher_beside_a_live_one_for_the_same_tool_is_no_fault(tree, measure, dead, live, command, severity):
    groups = [
        {"matcher": m, "hooks": [{"type": "command", "command": c}]} for m, c in ((dead, "true"), (live, command))
    ]
    plugin = tree({".claude-plugin/plugin.json": {"name": "p"}, "hooks/hooks.json": {"hooks": {"PostToolUse": groups}}})
    assert {each["severity"] for each in measure(plugin).findings() if each["id"] == "matcher-dead"} == {severity}


@pytest.mark.parametrize(
    ("target", "wrapped", "lost"),
    [
        ("claude_code", False, False),
        ("claude_code", True, True),
        ("codex_cli", False, True),
        ("codex_cli", True, False),
    ],
)
def test_hooks_in_a_manifest_load_only_in_the_form_that_the_client_reads(tree, measure, target, wrapped, lost):
    declared = hooks(target) if wrapped else hooks(target)["hooks"]
    plugin = tree({".claude-plugin/plugin.json": {"name": "p", "hooks": declared}})
    assert ("hooks-wrapper" in {each["id"] for each in measure(plugin, target=target).findings()}) is lost
