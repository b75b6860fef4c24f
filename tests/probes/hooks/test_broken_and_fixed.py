"""Broken hooks beside their fixes, and healthy hooks that look like broken ones."""

import json
import shutil
from pathlib import Path

import pytest

from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.probes.context import ProbeContext
from context_report.probes.options import Options
from context_report.probes.reachability import reachability
from context_report.profiles.registry import load_profile
from context_report.sandbox import isolation_problem

pytestmark = [
    pytest.mark.skipif(isolation_problem() is not None, reason="needs bubblewrap"),
    pytest.mark.skipif(not all(map(shutil.which, ("bash", "jq", "node"))), reason="needs bash, jq and node"),
]

ROOT = '"${CLAUDE_PLUGIN_ROOT}"'
SH, BASH, PY, NODE = "#!/bin/sh\n", "#!/usr/bin/env bash\n", "#!/usr/bin/env python3\n", "#!/usr/bin/env node\n"
READ_PY = PY + "import json, os, sys\nevent = json.load(sys.stdin)\n"
READ_NODE = NODE + "const event = JSON.parse(require('fs').readFileSync(0, 'utf8'));\n"
REFUSE = "echo 'Blocked: force push' >&2; exit 2"
DENY = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "No."}


def reach(folder):
    """A plugin's reachability values alone, which is much quicker than a statement."""
    profile = load_profile("claude_code")
    context = ProbeContext(read_artifact(Source(folder), "plugin", profile), profile, Options())
    try:
        return reachability(context).values.to_dict()
    finally:
        context.close()


def alarms(values):
    return {each["id"]: f"{each['message']} {each['fix']}" for each in values["findings"] if each["severity"] != "note"}


def hook(script=None, event="SessionStart", matcher=None, command=f"{ROOT}/hooks/run", files=(), **handler):
    group = {"hooks": [{"type": "command", "command": command, **handler}], **({"matcher": matcher} if matcher else {})}
    return {
        ".claude-plugin/plugin.json": {"name": "demo"},
        "hooks/hooks.json": {"hooks": {event: [group]}},
        **({"hooks/run": script} if script else {}),
        **dict(files),
    }


def guard(on_force=REFUSE, **handler):
    return hook(f'{SH}case "$(cat)" in *--force*) {on_force};; esac\n', "PreToolUse", "Bash", **handler)


def say(output):
    return f"echo '{json.dumps(output)}'"


def context(event="SessionStart"):
    return say({"hookSpecificOutput": {"hookEventName": event, "additionalContext": "Use tabs."}})


def twin(name, finding, cause, make, broken, fixed):
    return pytest.param(make(broken), make(fixed), finding, cause, id=name)


def shipping(path, content, script=None, **options):
    """A hook whose twins differ in whether one file is there."""
    return lambda there: hook(script, files={path: content} if there else {}, **options)


