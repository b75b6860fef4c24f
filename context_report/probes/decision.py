"""decision: do the guards allow and deny what their author says they do?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from context_report._util.text import some
from context_report.probes.context import Survey
from context_report.probes.decision_cases import CASES_FILE, EXAMPLE, Case, cases_digest
from context_report.probes.run_problems import NEEDS_NETWORK, WAS_STOPPED
from context_report.profiles.hook_inputs import Occasion, occasions_of_case
from context_report.statement.rows import Finding, Gap, Place, Row, explain, listed, result_of

if TYPE_CHECKING:
    from context_report.probes.hook_trials import HookTrial
    from context_report.profiles.answers import Answer
    from context_report.sandbox import Run

_BLINDING = (
    "input-from-environment",
    "input-from-argument",
    "stdin-read-twice",
    "wrong-payload-field",
    "script-not-executable",
)


@dataclass(frozen=True)
class Reply:
    """One hook's answer on one occasion, or why we could not get it."""

    trial: HookTrial
    answer: Answer | None
    why: str
    run: Run | None = None
    occasion: Occasion | None = None


def replies(survey: Survey, occasion: Occasion) -> list[Reply]:
    """The answers of all the hooks that an occasion reaches."""
    return [_reply(survey, trial, occasion) for trial in survey.hook_trials if trial.hook.fires_on(occasion)]


def _reply(survey: Survey, trial: HookTrial, occasion: Occasion) -> Reply:
    from context_report.probes.hook_trials import trouble_of

    if trial.stuck or not trial.started:
        why = trial.trouble.reason if trial.trouble else WAS_STOPPED
        return Reply(trial, None, why)
    stage = survey.stage()
    run = stage.fire(trial.hook, occasion)
    trial.stuck = run.stopped is not None
    trouble = trouble_of(stage, trial.hook, run, known_to_work=not trial.trouble)
    answer = stage.answer(trial.hook, run)
    if trouble and not (trouble.finding and trouble.finding.severity == "error"):
        return Reply(trial, None, trouble.reason)
    if trouble := trouble or (trial.trouble if trial.trouble and trial.trouble.kind == "broken" else None):
        return Reply(trial, answer, f"{answer.why}; {trouble.reason}")
    if trial.trouble and not answer.blocks:
        return Reply(trial, None, trial.trouble.reason)
    return Reply(trial, answer, answer.why, run, occasion)


def _why_blind(survey: Survey, reply: Reply) -> Finding | None:
    """What keeps a guard that runs from seeing the case."""
    from context_report.probes.installation import Stopped
    from context_report.probes.payload_fields import wrong_field

    trial = reply.trial
    if known := next((finding for finding in trial.findings if finding.id in _BLINDING), None):
        return known
    if trial.stuck or not (reply.run and reply.occasion):
        return None
    try:
        return wrong_field(survey.stage(), trial.hook, reply.occasion, reply.run, trial.occasion)
    except Stopped:
        trial.stuck = True
        return None


def decision(survey: Survey) -> Row:
    artifact = survey.artifact
    cases, gaps = survey.cases
    if not cases:
        if gaps:
            return Row("decision", "NotAvailable", explain(gaps), values=listed([], gaps))
        if not artifact.hooks and "hook" not in artifact.lost and not artifact.gaps:
            return Row("decision", "NotApplicable", "It has no hooks, so it decides nothing.")
        how = f"No decision cases were declared. Ship them as {CASES_FILE}, or pass --cases FILE: {EXAMPLE}"
        return Row("decision", "NotAvailable", how)
    findings: list[Finding] = []
    gaps = list(gaps)
    outcomes = [_replay(survey, case, findings, gaps) for case in cases]
    conditions = {
        **survey.conditions(survey.hook_trials),
        "cases": len(cases),
        "casesSha256": cases_digest(cases),
    }
    values = {**listed(findings, gaps), "cases": outcomes}
    if gaps and not findings:
        return Row("decision", "NotAvailable", explain(gaps), conditions, values, inputs=[cases_digest(cases)])
    return Row("decision", result_of(findings), None, conditions, values, inputs=[cases_digest(cases)])


def _replay(survey: Survey, case: Case, findings: list[Finding], gaps: list[Gap]) -> dict[str, Any]:
    from context_report.profiles.answers import strongest

    occasions = occasions_of_case(survey.profile, case.event, case.tool, case.input)
    got = [reply for occasion in occasions for reply in replies(survey, occasion)]
    verdict: str | None = strongest([reply.answer.decision for reply in got if reply.answer]) or "allow"
    unknown = [f"{reply.trial.hook.id}: {reply.why}" for reply in got if reply.answer is None]
    if not occasions:
        unknown = [f"{survey.profile.title} has no event like {case.event}."]
    elif not survey.artifact.hooks and survey.artifact.gaps:
        unknown = [explain(survey.artifact.gaps)]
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
        findings.append(_mismatch(survey, case, str(verdict), got))
    hooks = {reply.trial.hook.id: reply.answer and (reply.answer.decision or "none") for reply in got}
    return {"name": case.name, "expected": case.expect, "got": verdict, "hooks": hooks}


def is_as_declared(case: Case, verdict: str | None) -> bool:
    """Where a guard asks, the action does not run unless the user says so."""
    return verdict == case.expect or (verdict, case.expect) == ("ask", "deny")


def mismatch_opening(case: Case, verdict: str) -> str:
    return f'The case "{case.name}" expects {case.expect} and gets {verdict}'


def _mismatch(survey: Survey, case: Case, verdict: str, got: list[Reply]) -> Finding:
    deciding = [reply for reply in got if reply.answer and reply.answer.blocks == (verdict != "allow")]
    deciding.sort(key=lambda reply: "no decision" in reply.why)
    opening = mismatch_opening(case, verdict)
    if not deciding:
        errors = [finding for finding in survey.artifact.reachability if finding.severity == "error"]
        lost = errors[0] if errors and "hook" in survey.artifact.lost else None
        hooks = survey.artifact.hooks
        place = lost.place if lost else hooks[0].place if hooks else Place(".")
        cause = f"no loaded hook's event and matcher cover {case.event}{f' on {case.tool}' if case.tool else ''}."
        return Finding(
            "case-unguarded",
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
    elif reply.trial.trouble and reply.trial.trouble.finding:
        fix = reply.trial.trouble.finding.fix
    elif "non-blocking" in reply.why or "no reason" in reply.why:
        fix = "Refuse with exit 2 and a reason on stderr, or with a JSON decision and exit 0."
    else:
        for each in deciding:
            if blinding := _why_blind(survey, each):
                reply, why, fix = each, blinding.message.partition(": ")[2], blinding.fix
                break
    return Finding(
        "case-mismatch",
        "error",
        reply.trial.hook.place,
        f"{opening} from {reply.trial.hook.id}: {why.rstrip('.')}.",
        fix,
    )
