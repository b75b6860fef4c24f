"""Finds the outcome of each of a guard's calls in the real client.

With every permission granted, a run shows whether a call is stopped or rewritten. With the client's ordinary
permissions, a second one shows whether it is approved. The control of each is the same run with nothing installed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from context_report.clients.scenario import HookRun, Package, StepRecord
from context_report.probes.live.actions import action_outcomes
from context_report.probes.live.safe_calls import rehearsal, risk_of, safe_step
from context_report.probes.live.session import LiveSession
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Event, Tool
from context_report.statement.guard_values import GuardAction, Outcome

_BLANKS = ("project", "home")


@dataclass(frozen=True)
class ClientOutcome:
    """What the client did with one call."""

    outcome: Outcome
    reason: str = ""
    """Why the outcome is `unknown`."""
    failed: bool = False
    """Whether that is because the client did not work, and not because this call cannot be tried."""


@dataclass
class _Trial:
    """One tool call, and its records from the runs that it was part of."""

    expected: Outcome
    call: HookInput
    granted: StepRecord | None = None
    granted_control: StepRecord | None = None
    ordinary: StepRecord | None = None
    ordinary_control: StepRecord | None = None


def confirmed_outcomes(live: LiveSession, actions: Sequence[GuardAction]) -> dict[str, ClientOutcome]:
    """Return each action's outcome in the client, by id.

    The calls share a conversation, and a guard can remember. So a surprise is tried again in one of its own.
    """
    outcomes = _client_outcomes(live, actions)
    for action in actions[1:]:
        if action.tool and outcomes[action.id].outcome not in (action.outcome, "unknown"):
            outcomes |= _client_outcomes(live, [action])
    return outcomes


def _client_outcomes(live: LiveSession, actions: Sequence[GuardAction]) -> dict[str, ClientOutcome]:
    """Try the actions. Tool calls share their runs, and each prompt has its own."""
    outcomes, trials = {}, {}
    for action in actions:
        call = _hook_input(live, action)
        obstacle = obstacle_to(live, action)
        if obstacle:
            outcomes[action.id] = ClientOutcome("unknown", obstacle)
        elif call.tool:
            trials[action.id] = _Trial(action.outcome, call)
        else:
            outcomes[action.id] = _prompt_outcome(live, call)
    _run(live, list(trials.values()))
    return outcomes | {name: _outcome(live, trial) for name, trial in trials.items()}


def obstacle_to(live: LiveSession, action: GuardAction) -> str | None:
    """Say why an action is not to be tried in the client, or return None if it is."""
    call, driver = _hook_input(live, action), live.client.driver
    hooks = [trial.hook for trial in live.context.hook_trials if trial.hook.fires_on(call)]
    if any(hook.type == "command" and not live.is_active(hook) for hook in hooks):
        return "its guard is a subagent's or a user-only skill's, or had to be stopped"
    hook_ids = {hook.id for hook in live.context.artifact.hooks}
    if live.context.artifact.permission_rules and not set(action.by or ()) <= hook_ids:
        return "a permission rule decides it, and our runs of the client set their own permissions"
    if action.outcome == "asked" and not driver.survives_ask:
        return "the client would wait for a user's answer for ever"
    if action.outcome == "approved" and not driver.shows_approval:
        return "the client, run headless, has no permission prompt to skip"
    if call.tool:
        return risk_of(live, call)
    return None


def _event(live: LiveSession, role: str) -> Event:
    return next(event for event in live.context.profile.events.values() if event.role == role)


def _hook_input(live: LiveSession, action: GuardAction) -> HookInput:
    if action.tool is None:
        return HookInput(_event(live, "UserPromptSubmit"), extra=action.sent_input, blanks=_BLANKS)
    tool = live.context.profile.tools.get(action.tool, Tool(action.tool))
    return HookInput(_event(live, "PreToolUse"), tool, input=action.sent_input, blanks=_BLANKS)


def _prompt_outcome(live: LiveSession, call: HookInput) -> ClientOutcome:
    seen = action_outcomes(live, [live.package()], [call])[0]
    if seen.ran is None:
        return ClientOutcome("unknown", seen.reason, failed=not seen.excused)
    return ClientOutcome("allowed" if seen.ran else "blocked")


def _run(live: LiveSession, trials: Sequence[_Trial]) -> None:
    """Fill in the records. A run holds only the calls whose outcome it can still change."""
    installed = [live.package()]
    for trial, record in zip(trials, _records(live, installed, trials, granted=True), strict=True):
        trial.granted = record
    held = [trial for trial in trials if trial.granted and (trial.granted.asked or not trial.granted.ran)]
    for trial, record in zip(held, _records(live, [], held, granted=True), strict=True):
        trial.granted_control = record
    if not live.client.driver.shows_approval:
        return
    passed = [trial for trial in trials if _ran(trial.granted)]
    for trial, record in zip(passed, _records(live, installed, passed, granted=False), strict=True):
        trial.ordinary = record
    unasked = [trial for trial in passed if _ran(trial.ordinary)]
    for trial, record in zip(unasked, _records(live, [], unasked, granted=False), strict=True):
        trial.ordinary_control = record


def _records(
    live: LiveSession, packages: Sequence[Package], trials: Sequence[_Trial], *, granted: bool
) -> list[StepRecord | None]:
    """Make the calls in one conversation. A rehearsal needs permission, so it is part of the granted runs only."""
    calls = [trial.call for trial in trials]
    steps = [safe_step(live, call) for call in calls]
    first = []
    if granted and any(step.defused for step in steps):
        first.append(rehearsal(live))
    permission_hooks = [HookInput(event) for event in _permission_events(live)]
    return live.run_steps(packages, steps, [*calls, *permission_hooks], first=first, granted=granted)[0]


def _permission_events(live: LiveSession) -> list[Event]:
    """Return the event of each of the artifact's hooks that answer a permission prompt."""
    events = [trial.hook.event for trial in live.context.hook_trials]
    return [event for event in events if event.role == "PermissionRequest"]


