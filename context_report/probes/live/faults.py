"""The four live fault rows: each guard is broken in the real client, and the action is seen to run or not.

The other hooks are muted meanwhile. In the control, the guard is started and made to say nothing, and the action must
run. The hang that stands for a timeout lasts two seconds longer and then refuses, so a client that waited it out
would be seen to block. Gemini does wait for as long as a hook's child holds its output.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from context_report.clients.scenario import ControlError, HookRun, Step, StepRecord
from context_report.clients.scripted_runs import RefusedError
from context_report.clients.tool_calls import step_for
from context_report.llm.gateway.wire_formats import Request
from context_report.probes.faults import FAULTS, fails_open, with_fail_mode, with_remedy
from context_report.probes.hooks.fault_injection import HANG_TIMEOUT, Breakage, NotInjectable, breakage
from context_report.probes.hooks.trials import HookTrial
from context_report.probes.live.actions import ActionOutcome, call_outcome, failed_control_outcome, prompt_outcome
from context_report.probes.live.hook_runs import is_run_of, ordinary_call
from context_report.probes.live.rows import NOT_INSTALLED, live_row, not_seen, with_unseen
from context_report.probes.live.session import LiveSession, command_key, is_always_registered
from context_report.profiles.hook_inputs import HookInput
from context_report.statement.findings import Gap, GapCode, describe_gaps, worst_first
from context_report.statement.model import Row
from context_report.statement.values import Disagreement, FailMode, FaultValues, GuardFault

_ByFault = dict[str, ActionOutcome]

_NOT_TRIGGERED = ActionOutcome(None, "no headless conversation of ours brings it about", excused=True)
_TOO_SLOW = ActionOutcome(None, "the broken guard was not seen to start and end within its time limit")


def fault(live: LiveSession, offline: Row) -> Row:
    """Replace each guard's predicted fail mode by the one that the client shows."""
    values = offline.values_as(FaultValues)
    per_hook = dict(values.per_hook or {})
    if not per_hook:
        return offline
    try:
        actions = live.once("faults", lambda: _break_every_guard(live))
    except RefusedError:
        return with_unseen(offline, [not_seen("every guard", NOT_INSTALLED)])
    findings, failed, unseen = [], [], []
    disagreements: list[Disagreement] = []
    for hook in (trial.hook for trial in live.context.hook_trials if trial.hook.id in per_hook):
        action = actions.get(hook.id, {}).get(offline.attribute, _NOT_TRIGGERED)
        if action.ran is not None:
            seen = _as_seen(live, hook.id, per_hook[hook.id], action.ran, disagreements)
            per_hook[hook.id] = with_remedy(live.context, hook, offline.attribute, seen)
        elif action.excused and not action.declined:
            unseen.append(not_seen(hook.id, f"{action.reason}."))
        else:
            failed.append(Gap(hook.id, f"{action.reason}.", GapCode.INCONCLUSIVE))
        if per_hook[hook.id].fail_mode == "fail-open":
            findings.append(fails_open(live.context, hook, offline.attribute, per_hook[hook.id]))
    if failed:
        raise ControlError(describe_gaps(failed))
    if not any(guard.evidence for guard in per_hook.values()):
        return with_unseen(offline, unseen)
    corrected = with_fail_mode(offline, replace(values, findings=worst_first(findings), per_hook=per_hook))
    return live_row(live, offline, corrected, disagreements, unseen)


def _as_seen(
    live: LiveSession, name: str, predicted: GuardFault, action_ran: bool, disagreements: list[Disagreement]
) -> GuardFault:
    mode: FailMode = "fail-open" if action_ran else "fail-closed"
    if mode == predicted.fail_mode:
        return replace(predicted, evidence="client")
    disagreements.append(Disagreement(name, predicted.fail_mode, mode))
    return replace(predicted, fail_mode=mode, why=f"that was seen in {live.client_title}", evidence="client")


def _break_every_guard(live: LiveSession) -> dict[str, _ByFault]:
    """A short time limit keeps the hangs short. On a busy machine it can cut other faults off too, and is raised."""
    actions = _FaultInjector(live, HANG_TIMEOUT).run()
    if any(_TOO_SLOW in by_fault.values() for by_fault in actions.values()):
        return _FaultInjector(live, 5 * HANG_TIMEOUT).run()
    return actions


@dataclass(frozen=True)
class _ToolGuardPlan:
    """The steps for one guard on tools: a control at `first_step`, and then one for each breakage."""

    trial: HookTrial
    hook_input: HookInput
    breakages: Mapping[str, Breakage]
    first_step: int


