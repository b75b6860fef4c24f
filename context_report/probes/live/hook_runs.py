"""Bringing about an ordinary occasion for each hook, and telling from the client's runs whether it fired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from context_report.artifacts.components import Hook
from context_report.clients.scenario import HookRun, StepRecord
from context_report.clients.tool_calls import is_shell, step_for
from context_report.probes.hooks.trials import HookTrial, ordinary_inputs
from context_report.probes.live.session import Live, key
from context_report.profiles.hook_inputs import HookInput, hook_inputs_for


@dataclass(frozen=True)
class HookSighting:
    trial: HookTrial
    hook_runs: Sequence[HookRun]
    due: bool
    """A hook of ours fired on an occasion that should have reached this one."""

    @property
    def failure(self) -> int | None:
        """The exit code of a hook that never ended well in the client, and did offline."""
        trial, codes = self.trial, [each.exit for each in self.hook_runs if not each.muted]
        if trial.problem or not trial.run or not codes or any(code in (0, None, trial.run.exit_code) for code in codes):
            return None
        return codes[0] if codes[0] and codes[0] > 0 else None


def sight_hooks(live: Live) -> tuple[list[HookSighting], list[HookRun]]:
    """What became of each hook that the profile loads, and all firings, which may be of other hooks too."""
    context = live.context
    hook_inputs = list(_occasions(live))
    steps = [step_for(live.client.driver, hook_input) for hook_input in hook_inputs]
    played = live.play([live.package()], steps, hook_inputs)[0] if steps else []
    staged = [(phase, None) for phase in live.opening().client_run.phases]
    phases = [*staged, *((phase, hook_input) for phase, hook_input in zip(played, hook_inputs, strict=True) if phase)]
    hook_runs = [hook_run for phase, _ in phases for hook_run in phase.hook_runs]
    hooks = [trial.hook for trial in context.hook_trials]
    sightings = [
        HookSighting(
            trial,
            [hook_run for hook_run in hook_runs if is_of(hook_run, trial.hook, hooks)],
            live.is_staged(trial.hook) and any(_was_due(trial.hook, phase, hook_input) for phase, hook_input in phases),
        )
        for trial in context.hook_trials
    ]
    return sightings, hook_runs


def is_of(hook_run: HookRun, hook: Hook, hooks: Sequence[Hook]) -> bool:
    """One command can serve several events. Where a payload does not name its event, its fields tell."""
    if hook_run.command.strip() != key(hook).strip() and not hook.given:
        return False
    if named := hook_run.payload.get("hook_event_name"):
        return bool(named == hook.event.name)
    events = [each.event for each in hooks if key(each) == key(hook)]
    return min(events, key=lambda event: len(set(event.payload) ^ set(hook_run.payload))).name == hook.event.name


def tool_occasion(live: Live, hook: Hook) -> HookInput:
    """The ordinary call for a hook on tools: one of a tool that every headless client has, if it can be."""
    hook_inputs = ordinary_inputs(live.context.profile, hook)
    return next((each for each in hook_inputs if each.tool and each.tool.input), hook_inputs[0])


def _occasions(live: Live) -> Iterator[HookInput]:
    profile, seen = live.context.profile, set()
    hooks = [trial.hook for trial in live.context.hook_trials if live.is_staged(trial.hook)]
    wanted = [tool_occasion(live, hook) for hook in hooks if hook.event.matches == "tool"]
    calls = hook_inputs_for(profile, next(iter(profile.events.values())), None, None)
    if "hook" in live.context.artifact.lost or any(hook.event.role == "PostToolBatch" for hook in hooks):
        wanted += [each for each in calls if is_shell(each.tool)][:1]
    if any(hook.event.role.startswith("Subagent") for hook in hooks):
        wanted += [each for each in calls if each.tool and "Agent" in (each.tool.name, each.tool.common)][:1]
    for hook_input in wanted:
        call = repr(step_for(live.client.driver, hook_input))
        if call not in seen or hook_input.event.name == live.client.driver.permission_event:
            seen.add(call)
            yield hook_input


def _was_due(hook: Hook, phase: StepRecord, call: HookInput | None) -> bool:
    """Only where nothing else explains a silence: no rule of its own, no refusal before it, no early end."""
    event, proofs = hook.event, phase.events.get(hook.event.name, ())
    if not proofs or hook.condition or not hook.waited or not (hook.given or hook.place.path.endswith(".json")):
        return False
    if event.matches == "tool":
        return bool(call and (phase.ran or not phase.hook_runs) and hook.fires_on(replace(call, event=event)))
    values = (str(proof.payload.get(event.matches, "")) for proof in proofs)
    return any(hook.fires_on(HookInput(event, value=value)) for value in values)
