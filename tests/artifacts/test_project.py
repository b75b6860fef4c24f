import pytest

from context_report import produce_statement, validate
from context_report.artifacts.project_copy import MOST_FILES
from context_report.statement.model import Statement

SKILL = "---\nname: {0}\ndescription: {1}\n---\nTidy up.\n"
GUARD = "#!/bin/sh\nexit 0\n"
SERVERS = {"mcpServers": {"db": {"command": "true"}}}


def hooks(*matchers, event="PreToolUse", command='"$CLAUDE_PROJECT_DIR"/scripts/guard.sh'):
    groups = [{"matcher": each, "hooks": [{"type": "command", "command": command}]} for each in matchers or ["Bash"]]
    return {"hooks": {event: groups}}


def dropped(reading):
    return [(part.name, part.path) for part in reading.artifact.dropped]


def test_every_kind_of_part_is_read_into_one_artifact(read):
    files = {
        "CLAUDE.md": "Be kind.",
        "api/CLAUDE.md": "Be brief.",
        ".claude/rules/style.md": "Use tabs.",
        ".claude/skills/tidy/SKILL.md": SKILL.format("tidy", "Tidies."),
        ".claude/commands/go.md": "Go.",
        ".claude/agents/critic.md": SKILL.format("critic", "Reviews."),
        ".claude/settings.json": {**hooks(), "permissions": {"deny": ["Bash(rm *)"]}},
        ".mcp.json": SERVERS,
        "scripts/guard.sh": GUARD,
    }
    reading = read(files, "project")
    artifact = reading.artifact
    assert list(reading.statuses.values()) == ["loaded", "loaded", "conditional", "listed", "listed", "listed"]
    assert (len(artifact.hooks), len(artifact.servers), len(artifact.permission_rules)) == (1, 1, 1)
    assert (reading.alarms, artifact.hooks[0].launches[0].script.status) == ({}, "file")


def test_all_skills_share_one_listing(read):
    files = {f".claude/skills/s{n}/SKILL.md": SKILL.format(f"s{n}", "Tidies up. " * 60) for n in range(60)}
    reading = read(files, "project")
    assert (reading.alarms, set(reading.statuses.values())) == (
        {"listing-overflow": "warning"},
        {"listed", "name-only"},
    )


@pytest.mark.parametrize(("shared", "local", "runs"), [(None, True, False), (True, False, True), (True, None, False)])
def test_the_last_settings_file_to_set_the_switch_decides(read, shared, local, runs):
    files = {
        ".claude/settings.json": {**hooks(), "disableAllHooks": shared},
        ".claude/settings.local.json": {"disableAllHooks": local},
    }
    reading = read(files, "project")
    assert (bool(reading.artifact.hooks), reading.alarms) == (runs, {} if runs else {"hooks-ignored": "error"})
    assert dropped(reading) == ([] if runs else [("PreToolUse:0", ".claude/settings.json")])


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".claude/hooks.json", hooks()),
        (".claude/hooks/hooks.json", hooks()),
        (".claude/mcp.json", SERVERS),
        (".claude/settings.json", SERVERS),
        (".claude/skill/tidy/SKILL.md", SKILL.format("tidy", "Tidies.")),
        (".claude/skills/tidy.md", SKILL.format("tidy", "Tidies.")),
        (".claude/agent/critic.md", SKILL.format("critic", "Reviews.")),
        (".claude/command/go.md", "Go."),
    ],
)
def test_a_file_that_no_client_reads_fails_only_the_client_whose_folder_it_is_in(read, path, content):
    files = {"AGENTS.md": "Be kind.", path: content}
    assert read(files, "project").alarms == {"not-discovered": "error"}
    assert read(files, "project", "codex_cli").alarms == {}


@pytest.mark.parametrize(
    "files",
    [
        {".claude/settings.example.json": hooks()},
        {".claude/mcp.json": SERVERS, ".github/workflows/ci.yml": "run: claude --mcp-config .claude/mcp.json"},
        {".codex/hooks.json": "{", "GEMINI.md": "@gone.md", "AGENTS.md": "Other.", "api/AGENTS.md": "Other."},
        {".claude-plugin/plugin.json": {"name": "kit"}, ".mcp.json": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db"}}},
    ],
)
def test_what_is_there_for_something_else_is_no_fault(read, files):
    reading = read({"CLAUDE.md": "Be kind.", **files}, "project")
    loaded = [each.place.path for each in reading.artifact.prose if each.loads]
    assert (reading.alarms, loaded, reading.artifact.servers) == ({}, ["CLAUDE.md"], ())


def test_a_fault_in_another_client_s_folder_is_only_a_warning(read):
    reading = read({".claude/settings.json": hooks(event="Setup")}, "project", "copilot")
    assert reading.alarms == {"unknown-event": "warning"}


@pytest.mark.parametrize("claude", ["@AGENTS.md", "-> AGENTS.md"])
def test_a_file_that_is_imported_or_linked_counts_once(read, claude):
    reading = read({"CLAUDE.md": claude, "AGENTS.md": "Be kind."}, "project")
    assert ("".join(reading.listing).count("Be kind."), reading.alarms) == (1, {})


def test_a_project_with_nothing_for_the_client_says_so(read):
    reading = read({"CLAUDE.md": "Be kind.", ".claude/settings.json": hooks()}, "project", "gemini_cli")
    assert (reading.statuses, "finds nothing to load" in reading.text) == ({}, True)


def test_of_a_large_project_only_what_its_hooks_need_is_copied(read):
    bulk = {f"{folder}/{n}.txt": "" for folder in ("data", "lib") for n in range(MOST_FILES + 1)}
    files = {".claude/settings.json": hooks(), "scripts/guard.sh": "#!/bin/sh\ncat lib/0.txt", "data/CLAUDE.md": "Hi."}
    assert read({**bulk, **files}, "project").artifact.shipped == [".claude", "data/CLAUDE.md", "lib", "scripts"]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"hooks/hooks.json": hooks("Bash", "Nope", "Edit", command="true")}, ["PreToolUse:1"]),
        ({"hooks/hooks.json": hooks("Bash", "Edit", event="preToolUse")}, ["preToolUse:0", "preToolUse:1"]),
        ({"hooks/hooks.json": hooks("Edit", "MultiEdit", command="true")}, []),
        ({"hooks/hooks.json": "{"}, ["hooks/hooks.json"]),
        ({"hooks.json": hooks()}, ["PreToolUse:0"]),
        ({".mcp.json": {"mcpServers": {"db": {"command": "true"}, "web": {}}}}, ["web"]),
        ({".mcp.json": SERVERS, ".claude-plugin/plugin.json": "{"}, ["db"]),
    ],
)
def test_a_plugin_s_dropped_hooks_and_servers_are_named(read, files, names):
    reading = read({".claude-plugin/plugin.json": {"name": "kit"}, **files})
    assert [name for name, _ in dropped(reading)] == names


def test_a_project_is_detected_and_stored_as_an_annotated_plugin(tree):
    written = produce_statement(subject=tree({"CLAUDE.md": "Be kind.", ".claude/hooks.json": hooks()}))
    statement = Statement.from_dict(written)
    assert (validate(written), written["predicate"]["subjectKind"], statement.kind) == ([], "plugin", "project")
    components = statement.rows["reachability"].to_dict()["values"]["components"]
    assert [each["status"] for each in components] == ["loaded", "dropped"]
