import pytest

KIND = "instruction-file"
RULE = "---\n{}\n---\nUse tabs.\n"


def chain(top, hops):
    return {top: "@1.md", **{f"{hop}.md": f"@{hop + 1}.md" for hop in range(1, hops)}, f"{hops}.md": "End."}


@pytest.mark.parametrize(
    ("target", "name", "hops"),
    [("claude_code", "CLAUDE.md", 4), ("copilot", "AGENTS.md", 8), ("gemini_cli", "GEMINI.md", 5)],
)
def test_import_depth(twins, target, name, hops):
    twins(chain(name, hops + 1), chain(name, hops), "error import-too-deep", f"only {hops}", KIND, target, name)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("@docs/style.md", "docs/style.md"),
        ("(Follow @style.md).", "style.md"),
        ("- **@a.md#top**", "a.md"),
        ("@./src/settings.py", "src/settings.py"),
        ("@my\\ notes.md", "my notes.md"),
    ],
)
def test_missing_import(twins, text, path):
    files = {"CLAUDE.md": text}
    twins(files, {**files, path: "Text."}, "error import-missing", path, KIND, "claude_code", "CLAUDE.md")


@pytest.mark.parametrize("padding", ["", "\n" + "word " * 2000], ids=["parsed", "line by line"])
@pytest.mark.parametrize(
    "text",
    [
        "Ask @alice or @org/team, or write to bob@example.md.",
        "Install @types/node and extend @acme/config/tsconfig.json.",
        "Use @pytest.mark.slow, and import from @/lib/utils.ts.",
        "`@gone.md`\n\n```\n@gone.md\n```",
    ],
)
def test_what_is_no_import(read, text, padding):
    reading = read({"CLAUDE.md": text + padding}, KIND, subject="CLAUDE.md")
    assert (reading.statuses, reading.alarms) == ({"CLAUDE.md": "loaded"}, {})


def test_import_cycle_loads_each_file_once(read):
    reading = read({"CLAUDE.md": "@a.md", "a.md": "@b.md", "b.md": "@a.md @CLAUDE.md"}, KIND, subject="CLAUDE.md")
    assert ([prose.name for prose in reading.artifact.prose], reading.alarms) == (["CLAUDE.md", "a.md", "b.md"], {})
    assert sorted(reading.artifact.source.imports) == ["a.md", "b.md"]


@pytest.mark.parametrize("path", ["~/shared.md", "/home/ann/shared.md"])
def test_import_from_outside(read, path):
    reading = read({"app/CLAUDE.md": f"@{path}", "shared.md": "Text."}, KIND, subject="app/CLAUDE.md")
    assert (reading.alarms, list(reading.statuses)) == ({"import-outside": "warning"}, ["CLAUDE.md"])


def test_import_beyond_the_default_root_is_our_limit(read):
    reading = read({"app/CLAUDE.md": "@../shared.md", "shared.md": "Text."}, KIND, subject="app/CLAUDE.md")
    assert (reading.alarms, [gap.part for gap in reading.artifact.gaps]) == ({}, ["../shared.md"])


def test_root_lets_an_import_be_followed(read):
    files = {".claude/CLAUDE.md": "@../shared.md", "shared.md": "Text."}
    alone, rooted = (read(files, KIND, subject=".claude/CLAUDE.md", rooted=each) for each in (False, True))
    assert ([gap.part for gap in alone.artifact.gaps], alone.alarms) == (["../shared.md"], {})
    assert (rooted.statuses["../shared.md"], rooted.alarms) == ("loaded", {})


def test_codex_follows_no_import(twins):
    broken = {"AGENTS.md": "@style.md", "style.md": "Text."}
    twins(broken, {"AGENTS.md": "Text."}, "warning import-not-followed", "@style.md", KIND, "codex_cli", "AGENTS.md")


