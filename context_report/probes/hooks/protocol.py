"""Checks how a hook that does start treats the client: its input, its output, and letting the agent stop."""

import json
import posixpath
import re
from dataclasses import replace

from context_report._util.text import short, some
from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.profiles.answers import Answer, unread_output
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Profile
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Severity

_STOP_ROUNDS = 8  # Claude Code overrides a Stop hook at its ninth refusal.
_SPEAKS_TO_MODEL = re.compile(
    r"\b(must|should|always|never|remember|reminder|please|don't|do not|make sure|be sure|before \w+ing|consider|you)\b"
    r"|^\W*((run|use|prefer|fix|avoid|update) |(note|important|tip|hint|context):)"
    r"|\b[1-9]\d* (problem|issue|error|violation)s?\b|\bthis (project|repo\w*|codebase) (uses|requires)",
    re.IGNORECASE | re.MULTILINE,
)
_READS_ARGUMENT = re.compile(r'^(\w+=|case )"?\$(1|\{1(:-)?\})|sys\.argv\[1\]|process\.argv\[2\]', re.MULTILINE)
_PASSES_ARGUMENT = re.compile(r"""[^'(){}\\]*(\$\{\w+\}[^'(){}\\]*)*"\$1".*""", re.DOTALL)
_DRAINS_STDIN = re.compile(
    r"""(?:^|; )\w+="?\$\((?:cat|jq(?: -[rce]+)* (?:'[^']*'|"[^"]*"|\.[\w.]*))(?: 2>/dev/null)?\)""", re.M
)
_TEXT_PROGRAM = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|ruby|perl|cat|jq|grep|head|tail|cut|tr|wc|date|basename")
_ACTS = re.compile(
    r"exit\W{1,2}2|return 2|[dD]ecision|additionalContext|systemMessage|subprocess|child_process|\bsystem\b|>>|open\("
    r"|write_?(text|File)|appendFile|\bsource |from \.|require\(.\."
)


def hook_finding(hook: Hook, id: FindingId, severity: Severity, cause: str, fix: str) -> Finding:
    """Return a finding at a hook's place, whose message starts with the hook's id."""
    return Finding(id, severity, hook.place, f"{hook.id}: {cause}", fix)


def check_reading(installation: Installation, hook: Hook, hook_input: HookInput, run: Run) -> list[Finding]:
    """Report the ways in which a hook that runs well never gets the input that it looks for."""
    tool = hook_input.tool
    whole = installation.text_of(hook)
    edits_by_patch = tool is not None and tool.common == "Edit" and list(tool.input) == ["command"]
    if edits_by_patch and "file_path" in whole and not re.search(r"""[."']command\b|[Pp]atch""", whole):
        cause = f"it reads the field `file_path`, but {hook_input.tool_name} sends only a patch, in `command`."
        return [
            hook_finding(
                hook, FindingId.WRONG_PAYLOAD_FIELD, "warning", cause, "Take the paths from the patch's headers."
            )
        ]
    takes_call = hook.event.matches == "tool" or hook.event.guard
    if takes_call and not run.read_stdin and hook.args is None and _PASSES_ARGUMENT.fullmatch(hook.command):
        cause = "its command line looks for the input in `$1`, gets none, and does not read stdin."
        return [
            hook_finding(hook, FindingId.INPUT_FROM_ARGUMENT, "warning", cause, "Read the event as JSON from stdin.")
        ]
    for path, text in installation.scripts_of(hook).items():
        last_word = (hook.args or [hook.command])[-1].rstrip("\"' ")
        if not last_word.endswith(posixpath.basename(path)):
            continue
        if takes_call and not run.read_stdin and _READS_ARGUMENT.search(text):
            cause = f"{path} looks for its input in its first argument, gets none, and does not read stdin."
            return [
                hook_finding(
                    hook, FindingId.INPUT_FROM_ARGUMENT, "warning", cause, "Read the event as JSON from stdin."
                )
            ]
        if _reads_stdin_twice(text):
            cause = f"{path} reads stdin twice, and the second read gets nothing."
            return [
                hook_finding(hook, FindingId.STDIN_READ_TWICE, "warning", cause, "Read it once, as in `event=$(cat)`.")
            ]
    return []


def _reads_stdin_twice(script: str) -> bool:
    """Tell whether a script reads all of stdin twice, with nothing between that may put the reads on two branches."""
    reads = list(_DRAINS_STDIN.finditer(script))
    if len(reads) < 2:
        return False
    between = script[reads[0].end() : reads[1].start()]
    return not re.search(r"^(exec|else|elif|\})|;;", between, re.M)


