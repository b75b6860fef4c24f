import contextlib
import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from context_report._util.errors import InputError
from context_report.artifacts.marketplace import read_marketplace
from context_report.profiles.registry import all_profiles
from context_report.profiles.targets import TARGETS

SKILL = "---\nname: notes\ndescription: Write notes.\n---\n"
MANIFESTS = (".claude-plugin/plugin.json", ".cursor-plugin/plugin.json", "gemini-extension.json")
FUZZ = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])

HANDLER = {"type": "command", "command": "true", "timeout": 5, "if": "Bash(a)", "args": ["a"], "env": {}, "cwd": "."}
EVENTS = {event: [{"matcher": "*", "hooks": [HANDLER]}] for event in ("PreToolUse", "BeforeTool", "SessionStart")}
SERVERS = {"a": {"type": "stdio", "command": "true", "args": ["a"], "env": {"A": "b"}, "cwd": "."}, "b": {"url": "u"}}
PLUGIN = {
    "manifest": {
        "name": "kit",
        "version": "1",
        "$schema": "",
        "extensions": {"a": {"b": ["./c"]}},
        "skills": ["./skills"],
        "agents": ["./a.md"],
        "workflows": "./a.md",
        "contextFileName": "a.md",
        "commands": {"a": {"source": "./a.md"}},
        "rules": "./a.md",
        "mcpServers": SERVERS,
        "userConfig": {"a": {"type": "string", "title": "A", "description": "A"}},
        "lspServers": {"a": {"command": "a", "extensionToLanguage": {}}},
    },
    "hooks": {"hooks": {**EVENTS, "preToolUse": [HANDLER]}},
    "servers": {"mcpServers": SERVERS},
}
ODD = [
    None,
    True,
    0,
    -1,
    1e308,
    10**30,
    "",
    ".",
    "./",
    "./\0",
    "\0",
    "\ud800",
    "./\ud800.md",
    "./" + "a" * 5000,
    [],
    {},
]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["hooks", "command", ""]), inner),
    max_leaves=4,
)


def trails(value, trail=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*trail, key)
        yield from trails(inner, (*trail, key))


def plugin_with(trail, value):
    parts = inner = json.loads(json.dumps(PLUGIN))
    for key in trail[:-1]:
        inner = inner[key]
    inner[trail[-1]] = value
    paths = {**dict.fromkeys(MANIFESTS, "manifest"), "hooks/hooks.json": "hooks", ".mcp.json": "servers"}
    return {
        "a.md": SKILL,
        "skills/a/SKILL.md": SKILL,
        **{path: json.dumps(parts[part]) for path, part in paths.items()},
    }


def assert_every_loss_is_explained(reading):
    if "dropped" in reading.statuses.values() or reading.artifact.lost:
        assert reading.alarms or reading.artifact.gaps


@settings(FUZZ, max_examples=150)
@given(st.sampled_from(list(trails(PLUGIN))), VALUES, st.sampled_from(TARGETS))
@pytest.mark.slow
def test_any_value_at_any_key(read, trail, value, target):
    assert_every_loss_is_explained(read(plugin_with(trail, value), target=target))


WITH_PLUGINS = [profile.name for profile in all_profiles() if profile.layouts]
KEYS = st.sampled_from(["name", "description", "tools", "hooks", "model", "paths", "globs", "1", "<<", "? [a]"])
PIECES = st.sampled_from([*"\"'[]{}#|>&*!\t\0\x85 a", ": ", "\n", "\n  ", "- ", "---", "!!binary ", "!!set ", "null"])
LINES = st.builds("{}: {}".format, KEYS, st.lists(PIECES, max_size=5).map("".join))


@FUZZ
@given(st.lists(LINES, max_size=4), st.sampled_from(WITH_PLUGINS))
def test_any_frontmatter(read, lines, target):
    text = "\n".join(["---", *lines, "---", "Body."])
    files = dict.fromkeys(["skills/a/SKILL.md", "agents/a.md", "commands/b.md", "rules/a.mdc"], text)
    reading = read({**files, **{path: {"name": "kit", "version": "1"} for path in MANIFESTS}}, target=target)
    assert "skills/a/SKILL.md" in reading.statuses
    assert_every_loss_is_explained(reading)


def aliases(form):
    levels = (f"k{level}: &k{level} " + form.format(", ".join([f"*k{level - 1}"] * 9)) for level in range(1, 30))
    return "\n".join(["k0: &k0 {a: b}", *levels])


