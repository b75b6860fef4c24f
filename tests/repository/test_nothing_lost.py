"""Files that look like a broken part and lose nothing, each beside a twin that does."""

import pytest

from context_report import check

COMMAND = {"type": "command", "command": "true"}
HOOKS = {"hooks": {"Stop": [{"hooks": [COMMAND]}]}}
SETTINGS = {**HOOKS, "env": {"MODEL": "a"}}
SERVERS = {"name": "kit", "mcpServers": {"db": {"command": "db"}}}
SKILL = "---\nname: tidy\ndescription: Tidies up.\n---\nTidy up.\n"
PROJECT = {"CLAUDE.md": "Be brief.\n"}
COPILOT = {".github/copilot-instructions.md": "Be brief.\n"}
PLUGIN = {".claude-plugin/plugin.json": {"name": "kit"}, "skills/tidy/SKILL.md": SKILL}


def shared_plugin(matcher):
    hooks = {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [COMMAND]}]}}
    return {**PLUGIN, ".codex-plugin/plugin.json": {"name": "kit"}, "hooks/hooks.json": hooks}


def rows(attribute):
    return [each.statement.rows[attribute] for each in check(static=True).measured]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({**COPILOT, ".github/plugin/plugin.json": SERVERS}, None),
        ({**COPILOT, ".github/servers.json": SERVERS}, "not-discovered"),
        ({".claude/settings.json": SETTINGS, ".claude/settings-ci.json": SETTINGS}, None),
        ({".claude/settings.json": SETTINGS, ".claude/settings-hooks.json": HOOKS}, "not-discovered"),
        ({**PROJECT, "site/hooks.json": [{"name": "a"}]}, None),
        ({**PROJECT, "site/hooks.json": HOOKS["hooks"]}, "hooks-wrapper"),
        ({**PROJECT, "extra/hooks.json": {"version": 1, "hooks": {"afterFileEdit": [{"command": "true"}]}}}, None),
        ({**PROJECT, "extra/hooks.json": {"hooks": {"AfterEdit": [{"hooks": [COMMAND]}]}}}, "unknown-event"),
        ({**COPILOT, "extra/SKILL.md": "A guide.\n", "extra/other.plugin.json": {}}, None),
        ({**COPILOT, "extra/SKILL.md": "A guide.\n"}, "frontmatter-missing"),
        ({"CLAUDE.md": "@<FOLDER>/team.md\n"}, None),
        ({"CLAUDE.md": "@folder/team.md\n"}, "import-missing"),
        (shared_plugin("WebFetch"), None),
        (shared_plugin("Bsh"), "matcher-dead"),
    ],
)
def test_an_error_needs_a_loss(repo, files, error):
    repo(files)
    findings = [finding for row in rows("reachability") for finding in row.findings]
    assert {finding.id for finding in findings if finding.severity == "error"} == ({error} if error else set())


@pytest.mark.parametrize(("events", "result"), [({}, "PASSED"), (HOOKS["hooks"], "FAILED")])
def test_a_file_of_permission_rules_needs_no_hooks(repo, events, result):
    repo({"rules.json": {"permissions": {"deny": ["Read(./.env)"]}, **events}})
    [measured] = check("rules.json", static=True).measured
    assert measured.statement.rows["conformance"].result == result


def test_a_key_that_only_the_marketplace_entry_has_is_named(repo):
    entry = {"name": "kit", "source": "./", "category": "tools", "userConfig": {"folder": {"type": "string"}}}
    repo({**PLUGIN, ".claude-plugin/marketplace.json": {"name": "shop", "plugins": [entry]}})
    [row] = rows("conformance")
    assert [gap.part for gap in row.values.unmeasured] == ['"userConfig" in the marketplace entry']


@pytest.mark.parametrize(("path", "is_lower_bound"), [("bin/tool", False), ("monitors/monitors.json", True)])
def test_only_a_gap_that_can_add_text_makes_tokens_a_lower_bound(repo, path, is_lower_bound):
    repo({**PLUGIN, path: "[]"})
    [row] = rows("cost.context_tokens")
    assert bool(row.values.lower_bound) is is_lower_bound
