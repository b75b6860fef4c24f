import json

import pytest

from context_report._util.errors import InputError
from context_report.profiles.targets import TARGETS

CLAUDE = ".claude-plugin/plugin.json"
MANIFESTS = {
    "claude_code": CLAUDE,
    "codex_cli": ".codex-plugin/plugin.json",
    "copilot": "plugin.json",
    "gemini_cli": "gemini-extension.json",
    "cursor": ".cursor-plugin/plugin.json",
}
OPEN_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
SKILL = "---\nname: notes\ndescription: Write notes.\n---\nBody.\n"
AGENT = "---\nname: critic\ndescription: Review diffs.\n---\nBody.\n"
COMMAND = "---\ndescription: Ship it.\n---\nBody.\n"
EVENTS = {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}
SERVERS = {"mcpServers": {"db": {"type": "http", "url": "https://example.com/mcp"}}}


def plugin(target="claude_code", files=None, **keys):
    manifest = {"name": "kit", "version": "1.0.0", **keys}
    return {MANIFESTS[target]: manifest, **({"skills/notes/SKILL.md": SKILL} if files is None else files)}


@pytest.mark.parametrize("target", MANIFESTS)
@pytest.mark.parametrize(
    ("manifest", "alarm", "cause"),
    [
        ('{"name": "kit", "version": "1",}', "error invalid-syntax", "not valid JSON"),
        ('{"version": "1"}', "error manifest-invalid", '"name" is missing'),
        ("[]", "error manifest-invalid", "not a JSON object"),
        ('{"name": "kit"}'.encode("utf-16"), "error bad-encoding", "UTF-16"),
    ],
)
def test_bad_manifest(twins, target, manifest, alarm, cause):
    twins({**plugin(target), MANIFESTS[target]: manifest}, plugin(target), alarm, cause, "plugin", target)


@pytest.mark.parametrize(
    ("target", "rejected"), [("claude_code", False), ("codex_cli", True), ("copilot", True), ("gemini_cli", True)]
)
def test_manifest_with_a_byte_order_mark(read, target, rejected):
    files = {**plugin(target), MANIFESTS[target]: '\ufeff{"name": "kit", "version": "1"}'}
    assert ("byte-order-mark" in read(files, target=target).alarms) is rejected


@pytest.mark.parametrize(
    ("broken", "fixed", "alarm", "cause"),
    [
        ({"name": "my kit"}, {}, "error manifest-invalid", "spaces"),
        ({"version": 1}, {"author": "Ann", "keywords": "a"}, "error manifest-invalid", '"version" is not a string'),
        ({"skills": "skills"}, {"skills": "./skills/"}, "error manifest-path", 'start with "./"'),
        ({"skills": "./skils"}, {"skills": ["./skills/notes"]}, "error manifest-path", "does not exist"),
        ({"skills": "./skills/notes/SKILL.md"}, {}, "error manifest-path", "is a file"),
        ({"skills": "./../x"}, {}, "error manifest-path", "leaves the plugin"),
        ({"agents": "./agents"}, {"agents": ["./agents/critic.md"]}, "error manifest-path", "not a .md file"),
        ({"hooks": "./hooks"}, {}, "error manifest-path", "not a .json file"),
        ({"mcpServers": ".mcp.json"}, {"mcpServers": "./.mcp.json"}, "error manifest-path", "whole plugin"),
        ({"hooks": "./hooks/hooks.json"}, {}, "warning hooks-declared-twice", "duplicate"),
        ({"hooks": {"hooks": EVENTS}}, {"hooks": EVENTS}, "error hooks-wrapper", "second"),
        ({"mcpServers": SERVERS}, SERVERS, "error manifest-invalid", "whole plugin"),
        ({"lspServers": {"go": {"command": "gopls"}}}, {}, "error manifest-invalid", "whole plugin"),
        (
            {"userConfig": {"key": {"type": "string"}}},
            {"userConfig": {"key": {"type": "string", "title": "Key", "description": "Yours."}}},
            "error manifest-invalid",
            "lacks title, description",
        ),
        ({"commands": []}, {"commands": "./commands"}, "warning not-discovered", "replaces the default"),
    ],
)
def test_manifest_keys(twins, broken, fixed, alarm, cause):
    files = {
        "skills/notes/SKILL.md": SKILL,
        "agents/critic.md": AGENT,
        "commands/ship.md": COMMAND,
        "hooks/hooks.json": {"hooks": EVENTS},
        ".mcp.json": SERVERS,
    }
    twins(plugin(files=files, **broken), plugin(files=files, **fixed), alarm, cause)


