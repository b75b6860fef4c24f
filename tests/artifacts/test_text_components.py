import pytest

from context_report.profiles.targets import TARGETS

MANIFEST = {".claude-plugin/plugin.json": {"name": "kit"}}


def document(matter="description: Write notes.", body="Body.", name="notes"):
    return f"---\nname: {name}\n{matter}\n---\n{body}\n"


GOOD = document()
# What each of Claude Code, Codex, Copilot and Gemini makes of a lone skill.
SKILLS = {
    "plain": (GOOD, "listed listed listed listed"),
    "bom": ("\ufeff" + GOOD, "listed dropped listed listed"),
    "crlf": (GOOD.replace("\n", "\r\n"), "listed listed listed listed"),
    "blank first line": ("\n" + GOOD, "listed dropped dropped dropped"),
    "colon": (document("description: Use when: asked"), "listed listed dropped listed"),
    "hint": (document("description: D\nargument-hint: [a] [b]"), "listed listed dropped listed"),
    "hint as list": (document("description: D\nargument-hint: [a]"), "listed listed dropped listed"),
    "text after quotes": (document('description: "a" b'), "listed dropped dropped listed"),
    "duplicate key": (document("description: a\ndescription: b"), "listed dropped dropped listed"),
    "no name": ("---\ndescription: D\n---\n", "listed listed listed dropped"),
    "no description": (document("license: MIT"), "listed dropped listed dropped"),
    "long name": (document(name="n" * 65), "listed dropped dropped listed"),
    "1024": (document("description: " + "é" * 1024), "listed listed listed listed"),
    "1025": (document("description: " + "x" * 1025), "listed listed dropped listed"),
    "1537": (document("description: " + "x" * 1537), "cut listed dropped listed"),
    "hidden": (document("description: D\ndisable-model-invocation: true"), "unlisted listed unlisted listed"),
    "latin-1": (document("description: Café").encode("latin-1"), "listed dropped listed listed"),
    "utf-16": (GOOD.encode("utf-16"), "dropped dropped dropped dropped"),
}


@pytest.mark.parametrize("case", SKILLS)
def test_skill_as_each_client_reads_it(read, case):
    text, expected = SKILLS[case]
    readings = [read({"notes/SKILL.md": text}, "skill", target, "notes") for target in TARGETS[:4]]
    assert [reading.statuses["SKILL.md"] for reading in readings] == expected.split()
    for reading in readings:
        failed = any(finding.severity == "error" for finding in reading.artifact.reachability)
        assert failed is (reading.statuses["SKILL.md"] == "dropped")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "matter",
    [
        'description: "Use when: asked #1"',
        "description: >-\n  Write notes:\n  short ones.",
        "description: |\n  One.\n\n  Two.",
        "description: Write C# notes, it's easy\nallowed-tools: Read, Bash(git add:*)",
        "description: no\nallowed-tools:\n  - Read\nmetadata:\n  version: 1.0\n  date: 2025-13-45",
    ],
)
def test_healthy_skill(read, target, matter):
    reading = read({"SKILL.md": document(matter, "Text\n\n---\n\nMore")}, "skill", target)
    assert (reading.statuses, reading.alarms) == ({"SKILL.md": "listed"}, {})


@pytest.mark.parametrize(
    ("text", "alarm", "cause"),
    [
        ("# Notes", "error frontmatter-missing", "no frontmatter"),
        ("<!-- Ours -->\n" + GOOD, "error frontmatter-missing", "not on the first line"),
        ("---\ndescription: D\n", "error frontmatter-missing", "never closed"),
        (document("description: a\nb c"), "error frontmatter-invalid", "not valid YAML"),
        (document("description: [a, b]"), "error description-missing", "not text"),
        (document("description: Fix issue #12 first"), "warning description-cut", "comment"),
        (document("description: a --- b"), "warning description-cut", "`---`"),
        (document("description: a: b"), "warning frontmatter-repaired", "quotes"),
        (document("description: " + "x" * 1100), "warning description-too-long", "1,024"),
        (document(name="My Notes"), "warning skill-name", "lowercase"),
        (document("description: D\nallowed_tools: Read"), "warning frontmatter-key-ignored", "`allowed-tools`"),
    ],
)
def test_plugin_skill(twins, text, alarm, cause):
    twins(*({**MANIFEST, "skills/other/SKILL.md": each} for each in (text, GOOD)), alarm, cause)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("wrong", ["skill.md", "Skill.md", "SKILLS.md", "notes/SKILL.md"])
def test_skill_file_name(twins, target, wrong):
    twins({wrong: GOOD}, {"SKILL.md": GOOD}, "error skill-file-name", "SKILL.md", "skill", target)


@pytest.mark.parametrize(
    ("target", "wrong", "right"),
    [
        ("claude_code", ".claude/skills/notes.md", ".claude/skills/notes/SKILL.md"),
        ("claude_code", ".claude/skills/a/notes/SKILL.md", ".claude/skills/notes/SKILL.md"),
        ("codex_cli", ".claude/skills/notes/SKILL.md", ".agents/skills/a/notes/SKILL.md"),
    ],
)
def test_skill_in_a_project(twins, read, target, wrong, right):
    twins({wrong: GOOD}, {right: GOOD}, "error not-discovered", ".claude/skills", "skill", target)
    assert "error" in read({wrong: GOOD}, "skill", target, wrong, rooted=True).alarms.values()
    assert read({right: GOOD}, "skill", target, right, rooted=True).alarms == {}


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("See [the API](references/api.md#top).", "references/api.md"),
        ("[Forms](./FORMS.md)", "FORMS.md"),
        ("First read `references/api.md`.", "references/api.md"),
        ("Run `python scripts/fill.py` on it.", "scripts/fill.py"),
        ("```\n${CLAUDE_SKILL_DIR}/bin/go.sh\n```", "bin/go.sh"),
    ],
)
def test_cited_file(twins, body, path):
    files = {"SKILL.md": document(body=body), "scripts/other.py": ""}
    twins(files, {**files, path: ""}, "warning skill-file-missing", path, "skill")


