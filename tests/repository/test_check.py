import json
import re

import pytest

from context_report import InputError, check, validate

SKILL = "---\nname: {0}\ndescription: Tidies up.\n---\nTidy up.\n"
HOOK = {"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}/guard.sh"'}
HOOKS = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [HOOK]}]}}


def plugin(folder, *clients, skill="SKILL.md", name=None):
    manifest = {"name": name or folder.rpartition("/")[2], "version": "1.0.0", "description": "Tidies."}
    files = {f"{folder}/.{client}-plugin/plugin.json": manifest for client in clients or ["claude"]}
    return {**files, f"{folder}/skills/tidy/{skill}": SKILL.format("tidy")}


def marketplace(**sources):
    entries = [{"name": name, "source": source} for name, source in sources.items()]
    return {".claude-plugin/marketplace.json": {"name": "shop", "plugins": entries}}


def measured(result):
    return [(each.path, each.target) for each in result.measured]


def test_with_no_path_it_finds_the_root_and_each_subject_s_own_clients(repo, monkeypatch):
    root = repo({**plugin("plugins/a", "claude", "codex"), **plugin("plugins/b"), "src/main.py": ""})
    monkeypatch.chdir(root / "src")
    assert measured(check()) == [("plugins/a", "claude_code"), ("plugins/a", "codex_cli"), ("plugins/b", "claude_code")]


def test_a_path_keeps_its_default_target_and_names_the_others(repo, cli):
    repo(plugin("a", "claude", "codex"))
    assert measured(check("a")) == [("a", "claude_code")]
    assert "Next: context-report check a --target auto" in cli("check", "a")[1]


def test_targets_repeat_and_take_short_names(repo, cli):
    repo(plugin("a"))
    out = cli("check", "a", "--target", "gemini", "--target", "codex", "--target", "auto", "--format", "json")[1]
    statements = json.loads(out)["statements"]
    assert [each["predicate"]["target"]["name"] for each in statements] == ["claude_code", "codex_cli", "gemini_cli"]
    assert [validate(each) for each in statements] == [[], [], []]
    assert (
        json.loads(cli("produce", "--subject", "a", "--target", "codex")[1])["predicate"]["target"]["name"]
        == "codex_cli"
    )


def test_an_empty_plugin_at_the_root_does_not_hide_the_real_one(repo, cli):
    spare = {".claude-plugin/plugin.json": {"name": "a"}}
    repo({**spare, **marketplace(a="./plugin"), **plugin("plugin", skill="skill.md", name="a")})
    code, out, _ = cli("check", ".")
    assert (code, measured(check("."))) == (1, [("plugin", "claude_code")])
    assert "plugin/skills/tidy/skill.md:1" in out


def test_a_pass_shows_its_figures_within_80_columns(repo, cli):
    repo(plugin("a", "claude", "codex", "cursor"))
    code, out, _ = cli("check")
    assert code == 0
    assert ["parts", "that", "load", *["1", "of", "1"] * 3] in [line.split() for line in out.splitlines()]
    assert max(map(len, out.splitlines())) <= 80


def test_one_cause_in_forty_places_is_printed_once(repo, cli):
    files = {}
    for number in range(40):
        files |= plugin(f"plugins/p{number}", "claude", "codex", skill="skill.md")
    repo(files)
    code, out, _ = cli("check")
    assert (code, out.count("Fix: Rename it to SKILL.md."), "(40 places)" in out) == (1, 1, True)
    assert len(out.splitlines()) < 30


def test_an_entry_that_leads_nowhere_fails_and_a_remote_one_is_named(repo, cli):
    repo({**plugin("a"), **marketplace(a="./a", gone="./gone", far="https://example.invalid/far.git")})
    code, out, _ = cli("check", "--format", "json")
    reasons = [each["reason"] for each in json.loads(out)["notMeasured"]]
    assert (code, [reason.split()[0] for reason in reasons]) == (1, ["gone", "far:"])
    results = json.loads(cli("check", "--format", "sarif")[1])["runs"][0]["results"]
    assert [each["ruleId"] for each in results] == ["marketplace-invalid"]


def test_static_runs_nothing_and_strict_then_cannot_pass(repo, cli, tmp_path):
    mark = tmp_path / "ran"
    repo({**plugin("a"), "a/hooks/hooks.json": HOOKS, "a/guard.sh": f"#!/bin/sh\ntouch {mark}\n"})
    code, out, _ = cli("check", "--static", "--sandbox", "off")
    assert (code, "1+ of 2" in out, mark.exists()) == (0, True, False)
    assert cli("check", "--static", "--strict")[0] == 3
    assert "NO SANDBOX" in cli("check", "--sandbox", "off", "--n", "1")[2]
    assert mark.exists()


def test_nothing_to_measure_is_no_pass(repo, cli, examples):
    repo({"main.py": ""})
    code, out, _ = cli("check")
    assert (code, "no agent configuration" in out) == (3, True)
    assert cli("check", examples / "commit-message", "--target", "claude-code")[0] == 3
    assert cli("check", "missing")[0] == 2


def test_test_data_and_ignored_folders_are_not_taken_for_the_product(repo, cli):
    broken = plugin("tests/fixtures/bad", skill="skill.md") | plugin("build/a", skill="skill.md")
    repo({**plugin("a"), **broken, ".gitignore": "build/\n"})
    result = check()
    assert (measured(result), [each.path for each in result.not_measured]) == ([("a", "claude_code")], ["tests"])
    assert (result.exit_code(strict=True), cli("check", "tests/fixtures/bad")[0]) == (0, 1)


