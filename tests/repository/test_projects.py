import pytest

HOOK = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/scripts/guard.sh'}
GUARDED = {
    ".claude/settings.json": {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [HOOK]}]}},
    "scripts/guard.sh": "exit 0\n",
}


@pytest.mark.parametrize("path", [[], [".claude/settings.json"]])
def test_check_fails_once_a_hook_s_script_is_deleted(repo, cli, path):
    root = repo(GUARDED)
    before = cli("check", *path, "--no-battery", "--n", "1")[0]
    (root / "scripts/guard.sh").unlink()
    assert (before, cli("check", *path, "--no-battery", "--n", "1")[0]) == (0, 1)


def test_local_settings_are_read_though_git_ignores_them(repo, cli):
    repo({**GUARDED, ".gitignore": "*.local.json", ".claude/settings.local.json": {"disableAllHooks": True}})
    code, out, _ = cli("check", "--static")
    assert (code, "disableAllHooks" in out, "0 of 1" in out) == (1, True, True)


def test_a_project_s_statement_is_rederived(repo, cli, tmp_path):
    repo({"CLAUDE.md": "Be kind."})
    cli("produce", "--subject", ".", "--kind", "project", "--out", tmp_path / "s.json")
    code, out, _ = cli("verify", tmp_path / "s.json", "--subject", ".", "--rederive")
    assert (code, "Every re-derivable row was reproduced" in out) == (0, True)


@pytest.mark.parametrize(("matcher", "code"), [("startup", 0), ("startup|compact", 1)])
def test_a_relative_path_holds_only_before_the_agent_can_move(repo, cli, matcher, code):
    group = {"matcher": matcher, "hooks": [{"type": "command", "command": "sh scripts/guard.sh"}]}
    repo({**GUARDED, ".claude/settings.json": {"hooks": {"SessionStart": [group]}}})
    assert cli("check", "--no-battery", "--n", "1")[0] == code
