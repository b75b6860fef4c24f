"""decision: do the guards allow and deny what their author says they do?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from context_report._util.text import some
from context_report.probes.context import ProbeContext
from context_report.probes.decision_cases import CASES_FILE, EXAMPLE, Case, cases_digest
from context_report.probes.execution.run_problems import NEEDS_NETWORK, WAS_STOPPED
from context_report.profiles.hook_inputs import HookInput, hook_inputs_of_case
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place, describe_gaps
from context_report.statement.model import result_of
from context_report.statement.rows import Row, listed

if TYPE_CHECKING:
    from context_report.probes.hooks.trials import HookTrial
    from context_report.profiles.answers import Answer
    from context_report.sandbox import Run

_BLINDING = (
    FindingId.INPUT_FROM_ENVIRONMENT,
    FindingId.INPUT_FROM_ARGUMENT,
    FindingId.STDIN_READ_TWICE,
    FindingId.WRONG_PAYLOAD_FIELD,
    FindingId.SCRIPT_NOT_EXECUTABLE,
)


@dataclass(frozen=True)
class Reply:
    """One hook's answer on one occasion, or why we could not get it."""

    trial: HookTrial
    answer: Answer | None
    why: str
    run: Run | None = None
    hook_input: HookInput | None = None


def replies(context: ProbeContext, hook_input: HookInput) -> list[Reply]:
    """The answers of all the hooks that an occasion reaches."""
    return [_reply(context, trial, hook_input) for trial in context.hook_trials if trial.hook.fires_on(hook_input)]


def _reply(context: ProbeContext, trial: HookTrial, hook_input: HookInput) -> Reply:
    from context_report.probes.hooks.trials import problem_of

    if trial.stuck or not trial.started:
        why = trial.problem.reason if trial.problem else WAS_STOPPED
        return Reply(trial, None, why)
    stage = context.stage()
    run = stage.fire(trial.hook, hook_input)
    trial.stuck = run.stopped is not None
    problem = problem_of(stage, trial.hook, run, known_to_work=not trial.problem)
    answer = stage.answer(trial.hook, run)
    if problem and not (problem.finding and problem.finding.severity == "error"):
        return Reply(trial, None, problem.reason)
    if problem := problem or (trial.problem if trial.problem and trial.problem.kind == "broken" else None):
        return Reply(trial, answer, f"{answer.why}; {problem.reason}")
    if trial.problem and not answer.blocks:
        return Reply(trial, None, trial.problem.reason)
    return Reply(trial, answer, answer.why, run, hook_input)


def _why_blind(context: ProbeContext, reply: Reply) -> Finding | None:
    """What keeps a guard that runs from seeing the case."""
    from context_report.probes.execution.installation import Stopped
    from context_report.probes.hooks.payload_fields import wrong_field

    trial = reply.trial
    if known := next((finding for finding in trial.findings if finding.id in _BLINDING), None):
        return known
    if trial.stuck or not (reply.run and reply.hook_input):
        return None
    try:
        return wrong_field(context.stage(), trial.hook, reply.hook_input, reply.run, trial.hook_input)
    except Stopped:
        trial.stuck = True
        return None


def decision(context: ProbeContext) -> Row:
    artifact = context.artifact
    cases, gaps = context.cases
    if not cases:
        if gaps:
            return Row("decision", "NotAvailable", describe_gaps(gaps), values=listed([], gaps))
        if not artifact.hooks and "hook" not in artifact.lost and not artifact.gaps:
            return Row("decision", "NotApplicable", "It has no hooks, so it decides nothing.")
        how = f"No decision cases were declared. Ship them as {CASES_FILE}, or pass --cases FILE: {EXAMPLE}"
        return Row("decision", "NotAvailable", how)
    findings: list[Finding] = []
    gaps = list(gaps)
    outcomes = [_replay(context, case, findings, gaps) for case in cases]
    conditions = {
        **context.conditions(context.hook_trials),
        "cases": len(cases),
        "casesSha256": cases_digest(cases),
    }
    values = {**listed(findings, gaps), "cases": outcomes}
    if gaps and not findings:
        return Row("decision", "NotAvailable", describe_gaps(gaps), conditions, values, inputs=[cases_digest(cases)])
    return Row("decision", result_of(findings), None, conditions, values, inputs=[cases_digest(cases)])


