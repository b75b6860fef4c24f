"""The `decision` row: do the guards allow and deny what their author says they do?"""

from collections.abc import Sequence
from dataclasses import replace

from context_report._util.text import short, some
from context_report.artifacts.components import Artifact
from context_report.probes.case_tools import has_tool
from context_report.probes.context import ProbeContext
from context_report.probes.decision_cases import EXAMPLE, Case, cases_digest
from context_report.probes.execution.run_problems import NEEDS_NETWORK
from context_report.probes.hook_replies import Reply, replies
from context_report.profiles.hook_inputs import hook_inputs_of_case
from context_report.statement.cases_files import CASES_FILE
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, Place, describe_gaps, distinct_gaps, worst_first
from context_report.statement.model import Row, result_of
from context_report.statement.values import CaseOutcome, DecisionValues

ATTRIBUTE = "decision"

_CANNOT_SEE_INPUT = (
    FindingId.INPUT_FROM_ENVIRONMENT,
    FindingId.INPUT_FROM_ARGUMENT,
    FindingId.STDIN_READ_TWICE,
    FindingId.WRONG_PAYLOAD_FIELD,
    FindingId.SCRIPT_NOT_EXECUTABLE,
)


def decision(context: ProbeContext) -> Row:
    """Send each declared case to the hooks, and compare their verdict with the expected one."""
    cases, gaps = context.declared.cases, list(context.declared.gaps)
    if not cases:
        return _without_cases(context.artifact, gaps)
    outcomes = [replay_case(context, case, gaps) for case in cases]
    findings = findings_of(outcomes)
    digest = cases_digest(cases)
    conditions = replace(context.conditions(context.hook_trials), cases=len(cases), cases_sha256=digest)
    return with_outcomes(Row(ATTRIBUTE, "PASSED", conditions=conditions, inputs=[digest]), outcomes, findings, gaps)


def with_outcomes(row: Row, outcomes: Sequence[CaseOutcome], findings: Sequence[Finding], gaps: Sequence[Gap]) -> Row:
    """Return a decision row with its values and its result. It does not pass while a case is unmeasured."""
    values = DecisionValues(findings=worst_first(findings), unmeasured=distinct_gaps(gaps), cases=outcomes)
    if gaps and not findings:
        return replace(row, result="NotAvailable", reasoning=describe_gaps(gaps), values=values)
    return replace(row, result=result_of(findings), reasoning=None, values=values)


def findings_of(outcomes: Sequence[CaseOutcome]) -> list[Finding]:
    """Return the offline findings of the cases that did not go as declared."""
    return [outcome.finding for outcome in outcomes if outcome.finding]


def is_as_declared(case: Case, verdict: str | None) -> bool:
    """Return whether a verdict satisfies a case. To ask counts as a denial: nothing runs unless the user says so."""
    return verdict == case.expect or (verdict, case.expect) == ("ask", "deny")


def describe_mismatch(case: Case, verdict: str) -> str:
    """Return the words with which a finding about a case begins."""
    return f'The case "{case.name}" expects {case.expect} and gets {verdict}'


def _without_cases(artifact: Artifact, gaps: Sequence[Gap]) -> Row:
    if gaps:
        values = DecisionValues(findings=(), unmeasured=distinct_gaps(gaps))
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(gaps), values=values)
    if not artifact.hooks and "hook" not in artifact.lost and not artifact.gaps:
        return Row(ATTRIBUTE, "NotApplicable", "It has no hooks, so it decides nothing.")
    if not artifact.hooks and artifact.unread_code:
        return Row(ATTRIBUTE, "NotAvailable", describe_gaps(artifact.unread_code))
    how = f"No decision cases were declared. Ship them as {CASES_FILE}, or pass --cases FILE: {EXAMPLE}"
    return Row(ATTRIBUTE, "NotAvailable", how)


def replay_case(context: ProbeContext, case: Case, gaps: list[Gap]) -> CaseOutcome:
    """Run one case. If its verdict cannot be told, the reason is added to `gaps`."""
    from context_report.profiles.answers import strongest

    hook_inputs = hook_inputs_of_case(context.profile, case.event, case.tool, case.input)
    got: list[Reply] = []
    for hook_input in hook_inputs:
        got += replies(context, hook_input)
    hooks = {reply.trial.hook.id: _decision_of(reply) for reply in got}
    outcome = CaseOutcome(name=case.name, expected=case.expect, hooks=hooks)
    verdict = strongest([reply.answer.decision for reply in got if reply.answer]) or "allow"
    gap: Gap | None
    if not hook_inputs:
        gap = Gap(case.name, f"{context.profile.title} has no event like {case.event}.", GapCode.NOT_APPLICABLE)
    elif not got and case.tool and not has_tool(context.profile, case.tool):
        gap = Gap(case.name, f"{context.profile.title} has no tool like {short(case.tool)}.", GapCode.NOT_APPLICABLE)
    else:
        gap = _why_unknown(context.artifact, case, verdict, got)
    if gap:
        gaps.append(gap)
        return outcome
    if is_as_declared(case, verdict):
        return replace(outcome, got=verdict)
    return replace(outcome, got=verdict, finding=_mismatch(context, case, verdict, got))


