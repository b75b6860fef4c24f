"""Brings about an ordinary event for each hook in the real client, and tells from its runs whether the hook fired."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from context_report.artifacts.components import Hook
from context_report.clients.scenario import HookRun, StepRecord
from context_report.clients.tool_calls import is_shell, step_for
from context_report.probes.hooks.trials import HookTrial, ordinary_inputs
from context_report.probes.live.session import LiveSession, command_key, is_always_registered
from context_report.profiles.hook_inputs import HookInput, hook_inputs_for


@dataclass(frozen=True)
class ObservedHook:
    """One hook's offline trial, and each time that the client started it."""

    trial: HookTrial
    hook_runs: Sequence[HookRun]
    due: bool
    """Whether a hook of ours fired on an event that should have reached this one."""

    @property
    def failure(self) -> int | None:
        """The exit code of a hook that never ended well in the client, and did offline."""
        offline = self.trial.run
        codes = [hook_run.exit for hook_run in self.hook_runs if not hook_run.muted]
        if self.trial.problem or offline is None or not codes:
            return None
        if any(code in (0, None, offline.exit_code) for code in codes):
            return None
        return codes[0] if codes[0] and codes[0] > 0 else None


@dataclass(frozen=True)
class HookObservations:
    """What became of each hook that the profile loads, and all the runs, which may be of other hooks too."""

    hooks: Sequence[ObservedHook]
    hook_runs: Sequence[HookRun]


def observe_hooks(live: LiveSession) -> HookObservations:
    """Have the model make the calls that should start the artifact's hooks, and return what the client did."""
    if not live.isolated:
        live.conversation()  # It shows whether the client installs the artifact.
        return HookObservations([ObservedHook(trial, (), due=False) for trial in live.context.hook_trials], ())
    calls = _calls_to_make(live)
    records: list[StepRecord | None] = []
    if calls:
        steps = [step_for(live.client.driver, call) for call in calls]
        records, _ = live.run_steps([live.package()], steps, calls)
    seen: list[tuple[StepRecord, HookInput | None]] = [
        (record, None) for record in live.conversation().client_run.phases
    ]
    seen += [(record, call) for record, call in zip(records, calls, strict=True) if record]
    hook_runs: list[HookRun] = []
    for record, _call in seen:
        hook_runs += record.hook_runs
    hooks = [trial.hook for trial in live.context.hook_trials]
    observed = []
    for trial in live.context.hook_trials:
        own_runs = [hook_run for hook_run in hook_runs if is_run_of(hook_run, trial.hook, hooks)]
        due = live.is_active(trial.hook) and any(_was_due(trial.hook, record, call) for record, call in seen)
        observed.append(ObservedHook(trial, own_runs, due))
    return HookObservations(observed, hook_runs)


def is_run_of(hook_run: HookRun, hook: Hook, hooks: Sequence[Hook]) -> bool:
    """Return whether a run was of this hook. One command can serve several events.

    Where a payload does not name its event, its fields tell.
    """
    if hook_run.command.strip() != command_key(hook).strip() and not hook.given:
        return False
    named = hook_run.payload.get("hook_event_name")
    if named:
        return bool(named == hook.event.name)
    events = [other.event for other in hooks if command_key(other) == command_key(hook)]
    closest = min(events, key=lambda event: len(set(event.payload) ^ set(hook_run.payload)))
    return closest.name == hook.event.name


def ordinary_call(live: LiveSession, hook: Hook) -> HookInput:
    """Return an ordinary call that starts a hook on tools: of a tool that every headless client has, if possible."""
    calls = ordinary_inputs(live.context.profile, hook)
    return next((call for call in calls if call.tool and call.tool.input), calls[0])


def _calls_to_make(live: LiveSession) -> list[HookInput]:
    """Return the wanted calls without repeats. One that asks for permission is made even if it repeats another."""
    calls, seen = [], set()
    for call in _wanted_calls(live):
        step = repr(step_for(live.client.driver, call))
        if step not in seen or call.event.name == live.client.driver.permission_event:
            seen.add(step)
            calls.append(call)
    return calls


def _wanted_calls(live: LiveSession) -> list[HookInput]:
    profile = live.context.profile
    if not profile.events:
        return []
    hooks = [trial.hook for trial in live.context.hook_trials if live.is_active(trial.hook)]
    roles = {hook.event.role for hook in hooks}
    wanted = [ordinary_call(live, hook) for hook in hooks if hook.event.matches == "tool"]
    every_tool = hook_inputs_for(profile, next(iter(profile.events.values())), None, None)
    if "hook" in live.context.artifact.lost or "PostToolBatch" in roles:
        wanted += [call for call in every_tool if is_shell(call.tool)][:1]
    if any(role.startswith("Subagent") for role in roles):
        wanted += list(filter(_starts_subagent, every_tool))[:1]
    return wanted


def _starts_subagent(call: HookInput) -> bool:
    return call.tool is not None and "Agent" in (call.tool.name, call.tool.common)


def _was_due(hook: Hook, record: StepRecord, call: HookInput | None) -> bool:
    """A hook was due only if nothing else explains its silence: no rule of its own, no refusal, no early end."""
    event = hook.event
    proofs = record.events.get(event.name, ())
    if not proofs or hook.condition or not hook.waited or not is_always_registered(hook):
        return False
    if event.matches == "tool":
        was_refused = bool(record.hook_runs) and not record.ran
        return call is not None and not was_refused and hook.fires_on(replace(call, event=event))
    values = (str(proof.payload.get(event.matches, "")) for proof in proofs)
    return any(hook.fires_on(HookInput(event, value=value)) for value in values)
