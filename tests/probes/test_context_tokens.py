import pytest

from context_report._util.tokens import load_counter
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.catalog.entries import contents
from context_report.clients.request_diff import Addition, listing_status
from context_report.probes.servers.tool_schemas import tool_texts
from context_report.profiles.registry import load_profile

count = load_counter("estimate-v1")
PLUGIN = {".claude-plugin/plugin.json": {"name": "kit"}}
WORDS = "Answer in few words, and plainly. " * 40


def tokens(measure, subject, **options):
    return measure(subject, **options)["cost.context_tokens"]["values"]


@pytest.mark.parametrize(("forced", "figure"), [("true", "alwaysLoaded"), ("false", "onDemand")])
def test_an_output_style_is_always_loaded_only_if_it_is_forced(tree, measure, forced, figure):
    style = f"---\nname: terse\nforce-for-plugin: {forced}\n---\n{WORDS}"
    values = tokens(measure, tree({**PLUGIN, "output-styles/terse.md": style}))
    assert values[figure] == values["alwaysLoaded"] + values["onDemand"] > count(WORDS)


def test_the_body_of_a_default_agent_is_always_loaded(tree, measure):
    agent = f"---\nname: lead\ndescription: Leads.\n---\n{WORDS}"
    values = tokens(measure, tree({**PLUGIN, "agents/lead.md": agent, "settings.json": {"agent": "lead"}}))
    assert values["alwaysLoaded"] > count(WORDS)


def test_a_server_or_a_tool_can_ask_not_to_be_deferred(tree):
    servers = {"lazy": {"command": "true"}, "eager": {"command": "env", "alwaysLoad": True}}
    profile = load_profile("claude_code")
    source = Source(tree({**PLUGIN, ".mcp.json": {"mcpServers": servers}}))
    by_name = {server.name: server for server in read_artifact(source, "plugin", profile).servers}
    tool = {"name": "find", "description": WORDS, "inputSchema": {"type": "object"}}
    assert WORDS not in tool_texts(profile, by_name["lazy"], tool)[0]
    assert WORDS in tool_texts(profile, by_name["eager"], tool)[0]
    assert WORDS in tool_texts(profile, by_name["lazy"], {**tool, "_meta": {"anthropic/alwaysLoad": True}})[0]


def test_linked_references_are_counted_once_and_apart(tree, measure):
    files = {**PLUGIN, "shared/guide.md": "See [more](more.md).", "shared/more.md": WORDS, "shared/unnamed.md": WORDS}
    for name in ("one", "two"):
        files[f"skills/{name}/SKILL.md"] = f"---\nname: {name}\ndescription: Does.\n---\nRead ../../shared/guide.md."
    values = tokens(measure, tree(files))
    assert values["references"] == count("See [more](more.md).") + count(WORDS) > values["onDemand"]


@pytest.mark.parametrize(
    ("target", "names"), [("claude_code", ["CLAUDE.md"]), ("codex_cli", ["CLAUDE.md", "AGENTS.md"])]
)
def test_a_catalog_counts_an_imported_file_once(tree, target, names):
    project = tree({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": WORDS})
    _, found = contents(project, project, load_profile(target), project / "store")
    assert [listed.name for listed in found] == names


def test_what_a_client_adds_for_any_server_counts_but_does_not_make_a_measurement(tree, measure):
    files = {**PLUGIN, ".mcp.json": {"mcpServers": {"far": {"type": "http", "url": "https://example.com/mcp"}}}}
    assert measure(tree(files), target="codex_cli")["cost.context_tokens"]["result"] == "NotAvailable"
    files["skills/one/SKILL.md"] = "---\nname: one\ndescription: Does.\n---\nDo."
    values = tokens(measure, tree(files), target="codex_cli")
    assert values["lowerBound"]
    assert values["alwaysLoaded"] > load_profile("codex_cli").servers.overhead > 0


@pytest.mark.parametrize(("target", "copies"), [("claude_code", 1), ("copilot", 2)])
def test_an_imported_file_counts_as_often_as_the_client_sends_it(tree, measure, target, copies):
    project = tree({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": WORDS})
    for subject in (project, project / "CLAUDE.md"):
        values = tokens(measure, subject, subject_kind="instruction-file", target=target)
        assert values["alwaysLoaded"] // count(WORDS) == copies


def test_copilot_lists_the_opening_lines_of_a_command_with_no_description(tree):
    source = Source(tree({**PLUGIN, "commands/go.md": "# Go\n\nOne.\n\nTwo.\n## More\nThree.\nFour.\n"}))
    [command] = read_artifact(source, "plugin", load_profile("copilot")).prose
    assert "<description>One. Two. Three.</description>" in command.always


def test_a_skill_that_the_context_file_imports_is_always_loaded_whole(tree, measure):
    files = {
        "gemini-extension.json": {"name": "kit", "version": "1.0.0"},
        "GEMINI.md": "@./skills/one/SKILL.md\n",
        "skills/one/SKILL.md": f"---\nname: one\ndescription: Does.\n---\n{WORDS}",
    }
    assert tokens(measure, tree(files), target="gemini_cli")["alwaysLoaded"] > count(WORDS)


@pytest.mark.parametrize(("sent", "status"), [("Checks PR", "cut"), ("Checks PR #1 for faults.", "listed")])
def test_a_description_that_a_comment_cuts_is_whole_only_if_its_end_is_sent(tree, sent, status):
    profile, skill = load_profile("claude_code"), "---\nname: one\ndescription: Checks PR #1 for faults.\n---\nDo."
    artifact = read_artifact(Source(tree({**PLUGIN, "skills/one/SKILL.md": skill})), "plugin", profile)
    addition = Addition([f"- kit:one: {sent}"], [], [], [], "")
    assert listing_status(addition, artifact, profile, artifact.prose[0]) == status


def test_a_shadowed_skill_is_not_cut_because_the_command_s_description_starts_alike(tree):
    profile, text = load_profile("claude_code"), "---\ndescription: " + "Same words. " * 9 + "{}\n---\nDo."
    files = {"commands/one.md": text.format("Command."), "skills/one/SKILL.md": text.format("Skill.")}
    artifact = read_artifact(Source(tree({**PLUGIN, **files})), "plugin", profile)
    addition = Addition([artifact.prose[0].always], [], [], [], "")
    assert [listing_status(addition, artifact, profile, each) for each in artifact.prose] == ["listed", "absent"]