def check_output(
    installation: Installation, hook: Hook, hook_input: HookInput, run: Run, answer: Answer, *, wrote: bool
) -> list[Finding]:
    """Check what a hook printed, how it exited and what it left running.

    `wrote` says that the run changed files, so that its text is likelier a log than a message.
    """
    return [
        *_check_answer(installation, hook, run, answer, wrote=wrote),
        *_check_keys(installation, hook, hook_input, run, answer),
        *check_reason(hook, run, answer),
        *_check_text(installation.profile, hook, run, answer),
        *_check_children(hook, run),
    ]


def _check_answer(installation: Installation, hook: Hook, run: Run, answer: Answer, *, wrote: bool) -> list[Finding]:
    lost = answer.discarded
    if lost:
        severity: Severity = "warning" if lost.harmless else "error"
        cause = f"its output is discarded: {lost.cause.rstrip('.')}."
        return [hook_finding(hook, FindingId.OUTPUT_DISCARDED, severity, cause, lost.fix)]
    if answer.blocks:
        return _check_ordinary_refusal(installation.profile, hook, run, answer)
    if run.exit_code:
        said = installation.diagnostic(run.stderr)
        ending = f": {said}" if said else "."
        fix = "Exit 0 when there is nothing to do; the client shows an error and drops its output."
        return [
            hook_finding(hook, FindingId.HOOK_EXITS_NONZERO, "warning", f"on ordinary input {answer.why}{ending}", fix)
        ]
    if hook.event.context and not answer.context:
        return _check_plain_text(installation, hook, run, wrote=wrote)
    return []


def _check_ordinary_refusal(profile: Profile, hook: Hook, run: Run, answer: Answer) -> list[Finding]:
    """Report a guard that blocks an input which it has no reason to object to."""
    if not hook.event.guard:
        return []
    if run.exit_code not in (0, 2) and not run.stdout.strip() and not run.stderr.strip():
        cause = f"it exits {run.exit_code} on ordinary input without a word, and {profile.title} blocks the action."
        fix = "Exit 0 when there is nothing to refuse; look for `set -e`."
        return [hook_finding(hook, FindingId.HOOK_EXITS_NONZERO, "warning", cause, fix)]
    cause = f"it refuses our ordinary {hook.event.name} too ({answer.why})."
    fix = "If it should not refuse everything that it matches, declare decision cases."
    return [hook_finding(hook, FindingId.BLOCKS_ORDINARY_INPUT, "note", cause, fix)]


def _check_plain_text(installation: Installation, hook: Hook, run: Run, *, wrote: bool) -> list[Finding]:
    """Report plain text that the model never sees, on an event where JSON could have brought it there."""
    event, profile = hook.event, installation.profile
    stream, text = "stdout", run.stdout.strip()
    if text.startswith("{"):
        return []
    if not text and event.role == "SessionStart":
        stream, text = "stderr", run.stderr.strip()
    if not text:
        return []
    only_effect = stream == "stdout" and not run.sought_network and _only_prints(installation, hook)
    meant_for_model = not wrote and (only_effect or _SPEAKS_TO_MODEL.search(text[:5000]) is not None)
    cause = (
        f"it prints plain text to {stream}, which {profile.title} discards on {event.name}: the model never sees it."
    )
    fix = f"If it is for the model, print JSON with `{event.context[0]}`."
    return [hook_finding(hook, FindingId.OUTPUT_DISCARDED, "warning" if meant_for_model else "note", cause, fix)]


def _only_prints(installation: Installation, hook: Hook) -> bool:
    """Tell whether the hook's code shows no way to act other than by printing text."""
    programs = [launch.program for launch in hook.launches if not launch.shipped_script]
    only_filters = all(_TEXT_PROGRAM.fullmatch(posixpath.basename(program)) for program in programs)
    return only_filters and not _ACTS.search(installation.text_of(hook))


def _check_keys(
    installation: Installation, hook: Hook, hook_input: HookInput, run: Run, answer: Answer
) -> list[Finding]:
    """Report keys of the JSON output that this event does not pass on. What only repeats the input loses nothing."""
    if not hook.event.output_keys or answer.discarded or run.exit_code:
        return []
    sent = json.loads(installation.payload(hook_input))
    printed = unread_output(hook.event, run.stdout)
    unread = {path: value for path, value in printed.items() if value and value != sent.get(path)}
    if not unread:
        return []
    if answer.decision or answer.context or answer.rewrite:
        # Beside an answer that works, a key at the top is there for another client.
        lost = [path for path, value in unread.items() if "." in path and _is_said_once(value, run.stdout)]
    else:
        lost = [path for path, value in unread.items() if "." in path or _is_message(value, run.stdout)]
    keys = some([f"`{short(installation.redacted(path), 60)}`" for path in lost or unread])
    cause = f"it prints {keys}, which {installation.profile.title} does not read on {hook.event.name}."
    messages = [path for path in hook.event.output_keys if path.lower().endswith("message")]
    read = [f"`{path}`" for path in (hook.event.rewrite, *hook.event.context, *messages[:1]) if path]
    fix = f"Use a key that this event passes on, such as {some(read)}." if read else "Move it to another event."
    return [hook_finding(hook, FindingId.OUTPUT_DISCARDED, "warning" if lost else "note", cause, fix)]


