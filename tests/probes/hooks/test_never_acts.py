"""Hooks that start well and can never act, beside healthy hooks that look like them."""

import pytest

from context_report.probes.execution.variable_names import names_event_part
from context_report.probes.hooks.key_reads import key_reads
from tests.probes.hooks.test_broken_and_fixed import NODE, READ_NODE, READ_PY, SH, alarms, context, hook, reach, say
from tests.probes.hooks.test_broken_and_fixed import pytestmark as pytestmark

ADVISE = context("PostToolUse")
NEEDS_TARGET = f'{SH}[ -f "$WATCHED_THING" ] || exit 0\n{ADVISE}'
FLAG = '"$CLAUDE_PROJECT_DIR/.claude/review.flag"'
REWRITE = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "modifiedToolInput": {"command": "nice true"}}}


def after(tool, script, **options):
    return hook(script, "PostToolUse", tool, **options)


INERT = {
    "event-variable": (after("Write", f"{NODE}const {{ CLAUDE_EDITED_FILE }} = process.env;"), "CLAUDE_EDITED_FILE"),
    "any-variable": (after("Write", NEEDS_TARGET), "WATCHED_THING"),
    "nested-key": (
        after("Bash", f"{READ_NODE}const r = event.tool_response;\nif (r?.exitCode) console.log('{{\"a\": 1}}');"),
        "tool_response.exitCode",
    ),
    "key-behind-a-word": (
        after("Bash", f"{SH}jq -r .tool_output | grep -q 'Traceback' || exit 0\n{ADVISE}"),
        "tool_output",
    ),
    "output-key": (hook(SH + say(REWRITE), "PreToolUse", "Bash"), "modifiedToolInput"),
    "behind-a-file": (hook(f"{SH}[ -f {FLAG} ] || exit 0\n{say({'note': 'Review it first.'})}"), "`note`"),
    "only-text": (after("Write", f"{SH}echo 'The changelog is now behind.'"), "plain text"),
    "type": (hook(type="prompt", prompt="Name the newest note."), "prompt on SessionStart"),
}
HEALTHY = {
    "documented": after("Write", NEEDS_TARGET, files={"README.md": "Set WATCHED_THING to a file."}),
    "debug": after("Write", f'{SH}[ -n "$DEMO_DEBUG" ] || exit 0\n{ADVISE}'),
    "optional-key": after("Bash", f"{READ_PY}if event['tool_input'].get('run_in_background'): print('{{}}')"),
    "fallback": after("Write", f"{SH}jq -r '.tool_input.filePath // .tool_input.file_path' >/dev/null"),
    "twin-output": hook(
        SH + say({"additional_context": "Hi all", "hookSpecificOutput": {"hookEventName": "SessionStart",
                                                                         "additionalContext": "Hi all"}})
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", INERT)
def test_the_cause_is_named(tree, name):
    files, cause = INERT[name]
    [said] = alarms(reach(tree(files))).values()
    assert cause in said


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_hooks_raise_nothing(tree, name):
    assert alarms(reach(tree(HEALTHY[name]))) == {}


@pytest.mark.parametrize("name", ["OUTPUT_FILE", "CLAUDE_LOG_FILE", "CLAUDE_CONFIG_DIR", "SLACK_MESSAGE", "PATH"])
def test_a_setting_is_no_part_of_the_event(name):
    assert not names_event_part(name)


@pytest.mark.parametrize(
    "code",
    [
        "jq -r '.tool_input.target // empty'",
        "e = json.load(sys.stdin)\nargs = e.get('tool_input', {})\nargs.get('target', '').lower()",
        "(data.get('tool_input') or {})['target']",
        "const { tool_input } = JSON.parse(fs.readFileSync(0, 'utf8'));\ntool_input?.target.includes('x')",
    ],
)
def test_a_key_is_followed_in_each_language(code):
    assert key_reads(code, ["tool_input"])[-1].path == ("tool_input", "target")