@pytest.mark.parametrize(
    "body",
    [
        "```md\n[API](references/api.md)\n```",
        "Write `[API](references/api.md)`.",
        "Keep schemas in `references/finance.md`.",
        "For example, see references/finance.md.",
        "Run `scripts/build.sh` in the project.",
        "[Docs](https://example.com/a.md), [source](src/main.py), read references/{topic}.md",
    ],
)
def test_example_path_is_no_citation(read, body):
    assert read({"SKILL.md": document(body=body)}, "skill").alarms == {}


@pytest.mark.parametrize(
    ("target", "broken", "fixed", "alarm", "cause"),
    [
        ("claude_code", "# Critic", GOOD, "error frontmatter-missing", "no frontmatter"),
        ("claude_code", "---\ndescription: D\n---\n", GOOD, "error frontmatter-key", "`name`"),
        ("claude_code", document("model: opus"), GOOD, "error description-missing", "no description"),
        ("claude_code", "tools: read, grep", "tools: Read, mcp__db__query", "error unknown-tool", "refuses"),
        ("claude_code", "tools: [Read, Serch]", "tools: Read, Agent(a, b)", "warning unknown-tool", "Serch"),
        ("claude_code", "allowed-tools: Read", "tools: Read", "warning frontmatter-key-ignored", "`tools`"),
        ("claude_code", "model: gpt-5", "model: claude-opus-4-8", "warning unknown-model", "gpt-5"),
        ("copilot", "note: a: b", "tools: ['search']", "error frontmatter-invalid", "YAML"),
        ("gemini_cli", "color: red", "temperature: 0.2", "error frontmatter-key", "color"),
        ("gemini_cli", "tools: [Read]", "tools: [read_file]", "error frontmatter-key", "`tools`"),
    ],
)
def test_subagent(twins, target, broken, fixed, alarm, cause):
    texts = (text if text.startswith(("#", "---")) else document(f"description: D\n{text}") for text in (broken, fixed))
    twins(*({"critic.md": text} for text in texts), alarm, cause, "subagent", target, "critic.md")


def test_codex_subagent(twins):
    toml = 'name = "critic"\ndescription = "Review."\n'
    fixed = {".codex/agents/critic.toml": toml + 'developer_instructions = "Be brief."', "README.md": "Hello"}
    where = ("subagent", "codex_cli")
    twins({".codex/agents/critic.toml": toml}, fixed, "error frontmatter-key", "developer_instructions", *where)
    twins({".codex/agents/critic.md": GOOD}, fixed, "error not-discovered", ".toml", *where)


def test_two_subagents_of_one_name(twins):
    broken, fixed = ({"agents/a.md": GOOD, "agents/b.md": document(name=name) + "More."} for name in ("notes", "other"))
    twins(broken, fixed, "error name-shadowed", "share the name", "subagent")


def test_plugin_subagent_without_frontmatter_still_loads(read):
    reading = read({**MANIFEST, "agents/critic.md": "Be brief."})
    assert reading.listing == ["- kit:critic: Agent from kit plugin (Tools: All tools)"]
    assert [finding.severity for finding in reading.findings] == ["error", "warning"]


def test_listing_lines(read):
    files = {
        "commands/git/ship.md": "---\ndescription: Ship <it>.\nargument-hint: [a] | b\n---\n",
        "commands/bare.md": "No frontmatter.",
        "skills/memo/SKILL.md": document("description: |\n  One.\n  Two.\nwhen_to_use: Asked."),
        "agents/a.md": document("description: <b> <example>x</example>\ndisallowedTools: Write"),
    }
    reading = read({**MANIFEST, **files})
    assert reading.listing == [
        "- kit:git:ship: Ship &lt;it&gt;.",
        "- kit:memo (kit:notes): One. Two. - Asked.",
        "- kit:notes: &lt;b> <example>x</example> (Tools: All tools except Write)",
    ]
    assert reading.alarms == {}


def test_copilot_drops_a_command_with_invalid_yaml(twins):
    texts = (f"---\ndescription: D\nargument-hint: {hint}\n---\n" for hint in ("[a] [b]", '"[a] [b]"'))
    files = ({**MANIFEST, "commands/go.md": text} for text in texts)
    twins(*files, "error frontmatter-invalid", "skips the command", "plugin", "copilot")


@pytest.mark.parametrize("path", ["agents/a.md", "commands/a.md"])
def test_in_a_plugin_only_a_skills_frontmatter_hooks_fire(twins, path):
    text = document("description: D\nhooks:\n  Stop:\n    - hooks:\n        - {type: command, command: 'true'}")
    twins({path: text}, {"skills/notes/SKILL.md": text}, "error hooks-ignored", "never fire")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "matter",
    ["description: SECRET: a\nSECRET b", "description: !SECRET a\n b: c", "a: *SECRET\n b", "description: SECRET #1"],
)
def test_findings_quote_no_prose(read, target, matter):
    assert "SECRET" not in read({"SKILL.md": document(matter, "SECRET")}, "skill", target).text


@pytest.mark.parametrize("rooted", [False, True])
def test_folder_of_skills(twins, rooted):
    broken, fixed = ({f".claude/skills/{path}": GOOD} for path in ("notes.md", "notes/SKILL.md"))
    twins(broken, fixed, "error not-discovered", "SKILL.md", "skill", "claude_code", ".claude/skills", rooted=rooted)
