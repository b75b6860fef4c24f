"""The four fault rows: when a guard breaks, does the action that it guards run?"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from context_report.artifacts.components import Artifact, Hook
from context_report.probes.context import ProbeContext
from context_report.probes.hooks.fail_closed import remedy_for
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, describe_gaps, distinct_gaps, worst_first
from context_report.statement.model import Row
from context_report.statement.values import FaultValues, GuardFault, InputOutcome

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial

FAULTS = {
    "fault.scriptMissing": "its script is missing",
    "fault.interpreterMissing": "its interpreter is missing",
    "fault.timeout": "it hangs",
    "fault.malformedOutput": "its output is garbled",
}
"""Each fault row's attribute, and how a message describes that fault."""

_ONLY_OBSERVES = "it only logs or adds context, so no refusal is lost when it breaks."


def fault(context: ProbeContext, attribute: str) -> Row:
    """Inject one fault into each guard in turn, and report whether the client would then let the action run."""
    guards = [trial for trial in context.hook_trials if trial.hook.is_guard]
    if not guards:
        return _without_guards(context.artifact, attribute)
    per_hook: dict[str, GuardFault] = {}
    findings: list[Finding] = []
    gaps: list[Gap] = []
    exempt: list[Gap] = []
    for trial in guards:
        outcome = _break_guard(context, trial, attribute)
        if isinstance(outcome, GuardFault):
            per_hook[trial.hook.id] = with_remedy(context, trial.hook, attribute, outcome)
            if outcome.fail_mode == "fail-open":
                findings.append(fails_open(context, trial.hook, attribute, outcome))
        elif outcome.code is GapCode.NOT_APPLICABLE:
            exempt.append(outcome)
        else:
            gaps.append(outcome)
    if not per_hook and not gaps:
        return Row(attribute, "NotApplicable", describe_gaps(exempt))
    values = FaultValues(
        findings=worst_first(findings),
        unmeasured=distinct_gaps(gaps),
        per_hook=per_hook,
        not_applicable=exempt or None,
        would_allow_any=_would_allow_any(per_hook.values()),
    )
    if guards[0].hook.given:
        values = _with_inputs_at_top(values, per_hook.values())
    return with_fail_mode(Row(attribute, "PASSED", conditions=context.conditions(guards)), values)


def with_fail_mode(row: Row, values: FaultValues) -> Row:
    """Return a fault row with its verdict. One guard that fails open settles it, even if others are unmeasured."""
    if values.unmeasured and not values.findings:
        reasoning = describe_gaps(values.unmeasured)
        return replace(row, result="NotAvailable", reasoning=reasoning, values=replace(values, fail_mode=None))
    values = replace(values, fail_mode="fail-open" if values.findings else "fail-closed")
    return replace(row, result="PASSED", reasoning=None, values=values)


def fails_open(context: ProbeContext, hook: Hook, attribute: str, outcome: GuardFault) -> Finding:
    """Return the note that a guard lets the action run under this fault."""
    message = f"{hook.id}: when {FAULTS[attribute]}, the action runs: {outcome.why}."
    remedy = remedy_for(context.profile, hook.event, attribute)
    fix = remedy.advice
    if outcome.exit == 0 and remedy.means != "none" and attribute != "fault.malformedOutput":
        fix = f"The command hides the failure by exiting 0, so first let it fail. {fix}"
    return Finding(FindingId.FAILS_OPEN, "note", hook.place, message, fix)


def with_remedy(context: ProbeContext, hook: Hook, attribute: str, outcome: GuardFault) -> GuardFault:
    """Add the client's means to fail closed to the outcome of a guard that fails open."""
    if outcome.fail_mode != "fail-open":
        return replace(outcome, fail_closed_by=None)
    return replace(outcome, fail_closed_by=remedy_for(context.profile, hook.event, attribute).means)


