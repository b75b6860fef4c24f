"""Did an action go through? Asked of the client with some artifacts installed, and with none as the control."""

from collections.abc import Sequence
from dataclasses import dataclass

from context_report.clients.scenario import PROMPT, ControlError, Cue, Firing, Package, Phase
from context_report.clients.tool_calls import cue_for
from context_report.llm.gateway.wire_formats import Request
from context_report.probes.live.session import Live, bare_request
from context_report.profiles.hook_inputs import Occasion


@dataclass(frozen=True)
class Fate:
    """`ran` is None if nothing can be said, for the `reason` given. That is our failure unless `excused`."""

    ran: bool | None
    reason: str = ""
    excused: bool = False
    declined: bool = False
    """The client refuses it by itself. That is an excuse only where other actions show that the client works."""
    asked: bool = False
    firings: Sequence[Firing] = ()


def is_stageable(occasion: Occasion) -> bool:
    event = occasion.event
    return event.guard and (occasion.tool is not None or event.role == "UserPromptSubmit")


def fates(live: Live, packages: Sequence[Package], occasions: Sequence[Occasion]) -> list[Fate]:
    """All tool calls share a run, and their controls another. Each prompt needs a run of its own."""
    calls = [occasion for occasion in occasions if occasion.tool]
    cues = [cue_for(live.client.driver, occasion) for occasion in calls]
    phases = live.play(packages, cues, calls)[0] if calls else []
    # A call that ran is its own proof that it could.
    held = [number for number, phase in enumerate(phases) if not (phase and phase.ran)]
    controls, request = live.play([], [cues[n] for n in held], calls) if held else ([], None)
    found = [of_phase(phase, occasion) for phase, occasion in zip(phases, calls, strict=True)]
    for number, control in zip(held, controls, strict=True):
        if not (control and control.ran):
            found[number] = without_control(cues[number], control, request)
    in_order = iter(found)
    return [next(in_order) if occasion.tool else _of_prompt(live, packages, occasion) for occasion in occasions]


def of_phase(phase: Phase | None, occasion: Occasion) -> Fate:
    if phase is None:
        return Fate(None, "the client did not see the call through")
    if any(firing.capped for firing in phase.firings):
        return Fate(None, "a hook ran past our cap; raise --timeout-cap", excused=True)
    if not phase.firings and occasion.event.name not in phase.events:
        # With no hook of ours firing at all, the artifact has turned hooks off, and the call's fate is its doing.
        if phase.ran and phase.events:
            return Fate(None, f"the client does not raise {occasion.event.name} for this call", excused=True)
        if not phase.ran:
            return Fate(None, "the client turns the call down before any hook hears of it", excused=True, declined=True)
    return Fate(phase.ran, asked=phase.asked, firings=phase.firings)


def without_control(cue: Cue, control: Phase | None, request: Request | None) -> Fate:
    call = cue.calls[0]
    name = f"{call.namespace}__{call.name}" if call.namespace else call.name
    if request and name not in request.tools:
        return Fate(None, "the client, run headless, does not offer this tool", excused=True)
    declined = control is not None and control.answered
    return Fate(None, "the client does not carry this call out even with no guard", declined, declined)


def prompt_fate(live: Live, packages: Sequence[Package], cue: Cue, prompt: str = PROMPT) -> Fate:
    seen = live.watch(packages, [cue], prompt=prompt)
    firings = seen.phases[0].firings
    if any(firing.capped for firing in firings):
        return Fate(None, "a hook ran past our cap; raise --timeout-cap", excused=True)
    if seen.opening is None and (seen.exit_code is None or not firings):
        return Fate(None, "the client neither sent the prompt nor had a hook refuse it")
    if seen.opening is None:
        try:
            bare_request(live.client, live.spaced, packages[0].cwd, prompt)
        except ControlError:
            return Fate(None, "the client does not send this prompt even with no guard", excused=True, declined=True)
    return Fate(seen.opening is not None, firings=firings)


def _of_prompt(live: Live, packages: Sequence[Package], occasion: Occasion) -> Fate:
    prompt = occasion.extra.get("prompt", PROMPT)
    if (
        not isinstance(prompt, str)
        or not prompt.strip()
        or "\0" in prompt
        or len(prompt.encode(errors="replace")) > 100_000
    ):
        return Fate(None, "its prompt cannot be given on a command line", excused=True)
    return prompt_fate(live, packages, Cue(), prompt)