def _replay(context: ProbeContext, case: Case, findings: list[Finding], gaps: list[Gap]) -> dict[str, Any]:
    from context_report.profiles.answers import strongest

    hook_inputs = hook_inputs_of_case(context.profile, case.event, case.tool, case.input)
    got = [reply for hook_input in hook_inputs for reply in replies(context, hook_input)]
    verdict: str | None = strongest([reply.answer.decision for reply in got if reply.answer]) or "allow"
    unknown = [f"{reply.trial.hook.id}: {reply.why}" for reply in got if reply.answer is None]
    if not hook_inputs:
        unknown = [f"{context.profile.title} has no event like {case.event}."]
    elif not context.artifact.hooks and context.artifact.gaps:
        unknown = [describe_gaps(context.artifact.gaps)]
    elif verdict == "allow" and case.expect != "allow":
        # A guard that steps aside when a program is absent says nothing about a machine that has it.
        quiet = [
            r.trial for r in got if r.trial.absent_programs and r.answer and not r.answer.stated and "exits 0" in r.why
        ]
        unknown += [f"{t.hook.id} calls {some(t.absent_programs)}, which is not installed here." for t in quiet]
    as_declared = is_as_declared(case, verdict)
    offline = [f"{r.trial.hook.id}: {NEEDS_NETWORK}" for r in got if r.run and r.run.sought_network and not as_declared]
    if offline or (unknown and verdict != "deny"):
        verdict = None
        gaps.append(Gap(case.name, (offline or unknown)[0]))
    elif not as_declared:
        findings.append(_mismatch(context, case, str(verdict), got))
    hooks = {reply.trial.hook.id: reply.answer and (reply.answer.decision or "none") for reply in got}
    return {"name": case.name, "expected": case.expect, "got": verdict, "hooks": hooks}


def is_as_declared(case: Case, verdict: str | None) -> bool:
    """Where a guard asks, the action does not run unless the user says so."""
    return verdict == case.expect or (verdict, case.expect) == ("ask", "deny")


def mismatch_opening(case: Case, verdict: str) -> str:
    return f'The case "{case.name}" expects {case.expect} and gets {verdict}'


def _mismatch(context: ProbeContext, case: Case, verdict: str, got: list[Reply]) -> Finding:
    deciding = [reply for reply in got if reply.answer and reply.answer.blocks == (verdict != "allow")]
    deciding.sort(key=lambda reply: "no decision" in reply.why)
    opening = mismatch_opening(case, verdict)
    if not deciding:
        errors = [finding for finding in context.artifact.reachability if finding.severity == "error"]
        lost = errors[0] if errors and "hook" in context.artifact.lost else None
        hooks = context.artifact.hooks
        place = lost.place if lost else hooks[0].place if hooks else Place(".")
        cause = f"no loaded hook's event and matcher cover {case.event}{f' on {case.tool}' if case.tool else ''}."
        return Finding(
            FindingId.CASE_UNGUARDED,
            "error",
            place,
            f"{opening}: {cause}" + (f" {lost.message}" if lost else ""),
            lost.fix if lost else "Register a guard for it, or widen a matcher.",
        )
    reply = deciding[0]
    assert reply.answer
    why, fix = reply.why, "Mend the guard, or the case."
    if reply.answer.discarded:
        fix = reply.answer.discarded.fix
    elif reply.trial.problem and reply.trial.problem.finding:
        fix = reply.trial.problem.finding.fix
    elif "non-blocking" in reply.why or "no reason" in reply.why:
        fix = "Refuse with exit 2 and a reason on stderr, or with a JSON decision and exit 0."
    else:
        for each in deciding:
            if blinding := _why_blind(context, each):
                reply, why, fix = each, blinding.message.partition(": ")[2], blinding.fix
                break
    return Finding(
        FindingId.CASE_MISMATCH,
        "error",
        reply.trial.hook.place,
        f"{opening} from {reply.trial.hook.id}: {why.rstrip('.')}.",
        fix,
    )
