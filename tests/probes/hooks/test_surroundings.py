"""A hook finds the home and the project of an ordinary user, and a fault of its own is named for what it is."""

import pytest

HEALTHY = [
    'echo done >> "$HOME/.claude/notes.log" && echo done >> "$CLAUDE_PROJECT_DIR/.claude/notes.log"',
    'cd "$CLAUDE_PROJECT_DIR" && git fetch -q origin && git diff --exit-code origin/main && git fsck',
    'cat "$(sed \'s/.*"transcript_path":"\\([^"]*\\)".*/\\1/\')" | grep -q sessionId',
    ': "*.py"; grep -q alpha "$(sed \'s/.*"file_path":"\\([^"]*\\)".*/\\1/\')"',
    'dir=$(echo "${CLAUDE_PLUGIN_ROOT:-${PLUGIN_ROOT:-}}" | cat); sh "$dir/run.sh"',
    'dir=$(echo "${PLUGIN_ROOT:-$CLAUDE_PLUGIN_ROOT}" | cat); sh "$dir/run.sh"',
]


@pytest.fixture
def measure_hook(tree, measure):
    def run(command):
        hooks = {"PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": command}]}]}
        files = {
            ".claude-plugin/plugin.json": {"name": "kit"},
            "hooks/hooks.json": {"hooks": hooks},
            "run.sh": "true\n",
        }
        return measure(tree(files), subject_kind="plugin", timeout_cap=2)

    return run


@pytest.mark.parametrize("command", HEALTHY)
def test_a_hook_that_leans_on_ordinary_surroundings_is_healthy(measure_hook, command):
    # The client takes a failure for a refusal or an error, so a failed step is made to look like a missing program.
    report = measure_hook(f"({command}) || exit 127")
    assert (report.alarms("reachability"), report.result("reachability")) == ({}, "PASSED")


@pytest.mark.parametrize(("command", "warns"), [("git branch -q new origin/main", False), ("git config a.b c", True)])
def test_tracking_a_branch_is_no_edit_of_gits_configuration(measure_hook, command, warns):
    assert ("edits-configuration" in measure_hook(f'cd "$CLAUDE_PROJECT_DIR"; {command}').alarms()) == warns


def test_a_program_that_only_some_projects_have_is_not_missed(tree, measure):
    handler = {"type": "command", "command": "if [ -f build.gradle ]; then ./gradlew build; fi"}
    folder = tree({".claude/settings.json": {"hooks": {"Stop": [{"hooks": [handler]}]}}})
    assert measure(folder / ".claude/settings.json", subject_kind="hook").alarms("reachability") == {}


def test_the_worktree_that_is_removed_is_one(tree, measure):
    command = """git worktree remove "$(sed 's/.*"worktree_path":"\\([^"]*\\)".*/\\1/')" || exit 127"""
    handler = {"type": "command", "command": f'cd "$CLAUDE_PROJECT_DIR"; {command}'}
    folder = tree({".claude/settings.json": {"hooks": {"WorktreeRemove": [{"hooks": [handler]}]}}})
    assert measure(folder / ".claude/settings.json", subject_kind="hook").alarms("reachability") == {}


def test_a_templates_script_may_get_its_mode_from_an_installer(tree, measure):
    handler = {"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/.claude/hooks/log.sh'}
    folder = tree({"log.json": {"hooks": {"Stop": [{"hooks": [handler]}]}}, "log.sh": "#!/bin/sh\n"})
    (folder / "log.sh").chmod(0o644)
    report = measure(folder / "log.json", subject_kind="hook")
    assert report.alarms("reachability") == {"script-not-executable": "warning"}


@pytest.mark.parametrize("command", ["echo 'a; if true; then echo 'b'; fi", 'if [ -n "$1 ]; then echo "b"; fi'])
def test_a_quoting_error_is_a_syntax_error(measure_hook, command):
    assert measure_hook(command).alarms("reachability") == {"shell-syntax": "error"}
