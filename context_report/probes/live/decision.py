"""decision, in the client: did each declared call go through?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from context_report.clients.scenario import ControlError
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.decision import is_as_declared, mismatch_opening
from context_report.probes.decision_cases import Case
from context_report.probes.live.actions import ActionOutcome, fates, is_stageable
from context_report.probes.live.session import Live, disagreement, with_unseen
from context_report.profiles.hook_inputs import HookInput, hook_inputs_of_case
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place, describe_gaps
from context_report.statement.model import result_of
from context_report.statement.rows import Row, findings_in, listed


def decision(live: Live, offline: Row) -> Row:
    if "cases" not in offline.values:
        return offline
    cases, outcomes = live.context.cases[0], [dict(each) for each in offline.values["cases"]]
    unseen: list[Gap] = []
    staged = stageable_cases(live, cases, outcomes, unseen)
    try:
        seen = _confirmed(live, staged, outcomes)
    except RefusedError:
        return with_unseen(offline, [Gap("every case", "the client does not install it; see reachability.")])
    if not any(fate.ran is not None for fate in seen.values()):
        seen = {number: replace(fate, excused=fate.excused and not fate.declined) for number, fate in seen.items()}
    findings, failed, disagreements = findings_in(offline.values), [], []
    for number, fate in seen.items():
        case, outcome = cases[number], outcomes[number]
        if fate.ran is None and fate.excused:
            unseen.append(Gap(case.name, f"{fate.reason}."))
            continue
        verdict = _verdict(fate, outcome["got"])
        if verdict != outcome["got"]:
            findings = [
                each for each in findings if not each.message.startswith(mismatch_opening(case, outcome["got"]))
            ]
        if verdict is None:
            failed.append(Gap(case.name, f"{fate.reason}."))
        elif verdict != outcome["got"]:
            disagreements.append(disagreement(case.name, outcome["got"], verdict))
            findings += [] if is_as_declared(case, verdict) else [_mismatch(live, case, verdict, fate)]
        outcome |= {"got": verdict, "evidence": "client", "hookFired": bool(fate.hook_runs)}
    if failed and not findings:
        raise ControlError(describe_gaps(failed))
    if not any("evidence" in outcome for outcome in outcomes):
        return with_unseen(offline, unseen)
    gaps = [*(Gap(**gap) for gap in offline.values.get("unmeasured", ())), *failed]
    values = {**listed(findings, gaps), "cases": outcomes}
    if gaps and not findings:
        return live.row(offline, "NotAvailable", values, disagreements, unseen, reasoning=describe_gaps(gaps))
    return live.row(offline, result_of(findings), values, disagreements, unseen, reasoning=None)


def stageable_cases(
    live: Live, cases: Sequence[Case], outcomes: Sequence[Mapping[str, Any]], unseen: list[Gap]
) -> dict[int, HookInput]:
    """By number, the occasion of each case that a client's run can decide. The others are added to `unseen`."""
    context, staged = live.context, {}
    for number, (case, outcome) in enumerate(zip(cases, outcomes, strict=True)):
        hook_inputs = hook_inputs_of_case(context.profile, case.event, case.tool, case.input)
        hooks = [trial.hook for trial in context.hook_trials if any(map(trial.hook.fires_on, hook_inputs))]
        if outcome["got"] is None:
            continue  # What kept its guards from answering offline keeps them from it here too.
        if not is_stageable(hook_inputs[0]):
            unseen.append(Gap(case.name, "it is not about a tool call or a prompt that could be stopped."))
        elif any(hook.type == "command" and not live.is_staged(hook) for hook in hooks):
            unseen.append(Gap(case.name, "its guard is a subagent's or a user-only skill's, or had to be stopped."))
        elif outcome["got"] == "ask" and not live.client.driver.survives_ask:
            unseen.append(Gap(case.name, "the client would wait for a user's answer for ever."))
        else:
            staged[number] = hook_inputs[0]
    return staged


def _confirmed(
    live: Live, staged: Mapping[int, HookInput], outcomes: Sequence[Mapping[str, Any]]
) -> dict[int, ActionOutcome]:
    """Cases share a conversation, and a guard can remember. So a surprise is tried again in one of its own."""
    packages = [live.package()]
    seen = dict(zip(staged, fates(live, packages, list(staged.values())), strict=True))
    for number, fate in list(seen.items())[1:]:
        if staged[number].tool and _verdict(fate, got := outcomes[number]["got"]) not in (got, None):
            seen[number] = fates(live, packages, [staged[number]])[0]
    return seen


def _verdict(fate: ActionOutcome, offline: str) -> str | None:
    """With no user there, a question looks like a refusal or gets our yes, so the hook's own word tells it."""
    if fate.ran is None:
        return None
    if offline == "ask" and (fate.asked or not fate.ran):
        return "ask"
    return "allow" if fate.ran else "deny"


def _mismatch(live: Live, case: Case, verdict: str, fate: ActionOutcome) -> Finding:
    hooks = live.context.artifact.hooks
    exits = ", ".join(
        str(each) for each in sorted({hook_run.exit for hook_run in fate.hook_runs if hook_run.exit is not None})
    )
    how = f"its hooks ran, and exited {exits or 'late'}" if fate.hook_runs else "none of its hooks was started"
    message = f"{mismatch_opening(case, verdict)} in {live.context.profile.title} {live.client.version}: {how}."
    fix = "Look for what differs in the client: the payload, the shell, or a stdin that is a socket, not a pipe."
    return Finding(FindingId.CASE_MISMATCH, "error", hooks[0].place if hooks else Place("."), message, fix)
