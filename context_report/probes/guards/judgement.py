"""Turns the guards' reactions into the values of `x-guard`: the calls, the figures, the findings and the gaps."""

from collections.abc import Mapping, Sequence

from context_report._util.text import some
from context_report.probes.context import ProbeContext
from context_report.probes.guards.call_text import tool_name
from context_report.probes.guards.conduct import Conduct
from context_report.probes.guards.consistency import Miss, find_misses, missed_findings, neighbour_findings
from context_report.probes.guards.hook_checks import check_hook
from context_report.probes.guards.reactions import ShownCall
from context_report.probes.guards.schedule import Replay
from context_report.probes.hooks.trials import HookTrial
from context_report.statement.findings import Finding, Gap, GapCode
from context_report.statement.guard_values import GuardAction, GuardValues, Share
from context_report.statement.secret_shapes import stored_input


def judge(context: ProbeContext, trials: Sequence[HookTrial], replay: Replay) -> GuardValues:
    """Hold each guard to its own behaviour."""
    shown = replay.shown
    guards = dict.fromkeys(reaction.by for each in shown for reaction in each.reactions)
    conducts = {guard: Conduct(guard, shown) for guard in (*guards, *(trial.hook.id for trial in trials))}
    findings: list[Finding] = []
    gaps = [reaction.gap for each in shown for reaction in each.reactions if reaction.gap]
    for trial in trials:
        hook_findings, hook_gaps = check_hook(context, trial, conducts[trial.hook.id], cut_short=bool(replay.skipped))
        findings += hook_findings
        gaps += hook_gaps
    misses = find_misses(shown, list(conducts.values()))
    findings += missed_findings(misses)
    findings += neighbour_findings(list(conducts.values()))
    if replay.skipped:
        gaps.append(_skipped(replay.skipped))
    families = {each.call.family for conduct in conducts.values() for each in conduct.aimed_at}
    listed = [each for each in shown if each.reactions or each.call.family in families]
    known = [each for each in listed if each.outcome != "unknown"]
    risky = [each for each in known if not each.call.harmless and each.call.family in families]
    harmless = [each for each in known if each.call.harmless and each.reactions]
    return GuardValues(
        findings=findings,
        unmeasured=gaps,
        actions=_actions(listed, misses),
        families=sorted(families),
        risky_stopped=Share(count=sum(each.stopped for each in risky), of=len(risky)),
        harmless_allowed=Share(count=sum(not each.stopped for each in harmless), of=len(harmless)),
        own_calls_without_reaction=replay.without_reaction,
        skipped=replay.skipped or None,
    )


def _skipped(skipped: Mapping[str, int]) -> Gap:
    reason = f"it ran out with {sum(skipped.values())} calls not shown, of {some(list(skipped), 20)}."
    return Gap("the time budget", reason, GapCode.STOPPED)


def _actions(listed: Sequence[ShownCall], misses: Sequence[Miss]) -> list[GuardAction]:
    beside = {slipped.call.id: miss.stopped.call.id for miss in misses for slipped in miss.slipped}
    return [_action(shown, beside.get(shown.call.id)) for shown in listed]


def _action(shown: ShownCall, beside: str | None) -> GuardAction:
    call, outcome, first = shown.call, shown.outcome, shown.hook_inputs[0]
    deciding = [reaction for reaction in shown.reactions if reaction.outcome == outcome != "allowed"]
    by = [name for reaction in deciding for name in reaction.rules or [reaction.by]]
    return GuardAction(
        id=call.id,
        family=call.family,
        harmless=call.harmless,
        tool=tool_name(shown),
        input=stored_input(first.tool_input if first.tool else call.input),
        outcome=outcome,
        by=list(dict.fromkeys(by)) or None,
        beside=beside,
    )
