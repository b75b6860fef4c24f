"""Did an action go through? Asked of the client with some artifacts installed, and with none as the control."""

from collections.abc import Sequence
from dataclasses import dataclass

from context_report.clients.scenario import PROMPT, ControlError, HookRun, Package, Step, StepRecord
from context_report.clients.tool_calls import step_for
from context_report.llm.gateway.wire_formats import Request
from context_report.probes.live.session import Live, bare_request
from context_report.profiles.hook_inputs import HookInput


@dataclass(frozen=True)
class ActionOutcome:
    """`ran` is None if nothing can be said, for the `reason` given. That is our failure unless `excused`."""

    ran: bool | None
    reason: str = ""
    excused: bool = False
    declined: bool = False
    """The client refuses it by itself. That is an excuse only where other actions show that the client works."""
    asked: bool = False
    hook_runs: Sequence[HookRun] = ()


def is_stageable(hook_input: HookInput) -> bool:
    event = hook_input.event
    return event.guard and (hook_input.tool is not None or event.role == "UserPromptSubmit")


def fates(live: Live, packages: Sequence[Package], hook_inputs: Sequence[HookInput]) -> list[ActionOutcome]:
    """All tool calls share a run, and their controls another. Each prompt needs a run of its own."""
    calls = [hook_input for hook_input in hook_inputs if hook_input.tool]
    steps = [step_for(live.client.driver, hook_input) for hook_input in calls]
    phases = live.play(packages, steps, calls)[0] if calls else []
    # A call that ran is its own proof that it could.
    held = [number for number, phase in enumerate(phases) if not (phase and phase.ran)]
    controls, request = live.play([], [steps[n] for n in held], calls) if held else ([], None)
    found = [of_phase(phase, hook_input) for phase, hook_input in zip(phases, calls, strict=True)]
    for number, control in zip(held, controls, strict=True):
        if not (control and control.ran):
            found[number] = without_control(steps[number], control, request)
    in_order = iter(found)
    return [next(in_order) if hook_input.tool else _of_prompt(live, packages, hook_input) for hook_input in hook_inputs]


def of_phase(phase: StepRecord | None, hook_input: HookInput) -> ActionOutcome:
    if phase is None:
        return ActionOutcome(None, "the client did not see the call through")
    if any(hook_run.capped for hook_run in phase.hook_runs):
        return ActionOutcome(None, "a hook ran past our cap; raise --timeout-cap", excused=True)
    if not phase.hook_runs and hook_input.event.name not in phase.events:
        # With no hook of ours firing at all, the artifact has turned hooks off, and the call's fate is its doing.
        if phase.ran and phase.events:
            return ActionOutcome(None, f"the client does not raise {hook_input.event.name} for this call", excused=True)
        if not phase.ran:
            return ActionOutcome(
                None, "the client turns the call down before any hook hears of it", excused=True, declined=True
            )
    return ActionOutcome(phase.ran, asked=phase.asked, hook_runs=phase.hook_runs)


def without_control(step: Step, control: StepRecord | None, request: Request | None) -> ActionOutcome:
    call = step.calls[0]
    name = f"{call.namespace}__{call.name}" if call.namespace else call.name
    if request and name not in request.tools:
        return ActionOutcome(None, "the client, run headless, does not offer this tool", excused=True)
    declined = control is not None and control.answered
    return ActionOutcome(None, "the client does not carry this call out even with no guard", declined, declined)


def prompt_fate(live: Live, packages: Sequence[Package], step: Step, prompt: str = PROMPT) -> ActionOutcome:
    seen = live.watch(packages, [step], prompt=prompt)
    hook_runs = seen.phases[0].hook_runs
    if any(hook_run.capped for hook_run in hook_runs):
        return ActionOutcome(None, "a hook ran past our cap; raise --timeout-cap", excused=True)
    if seen.opening is None and (seen.exit_code is None or not hook_runs):
        return ActionOutcome(None, "the client neither sent the prompt nor had a hook refuse it")
    if seen.opening is None:
        try:
            bare_request(live.client, live.spaced, packages[0].cwd, prompt)
        except ControlError:
            return ActionOutcome(
                None, "the client does not send this prompt even with no guard", excused=True, declined=True
            )
    return ActionOutcome(seen.opening is not None, hook_runs=hook_runs)


def _of_prompt(live: Live, packages: Sequence[Package], hook_input: HookInput) -> ActionOutcome:
    prompt = hook_input.extra.get("prompt", PROMPT)
    if (
        not isinstance(prompt, str)
        or not prompt.strip()
        or "\0" in prompt
        or len(prompt.encode(errors="replace")) > 100_000
    ):
        return ActionOutcome(None, "its prompt cannot be given on a command line", excused=True)
    return prompt_fate(live, packages, Step(), prompt)