HUGE = 400_000
# Each would take minutes or all the memory if some step were quadratic or exponential.
HOSTILE = {
    "aliases": f"---\n{aliases('[{}]')}\ndescription: *k29\ntools: *k29\nhooks: {{Stop: *k29}}\n---\n",
    "merges": f"---\n{aliases('{{!!merge <<: [{}]}}')}\ndescription: D\n---\n",
    "nesting": f"---\na: {'[' * 90_000}\n---\n",
    "spaces": f"---\ndescription: a{' ' * 90_000}b\n---\n",
    "long frontmatter": "---\n" + "a: b: c\n" * 50_000 + "---\n",
    "brackets": SKILL + "@a " + "[a](" * HUGE,
    "quotes": SKILL + "<!-- @a\n" + "> " * HUGE,
    "backticks": SKILL + "@a ](" + "`` ` " * HUGE,
    "mentions": SKILL + "@a.md " * HUGE,
    "orders": SKILL + "a/ see" + " " * HUGE + "\n" + "${CLAUDE_SKILL_DIR}/a.md " * 20_000,
    "comments": "<!-- a -->" * 100 + "<!--" * HUGE,
}


@pytest.mark.parametrize("case", HOSTILE)
@pytest.mark.parametrize(("kind", "name"), [("skill", "SKILL.md"), ("instruction-file", "rule.md")])
@pytest.mark.slow
def test_hostile_text(read, case, kind, name):
    for target in ("claude_code", "codex_cli"):
        assert name in read({name: HOSTILE[case]}, kind, target, name).statuses


def test_deep_json(read):
    assert read({"hooks/hooks.json": '{"hooks":' + "[" * HUGE}).alarms == {"invalid-syntax": "error"}


@pytest.mark.parametrize(
    "files",
    [
        {"hooks/hooks.json": {"hooks": {f"E{index}": [{}] for index in range(1001)}}},
        {"hooks/hooks.json": {"hooks": {"Stop": [{"hooks": [HANDLER] * 501}]}}},
        {MANIFESTS[0]: {"name": "kit", "skills": ["./a"] * 1001}},
    ],
)
def test_limits_are_refusals(read, files):
    with pytest.raises(InputError, match="more than the limit"):
        read(files)


def test_pipe_named_as_a_skill(tmp_path, measure):
    os.mkfifo(tmp_path / "SKILL.md")
    assert measure(tmp_path).alarms() == {"not-a-file": "error"}


def test_huge_skill(tree, measure):
    folder = tree({"SKILL.md": SKILL})
    os.truncate(folder / "SKILL.md", 9 << 20)
    assert measure(folder).alarms() == {"file-too-large": "error"}
    assert measure(folder, target="codex_cli").result("reachability") == "NotAvailable"


def test_link_out_is_not_read(read):
    files = {"kit/skills/a/SKILL.md": "-> ../../../private.md", "private.md": SKILL}
    assert read(files, subject="kit").statuses == {"skills/a/SKILL.md": "unread"}
    assert read(files, subject="kit", rooted=True).listing == ["- kit:a (kit:notes): Write notes."]


@pytest.mark.parametrize("kind", ["plugin", "skill", "subagent", "instruction-file", "hook", "mcp-server"])
def test_link_loops(read, kind):
    loops = {"skills/a/SKILL.md": "-> SKILL.md", "skills/up": "-> ..", "agents": "-> agents", ".claude": "-> ."}
    with contextlib.suppress(InputError):
        assert read({**loops, "CLAUDE.md": "-> CLAUDE.md", ".mcp.json": "-> .mcp.json"}, kind).listing == []


def test_file_name_that_is_not_utf8(tree, measure):
    report = measure(tree({os.fsdecode(b"skills/caf\xe9/SKILL.md"): SKILL}))
    assert [each["path"] for each in report.values("reachability")["components"]] == ["skills/caf\\xe9/SKILL.md"]


def test_read_only_subject_by_a_relative_path(tree, measure, monkeypatch):
    folder = tree({"SKILL.md": SKILL})
    folder.chmod(0o555)
    monkeypatch.chdir(folder)
    assert measure(".").rows == measure("../subject").rows == measure(folder).rows
    folder.chmod(0o755)


def test_a_number_too_long_to_print_is_text(read):
    skill = SKILL.replace("Write notes.", "!!int 0x" + "f" * 4000)
    assert "0xfff" in read({"SKILL.md": skill}, "skill").listing[0]


def test_a_plugin_root_too_long_for_a_path_is_passed_over(tree):
    folder = tree({"m.json": {"metadata": {"pluginRoot": "a" * 300}, "plugins": [{"name": "b", "source": "./b"}]}})
    assert read_marketplace(folder / "m.json", folder)[1][0].path == "b"
