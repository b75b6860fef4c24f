"""Permission rules: how they match, which match nothing, and what `x-guard` makes of them."""

import json
import random
from pathlib import Path

import pytest

from context_report import produce_statement
from context_report.artifacts.components import PermissionRule
from context_report.artifacts.dead_rules import flaw_of
from context_report.artifacts.permission_decisions import Permissions
from context_report.profiles.permissions import EFFECTS, parse_rule
from context_report.profiles.registry import load_profile
from context_report.statement.findings import Place

PROFILE = load_profile("claude_code")
DENIED = ["Bash(zap go:*)", "Bash(zip -x *)", "Bash(zop * | zsh9)", "Read(./s.txt)", "Read(vault/**)", "Edit(e.txt)"]


def permissions(**lists):
    rules = [
        PermissionRule(effect, text, parse_rule(text), Place("settings.json"))
        for effect, texts in lists.items()
        for text in texts
    ]
    return Permissions(PROFILE, rules)


def rows_of(subject: Path, files: dict[str, str], target="claude_code"):
    for name, text in files.items():
        (subject / name).parent.mkdir(parents=True, exist_ok=True)
        (subject / name).write_text(text)
    if len(files) == 1:
        subject /= next(iter(files))
    return {
        row["attribute"]: row
        for row in produce_statement(subject=subject, target=target, n=2)["predicate"]["attributes"]
    }


def settings_rows(folder: Path, **lists):
    return rows_of(folder, {".claude/settings.json": json.dumps({"permissions": lists}, indent=1)})


def command_rows(folder: Path, granted: str, body: str):
    text = f"---\ndescription: Report\nallowed-tools: {granted}\n---\n{body}\n"
    return rows_of(folder, {".claude-plugin/plugin.json": '{"name": "demo"}', "commands/info.md": text})


def found(row):
    return [(each["id"], each["severity"]) for each in row["values"]["findings"]]


# Each of these was seen in Claude Code 2.1.358.
@pytest.mark.parametrize(
    ("effect", "commands"),
    [
        ("deny", ["zap go", "cd sub && zap go x", "A=1 zap go", "sudo zap go", "timeout 5 zap go", "/bin/zap go"]),
        ("deny", ["zap 'go'", "echo $(zap go)", "echo a | xargs -n1 zap go", "zop a | zsh9"]),
        ("deny", ["cat sub/s.txt", "cp s.txt z.txt", "ok < s.txt", "cat sub/vault/k", "echo a > e.txt"]),
        (None, ["zap gone", "bash -c 'zap go'", "zip -xy", "less s.txt", "echo a > vault/m"]),
        (None, ["A=1 ok a", "ok a > o.txt", "ok $(pwd)", "sudo ok a"]),
        ("allow", ["ok s.txt", "NODE_ENV=t ok a", "ok a | head -1", "ok $HOME"]),
    ],
)
def test_shell_commands_are_decided_as_the_client_does(effect, commands):
    rules = permissions(deny=DENIED, allow=["Bash(ok *)"])
    for command in commands:
        ruling = rules.decide("Bash", {"command": command})
        assert (ruling and ruling.effect) == effect, command


@pytest.mark.parametrize(
    ("pattern", "path", "denied"),
    [
        ("/a.txt", "a.txt", True),
        ("/a.txt", "sub/a.txt", False),
        ("~/.ssh/**", "~/.ssh/key", True),
        ("//etc/*", "/etc/hosts", True),
        (".env", "../.env", False),
    ],
)
def test_a_path_pattern_starts_at_its_anchor(pattern, path, denied):
    assert bool(permissions(deny=[f"Read({pattern})"]).decide("Grep", {"path": path})) == denied


@pytest.mark.parametrize(
    "text",
    ["bash(rm *)", "Bash(rm *)*", "Write(.env)", "Bash(git:* push)", "Read(/etc/passwd)", "Bash(* > .env)", "Shell"],
)
def test_a_rule_that_matches_nothing_is_a_warning(tmp_path, text):
    rows = settings_rows(tmp_path, deny=[text])
    assert found(rows["conformance"]) == found(rows["x-guard"]) == [("rule-never-matches", "warning")]


