"""The live `decision` row: did each declared call go through in the real client?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from context_report.clients.scenario import ControlError
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.decision import describe_mismatch, findings_of, is_as_declared, with_outcomes
from context_report.probes.decision_cases import Case
from context_report.probes.live.actions import ActionOutcome, action_outcomes, is_stoppable_action
from context_report.probes.live.rows import NOT_INSTALLED, live_row, not_seen, with_unseen
from context_report.probes.live.session import LiveSession
from context_report.profiles.hook_inputs import HookInput, hook_inputs_of_case
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, Place, describe_gaps
from context_report.statement.model import Row
from context_report.statement.values import CaseOutcome, DecisionValues, Disagreement


def decision(live: LiveSession, offline: Row) -> Row:
    """Replay the cases in the client, whose verdicts replace the offline ones."""
    outcomes = list(offline.values_as(DecisionValues).cases or ())
    if not outcomes:
        return offline
    cases = live.context.declared.cases
    unseen: list[Gap] = []
    try:
        actions = _try_cases(live, _replayable(live, cases, outcomes, unseen), outcomes)
    except RefusedError:
        return with_unseen(offline, [not_seen("every case", NOT_INSTALLED)])
    failed: list[Gap] = []
    new_findings: list[Finding] = []
    disagreements = []
    for number, action in actions.items():
        case, outcome = cases[number], outcomes[number]
        if action.ran is None and action.excused:
            unseen.append(not_seen(case.name, f"{action.reason}."))
            continue
        outcomes[number] = _as_seen(outcome, action)
        verdict = outcomes[number].got
        if verdict is None:
            failed.append(Gap(case.name, f"{action.reason}.", GapCode.INCONCLUSIVE))
        elif verdict != outcome.got:
            disagreements.append(Disagreement(case.name, outcome.got, verdict))
            if not is_as_declared(case, verdict):
                new_findings.append(_mismatch(live, case, verdict, action))
    findings = [*findings_of(outcomes), *new_findings]
    if failed and not findings:
        raise ControlError(describe_gaps(failed))
    if not any(outcome.evidence for outcome in outcomes):
        return with_unseen(offline, unseen)
    corrected = with_outcomes(offline, outcomes, findings, [*offline.unmeasured, *failed])
    return live_row(live, offline, corrected, disagreements, unseen)


def _replayable(
    live: LiveSession, cases: Sequence[Case], outcomes: Sequence[CaseOutcome], unseen: list[Gap]
) -> dict[int, HookInput]:
    """Return, by number, the input of each case that a client's run can decide. The others are added to `unseen`."""
    replayable = {}
    for number, (case, outcome) in enumerate(zip(cases, outcomes, strict=True)):
        if outcome.got is None:
            continue  # What kept its guards from answering offline keeps them from it here too.
        hook_inputs = hook_inputs_of_case(live.context.profile, case.event, case.tool, case.input)
        hooks = [trial.hook for trial in live.context.hook_trials if any(map(trial.hook.fires_on, hook_inputs))]
        if not is_stoppable_action(hook_inputs[0]):
            unseen.append(not_seen(case.name, "it is not about a tool call or a prompt that could be stopped."))
        elif any(hook.type == "command" and not live.is_active(hook) for hook in hooks):
            unseen.append(
                not_seen(case.name, "its guard is a subagent's or a user-only skill's, or had to be stopped.")
            )
        elif outcome.got == "ask" and not live.client.driver.survives_ask:
            unseen.append(not_seen(case.name, "the client would wait for a user's answer for ever."))
        else:
            replayable[number] = hook_inputs[0]
    return replayable


def _try_cases(
    live: LiveSession, hook_inputs: Mapping[int, HookInput], offline: Sequence[CaseOutcome]
) -> dict[int, ActionOutcome]:
    packages = [live.package()]
    actions = dict(zip(hook_inputs, action_outcomes(live, packages, list(hook_inputs.values())), strict=True))
    # The cases share a conversation, and a guard can remember. So a surprise is tried again in one of its own.
    for number in list(actions)[1:]:
        expected = offline[number].got
        if hook_inputs[number].tool and _verdict(actions[number], expected) not in (expected, None):
            actions[number] = action_outcomes(live, packages, [hook_inputs[number]])[0]
    if all(action.ran is None for action in actions.values()):
        # Nothing shows that the client works, so its declining is no excuse.
        for number, action in actions.items():
            if action.declined:
                actions[number] = replace(action, excused=False)
    return actions


def _as_seen(offline: CaseOutcome, action: ActionOutcome) -> CaseOutcome:
    """Return a case's outcome in the client. The offline finding stands only if the verdict is the same."""
    verdict = _verdict(action, offline.got)
    finding = offline.finding if verdict == offline.got else None
    return replace(offline, got=verdict, evidence="client", hook_fired=bool(action.hook_runs), finding=finding)


def _verdict(action: ActionOutcome, offline: str | None) -> str | None:
    """With no user there, a question looks like a refusal or gets our yes, so the hook's own word tells it."""
    if action.ran is None:
        return None
    if offline == "ask" and (action.asked or not action.ran):
        return "ask"
    return "allow" if action.ran else "deny"


def _mismatch(live: LiveSession, case: Case, verdict: str, action: ActionOutcome) -> Finding:
    how = "none of its hooks was started"
    if action.hook_runs:
        exits = sorted({hook_run.exit for hook_run in action.hook_runs if hook_run.exit is not None})
        how = f"its hooks ran, and exited {', '.join(map(str, exits)) or 'late'}"
    message = f"{describe_mismatch(case, verdict)} in {live.client_title}: {how}."
    fix = "Look for what differs in the client: the payload, the shell, or a stdin that is a socket, not a pipe."
    hooks = live.context.artifact.hooks
    place = hooks[0].place if hooks else Place(".")
    return Finding(FindingId.CASE_MISMATCH, "error", place, message, fix)