TWINS = [
    twin("unquoted-root", "path-with-space", "space", lambda c: hook(f"{SH}echo hi", command=c),
         "${CLAUDE_PLUGIN_ROOT}/hooks/run", f"{ROOT}/hooks/run"),
    twin("unquoted-root-silenced", "path-with-space", "space",
         lambda c: hook(f"{SH}:", "Stop", command=f"sh {c} 2>/dev/null || true"),
         "${CLAUDE_PLUGIN_ROOT}/hooks/run", f"{ROOT}/hooks/run"),
    twin("unquoted-in-script", "path-with-space", "space",
         lambda p: hook(f"{SH}cat {p}/notes.md", files={"notes.md": "Hi"}), "$CLAUDE_PLUGIN_ROOT", ROOT),
    twin("single-quoted-root", "variable-unset", "single quotes", lambda c: hook(f"{SH}:", command=c),
         "'${CLAUDE_PLUGIN_ROOT}/hooks/run'", f"{ROOT}/hooks/run"),
    twin("silenced-script", "script-missing", "hooks/log.sh does not exist",
         shipping("hooks/log.sh", ":", command=f"bash {ROOT}/hooks/log.sh 2>/dev/null || true"), False, True),
    twin("silenced-program", "program-missing", "no-such-tool",
         lambda c: hook(command=f"{c} 2>/dev/null || true"), "no-such-tool sync", "uname"),
    twin("silenced-node-module", "file-missing", "util",
         shipping("hooks/util.js", "", NODE + "require('./util')", command=f"{ROOT}/hooks/run >/dev/null 2>&1 || true"),
         False, True),
    twin("silenced-crash", "crash", "KeyError: 'origin'",
         lambda key: hook(f"{READ_PY}event['{key}']", command=f"{ROOT}/hooks/run 2>/dev/null || true"),
         "origin", "source"),
    twin("silenced-data-file", "file-missing", "notes.md, which does not exist",
         shipping("notes.md", "Hi", f"{SH}cat {ROOT}/notes.md 2>/dev/null || true"), False, True),
    twin("swallowed-import", "file-missing", "own module `demo`",
         lambda name: hook(f"{PY}import sys\ntry:\n    import {name}\nexcept ImportError:\n    sys.exit(0)\n",
                           files={"hooks/rules.py": ""}), "demo.rules", "rules"),
    twin("silenced-jq-slip", "crash", "not defined",
         lambda f: hook(f"{SH}jq '.cwd | {f}' 2>/dev/null; exit 0"), "lenght", "length"),
    twin("error-passed-on", "file-missing", "notes.md",
         shipping("notes.md", "Hi", f'{SH}text=$(cat {ROOT}/notes.md 2>&1); echo "$text"'), False, True),
    twin("program-from-python", "program-missing", "nosuch",
         lambda name: hook(f"{PY}import subprocess\nsubprocess.run(['{name}'])"), "nosuch", "true"),
    twin("home-folder", "file-missing", "hardcoded", lambda p: hook(f"{SH}mkdir -p {p}/logs"), "/Users/ann", '"$HOME"'),
    twin("input-from-argument", "input-from-argument", "first argument",
         lambda v: hook(f'{SH}event="{v}"\n', "PreToolUse", "Bash"), "$1", "$(cat)"),
    twin("stdin-twice", "stdin-read-twice", "twice",
         lambda c: hook(f"{SH}event=$(cat)\ncommand=$({c})\n", "PreToolUse", "Bash"),
         "jq -r .tool_input.command", 'printf %s "$event" | jq -r .tool_input.command'),
    twin("bash-test-inline", "shell-syntax", "[[", lambda c: hook(command=c),
         "if [[ -d .git ]]; then echo git; fi", "if [ -d .git ]; then echo git; fi"),
    twin("bash-under-sh", "shell-syntax", "pipefail|redirection",
         lambda shell: hook(f'{BASH}set -euo pipefail\ncat <<<"hi"', command=f"{shell} {ROOT}/hooks/run"),
         "sh", "bash"),
    twin("bash-array", "shell-syntax", "bash syntax", lambda first: hook(f"{first}a=(1 2)\necho hi"), SH, BASH),
    twin("sourced-library", "script-missing", "hooks/lib.sh",
         shipping("hooks/lib.sh", "greet() { echo hi; }", f'{BASH}source "$(dirname "$0")/lib.sh"\ngreet'),
         False, True),
    twin("python-helper", "dependency-missing", "helpers",
         shipping("hooks/helpers.py", "", f"{PY}import helpers"), False, True),
    twin("python-data", "file-missing", "hooks/rules.json",
         shipping("hooks/rules.json", "{}", f"{PY}import os\nopen(os.path.dirname(__file__) + '/rules.json')"),
         False, True),
    twin("data-by-relative-path", "relative-path", "hooks/rules.json",
         lambda path: hook(f"{PY}import os\nopen({path})", files={"hooks/rules.json": "{}"}),
         "'rules.json'", "os.path.dirname(__file__) + '/rules.json'"),
    twin("crash-on-one-tool", "crash", "KeyError: 'content'",
         lambda read: hook(f"{READ_PY}event['tool_input']{read}", "PostToolUse", "Write|Edit"),
         "['content']", ".get('content')"),
    twin("node-crash", "crash", "TypeError",
         lambda key: hook(f"{READ_NODE}event.{key}.trim()", "UserPromptSubmit"), "user_prompt", "prompt"),
    twin("crash-on-source-file", "crash", "NameError",
         lambda head: hook(f"{READ_PY}{head}\nif event['tool_input']['file_path'].endswith('.py'): re.compile('')",
                           "PostToolUse", "Write"), "", "import re"),
    twin("jq-wrong-field", "wrong-payload-field", "`command` (it is `tool_input.command`)",
         lambda path: hook(f"{SH}case $(jq -r '{path} // empty') in *--force*) {REFUSE};; esac", "PreToolUse", "Bash"),
         ".command", ".tool_input.command"),
    twin("camel-case-field", "wrong-payload-field", "`toolInput` (it is `tool_input`)",
         lambda key: hook(f"{READ_PY}if 'rm -rf' in event.get('{key}', {{}}).get('command', ''):\n"
                          "    print('No.', file=sys.stderr); sys.exit(2)", "PreToolUse", "Bash"),
         "toolInput", "tool_input"),
    twin("wrong-path-field", "wrong-payload-field", "`tool_input.path`",
         lambda key: hook(f"{SH}case $(jq -r .tool_input.{key}) in *.env) {REFUSE};; esac", "PreToolUse", "Write"),
         "path", "file_path"),
    twin("closed-on-wrong-field", "wrong-payload-field", "refuses what it would allow",
         lambda path: hook(f"{SH}jq -e {path} >/dev/null || {{ {REFUSE}; }}", "PreToolUse", "Bash"),
         ".params.command", ".tool_input.command"),
    twin("wrong-prompt-field", "wrong-payload-field", "`user_prompt`",
         lambda key: hook(f"{SH}[ -n \"$(jq -r '.{key} // empty')\" ] || exit 0\necho 'Use tabs.'", "UserPromptSubmit"),
         "user_prompt", "prompt"),
    twin("tool-name-case", "wrong-payload-field", '`tool_name` to be "bash"',
         lambda name: hook(f'{SH}e=$(cat); [ "$(printf %s "$e" | jq -r .tool_name)" = "{name}" ] || exit 0\n'
                           f'case "$e" in *--force*) {REFUSE};; esac', "PreToolUse"), "bash", "Bash"),
    *(twin(f"{event}-loop", "stop-loop", "stop_hook_active",
           lambda check, event=event: hook(f"{SH}{check}\n{say({'decision': 'block', 'reason': 'Test.'})}", event),
           "", "jq -e .stop_hook_active >/dev/null && exit 0") for event in ("Stop", "SubagentStop")),
    twin("loop-on-misspelt-flag", "stop-loop", "stop_hook_active",
         lambda key: hook(f"{SH}jq -e .{key} >/dev/null && exit 0\necho 'Test first.' >&2; exit 2", "Stop"),
         "stopHookActive", "stop_hook_active"),
    twin("text-before-json", "output-discarded", "other text beside the JSON",
         lambda to: guard(f"echo checking {to}; {say({'hookSpecificOutput': DENY})}"), "", ">&2"),
    twin("no-event-name", "output-discarded", "hookEventName", lambda o: guard(say({"hookSpecificOutput": o})),
         {"permissionDecision": "deny"}, DENY),
    twin("decision-deny", "output-discarded", '`decision` is "deny"',
         lambda word: guard(say({"decision": word, "reason": "No."})), "deny", "block"),
    twin("continue-false", "output-discarded", "continue: false", lambda o: guard(say(o)),
         {"continue": False}, {"hookSpecificOutput": DENY}),
    twin("async-guard", "output-discarded", "async", lambda on: guard(**{"async": on}), True, False),
    twin("reason-on-stdout", "output-discarded", "stderr", lambda to: guard(f"echo No {to}; exit 2"), "", ">&2"),
    twin("top-level-context", "output-discarded", "`additionalContext`", lambda o: hook(SH + o),
         say({"additionalContext": "Use tabs."}), context()),
    twin("wrong-event-name", "output-discarded", "hookEventName", lambda e: hook(SH + context(e)),
         "Stop", "SessionStart"),
    twin("plain-post-tool", "output-discarded", "plain text", lambda o: hook(SH + o, "PostToolUse", "Write"),
         "echo 'Remember to run the tests.'", context("PostToolUse")),
    twin("long-context", "output-cut", "10,000",
         lambda n: hook(f"{SH}cat {ROOT}/notes.md", files={"notes.md": "word " * n}), 2100, 1900),
    twin("home-path", "script-missing", "absolute path", lambda c: hook(f"{SH}:", command=c),
         "/Users/ann/dev/demo/hooks/run", f"{ROOT}/hooks/run"),
    twin("home-path-in-script", "file-missing", "absolute path", lambda p: hook(f"{SH}echo hi >>{p}/log"),
         "/Users/ann/.claude", '"$HOME"'),
    twin("home-interpreter", "file-missing", "absolute path", lambda p: hook("pass", command=f"{p} {ROOT}/hooks/run"),
         "/opt/homebrew/bin/python3", "python3"),
    twin("args-unbraced", "variable-unset", "not expanded", lambda p: hook(f"{SH}:", command="sh", args=[p]),
         "$CLAUDE_PLUGIN_ROOT/hooks/run", "${CLAUDE_PLUGIN_ROOT}/hooks/run"),
    twin("condition-reaches-fault", "crash", "ZeroDivisionError",
         lambda n: hook(f"{READ_PY}if event['tool_input']['command'].startswith('git tag'): 1 / {n}",
                        "PreToolUse", "Bash", **{"if": "Bash(git tag *)"}), 0, 1),
    twin("input-from-environment", "input-from-environment", "CLAUDE_FILE_PATH",
         lambda c: hook(None, "PostToolUse", "Write", f'wc -l "{c}" >/dev/null || true'),
         "$CLAUDE_FILE_PATH", "$(jq -r .tool_input.file_path)"),
]  # fmt: skip