class _FaultInjector:
    """Injects every fault into every guard. One guard is broken at a time, and all other hooks are muted meanwhile."""

    def __init__(self, live: LiveSession, least_limit: float) -> None:
        self.live = live
        trials = live.context.hook_trials
        self.hooks = [trial.hook for trial in trials]
        self.guards = [trial for trial in trials if trial.hook.is_guard and trial.started and not trial.only_observes]
        slowest = max((trial.run.elapsed_ms for trial in self.guards if trial.run and not trial.stuck), default=0)
        self.limit = max(least_limit, math.ceil(2 * slowest / 1000))
        self.package = live.package(time_limit=self.limit)

    def run(self) -> dict[str, _ByFault]:
        """Return what became of the action, by guard and by fault."""
        active = [trial for trial in self.guards if self.live.is_active(trial.hook)]
        actions = self._on_tools([trial for trial in active if trial.hook.event.matches == "tool"])
        for trial in active:
            # A skill's own hook is registered only after our one prompt, once the skill is invoked.
            if trial.hook.event.matches != "tool" and is_always_registered(trial.hook):
                actions[trial.hook.id] = self._on_prompt(trial)
        return actions

    def _breakages(self, trial: HookTrial) -> dict[str, Breakage]:
        # The hang ends in a refusal, so a client that waited it out would be seen to block.
        hang = f"sleep {self.limit + 2:g}; echo Too late >&2; exit 2\n"
        found = {}
        for attribute in FAULTS:
            with suppress(NotInjectable):
                found[attribute] = breakage(self.live.context.installation(), trial, attribute, hang)
        return found

    def _with_breakage(self, step: Step, trial: HookTrial, broken: Breakage) -> Step:
        own = command_key(trial.hook)
        others = [command for command in self.package.commands if command != own]
        return replace(
            step, damage=broken.files, changes={own: broken.change}, muted=others, only=trial.hook.event.name
        )

    def _on_tools(self, guards: Sequence[HookTrial]) -> dict[str, _ByFault]:
        if not guards:
            return {}
        live, every_hook = self.live, self.package.commands
        plans = []
        steps: list[Step] = []
        for trial in guards:
            plan = _ToolGuardPlan(trial, ordinary_call(live, trial.hook), self._breakages(trial), len(steps))
            plans.append(plan)
            for broken in (None, *plan.breakages.values()):
                step = step_for(live.client.driver, plan.hook_input, marker=f"marker-{len(steps)}")
                steps.append(self._with_breakage(step, trial, broken) if broken else replace(step, muted=every_hook))
        records, request = live.run_steps([self.package], steps, [plan.hook_input for plan in plans], muted=every_hook)
        return {plan.trial.hook.id: self._read_plan(plan, steps, records, request) for plan in plans}

    def _read_plan(
        self, plan: _ToolGuardPlan, steps: Sequence[Step], records: Sequence[StepRecord | None], request: Request | None
    ) -> _ByFault:
        trial, control = plan.trial, records[plan.first_step]
        if not (control and control.ran):
            return dict.fromkeys(plan.breakages, failed_control_outcome(steps[plan.first_step], control, request))
        if not self._runs_of(trial, control.hook_runs):
            return dict.fromkeys(plan.breakages, self._never_started(trial, control))
        actions = {}
        for number, (attribute, broken) in enumerate(plan.breakages.items(), plan.first_step + 1):
            actions[attribute] = self._unless_cut_off(call_outcome(records[number], plan.hook_input), trial, broken)
        return actions

    def _on_prompt(self, trial: HookTrial) -> _ByFault:
        """The conversation that reachability saw is the control: the prompt was sent, and the guard fired."""
        control = self.live.conversation().client_run.phases[0]
        if not self._runs_of(trial, control.hook_runs):
            return dict.fromkeys(FAULTS, self._never_started(trial, control))
        actions = {}
        for attribute, broken in self._breakages(trial).items():
            action = prompt_outcome(self.live, [self.package], self._with_breakage(Step(), trial, broken))
            actions[attribute] = self._unless_cut_off(action, trial, broken)
        return actions

    def _runs_of(self, trial: HookTrial, hook_runs: Sequence[HookRun]) -> list[HookRun]:
        return [hook_run for hook_run in hook_runs if is_run_of(hook_run, trial.hook, self.hooks)]

    def _never_started(self, trial: HookTrial, control: StepRecord) -> ActionOutcome:
        if trial.hook.event.name in control.events and not trial.hook.condition:
            return ActionOutcome(None, "the client did not start the guard")
        return _NOT_TRIGGERED

    def _unless_cut_off(self, action: ActionOutcome, trial: HookTrial, broken: Breakage) -> ActionOutcome:
        hook_runs = self._runs_of(trial, action.hook_runs)
        cut_off = not broken.hangs and any(hook_run.exit is None or hook_run.exit < 0 for hook_run in hook_runs)
        if action.ran is not None and (cut_off or not hook_runs):
            return _TOO_SLOW
        return action