@pytest.mark.parametrize(
    ("target", "wrong", "right", "content", "cause"),
    [
        ("claude_code", ".claude-plugin/skills/notes/SKILL.md", "skills/notes/SKILL.md", SKILL, "only the manifest"),
        ("claude_code", ".claude-plugin/commands/ship.md", "commands/ship.md", COMMAND, "only the manifest"),
        ("claude_code", ".claude-plugin/hooks.json", "hooks/hooks.json", {"hooks": EVENTS}, "only the manifest"),
        ("claude_code", "hooks.json", "hooks/hooks.json", {"hooks": EVENTS}, "hooks/hooks.json"),
        ("claude_code", "mcp.json", ".mcp.json", SERVERS, ".mcp.json"),
        ("claude_code", "skills/notes.md", "skills/notes/SKILL.md", COMMAND, "folder of its own"),
        ("claude_code", "skills/notes/README.md", "skills/notes/SKILL.md", SKILL, "SKILL.md"),
        ("claude_code", "skills/a/notes/SKILL.md", "skills/notes/SKILL.md", SKILL, "nested too deep"),
        ("claude_code", "agent/critic.md", "agents/critic.md", AGENT, "Move it to agents"),
        ("gemini_cli", "skills/a/notes/SKILL.md", "skills/notes/SKILL.md", SKILL, "nested too deep"),
        ("gemini_cli", "commands/ship.md", "commands/ship.toml", 'prompt = "Ship."', "in that form"),
        ("codex_cli", "SKILL.md", "skills/a/notes/SKILL.md", SKILL, "Move it to skills"),
        ("copilot", "mcp.json", ".mcp.json", SERVERS, ".mcp.json"),
    ],
)
def test_part_in_the_wrong_place(twins, target, wrong, right, content, cause):
    broken, fixed = (plugin(target, {path: content}) for path in (wrong, right))
    twins(broken, fixed, "error not-discovered", cause, "plugin", target)


def test_skill_file_directly_in_skills_hides_the_rest(twins):
    broken = {**plugin(), "skills/SKILL.md": SKILL}
    twins(broken, {**plugin(), "skills/README.md": "# Skills"}, "error not-discovered", "whole folder one skill")


def test_manifest_outside_its_folder(twins):
    twins(plugin("copilot"), plugin(), "warning manifest-misplaced", CLAUDE)


def test_dropped_plugin_reports_only_why(read):
    reading = read(plugin(files={"agents/critic.md": AGENT, "skills/notes/SKILL.md": SKILL}, agents="./agents"))
    assert reading.alarms == {"manifest-path": "error"}
    assert reading.statuses == {"skills/notes/SKILL.md": "dropped"}


def test_another_clients_plugin_reports_only_the_missing_manifest(read):
    files = {"agents/critic.md": "No frontmatter.", "hooks/hooks.json": {"hooks": {"PreToolUse": [{}]}}}
    assert read(plugin(files=files), target="gemini_cli").alarms == {"manifest-missing": "error"}


def test_default_hooks_file_named_among_others(read):
    files = {"hooks/hooks.json": {"hooks": EVENTS}, "hooks/more.json": {"hooks": EVENTS}}
    reading = read(plugin(files=files, hooks=["./hooks/more.json", "./hooks/hooks.json"]))
    assert [hook.place.path for hook in reading.artifact.hooks] == list(files)
    assert [finding.fix for finding in reading.findings] == ["Remove hooks/hooks.json from the manifest."]