@pytest.mark.parametrize("subject", [".", "AGENTS.md", "CLAUDE.md"])
@pytest.mark.parametrize(
    "fixed",
    [
        {"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "Text."},
        {"CLAUDE.md": "-> AGENTS.md", "AGENTS.md": "Text."},
        {"CLAUDE.md": "Text.", "AGENTS.md": "-> CLAUDE.md"},
    ],
    ids=["import", "link", "link back"],
)
def test_claude_md_hides_agents_md(twins, read, subject, fixed):
    broken = {"CLAUDE.md": "See AGENTS.md.", "AGENTS.md": "Text."}
    alarm = f"{'warning' if subject == 'CLAUDE.md' else 'error'} instructions-shadowed"
    twins(broken, fixed, alarm, "`@AGENTS.md`", KIND, "claude_code", subject)
    assert "".join(read(fixed, KIND, subject=subject).listing).count("Text.") == 1


def test_link_checked_out_as_text(twins):
    broken, fixed = ({"CLAUDE.md": text, "AGENTS.md": "Text."} for text in ("AGENTS.md", "-> AGENTS.md"))
    twins(broken, fixed, "error link-as-text", "symbolic link", KIND, "claude_code", "CLAUDE.md")


def test_codex_cap_counts_bytes(twins):
    broken, fixed = ({"AGENTS.md": "é" * count} for count in (16385, 16384))
    twins(broken, fixed, "warning instructions-cut", "32,768", KIND, "codex_cli", "AGENTS.md")


@pytest.mark.parametrize("subject", [".", "api/AGENTS.md"])
def test_codex_cap_is_shared_down_the_folders(twins, subject):
    broken, fixed = ({"AGENTS.md": "a" * size, "api/AGENTS.md": "b" * 20000} for size in (20000, 9000))
    twins(broken, fixed, "warning instructions-cut", "after 20,000", KIND, "codex_cli", subject, rooted=True)


@pytest.mark.parametrize(
    ("target", "wrong", "right", "text", "alarm"),
    [
        ("claude_code", "claude.md", "CLAUDE.md", "Text.", "error instructions-name"),
        ("codex_cli", "AGENT.md", "AGENTS.md", "Text.", "error instructions-name"),
        ("codex_cli", "CLAUDE.md", "AGENTS.md", "Text.", "error not-discovered"),
        ("codex_cli", ".codex/AGENTS.md", "AGENTS.md", "Text.", "error not-discovered"),
        ("gemini_cli", "AGENTS.md", "GEMINI.md", "Text.", "error not-discovered"),
        (
            "cursor",
            ".cursor/rules/a.md",
            ".cursor/rules/a.mdc",
            RULE.format("alwaysApply: true"),
            "error instructions-name",
        ),
        (
            "copilot",
            ".github/instructions/a.md",
            ".github/instructions/a.instructions.md",
            RULE.format("applyTo: '**'"),
            "error instructions-name",
        ),
    ],
)
def test_file_name(twins, read, target, wrong, right, text, alarm):
    twins({wrong: text}, {right: text, "README.md": "Hello"}, alarm, right.split("/")[-1], KIND, target)
    assert read({wrong: text}, KIND, target, wrong, rooted=True).alarms == {alarm.split()[1]: "error"}
    assert read({right: text}, KIND, target, right).alarms == {}


def test_rule_is_told_by_its_frontmatter_without_a_root(read):
    assert read({"a.md": RULE.format("globs: *.ts")}, KIND, "cursor", "a.md").alarms == {"instructions-name": "error"}


@pytest.mark.parametrize(
    ("target", "name", "matter", "status", "alarms"),
    [
        ("copilot", "a.instructions.md", "applyTo: '**'", "loaded", []),
        ("copilot", "a.instructions.md", "description: D", "loaded", []),
        ("copilot", "a.instructions.md", "applyTo: **/*.py", "conditional", []),
        ("copilot", "a.instructions.md", "applyto: '*.py'", "loaded", ["frontmatter-key-ignored"]),
        ("claude_code", "a.md", "paths:\n  - '*.py'", "conditional", []),
        ("claude_code", "a.md", "globs: '*.py'", "loaded", ["frontmatter-key-ignored"]),
        ("cursor", "a.mdc", "description:\nglobs:\nalwaysApply: true", "loaded", []),
        ("cursor", "a.mdc", "globs: *.ts,*.tsx\nalwaysApply: false", "conditional", []),
        ("cursor", "a.mdc", "alwaysApply: false", "conditional", ["rule-never-applies"]),
    ],
)
def test_rule_scope(read, target, name, matter, status, alarms):
    reading = read({name: RULE.format(matter)}, KIND, target, name)
    assert (reading.statuses[name], list(reading.alarms)) == (status, alarms)


def test_comments_do_not_reach_claude_code(read):
    (text,) = read({"CLAUDE.md": "One.\n\n<!-- @gone.md -->\nTwo."}, KIND).listing
    assert text.endswith(":\n\nOne.\n\nTwo.")
