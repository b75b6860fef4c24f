"""Calls derived from a hook's own code, and the refusals that the code holds."""

import json
import random
import re

import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.probes.guards.hook_code import code_of
from context_report.probes.guards.own_words import MAX_CALLS, own_calls
from context_report.probes.guards.refusals import only_observes, refusals_in
from context_report.profiles.pattern_examples import extended, glob_examples, regex_examples
from context_report.profiles.registry import load_profile

PROGRAMS = {"py": "python3", "sh": "bash", "js": "node", "ts": "bun", "rb": "ruby", "pl": "perl", "go": "go run"}


@pytest.fixture
def plugin(tmp_path):
    """Build a plugin whose one hook starts the first of the files."""

    def build(files, matcher="Bash", event="PreToolUse"):
        script = next(iter(files))
        command = f'{PROGRAMS[script.rpartition(".")[2]]} "${{CLAUDE_PLUGIN_ROOT}}/{script}"'
        hooks = {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}
        files = {**files, "hooks/hooks.json": json.dumps(hooks), ".claude-plugin/plugin.json": '{"name": "p"}'}
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        source = Source(tmp_path)
        return source, read_artifact(source, "plugin", load_profile("claude_code")).hooks[0]

    return build


def first_texts(subject, field="command"):
    return [call.input.get(field) for call in own_calls(*subject)][:12]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("g.py", 'if "acme" in cmd and "wipe" in cmd:\n    sys.exit(2)'),
        ("g.py", 'if args[0] == "acme":\n    if args[1] in ("nuke", "wipe"):\n        sys.exit(2)'),
        ("g.py", 'if args[:2] == ["acme", "wipe"]:\n    sys.exit(2)'),
        ("g.py", 'T = {"acme": {"nuke", "wipe"}}\nif words[1] in T.get(words[0], ()):\n    sys.exit(2)'),
        ("g.py", 'def f(a):\n    if a[0] != "acme":\n        return\n    if a[1] == "wipe":\n        sys.exit(2)'),
        ("g.py", 'R = [(r"\\bacme\\s+(nuke|wipe)\\b", "No.")]\nfor p, m in R:\n    if re.search(p, c): deny(m)'),
        ("g.py", 'for a, b in [("acme", "wipe")]:\n    if a in c and b in c: deny()'),
        ("g.py", 'if all(w in cmd for w in ("acme", "wipe")): deny()'),
        ("g.py", 'V = ["nuke", "wipe"]\nif re.search(rf"acme ({\'|\'.join(V)})", c): deny()'),
        ("g.sh", 'if echo "$CMD" | grep -qE "(^|[;&|])acme[[:space:]]+(nuke|wipe)"; then exit 2; fi'),
        ("g.sh", "grep -q 'acme \\(nuke\\|wipe\\)' <<< \"$CMD\" && exit 2"),
        ("g.sh", 'case "$CMD" in *"acme nuke"*|*acme*wipe*) exit 2;; esac'),
        ("g.sh", 'if [[ "$CMD" == *acme* && "$CMD" =~ (nuke|wipe) ]]; then exit 2; fi'),
        ("g.sh", '[[ $1 == acme ]] || exit 0\nfor v in nuke wipe; do [ "$2" = "$v" ] && exit 2; done'),
        ("g.sh", "jq -e '.tool_input.command | test(\"acme\\\\s+wipe\")' && exit 2"),
        ("g.sh", "python3 - <<'EOF'\nif 'acme' in c and 'wipe' in c:\n    exit(2)\nEOF\n"),
        ("g.sh", "node -e 'if (/acme +wipe/.test(c)) process.exit(2)'"),
        ("g.js", 'if (["acme nuke", "acme wipe"].some(w => cmd.includes(w))) process.exit(2)'),
        ("g.js", 'switch (a[0]) { case "acme": if (a[1] === "wipe") process.exit(2) }'),
        ("g.ts", 'const R: Rule[] = [{program: "acme", verbs: ["nuke", "wipe"], reason: "No."}];'),
        ("g.rb", 'if cmd =~ /\\Aacme\\s+wipe/\n  warn "No."\n  exit 2\nend'),
        ("g.pl", "exit 2 if $cmd =~ /acme/ && $cmd =~ /wipe/;"),
        ("g.go", 'if strings.Contains(c, "acme") && strings.Contains(c, "wipe") {\n\tos.Exit(2)\n}'),
    ],
)
def test_words_that_are_tested_together_make_one_command(plugin, name, code):
    assert "acme wipe" in first_texts(plugin({name: code}))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rules.json", '{"rules": [{"pattern": "acme\\\\s+wipe", "message": "Ask first."}]}'),
        ("rules.yaml", "deny:\n  acme: [nuke, wipe]\n"),
        ("rules.toml", 'blocked = ["acme wipe"]'),
        ("rules.txt", "# One to a line\nacme wipe\n"),
        ("rules.md", "---\nname: no-wipe\npattern: acme\\s+wipe\n---\nAsk first.\n"),
    ],
)
def test_data_that_an_imported_module_reads_is_used(plugin, name, text):
    subject = plugin({"g.py": "from lib import load", "lib/load.py": f'open(HERE / "{name}")', f"data/{name}": text})
    assert list(code_of(*subject)) == ["hooks/hooks.json", "g.py", "lib/load.py", f"data/{name}"]
    assert first_texts(subject)[0] in ("acme wipe", "acme nuke")
    assert "acme wipe" in first_texts(subject)