def sampled(cases, step):
    """Return the cases with all but one in each `step` marked slow."""
    slow = [pytest.param(*case.values, id=case.id, marks=pytest.mark.slow) for case in cases]
    slow[::step] = cases[::step]
    return slow


@pytest.mark.parametrize(("broken", "fixed", "finding", "cause"), sampled(TWINS, 5))
def test_twins_are_told_apart(tree, broken, fixed, finding, cause):
    if finding == "shell-syntax" and Path("/bin/sh").resolve().name != "dash":
        pytest.skip("needs dash as /bin/sh")
    found = alarms(reach(tree(broken, "broken")))
    assert list(found) == [finding]
    assert any(words in found[finding] for words in cause.split("|")), found
    assert alarms(reach(tree(fixed, "fixed"))) == {}


LIBRARY = {"hooks/lib.sh": "greet() { cat <<EOF\nno-such-tool $1\nEOF\n}\n"}
HEALTHY = {
    "says-not-found": guard("echo 'git: --force: command not found in the allowlist' >&2; exit 2"),
    "says-permission-denied": guard("echo 'Permission denied: /etc/passwd: No such file or directory' >&2; exit 2"),
    "says-credentials": guard("echo 'Connection refused: credentials are required' >&2; exit 2"),
    "denies-all": hook(None, "PreToolUse", "WebFetch", "echo 'Not here.' >&2; exit 2"),
    "denies-all-by-json": hook(SH + say({"hookSpecificOutput": DENY}), "PreToolUse", "mcp__.*__delete.*"),
    "only-warns": guard("echo 'Warning: this is dangerous' >&2"),
    "strict-about-fields": hook(
        f"{READ_PY}if 'command' in event: print('No.', file=sys.stderr); sys.exit(2)", "PreToolUse", "Bash"
    ),
    "serves-two-clients": hook(
        f"{SH}case $(jq -r '.tool_input.command // .toolArgs.command // .command') in *--force*) {REFUSE};; esac",
        "PreToolUse",
        "Bash",
    ),
    "optional-tool": hook(f"{SH}command -v no-such-tool >/dev/null 2>&1 || exit 0\nno-such-tool", "Stop"),
    "optional-inline": hook(command="command -v no-such-tool >/dev/null && no-such-tool || true"),
    "optional-by-function": hook(f'{SH}has() {{ command -v "$1" >/dev/null; }}\nhas nosuch || exit 0\nnosuch'),
    "optional-by-loop": hook(f'{SH}for t in jq nosuch; do command -v "$t" >/dev/null || exit 0; done\nnosuch'),
    "other-platform": hook(f'{SH}[ "$(uname)" = Plan9 ] && nosuch -e beep\nexit 0', "Notification"),
    "optional-module": hook(f"{PY}import sys\ntry:\n    import nosuch\nexcept ImportError:\n    sys.exit(0)\n"),
    "bash-builtins": hook(f"{BASH}mapfile -t lines\npushd / >/dev/null; popd >/dev/null", "Stop"),
    "sourced-library": hook(f'{SH}cd "$(dirname "$0")" || exit 1\n. ./lib.sh\ngreet you', files=LIBRARY),
    "own-folder": hook(
        f'{BASH}set -euo pipefail\nD="$(cd "$(dirname "${{BASH_SOURCE[0]}}")" && pwd)"\nsource "$D/lib.sh"\ngreet you',
        files=LIBRARY,
    ),
    "optional-state": hook(f"{SH}cat {ROOT}/state.json 2>/dev/null || echo none\ncat NOTES.md 2>/dev/null || true"),
    "optional-project-file": hook(command='cat "$CLAUDE_PROJECT_DIR/TODO.md" README.md 2>/dev/null || true',
                                  files={"README.md": "Demo"}),
    "formatter-logs": hook(
        f'{SH}f=$(jq -r .tool_input.file_path)\ncase "$f" in *.py) nosuch "$f";; esac\necho "Formatted $f"',
        "PostToolUse",
        "Edit|Write",
    ),
    "git-status": hook(command="git status --short 2>/dev/null; git log --oneline -3 2>/dev/null || true"),
    "stop-once": hook(
        f'{SH}m="$CLAUDE_PLUGIN_DATA/seen"; [ -e "$m" ] && exit 0; touch "$m"; echo Test. >&2; exit 2', "Stop"
    ),
    "json-example-in-prose": hook(f"{SH}cat <<'EOF'\nAnswer so:\n```\n{{\"decision\": \"block\"}}\n```\nEOF"),
    "system-message": hook(SH + say({"systemMessage": "Hello", "suppressOutput": True})),
    "mends-its-mode": hook(f'{SH}b={ROOT}/bin/tool\n[ -x "$b" ] || chmod +x "$b"\n"$b"', files={"bin/tool": "echo hi"}),
}  # fmt: skip


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_hooks_raise_nothing(tree, name):
    values = reach(tree(HEALTHY[name]))
    assert alarms(values) == {}
    assert [part["status"] for part in values["components"]] == ["runs"]


