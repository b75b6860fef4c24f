"""How a hook that does start treats the client: its input, its output, and letting the agent stop."""

import re
from dataclasses import replace

from context_report.artifacts.model import Hook
from context_report.probes.diagnosis import PHANTOM_VARIABLE
from context_report.probes.stage import Stage
from context_report.sandbox import Run
from context_report.statement.rows import Finding, Severity, some
from context_report.targets.answers import Answer
from context_report.targets.occasions import Occasion
from context_report.targets.profile import Profile

_STOP_ROUNDS = 8  # Claude Code overrides a Stop hook at its ninth refusal.
_SPEAKS_TO_MODEL = re.compile(
    r"\b(must|should|always|never|remember|reminder|please|don't|do not|make sure|before you|consider)\b|^\W*(run|use|prefer)\b",
    re.IGNORECASE | re.MULTILINE,
)
_SOUNDS_LIKE_REFUSAL = re.compile(
    r"block|den(y|ied)|not (allowed|permitted)|refus|forbid|prohibit|reject", re.IGNORECASE
)


def _finding(hook: Hook, id: str, severity: Severity, cause: str, fix: str) -> Finding:
    return Finding(id, severity, hook.place, f"{hook.id}: {cause}", fix)


def check_input(profile: Profile, hook: Hook, run: Run | None) -> list[Finding]:
    """`run` is None if the hook could not be run; its command line can still show the fault."""
    in_command = [name for name in hook.unset if PHANTOM_VARIABLE.fullmatch(name)]
    names = in_command or [name for name in hook.unset_in_scripts if PHANTOM_VARIABLE.fullmatch(name)]
    ignores_stdin = run is not None and not run.read_stdin
    if not names or not (in_command or ignores_stdin):
        return []
    cause = f"it reads the environment variable {some(names)}, which {profile.title} never sets"
    cause += (
        ", and does not read stdin, so it never sees the event." if ignores_stdin else ", so it gets an empty value."
    )
    return [
        _finding(
            hook,
            "input-from-environment",
            "error" if ignores_stdin else "warning",
            cause,
            "Read the event as JSON from stdin.",
        )
    ]


def check_output(stage: Stage, hook: Hook, run: Run, answer: Answer, *, wrote: bool) -> list[Finding]:
    """`wrote` says that the run changed files, so that its text is likelier a log than a message."""
    profile, event, findings = stage.profile, hook.event, []

    def add(id: str, severity: Severity, cause: str, fix: str) -> None:
        findings.append(_finding(hook, id, severity, cause, fix))

    text = run.stdout.strip()
    if lost := answer.discarded:
        add(
            "output-discarded",
            "warning" if lost.harmless else "error",
            f"its output is discarded: {lost.cause.rstrip('.')}.",
            lost.fix,
        )
    elif run.exit_code and not answer.blocks:
        said = stage.diagnostic(run.stderr)
        cause = f"on ordinary input {answer.why}" + (f": {said}" if said else ".")
        add(
            "hook-exits-nonzero",
            "warning",
            cause,
            "Exit 0 when there is nothing to do; the client shows an error and drops its output.",
        )
    elif answer.blocks and event.guard:
        cause = f"it refuses our ordinary {event.name} too ({answer.why})."
        add(
            "blocks-ordinary-input",
            "note",
            cause,
            "If it should not refuse everything that it matches, declare decision cases.",
        )
    elif not answer.context and not answer.blocks and event.context:
        unseen = text if not text.startswith("{") else ""
        unseen = unseen or (run.stderr.strip() if not text and event.role == "SessionStart" else "")
        if unseen:
            meant = not wrote and _SPEAKS_TO_MODEL.search(unseen[:5000])
            cause = f"it prints plain text to {'stdout' if text else 'stderr'}, which {profile.title} discards on {event.name}: the model never sees it."
            add(
                "output-discarded",
                "warning" if meant else "note",
                cause,
                f"If it is for the model, print JSON with `{event.context[0]}`.",
            )
    limit = profile.hooks.context_limit
    if limit and len(answer.context) > limit:
        cause = f"its output has over {limit:,} characters, so the model gets only a truncated {profile.hooks.context_preview:,}-character preview and a file's path."
        add("output-cut", "warning", cause, f"Keep it under {limit:,} characters.")
    if not run.utf8:
        add("output-not-utf8", "warning", "it prints bytes that are not UTF-8.", "Print UTF-8.")
    if run.held_output:
        cause = "it leaves a child process that holds its output open, which delays the client and loses what the child prints."
        add("output-held-open", "warning", cause, "Start background work with `>/dev/null 2>&1`.")
    elif run.left_running:
        add(
            "leaves-processes",
            "note",
            "it leaves processes running after it exits.",
            "Make sure that they end by themselves.",
        )
    return findings


def check_refusal(stage: Stage, hook: Hook, run: Run, answer: Answer) -> list[Finding]:
    """Whether a guard that objects to a risky action does so in a way that the client obeys."""
    if answer.blocks:
        return []
    if answer.discarded:
        return [] if answer.discarded.harmless else check_output(stage, hook, run, answer, wrote=True)
    if run.exit_code and _SOUNDS_LIKE_REFUSAL.search(run.stderr[:2000] + run.stdout[:2000]):
        cause = f"it objects to a risky action, but {answer.why}, so the action runs."
        return [
            _finding(
                hook,
                "refusal-ignored",
                "warning",
                cause,
                "Exit 2 with the reason on stderr, or print a JSON refusal.",
            )
        ]
    return []


def check_stop_loop(stage: Stage, hook: Hook, occasion: Occasion) -> list[Finding]:
    """For a hook that has just blocked: if that was the agent's stop, does it ever let go?"""
    if "stop_hook_active" not in hook.event.payload:
        return []
    stage.fire(hook, occasion)
    again = stage.command(hook, replace(occasion, extra={"stop_hook_active": True}))
    if not all(stage.answer(hook, stage.box.run(again)).blocks for _ in range(_STOP_ROUNDS)):
        return []
    cause = f"it blocked {_STOP_ROUNDS + 1} stops in a row, even with `stop_hook_active` true, so the agent loops until the client overrides it."
    return [_finding(hook, "stop-loop", "error", cause, "Exit 0 when `stop_hook_active` is true.")]