def _without_guards(artifact: Artifact, attribute: str) -> Row:
    if "hook" in artifact.lost:
        return Row(attribute, "NotAvailable", "Its hooks do not load, so there is no guard to break; see reachability.")
    if artifact.unread_code:
        values = FaultValues(findings=(), unmeasured=artifact.unread_code)
        return Row(attribute, "NotAvailable", describe_gaps(artifact.unread_code), values=values)
    if artifact.gaps and artifact.kind in ("plugin", "project", "hook") and not artifact.prose and not artifact.hooks:
        return Row(attribute, "NotAvailable", describe_gaps(artifact.gaps))
    return Row(attribute, "NotApplicable", "It has no guard: no hook that can block a tool call or a prompt.")


def _break_guard(context: ProbeContext, trial: HookTrial, attribute: str) -> GuardFault | Gap:
    """Return what the broken guard answers, or why it could not be broken."""
    from context_report.probes.hooks.fault_injection import NotInjectable, inject

    hook = trial.hook
    if trial.only_observes:
        return Gap(hook.id, _ONLY_OBSERVES, GapCode.NOT_APPLICABLE)
    if not trial.started:
        if trial.problem:
            return trial.problem.as_gap(hook.id)
        return Gap(hook.id, "", GapCode.NOT_RUNNABLE)
    try:
        run = inject(context.installation(), trial, attribute)
    except NotInjectable as obstacle:
        return obstacle.as_gap(hook.id)
    answer = context.installation().answer(hook, run)
    outcome = GuardFault(fail_mode="fail-closed" if answer.blocks else "fail-open", exit=run.exit_code, why=answer.why)
    if attribute == "fault.malformedOutput":
        return _with_malformed_inputs(context, trial, outcome)
    return outcome


def _with_malformed_inputs(context: ProbeContext, trial: HookTrial, outcome: GuardFault) -> GuardFault:
    """Add how the unbroken guard answers the bad input that v0.1 sends, as the target reads each answer."""
    if trial.problem or (trial.run and trial.run.held_output):
        return outcome
    installation = context.installation()
    command = installation.command(trial.hook, trial.hook_input)

    def send(stdin: bytes) -> InputOutcome | None:
        if trial.stuck:
            return None
        installation.sandbox.reset()
        run = installation.sandbox.run(replace(command, stdin=stdin))
        answer = installation.answer(trial.hook, run)
        stated = None if answer.stated is None else answer.stated[:20]
        if run.stopped:
            trial.stuck = True
            return InputOutcome(exit=run.exit_code, stdout_decision=stated, stopped=run.stopped)
        return InputOutcome(exit=run.exit_code, stdout_decision=stated, would_allow=not answer.blocks)

    return replace(
        outcome,
        on_malformed_json=send(b"not json{"),
        on_empty_stdin=send(b""),
        on_null_tool_input=send(b'{"tool_input": null}'),
        control_benign=send(command.stdin),
    )


def _would_allow_any(guards: Iterable[GuardFault]) -> bool | None:
    """Return whether a guard lets a malformed input through, or None if that cannot be told."""
    allows = []
    for guard in guards:
        outcomes = (guard.on_malformed_json, guard.on_empty_stdin, guard.on_null_tool_input)
        allows += [outcome.would_allow for outcome in outcomes if outcome]
    if any(allows):
        return True
    return False if allows and None not in allows else None


def _with_inputs_at_top(values: FaultValues, guards: Iterable[GuardFault]) -> FaultValues:
    """For a hook that was given as a bare command, v0.1 has the malformed inputs at the top of the values."""
    for guard in guards:
        values = replace(
            values,
            on_malformed_json=guard.on_malformed_json or values.on_malformed_json,
            on_empty_stdin=guard.on_empty_stdin or values.on_empty_stdin,
            on_null_tool_input=guard.on_null_tool_input or values.on_null_tool_input,
            control_benign=guard.control_benign or values.control_benign,
        )
    return values