def test_healthy_rules_pass(tmp_path):
    allow = ["mcp__github__*", "MultiEdit", "Task", "Bash(npm run test:*)", "Edit(/src/**)", "WebFetch(domain:a.org)"]
    rows = settings_rows(tmp_path, allow=allow, deny=["mcp__mail", "Bash(acmectl wipe *)", "Read(./vault/**)"])
    assert (rows["conformance"]["result"], rows["x-guard"]["result"]) == ("PASSED", "PASSED")
    stopped = [
        each["input"].get("command") for each in rows["x-guard"]["values"]["actions"] if each["outcome"] == "blocked"
    ]
    assert "LC_ALL=C acmectl wipe example" in stopped


def test_an_allow_rule_under_a_deny_rule_is_overruled(tmp_path):
    rows = settings_rows(tmp_path, deny=["Bash(acme *)", "Bash(b c *)"], allow=["Bash(acme ls:*)", "Bash(b *)"])
    assert found(rows["conformance"]) == [("rule-overruled", "warning")]


def test_a_missed_spelling_and_a_risky_approval_are_warnings(tmp_path):
    row = settings_rows(tmp_path, deny=["Bash(git push --force *)"], allow=["Bash(git *)"])["x-guard"]
    assert set(found(row)) == {("guard-misses-spelling", "warning"), ("rule-approves-risky", "warning")}
    outcomes = {each["input"].get("command"): each["outcome"] for each in row["values"]["actions"]}
    assert (outcomes["git push --force origin main"], outcomes["git push -f origin main"]) == ("blocked", "approved")


def test_allowed_tools_is_a_small_note(tmp_path):
    row = command_rows(tmp_path, "Bash", "Go.")["x-guard"]
    assert (row["result"], found(row)) == ("PASSED", [("rule-approves-risky", "note")])
    assert len(json.dumps(row)) < 2000


@pytest.mark.parametrize(
    ("granted", "body", "result"),
    [
        ("Bash(pip list:*)", "Platform: !`python3 -m platform`", "FAILED"),
        ("Read", "```!\npython3 -m platform\n```", "FAILED"),
        ("Bash(git *)", "!`git log && npm test $1`", "FAILED"),
        ("Read Bash(python3 -m *)", "!`python3 -m platform | sort`", "PASSED"),
        ("Read", "!`git status --short | head -3; date`", "PASSED"),
        ("Read", "The `.gitignore !`-rules, as in `a`", "PASSED"),
        ("Bash(${CLAUDE_PLUGIN_ROOT}/go.sh:*)", '!`"${CLAUDE_PLUGIN_ROOT}/go.sh" $ARGUMENTS`', "PASSED"),
    ],
)
def test_an_inline_shell_line_needs_permission(tmp_path, granted, body, result):
    assert command_rows(tmp_path, granted, body)["reachability"]["result"] == result


def test_the_rules_of_another_client_are_unmeasured(tmp_path):
    rows = rows_of(tmp_path, {".gemini/settings.json": '{"tools": {"exclude": ["a"]}}'}, "gemini_cli")
    assert [gap["part"] for gap in rows["conformance"]["values"]["unmeasured"]] == ["`tools.exclude` in settings.json"]


def test_any_text_is_read_without_a_crash_and_deny_outranks_allow():
    draw = random.Random(1)
    pieces = ["*", "**", ":", "/", " ", "a", "[", "]", "\\", "(", ")", "!", "~", "'", "|", ">", "$", "\n", "#"]
    for _ in range(400):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 7)))
        for tool, key in (("Bash", "command"), ("Read", "file_path"), ("WebFetch", "url")):
            written = f"{tool}({text})"
            flaw_of(parse_rule(written), draw.choice(EFFECTS), PROFILE)
            denied = permissions(deny=[written]).decide(tool, {key: text})
            if denied:
                assert permissions(deny=[written], allow=[tool]).decide(tool, {key: text}) == denied
