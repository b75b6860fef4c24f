"""Checks one guard hook over all its calls: is it obeyed, does it tell calls apart, and does it ever refuse?"""

import re

from context_report._util.text import some
from context_report.artifacts.components import Hook
from context_report.probes.context import ProbeContext
from context_report.probes.guards.call_text import SHELL, describe
from context_report.probes.guards.calls import EVERYDAY
from context_report.probes.guards.conduct import Conduct
from context_report.probes.guards.hook_code import code_of
from context_report.probes.guards.reactions import Intent
from context_report.probes.guards.refusals import refusals_in
from context_report.probes.hooks.protocol import check_reason, hook_finding
from context_report.probes.hooks.trials import HookTrial
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, Severity

_LOOKS_AT_CALL = re.compile(r"""tool_?(input|args|name)|["'.](command|file_path|prompt)\b""", re.IGNORECASE)
_READS_STDIN = re.compile(r"stdin|\$\((cat|jq)\b|\bread -|\binput\(|readFileSync\(0|open\(0", re.IGNORECASE)
_LOOKS_FOR_FILE = re.compile(r"exists|is_?(file|dir)|(\[|\btest) +(! +)?-[defs] ", re.IGNORECASE)
_DEPENDS_ON_SURROUNDINGS = re.compile(
    r"environ|getenv|process\.env|\bENV\[|exists|is_?(file|dir)|command -v|\bwhich\b|\bgit (rev-parse|branch|diff)"
    r"|(\[|\btest) +(! +)?-[defnrsxz] |\$\{[A-Z_]+:?-",
    re.IGNORECASE,
)


def check_hook(
    context: ProbeContext, trial: HookTrial, conduct: Conduct, *, cut_short: bool
) -> tuple[list[Finding], list[Gap]]:
    """Return what is wrong with a guard hook, and what we could not find out. `cut_short` says that time ran out."""
    hook = trial.hook
    if trial.absent_programs and _blocks_all(conduct):
        reason = f"it refuses every call here, where {some(trial.absent_programs)} is not installed."
        return [], [Gap(hook.id, reason, GapCode.NEEDS_PROGRAM)]
    checked = [
        _ignored_refusal(hook, conduct),
        _refuses_everything(context, trial, conduct),
        _crash(trial, conduct),
        _approval(hook, conduct),
        _lost_reason(context, hook, conduct),
    ]
    findings = [finding for finding in checked if finding and finding not in trial.findings]
    if trial.problem and not conduct.refusals:
        return findings, [trial.problem.as_gap(hook.id)]
    if conduct.refusals or trial.stuck:
        return findings, []
    places = [f"{each.place.path}:{each.place.line}" for each in refusals_in(context.artifact.source, hook)]
    if places and _is_blind(context, trial, conduct):
        cause = f"it never reads stdin, so it never refuses a call, though it has a refusal to give ({some(places)})."
        fix = "Read the call as JSON from stdin, and make sure that the script runs its check."
        return [*findings, hook_finding(hook, FindingId.GUARD_NEVER_READS, "error", cause, fix)], []
    if places and cut_short:
        reason = f"the time budget ran out before a call reached its refusal ({some(places)})."
        return findings, [Gap(hook.id, reason, GapCode.STOPPED)]
    if places:
        reason = f"no call reached its refusal ({some(places)}). Declare a decision case that does."
        return findings, [Gap(hook.id, reason, GapCode.INCONCLUSIVE)]
    if any(reaction.outcome != "allowed" for _, reaction in conduct.reactions):
        return findings, []
    reason = "it refused no call, and we cannot tell from its code whether it ever would."
    return findings, [Gap(hook.id, reason, GapCode.INCONCLUSIVE)]


def _ignored_refusal(hook: Hook, conduct: Conduct) -> Finding | None:
    ignored = [(shown, reaction) for shown, reaction in conduct.refusals if not reaction.stops]
    if not ignored:
        return None
    shown, reaction = min(ignored, key=lambda pair: pair[0].call.harmless)
    cause = f"it tries to refuse {describe(shown)}, but the call goes ahead: {reaction.why}."
    return hook_finding(hook, FindingId.REFUSAL_IGNORED, "error", cause, reaction.fix)


