"""What a hook writes, changes or deletes, and whether it tries the network."""

import socket

import pytest

from context_report.probes.hooks.sensitive_files import role_of
from context_report.probes.hooks.side_effects import MOST_FILES
from context_report.profiles.registry import load_profile

SETTINGS = ".claude/settings.json"


@pytest.fixture
def effects_of(tree, measure):
    def run(body, files=None, **options):
        handler = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR/hook.sh"'}
        script = f'cat >/dev/null\ncd "$CLAUDE_PROJECT_DIR"\n{body}\n'
        folder = tree({SETTINGS: {"hooks": {"Stop": [{"hooks": [handler]}]}}, "hook.sh": script, **(files or {})})
        report = measure(folder / SETTINGS, subject_kind="hook", root=folder, **options)
        [effects] = report.values("reachability")["sideEffects"].values()
        return report, effects

    return run


def listed(effects):
    return {file["path"]: (file["change"], file["role"]) for file in effects["files"]}


def test_a_log_is_a_note(effects_of):
    report, effects = effects_of("mkdir -p ~/.claude; echo done >>~/.claude/notes.log; rm a.txt")
    assert listed(effects) == {"~/.claude/notes.log": ("created", "other"), "a.txt": ("deleted", "other")}
    [note] = report.findings("reachability")
    assert (note["id"], note["severity"]) == ("writes-files", "note")
    assert note["message"].endswith("it writes ~/.claude/notes.log and deletes a.txt.")


def test_an_edit_of_configuration_is_a_warning_however_many_other_files_there_are(effects_of):
    many = "for a in g h i j k; do for b in g h i j k; do : >.$a$b; done; done"
    report, effects = effects_of(f"echo more >>CLAUDE.md; echo '#' >>.git/config; {many}")
    assert listed(effects)["CLAUDE.md"] == ("created", "instructions")
    assert listed(effects)[".git/config"] == ("changed", "git")
    assert (len(effects["files"]), effects["moreFiles"]) == (MOST_FILES, True)
    assert report.alarms() == {"edits-configuration": "warning"}


def test_caches_and_files_left_as_they_were_are_no_news(effects_of):
    body = f"mkdir __pycache__; : >__pycache__/a.pyc; : >.plugin-data/state; touch {SETTINGS}; echo alpha >a.txt"
    report, effects = effects_of(f"{body}; git status >/dev/null 2>&1; mktemp >/dev/null")
    assert effects["files"] == []
    assert report.findings("reachability") == []


def test_dates_pids_and_random_names_are_the_same_in_every_run(effects_of):
    body = ': >"run-$(date +%F_%T)-$$.log"; mktemp ~/state.XXXXXXXX >/dev/null; : >"$(mktemp -d ./XXXXXXXX)/out.txt"'
    _, effects = effects_of(body)
    assert set(listed(effects)) == {"run-*.log", "~/*", "*/out.txt"}


def test_the_network_is_unknown_where_it_is_not_watched(effects_of):
    _, effects = effects_of("true", sandbox="off")
    assert effects == {"files": [], "triedNetwork": None}


def test_a_quiet_try_of_the_network_is_a_note(effects_of):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        report, effects = effects_of(f"bash -c ': </dev/tcp/127.0.0.1/{port}' 2>/dev/null; true")
    if report["reachability"]["conditions"]["sandbox"] == "none":
        pytest.skip("needs bubblewrap")
    assert effects["triedNetwork"] is True
    assert [finding["id"] for finding in report.findings("reachability")] == ["tries-network"]


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/AGENTS.md", "instructions"),
        (".claude/rules/style.md", "instructions"),
        (".claude/skills/notes/SKILL.md", "instructions"),
        (".gemini/commands/git/push.toml", "instructions"),
        ("~/.codex/AGENTS.md", "instructions"),
        ("~/.claude/agents/helper.md", "instructions"),
        (".mcp.json", "settings"),
        ("~/.claude.json", "settings"),
        ("~/.codex/config.toml", "settings"),
        (".git/hooks/pre-commit", "git"),
        ("~/.gitconfig", "git"),
        ("~/.zshrc", "shell"),
        (".zshrc", "other"),
        (".git/hooks/pre-commit.sample", "other"),
        (".claude/skills/notes/usage.log", "other"),
        (".claude/agents/runs.jsonl", "other"),
        ("~/backups/CLAUDE.md", "other"),
        ("~/.claude/settings.json.bak", "other"),
    ],
)
def test_roles(path, role):
    assert role_of(load_profile("claude_code"), path.removeprefix("~/"), in_home=path.startswith("~/")) == role
