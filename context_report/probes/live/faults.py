"""The four fault rows, in the client: the guard is broken, and the action is seen to run or not."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from context_report.clients.scenario import ControlError, HookRun, Step
from context_report.clients.scripted_runs import RefusedError
from context_report.clients.tool_calls import step_for
from context_report.probes.faults import FAULTS, fails_open
from context_report.probes.hooks.fault_injection import HANG_TIMEOUT, Breakage, NotInjectable, breakage
from context_report.probes.hooks.trials import HookTrial
from context_report.probes.live.actions import ActionOutcome, of_phase, prompt_fate, without_control
from context_report.probes.live.hook_runs import is_of, tool_occasion
from context_report.probes.live.session import Live, disagreement, key, with_unseen
from context_report.statement.findings import Gap, describe_gaps
from context_report.statement.rows import Row, listed

_NOT_STAGED = ActionOutcome(None, "no headless conversation of ours brings it about", excused=True)
_TOO_SLOW = ActionOutcome(None, "the broken guard was not seen to start and end within its time limit")


def fault(live: Live, offline: Row) -> Row:
    attribute, per_hook = offline.attribute, {id: dict(each) for id, each in offline.values.get("perHook", {}).items()}
    if not per_hook:
        return offline
    try:
        fates = live.once("faults", lambda: _all_fates(live))
    except RefusedError:
        return with_unseen(offline, [Gap("every guard", "the client does not install it; see reachability.")])
    findings, disagreements = [], []
    failed: list[Gap] = []
    unseen: list[Gap] = []
    for hook in (trial.hook for trial in live.context.hook_trials if trial.hook.id in per_hook):
        detail, fate = per_hook[hook.id], fates.get(hook.id, {}).get(attribute, _NOT_STAGED)
        if fate.ran is None:
            (unseen if fate.excused and not fate.declined else failed).append(Gap(hook.id, f"{fate.reason}."))
        else:
            mode = "fail-open" if fate.ran else "fail-closed"
            if mode != detail["failMode"]:
                disagreements.append(disagreement(hook.id, detail["failMode"], mode))
                detail["why"] = f"that was seen in {live.context.profile.title} {live.client.version}"
            detail |= {"failMode": mode, "evidence": "client"}
        if detail["failMode"] == "fail-open":
            findings.append(fails_open(live.context, hook, attribute, detail["why"]))
    if failed:
        raise ControlError(describe_gaps(failed))
    if not any("evidence" in detail for detail in per_hook.values()):
        return with_unseen(offline, unseen)
    gaps = [Gap(**gap) for gap in offline.values.get("unmeasured", ())]
    values = {name: value for name, value in offline.values.items() if name != "failMode"}
    values |= {**listed(findings, gaps), "perHook": per_hook}
    if gaps and not findings:
        return live.row(offline, "NotAvailable", values, disagreements, unseen, reasoning=describe_gaps(gaps))
    values["failMode"] = "fail-open" if findings else "fail-closed"
    return live.row(offline, "PASSED", values, disagreements, unseen, reasoning=None)


def _all_fates(live: Live) -> dict[str, dict[str, ActionOutcome]]:
    """A short time limit keeps the hangs short. On a busy machine it can cut other faults off too, and is raised."""
    fates = _Breaking(live, HANG_TIMEOUT).run()
    late = any(fate is _TOO_SLOW for each in fates.values() for fate in each.values())
    return _Breaking(live, 5 * HANG_TIMEOUT).run() if late else fates


class _Breaking:
    """Every fault of every guard. One guard is broken at a time, and all other hooks are muted meanwhile."""

    def __init__(self, live: Live, least_limit: float) -> None:
        self.live = live
        trials = live.context.hook_trials
        self.hooks = [trial.hook for trial in trials]
        self.guards = [trial for trial in trials if trial.hook.is_guard and trial.started]
        slowest = max((trial.run.elapsed_ms for trial in self.guards if trial.run and not trial.stuck), default=0)
        self.limit = max(least_limit, math.ceil(2 * slowest / 1000))
        self.package = live.package(time_limit=self.limit)

    def run(self) -> dict[str, dict[str, ActionOutcome]]:
        staged = [trial for trial in self.guards if self.live.is_staged(trial.hook)]
        on_tools = [trial for trial in staged if trial.hook.event.matches == "tool"]
        return dict(self._on_tools(on_tools)) | {
            trial.hook.id: self._on_prompt(trial) for trial in staged if trial not in on_tools
        }

    def _breakages(self, trial: HookTrial) -> dict[str, Breakage]:
        # The hang ends in a refusal, so a client that waited it out would be seen to block.
        hang = f"sleep {self.limit + 2:g}; echo Too late >&2; exit 2\n"
        found = {}
        for attribute in FAULTS:
            with suppress(NotInjectable):
                found[attribute] = breakage(self.live.context.stage(), trial, attribute, hang)
        return found

    def _broken(self, step: Step, trial: HookTrial, broken: Breakage) -> Step:
        own = key(trial.hook)
        others = [command for command in self.package.commands if command != own]
        return replace(
            step, damage=broken.files, changes={own: broken.change}, muted=others, only=trial.hook.event.name
        )

    def _on_tools(self, guards: Sequence[HookTrial]) -> Iterator[tuple[str, dict[str, ActionOutcome]]]:
        live, everything = self.live, self.package.commands
        plans = [(trial, tool_occasion(live, trial.hook), self._breakages(trial)) for trial in guards]
        steps: list[Step] = []
        for trial, hook_input, breakages in plans:
            for broken in (None, *breakages.values()):
                step = step_for(live.client.driver, hook_input, marker=f"marker-{len(steps)}")
                steps.append(self._broken(step, trial, broken) if broken else replace(step, muted=everything))
        hook_inputs = [hook_input for _, hook_input, _ in plans]
        played, request = live.play([self.package], steps, hook_inputs, muted=everything) if steps else ([], None)
        phases = iter(zip(steps, played, strict=True))
        for trial, hook_input, breakages in plans:
            (step, control), *runs = (next(phases) for _ in range(1 + len(breakages)))
            seen = [
                self._checked(of_phase(phase, hook_input), trial, b)
                for (_, phase), b in zip(runs, breakages.values(), strict=True)
            ]
            if not (control and control.ran):
                seen = [without_control(step, control, request)] * len(seen)
            elif not self._fired(control.hook_runs, trial):
                seen = [self._silent(trial, trial.hook.event.name in control.events)] * len(seen)
            yield trial.hook.id, dict(zip(breakages, seen, strict=True))

    def _on_prompt(self, trial: HookTrial) -> dict[str, ActionOutcome]:
        """The conversation that reachability saw is the control: the prompt was sent, and the guard fired."""
        first = self.live.opening().client_run.phases[0]
        if not self._fired(first.hook_runs, trial):
            return dict.fromkeys(FAULTS, self._silent(trial, trial.hook.event.name in first.events))
        return {
            attribute: self._checked(
                prompt_fate(self.live, [self.package], self._broken(Step(), trial, broken)), trial, broken
            )
            for attribute, broken in self._breakages(trial).items()
        }

    def _fired(self, hook_runs: Sequence[HookRun], trial: HookTrial) -> list[HookRun]:
        return [hook_run for hook_run in hook_runs if is_of(hook_run, trial.hook, self.hooks)]

    def _silent(self, trial: HookTrial, event_happened: bool) -> ActionOutcome:
        due = event_happened and not trial.hook.condition
        return ActionOutcome(None, "the client did not start the guard") if due else _NOT_STAGED

    def _checked(self, fate: ActionOutcome, trial: HookTrial, broken: Breakage) -> ActionOutcome:
        hook_runs = self._fired(fate.hook_runs, trial)
        cut_off = not broken.hangs and any(hook_run.exit is None or hook_run.exit < 0 for hook_run in hook_runs)
        if fate.ran is not None and (cut_off or not hook_runs):
            return _TOO_SLOW
        return fate
