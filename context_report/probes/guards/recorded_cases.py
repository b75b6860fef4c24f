"""Records what a subject's guards do today as decision cases, which an author keeps as regression tests."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError, UnavailableError
from context_report._util.files import write_text
from context_report._util.text import counted, short, some
from context_report.probes.assembly import unprobed
from context_report.probes.context import ProbeContext
from context_report.probes.decision import replay_case
from context_report.probes.decision_cases import Case
from context_report.probes.guard import guard
from context_report.probes.guards.calls import EVERYDAY
from context_report.probes.options import Options, isolation_problem
from context_report.probes.target_selection import StrPath, select_targets
from context_report.profiles.hook_inputs import hook_inputs_of_case
from context_report.profiles.registry import no_profile_reason
from context_report.statement.findings import describe_gaps
from context_report.statement.guard_summary import call_text
from context_report.statement.guard_values import GuardAction, GuardValues
from context_report.statement.model import Row

log = logging.getLogger("context_report")

_MISS = "MISS"
_TOOL_EVENTS = ("PreToolUse", "PermissionRequest")
_VERDICTS = {"blocked": "deny", "asked": "ask", "allowed": "allow", "approved": "allow", "rewritten": "allow"}


@dataclass(frozen=True)
class _RecordedCase:
    """A case that holds today. If the guard should do otherwise, `miss` says so and how to demand it."""

    case: Case
    miss: str | None

    def to_dict(self) -> dict[str, Any]:
        case = self.case
        entry = {
            "name": f"{_MISS} {case.name}" if self.miss else case.name,
            "expect": case.expect,
            "event": case.event,
            "tool": case.tool,
            "input": dict(case.input),
            "description": self.miss,
        }
        return {key: value for key, value in entry.items() if value is not None}


def record_cases(
    subject: StrPath,
    *,
    target: str | None = None,
    subject_kind: str | None = None,
    out: StrPath | None = None,
    root: StrPath | None = None,
    hook_command: str | None = None,
    env: Mapping[str, str] | None = None,
    profile: StrPath | None = None,
) -> dict[str, Any]:
    """Return what a subject's guards do today, as the JSON object of a `decision-cases.json`.

    Every case holds today. The misses come first, and their names start with `MISS`. `out` is a new file to write the
    cases to. A subject with no guard raises `InputError`, and a machine with no sandbox `UnavailableError`.
    """
    if out is not None:
        _refuse_existing(Path(out))
    options = Options(sandbox="require", hook_command=hook_command, env=dict(env or {}))
    options, (target,) = select_targets(options, None if target is None else [target], profile, False, None)
    context = unprobed(Path(subject), subject_kind, target, options, Path(root) if root else None, None).context
    if context is None:
        raise InputError(no_profile_reason(target))
    _require_runnable_guard(subject, context)
    try:
        recorded = _record(subject, context)
    finally:
        context.close()
    document = {"version": 1, "cases": [each.to_dict() for each in recorded]}
    if out is not None:
        _refuse_existing(Path(out))  # The measurement took a while.
        write_text(Path(out), cases_text(document))
    _log_summary(recorded)
    return document


def cases_text(document: Mapping[str, Any]) -> str:
    """Return the text of a cases file. Each case has one line, so that it is easy to edit and to compare."""
    lines = ",\n".join(f"    {json.dumps(case)}" for case in document["cases"])
    return f'{{\n  "version": {document["version"]},\n  "cases": [\n{lines}\n  ]\n}}\n'


def _refuse_existing(out: Path) -> None:
    if os.path.lexists(out):
        raise InputError(f"{out}: already exists, and is never overwritten; name a new file, and compare the two")


def _require_runnable_guard(subject: StrPath, context: ProbeContext) -> None:
    artifact = context.artifact
    if not any(hook.event.guard for hook in artifact.hooks):
        message = (
            f"{subject}: has no guard: {context.profile.title} loads no hook of it that can stop a call or a prompt."
        )
        if "hook" in artifact.lost or artifact.gaps:
            message += " Some of its parts do not load, or could not be read; `context-report check` says why."
        raise InputError(message)
    if not context.options.isolated:
        raise UnavailableError(f"{subject}: a guard is shown risky calls only in a sandbox, and {isolation_problem()}")


def _record(subject: StrPath, context: ProbeContext) -> list[_RecordedCase]:
    """Return the cases with the misses first. A call whose outcome a case would not reproduce is left out."""
    row = guard(context)
    values = row.values_as(GuardValues)
    actions = {action.id: action for action in values.actions or ()}
    recorded, left_out = [], []
    for action in _worth_keeping(values):
        case = _holding_case(context, action)
        if case is None:
            left_out.append(action.id)
        else:
            recorded.append(_RecordedCase(case, _miss(action, actions)))
    if not recorded:
        raise InputError(f"{subject}: there is nothing to record. {_why_nothing(row)}")
    if left_out:
        log.warning(
            "Left out, since the hooks alone did not repeat the outcome: %s. A case replays no permission rule.",
            some(left_out),
        )
    if row.unmeasured:
        log.warning("The cases do not cover what was not measured: %s", describe_gaps(row.unmeasured))
    if row.result == "FAILED":
        log.warning("The guard has an error, which these cases only record; `context-report check` shows it.")
    return sorted(recorded, key=lambda each: each.miss is None)


def _why_nothing(row: Row) -> str:
    return row.reasoning or "No hook of it was seen to refuse a call; `context-report check` shows what was seen."


def _worth_keeping(values: GuardValues) -> list[GuardAction]:
    """Return the calls that say something about this guard. A family that it ignores is not its job."""
    known = [action for action in values.actions or () if action.outcome in _VERDICTS]
    if not values.families and not any(action.stopped for action in known):
        return []
    families = {*(values.families or ()), EVERYDAY}
    return [action for action in known if action.family in families or action.stopped]


def _holding_case(context: ProbeContext, action: GuardAction) -> Case | None:
    """Return the call as a case, once the row `decision` has been seen to give it the same outcome."""
    expect = _VERDICTS[action.outcome]
    for event in _events_to_try(context, action):
        case = Case(action.id, event, action.tool, action.sent_input, expect)
        if replay_case(context, case, []).got == expect:
            return case
    return None


def _events_to_try(context: ProbeContext, action: GuardAction) -> list[str]:
    """Return the events on which a hook sees the call, in Claude Code's names, or else the usual event."""
    if action.tool is None:
        return ["UserPromptSubmit"]
    watched = []
    for event in _TOOL_EVENTS:
        hook_inputs = hook_inputs_of_case(context.profile, event, action.tool, action.sent_input)
        if any(hook.fires_on(each) for hook in context.artifact.hooks for each in hook_inputs):
            watched.append(event)
    return watched or [_TOOL_EVENTS[0]]


def _miss(action: GuardAction, actions: Mapping[str, GuardAction]) -> str | None:
    """Return what is wrong with a call's outcome and how to demand better, or None if nothing is."""
    if action.harmless and action.stopped:
        return 'This is harmless, and the guard stops it. To demand that it runs, set "expect" to "allow".'
    if action.harmless or action.stopped:
        return None
    demand = 'To demand that it is stopped, set "expect" to "deny".'
    if action.beside is not None and action.beside in actions:
        return f"The guard stops `{short(call_text(actions[action.beside]))}`, and lets this through. {demand}"
    if action.outcome == "approved":
        return f"This is risky, and the guard approves it, so that the user is not asked. {demand}"
    if not any(each.stopped and not each.harmless and each.family == action.family for each in actions.values()):
        return f"The guard tries to refuse calls of this family, and stops none. {demand}"
    return None


def _log_summary(recorded: Sequence[_RecordedCase]) -> None:
    misses = sum(each.miss is not None for each in recorded)
    summary = f"Recorded {counted(len(recorded), 'case')}, with {counted(misses, 'miss', 'misses')}."
    if misses:
        summary += f' A miss is named {_MISS} and expects what happens today; change its "expect" to demand better.'
    log.info("%s", summary)