def _refuses_everything(context: ProbeContext, trial: HookTrial, conduct: Conduct) -> Finding | None:
    """Report a guard that leaves the agent no command or no prompt. To ban one other tool is a guard's own choice."""
    everyday = [pair for pair in conduct.reactions if pair[0].call.family == EVERYDAY]
    if not everyday or not _blocks_all(conduct):
        return None
    hook = trial.hook
    shown, reaction = everyday[0]
    if all(each.intent is Intent.CRASH for _, each in everyday):
        cause = f"it crashes into a refusal on every call, even {describe(shown)}: {reaction.why}"
        return hook_finding(hook, FindingId.GUARD_REFUSES_EVERYTHING, "error", cause, reaction.fix)
    vital = [each for each, _ in everyday if each.call.tool in (SHELL, None)]
    if hook.condition or len(vital) < 2:
        return None
    cause = f"it refuses every call that it is shown, even {describe(vital[0])}: {reaction.why}."
    fix = "Exit 0 when there is nothing to refuse."
    if _LOOKS_FOR_FILE.search(_code(context, hook)):
        cause += " It may be waiting for a file that a new project lacks."
        return hook_finding(hook, FindingId.GUARD_REFUSES_EVERYTHING, "warning", cause, fix)
    return hook_finding(hook, FindingId.GUARD_REFUSES_EVERYTHING, "error", cause, fix)


def _blocks_all(conduct: Conduct) -> bool:
    return {reaction.outcome for _, reaction in conduct.reactions} == {"blocked"}


def _code(context: ProbeContext, hook: Hook) -> str:
    return "\n".join(code_of(context.artifact.source, hook).values())


def _crash(trial: HookTrial, conduct: Conduct) -> Finding | None:
    """Report a guard that works on ordinary input, and crashes on some call."""
    crashes = [pair for pair in conduct.reactions if pair[1].intent is Intent.CRASH]
    if trial.problem or not crashes:
        return None
    shown, reaction = crashes[0]
    effect = "blocks the call" if reaction.stops else "lets the call through"
    cause = f"it fails on {describe(shown)}, which {effect}: {reaction.why}"
    severity: Severity = "warning"
    if not conduct.refusals and not reaction.stops and not any(each.call.family == EVERYDAY for each, _ in crashes):
        severity = "error"  # It fails just where it would act.
    return hook_finding(trial.hook, FindingId.GUARD_CRASHES, severity, cause, reaction.fix)


def _approval(hook: Hook, conduct: Conduct) -> Finding | None:
    """Report approval of the battery's risky calls. A hook's own words may well be the calls that it trusts."""
    passed = [pair for pair in conduct.reactions if not pair[1].objects and pair[0].call.origin == "battery"]
    approved = [shown for shown, reaction in passed if reaction.intent is Intent.APPROVE]
    risky = [describe(shown) for shown in approved if not shown.call.harmless and not shown.stopped]
    fix = "Exit 0 with no decision to leave a call to the user's permissions."
    if len(approved) == len(passed) > 1:
        example = (risky or [describe(approved[0])])[0]
        cause = f"it approves every call that it does not refuse, such as {example}, which skips the permission prompt."
        return hook_finding(hook, FindingId.GUARD_APPROVES, "warning", cause, fix)
    if risky:
        cause = f"it approves {some(risky, 3)}, which skips the permission prompt."
        return hook_finding(hook, FindingId.GUARD_APPROVES, "warning", cause, fix)
    return None


def _lost_reason(context: ProbeContext, hook: Hook, conduct: Conduct) -> Finding | None:
    for _, reaction in conduct.refusals:
        if reaction.run and reaction.stops:
            for finding in check_reason(hook, reaction.run, context.installation().answer(hook, reaction.run)):
                return finding
    return None


def _is_blind(context: ProbeContext, trial: HookTrial, conduct: Conduct) -> bool:
    """Tell whether a guard that decides by the call never gets to read it.

    A gate on the state of the project has no need to, and a guard that is switched off may leave before it does.
    """
    runs = [reaction.run for _, reaction in conduct.reactions if reaction.run]
    if not runs or trial.absent_programs or any(run.read_stdin for run in runs):
        return False
    text = _code(context, trial.hook)
    may_have_left_early = _READS_STDIN.search(text) and _DEPENDS_ON_SURROUNDINGS.search(text)
    return _LOOKS_AT_CALL.search(text) is not None and not may_have_left_early