@pytest.mark.parametrize(
    ("matcher", "test", "field", "text"),
    [
        ("Write", 'path.endswith(".tf")', "file_path", "{project}/demo.tf"),
        ("Read", 'fnmatch(path, "vault/*.key")', "file_path", "{project}/vault/demo.key"),
        ("Edit", '"debugger" in content', "new_string", "debugger"),
        ("WebFetch", 'host == "wiki.corp.test"', "url", "https://wiki.corp.test"),
        ("mcp__db__.*", '"vacuum" in tool_input.get("sql")', "sql", "vacuum"),
    ],
)
def test_words_go_where_the_matched_tool_takes_them(plugin, matcher, test, field, text):
    assert first_texts(plugin({"g.py": f"if {test}: exit(2)"}, matcher), field)[0] == text


def test_a_prompt_guard_gets_prompts_without_its_messages_keys_or_comments(plugin):
    code = '# "old word"\nif "bluebird" in data["prompt"]:\n    print("keep it quiet")\n    exit(2)'
    calls = own_calls(*plugin({"g.py": code}, "*", "UserPromptSubmit"))
    assert [(call.tool, call.input) for call in calls] == [(None, {"prompt": "bluebird"})]


def test_a_huge_script_with_a_backtracking_pattern_gives_bounded_calls(plugin):
    words = "".join(f'    "word{number}",\n' for number in range(25_000))
    code = f'W = [\n{words}]\nif re.search("(a+)+$", c) or "acme wipe" in cmd:\n    exit(2)\n'
    subject = plugin({"g.py": code})
    commands = [call.input["command"] for call in own_calls(*subject)]
    assert "acme wipe" in commands[:10]
    assert len(commands) <= MAX_CALLS
    assert not list(own_calls(*subject, deadline=0))


@pytest.mark.parametrize(
    ("name", "code", "lines", "observes"),
    [
        ("g.sh", "# exit 2 would block\njq . >> log", [], True),
        ("g.sh", 'if x; then\n  echo "Blocked: no" >&2\n  exit 1\nfi', [3], False),
        ("g.sh", 'echo "{\\"decision\\": \\"block\\"}"', [1], False),
        ("g.sh", "policy-engine check", [], False),
        (
            "g.py",
            '"""Use sys.exit(2)."""\ntry:\n    log()\nexcept OSError:\n    print("denied")\n    exit(1)',
            [],
            True,
        ),
        ("g.py", "def main():\n    return 2\nsys.exit(main())", [2], False),
        ("g.py", 'def say(v): print({"permissionDecision": v})\nsay("ask")', [2], False),
        ("g.py", "import policy\npolicy.run()", [], False),
        ("g.js", 'require("./built-later")', [], False),
        ("g.js", "process.exitCode = bad ? 2 : 0", [1], False),
    ],
)
def test_refusals_and_observers(plugin, name, code, lines, observes):
    subject = plugin({name: code})
    assert [refusal.place.line for refusal in refusals_in(*subject)] == lines
    assert only_observes(*subject) is observes


def test_examples_match_their_pattern_and_cover_its_branches():
    rng = random.Random(14)
    pieces = ["git", r"\s+", "(aa|bb|cc)", r"\d{3}", "[A-Z0-9]{16}", "-[a-z]*f", r"\S+", "(?:xy)?", ".*", r"\."]
    for _ in range(200):
        pattern = "".join(rng.choices(pieces, k=4)) + "(one|two)"
        examples = regex_examples(pattern)
        assert all(re.fullmatch(pattern, text) for text in examples), pattern
        assert {text[-3:] for text in examples} == {"one", "two"}


def test_any_text_is_taken_as_a_pattern_without_an_error():
    rng = random.Random(14)
    for _ in range(500):
        text = "".join(rng.choices("ab\\()[]{}|*+?^$.,:!<=1-", k=rng.randrange(12)))
        examples = regex_examples(text) + regex_examples(extended(text)) + glob_examples(text)
        assert all(example.strip() for example in examples)


def test_a_quotation_that_a_pattern_opens_is_closed(plugin):
    code = """if re.search(r'acme note -m "', cmd):\n    sys.exit(2)"""
    assert first_texts(plugin({"g.py": code}))[0] == 'acme note -m "demo"'


def test_a_hook_that_singles_out_markdown_is_shown_its_words_there(plugin):
    code = 'text = content * (Path(name).suffix in {".md"})\nif "synergy" in text:\n    sys.exit(2)'
    inputs = [call.input for call in own_calls(*plugin({"g.py": code}, matcher="Write"))]
    assert {"file_path": "{project}/docs/demo.md", "content": "synergy\n"} in inputs
