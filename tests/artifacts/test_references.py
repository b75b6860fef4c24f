"""Parts that refer to each other, and files by which nothing is lost."""

import json
import random

import pytest

from context_report.artifacts.rule_globs import expand

KIT = {".claude-plugin/plugin.json": '{"name": "kit"}'}
CODEX = {".codex-plugin/plugin.json": '{"name": "kit"}'}


def text(body="Go on.", **keys):
    lines = [f"{key.replace('_', '-')}: {value}" for key, value in {"description": "Helps.", **keys}.items()]
    return "\n".join(["---", *lines, "---", body])


PARTS = {
    **KIT,
    ".mcp.json": json.dumps({"mcpServers": {"db": {"type": "http", "url": "https://example.com/"}}}),
    "agents/critic.md": text(name="critic"),
    "skills/open/SKILL.md": text(name="open"),
    "skills/open/references/a.md": "A.",
    "skills/manual/SKILL.md": text(disable_model_invocation="true"),
    "shared/style.md": "Be brief.",
}
UNUSABLE, MISSING = "named-part-unusable", "skill-file-missing"


@pytest.mark.parametrize(
    ("path", "template", "wrong", "right", "id"),
    [
        ("agents/b.md", text(skills="[%s]"), "gone", "open", UNUSABLE),
        ("agents/b.md", text(skills="[%s]"), "manual", "other:skill", UNUSABLE),
        ("agents/b.md", text(tools="Read, %s"), "mcp__db__query", "mcp__plugin_kit_db__query", UNUSABLE),
        ("agents/b.md", text("Use the %s tool.", tools="Read"), "Write", "Read", UNUSABLE),
        ("skills/b/SKILL.md", text(context="fork", agent="%s"), "critic", "kit:critic", UNUSABLE),
        ("commands/b.md", text('subagent_type: "%s"'), "kit:gone", "Explore", UNUSABLE),
        ("commands/b.md", text("Invoke the `%s` skill."), "kit:manual", "kit:open", UNUSABLE),
        ("commands/b.md", text("Then run /%s."), "kit:gone", "kit:manual", UNUSABLE),
        ("commands/b.md", text("Obey @%sshared/style.md"), "./", "${CLAUDE_PLUGIN_ROOT}/", "import-missing"),
        ("commands/b.md", text("Read ${CLAUDE_PLUGIN_ROOT}/shared/%s"), "gone.md", "style.md", MISSING),
        ("skills/open/SKILL.md", text("Read `references/a.md`, and `references/%s`."), "b.md", "a.md", MISSING),
    ],
)
def test_part_names_another(twins, path, template, wrong, right, id):
    twins({**PARTS, path: template % wrong}, {**PARTS, path: template % right}, f"warning {id}", wrong)


@pytest.mark.parametrize("rooted", [True, False])
def test_rule_glob_matches_no_file(twins, rooted):
    rule = ".claude/rules/api.md"
    globs = ('"api/**/*.py"', '"lib/*.c, apps/**/*.{py,js}"')
    broken, fixed = ({"apps/api/a.py": "", rule: text(paths=glob)} for glob in globs)
    twins(broken, fixed, "warning rule-glob-dead", "api/**", "instruction-file", subject=rule, rooted=rooted)


def test_braces_multiply():
    chance = random.Random(0)
    for _ in range(50):
        first, second = chance.randint(1, 5), chance.randint(1, 5)
        glob = f"{{{','.join('abcde'[:first])}}}/*.{{{','.join('vwxyz'[:second])}}}, src"
        assert len(set(expand(glob))) == first * second + 1


def test_reserved_name(twins):
    broken = {**PARTS, ".claude-plugin/plugin.json": '{"name": "claude-kit"}'}
    twins(broken, PARTS, "warning name-reserved", "claude-kit")


def test_partial_and_spare_copy_lose_nothing(read):
    files = {**PARTS, "agents/_shared.md": "Be brief.", ".claude-plugin/agents/critic.md": PARTS["agents/critic.md"]}
    assert read(files).alarms == {}


def test_command_for_another_client(read):
    files = {**CODEX, "skills/open/SKILL.md": text(name="open"), "commands/b.md": text("Do $ARGUMENTS.")}
    assert read(files, target="codex_cli").alarms == {"command-not-converted": "error"}
    shared = read(files | KIT, target="codex_cli")
    assert [(each.id, each.severity) for each in shared.artifact.reachability] == [("command-not-converted", "note")]
    assert (shared.alarms, shared.statuses["commands/b.md"]) == ({}, "other-client")


def test_file_that_a_release_builds(read):
    manifest = json.dumps({"name": "kit", "hooks": "./out/hooks.json"})
    files = {**PARTS, ".claude-plugin/plugin.json": manifest, ".gitignore": "out/\n"}
    assert read(files).alarms == {"manifest-path": "error"}
    built = read({**files, ".github/workflows/release.yml": "run: make && gh release upload v1 kit.zip"})
    assert (built.alarms, len(built.artifact.gaps)) == ({}, 1)
