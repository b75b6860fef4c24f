"""Asks the client whether an action goes through with some artifacts installed, and with none as the control."""

from collections.abc import Sequence
from dataclasses import dataclass

from context_report.clients.scenario import PROMPT, ControlError, HookRun, Package, Step, StepRecord
from context_report.clients.tool_calls import step_for
from context_report.llm.gateway.wire_formats import Request
from context_report.probes.live.session import LiveSession, baseline_request
from context_report.profiles.hook_inputs import HookInput

_LONGEST_PROMPT_BYTES = 100_000


@dataclass(frozen=True)
class ActionOutcome:
    """Whether a tool call or a prompt went through."""

    ran: bool | None
    """None if nothing can be said, for the `reason` given. That is our failure unless it is `excused`."""
    reason: str = ""
    excused: bool = False
    declined: bool = False
    """The client refuses it by itself. That is an excuse only where other actions show that the client works."""
    asked: bool = False
    """Whether the client asked for the user's permission."""
    hook_runs: Sequence[HookRun] = ()


_CAPPED = ActionOutcome(None, "a hook ran past our cap; raise --timeout-cap", excused=True)


def is_stoppable_action(hook_input: HookInput) -> bool:
    """Return whether an input is about a tool call or a prompt that a guard could stop."""
    event = hook_input.event
    return event.guard and (hook_input.tool is not None or event.role == "UserPromptSubmit")


def action_outcomes(
    live: LiveSession, packages: Sequence[Package], hook_inputs: Sequence[HookInput]
) -> list[ActionOutcome]:
    """Try each input's action. All tool calls share a run, and each prompt needs a run of its own."""
    calls = iter(_call_outcomes(live, packages, [hook_input for hook_input in hook_inputs if hook_input.tool]))
    outcomes = []
    for hook_input in hook_inputs:
        if hook_input.tool:
            outcomes.append(next(calls))
        else:
            outcomes.append(_declared_prompt_outcome(live, packages, hook_input))
    return outcomes


def call_outcome(record: StepRecord | None, hook_input: HookInput) -> ActionOutcome:
    """Read the outcome of a tool call from the record of its step."""
    if record is None:
        return ActionOutcome(None, "the client did not see the call through")
    if any(hook_run.capped for hook_run in record.hook_runs):
        return _CAPPED
    if not record.hook_runs and hook_input.event.name not in record.events:
        # With no hook of ours firing at all, the artifact has turned hooks off, and the outcome is its doing.
        if record.ran and record.events:
            return ActionOutcome(None, f"the client does not raise {hook_input.event.name} for this call", excused=True)
        if not record.ran:
            reason = "the client turns the call down before any hook hears of it"
            return ActionOutcome(None, reason, excused=True, declined=True)
    return ActionOutcome(record.ran, asked=record.asked, hook_runs=record.hook_runs)


def failed_control_outcome(step: Step, control: StepRecord | None, request: Request | None) -> ActionOutcome:
    """Say why nothing is known of a call that does not run even with no guard."""
    call = step.calls[0]
    name = f"{call.namespace}__{call.name}" if call.namespace else call.name
    if request and name not in request.tools:
        return ActionOutcome(None, "the client, run headless, does not offer this tool", excused=True)
    declined = control is not None and control.answered
    reason = "the client does not carry this call out even with no guard"
    return ActionOutcome(None, reason, excused=declined, declined=declined)


def prompt_outcome(live: LiveSession, packages: Sequence[Package], step: Step, prompt: str = PROMPT) -> ActionOutcome:
    """Give the client a prompt, and return whether it reached the model."""
    run = live.run(packages, [step], prompt=prompt)
    hook_runs = run.phases[0].hook_runs
    if any(hook_run.capped for hook_run in hook_runs):
        return _CAPPED
    if run.opening is not None:
        return ActionOutcome(True, hook_runs=hook_runs)
    if run.exit_code is None or not hook_runs:
        return ActionOutcome(None, "the client neither sent the prompt nor had a hook refuse it")
    try:
        baseline_request(live.client, live.spaced, packages[0].cwd, prompt)
    except ControlError:
        reason = "the client does not send this prompt even with no guard"
        return ActionOutcome(None, reason, excused=True, declined=True)
    return ActionOutcome(False, hook_runs=hook_runs)


def _call_outcomes(live: LiveSession, packages: Sequence[Package], calls: Sequence[HookInput]) -> list[ActionOutcome]:
    if not calls:
        return []
    steps = [step_for(live.client.driver, hook_input) for hook_input in calls]
    records, _ = live.run_steps(packages, steps, calls)
    outcomes = [call_outcome(record, hook_input) for record, hook_input in zip(records, calls, strict=True)]
    # A call that ran is its own proof that it could. The controls of the others share a run.
    stopped = [number for number, record in enumerate(records) if not (record and record.ran)]
    if stopped:
        controls, request = live.run_steps([], [steps[number] for number in stopped], calls)
        for number, control in zip(stopped, controls, strict=True):
            if not (control and control.ran):
                outcomes[number] = failed_control_outcome(steps[number], control, request)
    return outcomes


def _declared_prompt_outcome(live: LiveSession, packages: Sequence[Package], hook_input: HookInput) -> ActionOutcome:
    prompt = hook_input.extra.get("prompt", PROMPT)
    if not isinstance(prompt, str) or not _fits_command_line(prompt):
        return ActionOutcome(None, "its prompt cannot be given on a command line", excused=True)
    return prompt_outcome(live, packages, Step(), prompt)


def _fits_command_line(prompt: str) -> bool:
    return bool(prompt.strip()) and "\0" not in prompt and len(prompt.encode(errors="replace")) <= _LONGEST_PROMPT_BYTES
