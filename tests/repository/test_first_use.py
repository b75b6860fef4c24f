import json

import pytest

from context_report import check, diff

SKILL = "---\nname: tidy\ndescription: Tidies up.\n---\nTidy up.\n"
HOOK = {"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}/guard.sh"'}
HOOKS = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [HOOK]}]}}
PLUGIN = {"a/.claude-plugin/plugin.json": {"name": "a"}, "a/skills/tidy/SKILL.md": SKILL}
GUARDED = {**PLUGIN, "a/hooks/hooks.json": HOOKS, "a/guard.sh": "#!/bin/sh\nexit 0\n"}
SHOP = {"name": "shop", "plugins": [{"name": "a", "source": "./a"}, {"name": "gone", "source": "./gone"}]}


def measured(result):
    return [(each.path, each.kind, each.target) for each in result.measured]


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({"app/.opencode/skills/tidy/SKILL.md": SKILL}, "opencode"),
        ({"app/opencode.json": {"mcp": {}}}, "opencode"),
        ({"app/.github/copilot-instructions.md": "Be brief."}, "copilot"),
        ({"app/.claude/rules/style.md": "Be brief."}, "claude_code"),
    ],
)
def test_any_configuration_makes_a_subfolder_a_project(repo, files, target):
    repo({**files, "other/.vscode/settings.json": {}})
    assert measured(check(static=True)) == [("app", "project", target)]


def test_hooks_that_no_client_reads_are_found_with_no_other_configuration(repo, cli):
    repo({".claude/hooks.json": HOOKS})
    code, out, _ = cli("check", "--static")
    assert (code, "not-discovered" in out) == (1, True)


def test_skills_in_a_hidden_folder_are_named(repo):
    repo({**PLUGIN, "library/.curated/tidy/SKILL.md": SKILL})
    assert [each.path for each in check(static=True).passed_over] == ["library/.curated"]
    assert measured(check("library/.curated")) == [("library/.curated/tidy", "skill", "claude_code")]


def test_a_marketplace_in_a_subfolder_is_read(repo):
    repo({f"shop/{path}": content for path, content in {**PLUGIN, ".claude-plugin/marketplace.json": SHOP}.items()})
    result = check(static=True)
    assert measured(result) == [("shop/a", "plugin", "claude_code")]
    assert [finding.path for finding in result.findings] == ["shop/.claude-plugin/marketplace.json"]


def test_a_broken_marketplace_is_in_every_format_and_can_be_waived(repo, cli):
    root = repo(PLUGIN)
    before = check().to_dict()
    (root / "marketplace.json").write_text(json.dumps(SHOP))
    after = check().to_dict()
    assert [finding["id"] for finding in after["findings"]] == ["marketplace-invalid"]
    assert diff(before, after).exit_code() == 1
    assert "marketplace-invalid" in cli("check", "--format", "html")[1]
    (root / "context-report.toml").write_text('[[waive]]\nid = "marketplace-invalid"\nreason = "It is built."\n')
    code, out, _ = cli("check")
    assert (code, "Waived: marketplace-invalid. It is built." in out) == (0, True)


@pytest.mark.parametrize("path", ["a/.claude-plugin", "a/.claude-plugin/plugin.json", "a/hooks", "a/hooks/hooks.json"])
def test_a_plugin_s_manifest_or_hooks_stand_for_the_plugin(repo, path):
    repo(GUARDED)
    assert measured(check(path, static=True)) == [("a", "plugin", "claude_code")]


def test_a_named_folder_may_link_out_of_the_repository(repo, tree):
    elsewhere = tree({"tidy/SKILL.md": SKILL}, "elsewhere")
    (repo(PLUGIN) / "tidy").symlink_to(elsewhere / "tidy")
    assert [check(path).exit_code() for path in ("tidy", "tidy/SKILL.md")] == [0, 0]


def test_a_skill_that_is_linked_for_several_clients_is_one_part(repo):
    root = repo({".agents/skills/tidy/SKILL.md": SKILL, ".claude/settings.json": {}, ".cursor/mcp.json": {}})
    for client in (".claude", ".cursor"):
        (root / client / "skills").symlink_to("../.agents/skills")
    screen = repr(check(static=True, targets=["claude", "cursor"]))
    assert (screen.count("1 of 1"), "does not get" in screen) == (2, False)


def test_a_server_that_the_settings_turn_off_is_not_judged(repo):
    root = repo({".mcp.json": {"mcpServers": {"old": {"command": "./gone.sh"}}}, ".claude/settings.json": {}})
    assert check(static=True).exit_code() == 1
    (root / ".claude/settings.local.json").write_text('{"disabledMcpjsonServers": ["old"]}')
    result = check(static=True)
    assert result.exit_code() != 1
    assert any(each.part == "old" and "disabledMcpjsonServers" in each.reason for each in result.not_measured)


def test_live_is_offered_only_where_it_can_work(repo, monkeypatch):
    repo(PLUGIN)
    result = check()
    monkeypatch.setattr("context_report.sandbox.choice.bubblewrap_problem", lambda: None)
    monkeypatch.setattr("shutil.which", lambda name: None)
    assert "--live" not in repr(result)
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert "Next: context-report check --live" in repr(result)
    monkeypatch.setattr("context_report.sandbox.choice.bubblewrap_problem", lambda: "This is Windows.")
    assert "--live" not in repr(result)


def test_after_static_the_next_command_runs_nothing_without_saying_so(repo):
    root = repo(GUARDED)
    (root / "a/guard.sh").chmod(0o644)
    assert "Next: context-report check --static --fix\n" in repr(check(static=True))
    (root / "a/guard.sh").chmod(0o755)
    assert "also runs the hooks and servers" in repr(check(static=True))


def test_a_remote_server_is_not_a_case_for_prefetch(repo):
    repo({".mcp.json": {"mcpServers": {"far": {"type": "http", "url": "https://example.invalid/mcp"}}}})
    assert "Next: context-report check --network" in repr(check())


def test_a_loose_server_is_measured_only_for_clients_that_read_its_file(repo):
    repo({"opencode.json": {"mcp": {}}, "server/.mcp.json": {"mcpServers": {"s": {"command": "true"}}}})
    assert [each.target for each in check(static=True).measured if each.path == "server"] == ["claude_code"]
