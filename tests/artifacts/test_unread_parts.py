from dataclasses import replace

import pytest

from context_report import produce_statement
from context_report.artifacts.sample_project import copy_artifact

CLAUDE = ".claude-plugin/plugin.json"
CODEX = ".codex-plugin/plugin.json"
NAMED = {"name": "kit", "version": "1.0.0"}
OPEN = {**NAMED, "$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"}
TEXT = "---\nname: notes\ndescription: Write notes.\n---\nBody.\n"
SKILL = {"skills/notes/SKILL.md": TEXT}
SETTINGS = "skills/notes/agents/openai.yaml"
OPTION = {"type": "string", "title": "Folder", "description": "Where notes are."}


@pytest.mark.parametrize(
    ("target", "files", "parts"),
    [
        ("claude_code", {CLAUDE: {**NAMED, "license": "MIT", "userConfig": {"folder": OPTION}}}, []),
        ("claude_code", {CLAUDE: {**NAMED, "novelty": "./new"}}, [f'"novelty" in {CLAUDE}']),
        ("claude_code", {"bin/tool": "", "monitors/monitors.json": []}, ["bin", "monitors/monitors.json"]),
        ("codex_cli", {CODEX: {**NAMED, "apps": "./.app.json"}, ".app.json": {}}, [".app.json"]),
        ("codex_cli", {CODEX: NAMED, SETTINGS: "dependencies:\n  tools: [db]\n"}, [SETTINGS]),
        ("codex_cli", {CODEX: NAMED, ".mcp.json": {"db": {"command": "db", "enabled": False}}}, ["db"]),
        ("copilot", {"plugin.json": OPEN, "com.github.copilot/agents/a.md": TEXT}, []),
        ("copilot", {"plugin.json": OPEN, "com.github.copilot/new/a.md": TEXT}, ["com.github.copilot/new"]),
        ("gemini_cli", {"gemini-extension.json": NAMED, "policies/deny.toml": ""}, ["policies"]),
    ],
)
def test_what_no_reader_takes_is_a_gap(read, target, files, parts):
    reading = read({**SKILL, **files}, target=target)
    assert ([gap.part for gap in reading.artifact.gaps], reading.alarms) == (parts, {})
    assert not reading.artifact.servers


def test_a_plugin_with_nothing_measured_does_not_pass(tree):
    statement = produce_statement(subject=tree({CODEX: NAMED, ".app.json": {}}), target="codex_cli")
    rows = {row["attribute"]: row["result"] for row in statement["predicate"]["attributes"]}
    assert (rows["reachability"], rows["cost.context_tokens"]) == ("NotAvailable", "NotAvailable")


def test_an_unknown_key_in_a_strict_entry_drops_the_plugin(twins):
    broken = {**SKILL, CLAUDE: {**NAMED, "userConfig": {"folder": {**OPTION, "placeholder": "notes"}}}}
    fixed = {**SKILL, CLAUDE: {**NAMED, "userConfig": {"folder": {**OPTION, "default": "notes"}}}}
    twins(broken, fixed, "error manifest-invalid", "placeholder")


def test_an_unknown_key_drops_a_codex_agent(twins):
    path, agent = ".codex/agents/critic.toml", 'name = "a"\ndescription = "b"\ndeveloper_instructions = "c"\n'
    broken, fixed = {path: agent + 'colour = "red"'}, {path: agent + 'sandbox_mode = "read-only"'}
    twins(broken, fixed, "error frontmatter-key", "colour", "subagent", "codex_cli", path)


@pytest.mark.parametrize(
    ("settings", "status", "alarms"),
    [
        ("policy:\n  allow_implicit_invocation: false\n", "unlisted", {}),
        ("interface:\n  display_name: Notes\n", "listed", {}),
        ("policy: [", "listed", {"skill-settings-invalid": "warning"}),
    ],
)
def test_a_skills_settings_decide_whether_it_is_listed(read, settings, status, alarms):
    reading = read({CODEX: NAMED, **SKILL, SETTINGS: settings}, target="codex_cli")
    assert (reading.statuses, reading.alarms) == ({"skills/notes/SKILL.md": status}, alarms)
    assert not reading.artifact.gaps


def test_listed_parts_are_taken_from_the_repository(read, tmp_path):
    listed = {"skills": ["./skills/notes/"], "agents": ["./com.github.copilot/agents/critic.md"]}
    files = {
        "plugins/kit/plugin.json": {**OPEN, "extensions": {"org.example": listed}},
        "com.github.copilot/agents/critic.agent.md": TEXT,
        "skills/other/SKILL.md": TEXT,
        **SKILL,
    }
    reading = read(files, target="copilot", subject="plugins/kit", rooted=True)
    artifact = reading.artifact
    assert reading.statuses == {"skills/notes/SKILL.md": "listed", "com.github.copilot/agents/critic.md": "listed"}
    assert (reading.alarms, artifact.gaps) == ({}, ())
    assert "../../skills/notes" in artifact.source.imports
    assert not any(path.startswith("skills") for path in (*artifact.source.imports, *artifact.source.listings))
    copy_artifact(replace(artifact, shipped=["."]), tmp_path / "copy", tmp_path, ())
    assert (tmp_path / "copy/skills/notes/SKILL.md").read_text() == TEXT


def test_language_servers_are_strict_in_a_map_and_in_a_list(twins):
    server = {"command": "gopls", "extensionToLanguage": {".go": "go"}}
    broken = {**SKILL, CLAUDE: {**NAMED, "lspServers": {"go": {**server, "loggingConfig": {}}}}}
    fixed = {**SKILL, CLAUDE: {**NAMED, "lspServers": [{"go": server}]}}
    twins(broken, fixed, "error manifest-invalid", "loggingConfig")


def test_hooks_that_a_setting_turns_off_do_not_pass(twins):
    path, hooks = ".gemini/settings.json", {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}
    broken, fixed = ({path: {"hooks": hooks, "hooksConfig": {"enabled": enabled}}} for enabled in (False, True))
    twins(broken, fixed, "error hooks-ignored", "hooksConfig.enabled", "hook", "gemini_cli", path)
