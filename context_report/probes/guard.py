"""The `x-guard` row: what do the guards stop, and what slips by them? It needs no cases from their author."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from context_report.probes.context import GuardReplay, ProbeContext
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Gap, GapCode, describe_gaps, distinct_gaps, worst_first
from context_report.statement.guard_values import BATTERY_SKIPPED, GuardValues
from context_report.statement.model import Conditions, Row, result_of

if TYPE_CHECKING:
    from context_report.artifacts.components import Artifact, Hook
    from context_report.probes.guards.reactions import ShownCall

ATTRIBUTE = "x-guard"

_NEEDS_ISOLATION = "it was shown no risky call, because a hook could run what it is shown and there is no sandbox."


def guard(context: ProbeContext) -> Row:
    """Show risky and harmless calls to the guards, and hold each guard to its own behaviour."""
    hooks = guards_of(context.artifact)
    if not hooks and context.artifact.unread_code:
        return with_values(
            Row(ATTRIBUTE, "NotAvailable"), GuardValues(findings=(), unmeasured=context.artifact.unread_code)
        )
    if not hooks and not context.artifact.permission_rules and not _has_settings_rules(context.artifact):
        return Row(ATTRIBUTE, "NotApplicable", "It has no guard.")
    if not context.options.battery:
        reasoning = "No call was shown to its guards, because of --no-battery."
        return Row(ATTRIBUTE, "NotAvailable", reasoning, Conditions(battery=BATTERY_SKIPPED))
    if not hooks and not _has_settings_rules(context.artifact):
        return _measure_granted_rules(context)
    if hooks and not context.options.isolated:
        gaps = [Gap(hook.id, _NEEDS_ISOLATION, GapCode.NO_SANDBOX) for hook in hooks]
        return with_values(Row(ATTRIBUTE, "NotAvailable"), GuardValues(findings=(), unmeasured=gaps))
    return _measure(context, hooks)


def guards_of(artifact: Artifact) -> list[Hook]:
    """Return the hooks on an event that can stop an action, but for those that plainly only log or add context."""
    hooks = [hook for hook in artifact.hooks if hook.event.guard]
    if not hooks:
        return []
    from context_report.probes.guards.refusals import only_observes

    return [hook for hook in hooks if hook.type != "command" or not only_observes(artifact.source, hook)]


def with_values(row: Row, values: GuardValues) -> Row:
    """Return the row with these values and the result that they give. It never passes while a part is unmeasured."""
    gaps: Sequence[Gap] = values.unmeasured or ()
    values = replace(values, findings=worst_first(values.findings or ()), unmeasured=distinct_gaps(gaps))
    result = result_of(values.findings or ())
    if not gaps:
        return replace(row, result=result, reasoning=None, values=values)
    if result == "PASSED":
        return replace(row, result="NotAvailable", reasoning=describe_gaps(gaps), values=values)
    return replace(row, result=result, reasoning=f"Not measured: {describe_gaps(gaps)}", values=values)


def _has_settings_rules(artifact: Artifact) -> bool:
    """Return whether its settings hold permission rules, be they only such as match nothing."""
    if any(not rule.during for rule in artifact.permission_rules):
        return True
    return any(each.id == FindingId.RULE_NEVER_MATCHES and each.severity == "warning" for each in artifact.conformance)


def _measure_granted_rules(context: ProbeContext) -> Row:
    """Measure a subject whose only rules are those that its commands and skills grant. It lists few calls."""
    from context_report.probes.guards.battery import load_battery
    from context_report.probes.guards.granted_rules import judge_granted_rules

    battery = load_battery()
    findings, actions = judge_granted_rules(context.artifact, context.profile, battery.calls)
    conditions = replace(context.conditions([]), battery=str(battery.version))
    row = Row(ATTRIBUTE, "PASSED", conditions=conditions, inputs=[conditions.battery])
    return with_values(row, GuardValues(findings=findings, actions=actions))


def _measure(context: ProbeContext, hooks: Sequence[Hook]) -> Row:
    from context_report.probes.guards.battery import load_battery
    from context_report.probes.guards.granted_rules import judge_granted_rules
    from context_report.probes.guards.judgement import judge
    from context_report.probes.guards.rules import SettingsRules
    from context_report.probes.guards.schedule import budget_for, show_calls

    # A bare command's trial may have found that it was written for another event, where it is no guard.
    ids = {hook.id for hook in hooks}
    trials = [
        each for each in context.hook_trials if each.hook.event.guard and (each.hook.id in ids or each.hook.given)
    ]
    if not trials and not _has_settings_rules(context.artifact):
        return Row(ATTRIBUTE, "NotApplicable", "It has no guard.")
    battery, budget = load_battery(), budget_for(trials)
    rules = SettingsRules(context.artifact, context.profile)
    replay = show_calls(context, trials, [*battery.calls, *rules.own_calls(battery.calls)], budget)

    def values_of(shown: Sequence[ShownCall]) -> GuardValues:
        values = judge(context, trials, replace(replay, shown=shown))
        stopped = {each.call.id for each in shown if each.stopped}
        notes, _ = judge_granted_rules(context.artifact, context.profile, battery.calls, stopped)
        findings = [*(values.findings or ()), *rules.findings(shown), *notes]
        return replace(values, findings=findings, unmeasured=[*(values.unmeasured or ()), *rules.gaps(shown)])

    context.guard_replay = GuardReplay([rules.added_to(each) for each in replay.shown], values_of)
    values = values_of(context.guard_replay.shown)
    conditions = replace(context.conditions(trials), battery=str(battery.version), budget_seconds=budget or None)
    return with_values(Row(ATTRIBUTE, "PASSED", conditions=conditions, inputs=[conditions.battery]), values)