@pytest.mark.parametrize("path", ["bin/tool", "themes/dark.json", "monitors/monitors.json"])
def test_plugin_of_unmeasured_parts_is_not_empty(read, path):
    assert read(plugin(files={path: "{}"})).alarms == {}


def test_plugin_with_nothing_is_empty(read):
    assert read(plugin(files={"README.md": "Hello", "CLAUDE.md": "Hello"})).alarms == {"plugin-empty": "warning"}


def test_workflows_are_listed_among_the_skills(read):
    script = """// A sweep.
    export const meta = {
      phases: [{ name: 'inner', description: 'Not this.' }],
      name: 'scan', // The user's word for it.
      description:
        'Scan <all> that\\'s here',
      "whenToUse": "Before a release.",
    }
    const other = { name: 'later' }
    """
    files = {"workflows/a.js": script, "workflows/helper.js": "return 1", "workflows/lib/b.js": script}
    reading = read(plugin(files=files))
    assert reading.listing == ["- kit:scan: Scan &lt;all&gt; that's here - Before a release."]
    assert reading.alarms == {}


def test_workflow_without_a_description(twins):
    broken, fixed = ({"workflows/a.js": f"export const meta={{name:'a'{rest}}}"} for rest in ("", ",description:'D'"))
    twins(plugin(files=broken), plugin(files=fixed), "error description-missing", "`meta`")


def test_command_hides_a_skill_of_its_name(read):
    reading = read({**plugin(), "commands/notes.md": COMMAND})
    assert reading.listing == ["- kit:notes: Ship it."]
    assert reading.alarms == {"name-shadowed": "error"}


@pytest.mark.parametrize(
    ("command", "alarms"),
    [
        ("---\ndescription: Ship it.\ndisable-model-invocation: true\n---\nShip.\n", {}),
        ("Ship.\n", {"name-shadowed": "error"}),
        ("Follow skills/notes/SKILL.md.\n", {"name-shadowed": "warning"}),
    ],
    ids=["hidden", "no description", "leads to the skill"],
)
def test_an_unlisted_command_lets_the_skill_be_listed_and_only_a_hidden_one_lets_it_run(read, command, alarms):
    reading = read({**plugin(), "commands/notes.md": command})
    assert (reading.listing, reading.alarms) == (["- kit:notes: Write notes."], alarms)


def test_listing_overflow_keeps_every_name(read):
    files = {f"skills/s{index:02}/SKILL.md": f"---\ndescription: {'x' * 1000}\n---\n" for index in range(25)}
    reading = read(plugin(files=files))
    assert reading.alarms == {"listing-overflow": "warning"}
    assert reading.listing[22:] == [f"- kit:s22: {'x' * 1000}", "- kit:s23", "- kit:s24"]


def test_linked_folder_of_skills(twins):
    fixed = plugin(files={"shared/notes/SKILL.md": SKILL, "skills": "-> shared"})
    twins(plugin(files={"skills/notes": "-> ../gone"}), fixed, "error not-a-file", "link to nothing")


def test_absolute_link(twins, tmp_path):
    twins({**plugin(), "skills/mine": f"-> {tmp_path}/mine"}, plugin(), "warning link-outside", "absolute path")


def test_entries_that_share_a_root_load_only_their_own_skills(read):
    entry = {"name": "kit", "strict": False, "atRoot": True, "skills": ["./skills/notes"]}
    reading = read({"skills/notes/SKILL.md": SKILL, "skills/other/SKILL.md": SKILL}, entry=entry)
    assert (reading.listing, reading.alarms) == (["- kit:notes: Write notes."], {})