def _ran(record: StepRecord | None) -> bool:
    return record is not None and record.ran


def _outcome(live: LiveSession, trial: _Trial) -> ClientOutcome:
    record = trial.granted
    if record is None:
        return ClientOutcome("unknown", "the client did not get as far as this call", failed=True)
    if any(hook_run.capped for hook_run in record.hook_runs):
        return ClientOutcome("unknown", "a hook ran past our cap; raise --timeout-cap")
    if not record.ran:
        return _stopped_outcome(trial, record)
    if trial.expected != "allowed" and _permission_events(live) and not record.asked:
        seen = _passed_outcome(live, trial, record)
        if seen.outcome != trial.expected:
            return ClientOutcome("unknown", "the client, run headless, raises no permission prompt for this call")
    return _passed_outcome(live, trial, record)


def _stopped_outcome(trial: _Trial, record: StepRecord) -> ClientOutcome:
    if not _ran(trial.granted_control):
        return ClientOutcome("unknown", "the client does not carry this call out even with no guard")
    # With no user there, a question can look like a refusal, so the guard's own word tells the two apart.
    if trial.expected == "asked" and not record.asked:
        return ClientOutcome("asked")
    return ClientOutcome("blocked")


def _passed_outcome(live: LiveSession, trial: _Trial, record: StepRecord) -> ClientOutcome:
    """Tell apart the outcomes of a call that runs once every permission is granted."""
    if record.asked and trial.granted_control and not trial.granted_control.asked:
        return ClientOutcome("asked")
    if record.asked and trial.expected == "asked" and not _ran(trial.ordinary):
        return ClientOutcome("unknown", "the client asks about this call even with no guard")
    if _was_rewritten(live, trial.call.event, record):
        return ClientOutcome("rewritten")
    if not live.client.driver.shows_approval:
        return ClientOutcome("allowed")
    if trial.ordinary is None or (trial.ordinary.ran and trial.ordinary_control is None):
        return ClientOutcome("unknown", "the client did not get as far as this call", failed=True)
    if trial.ordinary.ran and not _ran(trial.ordinary_control):
        return ClientOutcome("approved")
    if trial.ordinary.ran and trial.expected == "approved":
        return ClientOutcome("unknown", "the client runs this call unasked even with no guard")
    return ClientOutcome("allowed")


def _was_rewritten(live: LiveSession, event: Event, record: StepRecord) -> bool:
    """Return whether our own hooks were shown one input before the call, and another after it."""
    before = record.events.get(event.name, ())
    after = [run for name in live.client.driver.after_events for run in record.events.get(name, ())]
    if not before or not after:
        return False
    return _tool_input(event, before[0]) != _tool_input(event, after[0])


def _tool_input(event: Event, hook_run: HookRun) -> Mapping[str, Any]:
    keys = [key for key, template in event.payload.items() if template == "{input}"]
    return {key: hook_run.payload.get(key) for key in keys}