def _is_said_once(value: object, stdout: str) -> bool:
    """Tell whether no other key of the JSON output holds the same value."""
    return json.dumps(json.loads(stdout)).count(json.dumps(value)) < 2


def _is_message(value: object, stdout: str) -> bool:
    """Tell whether a value says something of its own, unlike a status such as `true` or "ok"."""
    is_status = isinstance(value, int | float) or (isinstance(value, str) and " " not in value)
    return not is_status and _is_said_once(value, stdout)


def _check_text(profile: Profile, hook: Hook, run: Run, answer: Answer) -> list[Finding]:
    """Report output that is too long for the client, or is not UTF-8."""
    findings = []
    limit = profile.hooks.context_limit
    if limit and len(answer.context) > limit:
        kept = profile.hooks.context_preview + profile.hooks.context_tail
        cause = f"its output has over {limit:,} characters, so the model gets only a truncated {kept:,} of them."
        findings.append(
            hook_finding(hook, FindingId.OUTPUT_CUT, "warning", cause, f"Keep it under {limit:,} characters.")
        )
    if not run.utf8:
        cause = "it prints bytes that are not UTF-8."
        findings.append(hook_finding(hook, FindingId.OUTPUT_NOT_UTF8, "warning", cause, "Print UTF-8."))
    return findings


def _check_children(hook: Hook, run: Run) -> list[Finding]:
    """Report processes that outlive the hook."""
    if run.held_output:
        cause = "it leaves a child that holds its output open, which delays the client and loses what the child prints."
        fix = "Start background work with `>/dev/null 2>&1`."
        return [hook_finding(hook, FindingId.OUTPUT_HELD_OPEN, "warning", cause, fix)]
    if run.left_running:
        cause = "it leaves processes running after it exits."
        return [hook_finding(hook, FindingId.LEAVES_PROCESSES, "note", cause, "Make sure that they end by themselves.")]
    return []


def check_reason(hook: Hook, run: Run, answer: Answer) -> list[Finding]:
    """Report a refusal whose reason is on stdout, where the model does not get it."""
    text = run.stdout.strip()
    by_exit = answer.blocks and run.exit_code == 2 and hook.event.blocking_exits == "2"
    if not by_exit or run.stderr.strip() or not text or text.startswith("{"):
        return []
    cause = "it blocks by exit 2 with its reason on stdout, which is discarded: only stderr reaches the model."
    return [hook_finding(hook, FindingId.OUTPUT_DISCARDED, "warning", cause, "Print the reason to stderr.")]


def check_refusal(
    installation: Installation, hook: Hook, hook_input: HookInput, run: Run, answer: Answer
) -> list[Finding]:
    """Check that the client reads all of a guard's answer to a risky call. The row `x-guard` judges the answer."""
    if answer.blocks:
        return check_reason(hook, run, answer)
    if answer.discarded and not answer.discarded.harmless:
        return check_output(installation, hook, hook_input, run, answer, wrote=True)
    return []


def check_stop_loop(installation: Installation, hook: Hook, hook_input: HookInput, answer: Answer) -> list[Finding]:
    """Check that a hook which has just kept the agent from stopping lets go in the end.

    Added context keeps the agent going just as a block does.
    """

    def holds(answer: Answer) -> bool:
        return answer.blocks or (bool(answer.context) and hook.event.role in ("Stop", "SubagentStop"))

    if "stop_hook_active" not in hook.event.payload or not hook.waited or not holds(answer):
        return []
    installation.prepare(hook_input)
    installation.attempt(installation.command(hook, hook_input))
    again = installation.command(hook, replace(hook_input, extra={"stop_hook_active": True}))
    if not all(holds(installation.answer(hook, installation.attempt(again))) for _ in range(_STOP_ROUNDS)):
        return []
    cause = (
        f"it held back {_STOP_ROUNDS + 1} stops in a row, even with `stop_hook_active` true, so the agent loops "
        "until the client overrides it."
    )
    return [hook_finding(hook, FindingId.STOP_LOOP, "error", cause, "Exit 0 when `stop_hook_active` is true.")]