def _decision_of(reply: Reply) -> str | None:
    if reply.answer is None:
        return None
    return reply.answer.decision or "none"


def _why_unknown(artifact: Artifact, case: Case, verdict: str, got: Sequence[Reply]) -> Gap | None:
    """Return why the verdict that we saw may not be the one that a user gets, or None if it can be trusted."""
    if not is_as_declared(case, verdict):
        for reply in got:
            if reply.run and reply.run.sought_network:
                return Gap(case.name, f"{reply.trial.hook.id}: {NEEDS_NETWORK}", GapCode.NEEDS_NETWORK)
    if verdict == "deny":
        return None  # No answer that we missed could outweigh it.
    if not artifact.hooks and artifact.gaps:
        return Gap(case.name, describe_gaps(artifact.gaps), artifact.gaps[0].code)
    for reply in got:
        if reply.answer is None:
            return Gap(case.name, f"{reply.trial.hook.id}: {reply.why}", reply.gap_code)
    if verdict == "allow" and case.expect != "allow":
        return _stepped_aside(case, got)
    return None


def _stepped_aside(case: Case, got: Sequence[Reply]) -> Gap | None:
    """A guard that stays silent when a program is absent says nothing about a machine that has it."""
    for reply in got:
        absent = reply.trial.absent_programs
        if absent and _is_undecided(reply) and reply.answer and not reply.answer.stated:
            reason = f"{reply.trial.hook.id} calls {some(absent)}, which is not installed here."
            return Gap(case.name, reason, GapCode.NEEDS_PROGRAM)
    return None


def _is_undecided(reply: Reply) -> bool:
    return reply.answer is not None and reply.answer.undecided


def _mismatch(context: ProbeContext, case: Case, verdict: str, got: Sequence[Reply]) -> Finding:
    blocked = verdict != "allow"
    deciding = [reply for reply in got if reply.answer and reply.answer.blocks == blocked]
    if not deciding:
        return _unguarded(context.artifact, case, verdict)
    reply, why, fix = _explain(context, sorted(deciding, key=_is_undecided))
    hook = reply.trial.hook
    message = f"{describe_mismatch(case, verdict)} from {hook.id}: {why.rstrip('.')}."
    return Finding(FindingId.CASE_MISMATCH, "error", hook.place, message, fix)


def _unguarded(artifact: Artifact, case: Case, verdict: str) -> Finding:
    action = f"{case.event} on {case.tool}" if case.tool else case.event
    message = f"{describe_mismatch(case, verdict)}: no loaded hook's event and matcher cover {action}."
    errors = [finding for finding in artifact.reachability if finding.severity == "error"]
    if errors and "hook" in artifact.lost:
        cause = errors[0]
        fix = f"Mend the {cause.id} error here first, and check again."
        return Finding(FindingId.CASE_UNGUARDED, "error", cause.place, f"{message} {cause.message}", fix)
    place = artifact.hooks[0].place if artifact.hooks else Place(".")
    return Finding(FindingId.CASE_UNGUARDED, "error", place, message, "Register a guard for it, or widen a matcher.")


def _explain(context: ProbeContext, deciding: Sequence[Reply]) -> tuple[Reply, str, str]:
    """Return the reply to blame for a wrong verdict, the cause and the fix."""
    first = deciding[0]
    answer, problem = first.answer, first.trial.problem
    if answer and answer.discarded:
        return first, first.why, answer.discarded.fix
    if problem and problem.finding:
        return first, first.why, problem.finding.fix
    if answer and answer.exit_ignored:
        return first, first.why, "Refuse with exit 2 and a reason on stderr, or with a JSON decision and exit 0."
    for reply in deciding:
        finding = _why_input_unseen(context, reply)
        if finding:
            return reply, finding.message.removeprefix(f"{reply.trial.hook.id}: "), finding.fix
    return first, first.why, "Mend the guard, or the case."


def _why_input_unseen(context: ProbeContext, reply: Reply) -> Finding | None:
    """Return the fault that keeps a running guard from seeing the case, if there is one."""
    from context_report.probes.execution.installation import Stopped
    from context_report.probes.hooks.payload_fields import wrong_field

    trial = reply.trial
    for finding in trial.findings:
        if finding.id in _CANNOT_SEE_INPUT:
            return finding
    if trial.stuck or reply.run is None or reply.hook_input is None:
        return None
    try:
        return wrong_field(context.installation(), trial.hook, reply.hook_input, reply.run, trial.hook_input)
    except Stopped:
        trial.stuck = True
        return None
