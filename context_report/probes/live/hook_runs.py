"""Bringing about an ordinary occasion for each hook, and telling from the client's runs whether it fired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from context_report.artifacts.components import Hook
from context_report.clients.scenario import Firing, Phase
from context_report.clients.tool_calls import cue_for, is_shell
from context_report.probes.hook_trials import HookTrial, ordinary_occasions
from context_report.probes.live.session import Live, key
from context_report.profiles.hook_inputs import Occasion, occasions_for


@dataclass(frozen=True)
class HookSighting:
    trial: HookTrial
    firings: Sequence[Firing]
    due: bool
    """A hook of ours fired on an occasion that should have reached this one."""

    @property
    def failure(self) -> int | None:
        """The exit code of a hook that never ended well in the client, and did offline."""
        trial, codes = self.trial, [each.exit for each in self.firings if not each.muted]
        if trial.trouble or not trial.run or not codes or any(code in (0, None, trial.run.exit_code) for code in codes):
            return None
        return codes[0] if codes[0] and codes[0] > 0 else None


def sight_hooks(live: Live) -> tuple[list[HookSighting], list[Firing]]:
    """What became of each hook that the profile loads, and all firings, which may be of other hooks too."""
    survey = live.survey
    occasions = list(_occasions(live))
    cues = [cue_for(live.client.driver, occasion) for occasion in occasions]
    played = live.play([live.package()], cues, occasions)[0] if cues else []
    staged = [(phase, None) for phase in live.opening().sighting.phases]
    phases = [*staged, *((phase, occasion) for phase, occasion in zip(played, occasions, strict=True) if phase)]
    firings = [firing for phase, _ in phases for firing in phase.firings]
    hooks = [trial.hook for trial in survey.hook_trials]
    sightings = [
        HookSighting(
            trial,
            [firing for firing in firings if is_of(firing, trial.hook, hooks)],
            live.is_staged(trial.hook) and any(_was_due(trial.hook, phase, occasion) for phase, occasion in phases),
        )
        for trial in survey.hook_trials
    ]
    return sightings, firings


def is_of(firing: Firing, hook: Hook, hooks: Sequence[Hook]) -> bool:
    """One command can serve several events. Where a payload does not name its event, its fields tell."""
    if firing.command.strip() != key(hook).strip() and not hook.given:
        return False
    if named := firing.payload.get("hook_event_name"):
        return bool(named == hook.event.name)
    events = [each.event for each in hooks if key(each) == key(hook)]
    return min(events, key=lambda event: len(set(event.payload) ^ set(firing.payload))).name == hook.event.name


def tool_occasion(live: Live, hook: Hook) -> Occasion:
    """The ordinary call for a hook on tools: one of a tool that every headless client has, if it can be."""
    occasions = ordinary_occasions(live.survey.profile, hook)
    return next((each for each in occasions if each.tool and each.tool.input), occasions[0])


def _occasions(live: Live) -> Iterator[Occasion]:
    profile, seen = live.survey.profile, set()
    hooks = [trial.hook for trial in live.survey.hook_trials if live.is_staged(trial.hook)]
    wanted = [tool_occasion(live, hook) for hook in hooks if hook.event.matches == "tool"]
    calls = occasions_for(profile, next(iter(profile.events.values())), None, None)
    if "hook" in live.survey.artifact.lost or any(hook.event.role == "PostToolBatch" for hook in hooks):
        wanted += [each for each in calls if is_shell(each.tool)][:1]
    if any(hook.event.role.startswith("Subagent") for hook in hooks):
        wanted += [each for each in calls if each.tool and "Agent" in (each.tool.name, each.tool.common)][:1]
    for occasion in wanted:
        call = repr(cue_for(live.client.driver, occasion))
        if call not in seen or occasion.event.name == live.client.driver.permission_event:
            seen.add(call)
            yield occasion


def _was_due(hook: Hook, phase: Phase, call: Occasion | None) -> bool:
    """Only where nothing else explains a silence: no rule of its own, no refusal before it, no early end."""
    event, proofs = hook.event, phase.events.get(hook.event.name, ())
    if not proofs or hook.condition or not hook.waited or not (hook.given or hook.place.path.endswith(".json")):
        return False
    if event.matches == "tool":
        return bool(call and (phase.ran or not phase.firings) and hook.fires_on(replace(call, event=event)))
    values = (str(proof.payload.get(event.matches, "")) for proof in proofs)
    return any(hook.fires_on(Occasion(event, value=value)) for value in values)
