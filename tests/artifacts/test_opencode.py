"""A client with no hooks and no plugin layout, whose servers are declared in a form of its own."""

import re

import pytest

from context_report.repository import clients

SKILL = "---\nname: tidy\ndescription: Tidy a folder up.\n---\nSort it.\n"
SERVER = {"type": "local", "command": ["node", "a.js", "{env:PORT}", "${HOME}"], "environment": {"MODE": "x"}}
CODE = {".opencode/plugins/guard.js": "export const Guard = async () => ({})\n"}


def agent(keys=""):
    return {".opencode/agents/team/review.md": f"---\ndescription: Reviews.\n{keys}---\nReview it.\n"}


def test_a_server_is_read_from_a_command_list_in_json_with_comments_and_trailing_commas(read):
    text = '// Ours\n{"mcp": {"a": {"type": "local", "command": ["node", ",]",], }, /* none */ }}'
    files = {"opencode.jsonc": text, "opencode.json": {"mcp": {"b": SERVER}}}
    reading = read(files, "project", "opencode")
    b, a = reading.artifact.servers
    assert (reading.alarms, a.argv) == ({}, ["node", ",]"])
    assert (b.env, b.unset) == ({"MODE": "x"}, ["PORT"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mcp": {"a": {"type": "local", "command": "node"}}}, "`command` list"),
        ({"mcp": {"a": {"command": ["node"]}}}, "no `type`"),
        ({"mcpServers": {"a": SERVER}}, 'under "mcp"'),
    ],
)
def test_a_server_in_another_client_s_form_is_an_error(twins, settings, cause):
    fixed = {"opencode.json": {"mcp": {"a": SERVER}}}
    twins({"opencode.json": settings}, fixed, "error server-invalid", cause, "project", "opencode")


@pytest.mark.parametrize(("broken", "fixed"), [("tools: Read", "tools: {bash: false}"), ("color: blue", "color: info")])
def test_a_subagent_s_key_in_another_client_s_form_is_an_error(twins, broken, fixed):
    twins(agent(f"{broken}\n"), agent(f"{fixed}\n"), "error frontmatter-key", "refuses to start", "project", "opencode")


@pytest.mark.parametrize(
    ("keys", "listing"),
    [("", ["- team/review: Reviews."]), ("name: own\n", ["- own: Reviews."]), ("mode: primary\n", [])],
)
def test_a_subagent_is_listed_by_its_path_or_its_name_unless_it_is_primary(read, keys, listing):
    reading = read(agent(keys), "project", "opencode")
    assert (reading.listing, reading.alarms) == (listing, {})


def test_settings_that_are_not_measured_are_named(read):
    settings = {"model": "a/b", "plugin": ["x"], "instructions": ["docs/*.md"]}
    reading = read({"opencode.json": settings}, "project", "opencode")
    assert reading.alarms == {}
    assert [gap.part for gap in reading.artifact.gaps] == [
        f'"{k}" in opencode.json' for k in ("plugin", "instructions")
    ]


def test_what_code_adds_is_unknown_and_never_passes(tree, measure):
    files = {**CODE, "AGENTS.md": "Be brief.\n", "package.json": {"name": "x"}, "skills/tidy/SKILL.md": SKILL}
    folder = tree(files)
    plugin, project = (measure(folder, subject_kind=kind, target="opencode") for kind in ("plugin", "project"))
    assert {row["result"] for row in plugin.rows.values()} == {"NotAvailable"}
    assert {project.result(name) for name in ("x-guard", "fault.timeout", "cost.latency_ms")} == {"NotAvailable"}
    assert project.values("cost.context_tokens")["lowerBound"]


def test_only_its_own_files_show_that_a_repository_ships_for_it(tree):
    def targets(folder):
        signs = [*clients.project_signs(lambda pattern: any(folder.glob(pattern))), *clients.plugin_signs(folder)]
        return {target for sign in signs for target in sign}

    shared = {"AGENTS.md": "A", "CONTEXT.md": "B", ".claude/skills/tidy/SKILL.md": SKILL, "package.json": {}}
    assert "opencode" not in targets(tree(shared, "shared"))
    assert targets(tree(CODE, "code")) == targets(tree({"opencode.json": {}}, "settings")) == {"opencode"}


def test_check_does_not_say_that_a_plugin_of_code_lacks_what_other_clients_get(tree, cli):
    files = {**CODE, "package.json": {}, ".claude-plugin/plugin.json": {"name": "kit"}, "skills/tidy/SKILL.md": SKILL}
    code, out, _ = cli("check", tree(files), "--target", "auto")
    assert (code, "OpenCode" in out, "does not get" in out) == (0, True, False)
    assert re.search(r"parts that load +1 of 1 +\?\n", out)