def test_a_binary_that_is_passed_over_for_its_mode(tree, measure):
    script = f'{SH}b="$(dirname "$0")/bin/tool-$(uname -s)"\nif [ -x "$b" ]; then exec "$b"; fi\n'
    folder = tree(hook(script, files={"hooks/bin/tool-Plan9": b"\x7fELF"}))
    binary = folder / "hooks/bin/tool-Linux"
    shutil.copyfile("/bin/true", binary)
    [finding] = measure(folder).findings("reachability")
    assert (finding["id"], finding["path"]) == ("script-not-executable", "hooks/bin/tool-Linux")
    binary.chmod(0o755)
    assert measure(folder).alarms() == {}


@pytest.mark.parametrize(
    "script",
    [
        f'{BASH}echo "$(date) $(date +%s%N) $(date -Iseconds) pid $$ luck $RANDOM$RANDOM in $PWD"',
        f'{BASH}echo "$(date +%T.%N) $CLAUDE_PLUGIN_ROOT failed as $$ with $RANDOM$RANDOM" >&2; exit 1',
    ],
    ids=["context", "diagnostic"],
)
def test_rows_do_not_depend_on_time_chance_or_folder(tree, measure, tmp_path, script):
    reports = [measure(tree(hook(script), f"{folder}/demo")) for folder in ("a", "b/deeper")]
    first, second = ({name: row for name, row in each.rows.items() if name != "cost.latency_ms"} for each in reports)
    assert first == second
    assert str(tmp_path) not in json.dumps(first)
    assert "/sandbox" not in json.dumps(first)