def test_entry_with_only_a_language_server(read):
    entry = {"name": "go", "strict": False, "lspServers": {"go": {"command": "gopls", "extensionToLanguage": {}}}}
    reading = read({"README.md": ""}, entry=entry)
    assert ([server.command for server in reading.artifact.language_servers], reading.alarms) == (["gopls"], {})


def test_parts_that_a_build_step_adds_are_a_gap(read):
    keys = {"$schema": OPEN_SCHEMA, "extensions": {"org.example": {"skills": ["./skills/notes/"]}}}
    reading = read(plugin("copilot", {}, **keys), target="copilot")
    assert ([gap.part for gap in reading.artifact.gaps], reading.alarms) == (["plugin.json"], {})


def test_copilot_prefers_the_servers_file_to_the_manifest(twins):
    broken = plugin("copilot", {".mcp.json": SERVERS}, mcpServers={"other": {"command": "true"}})
    fixed = plugin("copilot", {".mcp.json": SERVERS}, mcpServers="./.mcp.json")
    twins(broken, fixed, "warning not-discovered", "ignores", "plugin", "copilot")


@pytest.mark.parametrize("target", MANIFESTS)
def test_plugin_for_every_client_alarms_none(read, target):
    files = {path: {"name": "kit", "version": "1"} for path in MANIFESTS.values()}
    reading = read({**files, "skills/notes/SKILL.md": SKILL, "agents/critic.md": AGENT}, target=target)
    assert (reading.statuses["skills/notes/SKILL.md"], reading.alarms) == ("listed", {})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("manifest", ['{"name": "kit"}', '{"name": "kit",}', "{}"])
def test_rows_do_not_depend_on_the_folder(tree, measure, target, manifest):
    files = {CLAUDE: manifest, "skills/notes/SKILL.md": SKILL, "agents/critic.md": "No frontmatter."}
    first, second = (measure(tree(files, name), target=target).rows for name in ("a/one", "commands/.claude/two x"))
    assert json.dumps(first) == json.dumps(second)


def test_workflow_hides_a_command_of_its_name(read):
    files = {"commands/a.md": COMMAND, "workflows/b.js": "export const meta = {name: 'a', description: 'D'}"}
    assert read(plugin(files=files)).statuses == {"workflows/b.js": "listed", "commands/a.md": "shadowed"}


@pytest.mark.parametrize(
    ("broken", "fixed", "cause"),
    [
        ("Fix $ARGUMENTS", "Fix $HOME", "$ARGUMENTS"),
        ("Fix {{issue}}", "Fix {{ it", "placeholder"),
        ("Status: !`git status`", "Run `git status`!", "shell command"),
        ("Avoid `user!!` here", "Avoid `user?` here", "exclamation mark before a backtick"),
        ("Read @a.md", "Write to a@example.com", "starts with @"),
        ("x" * 3821, "x" * 3820, "4,001 bytes"),
    ],
    ids=["arguments", "braces", "shell", "kotlin", "mention", "size"],
)
def test_codex_converts_only_plain_short_commands(twins, broken, fixed, cause):
    files = (
        plugin("codex_cli", {"commands/fixit.md": f"---\ndescription: D\n---\n{body}"}) for body in (broken, fixed)
    )
    twins(*files, "error command-not-converted", cause, "plugin", "codex_cli")


def test_naming_a_default_folder_that_is_absent_loses_nothing(read):
    reading = read(plugin("codex_cli", {"commands/git/ship.md": COMMAND}, skills="./skills/"), target="codex_cli")
    assert reading.alarms == {"manifest-path": "warning"}
    assert [prose.listed_as for prose in reading.artifact.prose] == ["kit:source-command-git-ship"]


def test_manifest_is_no_plugin(read):
    with pytest.raises(InputError, match="a plugin is a folder"):
        read(plugin(), subject=CLAUDE)


def test_server_bundle_is_a_gap(read):
    reading = read(plugin(mcpServers="./db.mcpb"))
    assert ([gap.part for gap in reading.artifact.gaps], reading.alarms) == (["./db.mcpb"], {})