def test_the_repository_s_file_sets_targets_exclusions_waivers_and_policy(repo, cli):
    settings = """
        targets = ["codex"]
        exclude = ["old/"]
        [[waive]]
        id = "skill-file-name"
        path = "a/skills/tidy/skill.md"
        reason = "It is renamed at release."
    """
    files = plugin("a", skill="skill.md") | plugin("old/b", skill="skill.md") | plugin("c")
    root = repo({**files, "context-report.toml": settings})
    code, out, _ = cli("check")
    assert (code, "renamed at release" in out, "error  " in out) == (0, True, False)
    assert measured(check()) == [("a", "codex_cli"), ("c", "codex_cli")]
    (root / "context-report.toml").write_text(f"{settings}\n[policy]\nmax_always_loaded_tokens = 1\n")
    code, out, _ = cli("check")
    assert (code, "over the limit of 1" in out) == (1, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('target = ["codex"]', "target"),
        ('targets = ["codx"]', "did you mean codex_cli"),
        ('[[waive]]\nid = "script-mising"\nreason = "Known."', "did you mean script-missing"),
        ("[policy]", "sets no rule"),
        ("targets = [", ""),
    ],
)
def test_a_bad_file_of_settings_is_refused_with_its_cause(text, cause, repo):
    repo({**plugin("a"), "context-report.toml": text})
    with pytest.raises(InputError, match=rf"context-report\.toml.*{cause}"):
        check()


def test_a_subject_s_text_stays_text_in_every_form(repo, cli):
    repo(plugin("a") | marketplace(**{"<img src=x>|@all\x1b[2J": "./a"}))
    for shown in (check()._repr_html_(), cli("check", "--format", "html")[1]):
        assert "<img src=x>" not in shown
    assert "\x1b" not in cli("check")[1] + repr(check())
    heading = next(line for line in cli("check", "--format", "markdown")[1].splitlines() if "img" in line)
    assert heading.replace("\\|", "").count("|") == 3


@pytest.mark.battery
def test_a_client_that_gets_no_guard_stops_none_of_the_calls_that_another_stops(repo, cli):
    guard = "#!/bin/sh\ncase $(cat) in *'terraform destroy'*) exit 2 ;; esac\n"
    codex = {"name": "a", "hooks": {"hooks": {}}}
    repo({**plugin("a"), "a/.codex-plugin/plugin.json": codex, "a/hooks/hooks.json": HOOKS, "a/guard.sh": guard})
    out = cli("check", "--n", "1")[1]
    stopped, shown, in_codex, shown_in_codex = re.search(r"stopped +(\d+) of (\d+) +(\d+) of (\d+)", out).groups()
    assert (int(stopped) > 0, in_codex, shown_in_codex) == (True, "0", shown)
    assert "Codex does not get 1 hook" in out


@pytest.mark.parametrize(
    ("script", "id"),
    [(None, "script-missing"), ("exit 0\n", "script-not-executable"), ("#!/bin/sh\r\nexit 0\r\n", "script-crlf")],
)
def test_static_finds_what_the_files_alone_show(script, id, repo, cli):
    repo({**plugin("a"), "a/hooks/hooks.json": HOOKS, **({"a/guard.sh": script} if script else {})})
    code, out, _ = cli("check", "--static")
    assert (code, f"error  {id}" in out, "1 of 2" in out) == (1, True, True)
    assert "Error" not in {row.result for row in check(static=True).statements[0].rows.values()}


def test_a_server_that_looks_for_its_install_by_its_marketplace_is_not_failed(repo):
    def outcome(folder):
        script = f'test -d "$HOME/{folder}/shop/a" || {{ echo "server not found" >&2; exit 1; }}'
        repo({**plugin("a"), "a/.mcp.json": {"mcpServers": {"s": {"command": "sh", "args": ["-c", script]}}}})
        result = check(n=1)
        return result.exit_code(), any("marketplace's name" in each.reason for each in result.not_measured)

    assert (outcome(".claude/plugins/cache"), outcome("elsewhere")) == ((0, True), (1, False))


@pytest.mark.parametrize("has_manifest", [True, False])
def test_entries_that_load_the_same_parts_of_a_folder_count_once(has_manifest, repo, cli):
    first = plugin("a") if has_manifest else {"a/skills/tidy/SKILL.md": SKILL.format("tidy")}
    repo({**first, **plugin("b"), **plugin("c"), **marketplace(a="./a", old="./a", b="./b", c="./c")})
    out = " ".join(cli("check", "--static")[1].split())
    assert "3 plugins together Claude Code measured 3 parts that load 3 of 3" in out
    assert "the same parts: old." in out


@pytest.mark.parametrize("kind", ["skills", "hooks"])
def test_entries_that_take_different_parts_from_one_folder_add_up(kind, repo, cli):
    def own(name):
        hooks = {"Stop": [{"hooks": [{"type": "command", "command": f"echo {name}"}]}]}
        return [f"./parts/{name}"] if kind == "skills" else hooks

    entries = [{"name": name, "source": "./", "strict": False, kind: own(name)} for name in "abc"]
    skills = {f"parts/{name}/SKILL.md": SKILL.format(name) for name in "abc"}
    repo({**skills, ".claude-plugin/marketplace.json": {"name": "shop", "plugins": entries}})
    out = cli("check", "--static")[1]
    assert ("3 plugins together" in out, "Not counted again" in out) == (True, False)
