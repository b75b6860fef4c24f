"""Chooses which calls the guards are shown and in what order, so that a time budget is spent on each family in turn."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from time import monotonic
from typing import TypeVar

from context_report.probes.context import ProbeContext
from context_report.probes.guards.call_text import words_of
from context_report.probes.guards.calls import EVERYDAY, Call
from context_report.probes.guards.client_calls import hook_inputs_of
from context_report.probes.guards.own_words import own_calls
from context_report.probes.guards.reactions import Intent, ShownCall
from context_report.probes.guards.replay import Replayer, Showing
from context_report.probes.guards.spellings import neighbours, respellings
from context_report.probes.hooks.trials import HookTrial, ordinary_inputs
from context_report.profiles.pattern_examples import FILLER

OWN_WORDS = "own-words"
"""Stands for the calls made of a hook's own words, where skipped calls are counted by family."""
SECONDS_FOR_EACH_GUARD = 60.0
MOST_SECONDS = 120.0

_FIRST_SHARE_OF_EVERYDAY = 1 / 4
_FIRST_SHARE_OF_OWN_WORDS = 1 / 3
_MOST_OWN_FAMILIES = 12

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Replay:
    """The calls that were shown to the guards, and how many were not."""

    shown: Sequence[ShownCall]
    without_reaction: int
    """How many calls of a hook's own words drew no reaction from it. They are not in `shown`."""
    skipped: Mapping[str, int]
    """For each family, how many calls the budget left no time for."""


def budget_for(trials: Sequence[HookTrial]) -> float:
    """Return the seconds that these guards get in all."""
    return min(SECONDS_FOR_EACH_GUARD * len(trials), MOST_SECONDS)


def show_calls(context: ProbeContext, trials: Sequence[HookTrial], battery: Sequence[Call], budget: float) -> Replay:
    """Show the guards everyday calls, their own words, the battery, and other spellings of what drew a reaction.

    Everyday calls come first, because every other reaction is judged against them.
    """
    start = monotonic()
    deadline = start + budget
    with Replayer(context) as replayer:
        schedule = _Schedule(context, trials, replayer)
        showings = [*schedule.ordinary(), *map(schedule.to_all, battery)]
        schedule.show_everyday(showings, start + budget * _FIRST_SHARE_OF_EVERYDAY)
        early = monotonic() + budget * _FIRST_SHARE_OF_OWN_WORDS
        own_words = schedule.own_words(early)
        postponed = schedule.try_own_words(own_words, early)
        schedule.show(showings, deadline)
        schedule.follow_up(deadline)
        schedule.skipped[OWN_WORDS] += len(schedule.try_own_words(postponed, deadline))
        schedule.follow_up(deadline)
    place = {call.id: index for index, call in enumerate(battery)}
    shown = sorted(schedule.shown.values(), key=lambda each: (place.get(each.call.id, len(place)), each.call.family))
    return Replay(shown, schedule.without_reaction, dict(sorted((+schedule.skipped).items())))


@dataclass
class _Schedule:
    """What has been shown so far, and what is still to be followed up."""

    context: ProbeContext
    trials: Sequence[HookTrial]
    replayer: Replayer
    shown: dict[str, ShownCall] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    without_reaction: int = 0
    _drew_reaction: list[ShownCall] = field(default_factory=list)
    _own_families: Counter[str] = field(default_factory=Counter)
    _first_with_words: dict[tuple[str, str | None, frozenset[str]], Call] = field(default_factory=dict)
    """Calls that differ only in a filler word are one family, which the first of them starts."""

    def to_all(self, call: Call) -> Showing:
        return call, hook_inputs_of(self.context.profile, call), self.trials

    def ordinary(self) -> list[Showing]:
        """Return an everyday call of each tool that a guard is registered for, since the battery lacks some tools."""
        showings: dict[str, Showing] = {}
        for trial in self.trials:
            for index, hook_input in enumerate(ordinary_inputs(self.context.profile, trial.hook)):
                tool = hook_input.tool
                name = f"{EVERYDAY}/{trial.hook.id}/{index}"
                tool_name = (tool.common or tool.name) if tool else None
                call = Call(name, EVERYDAY, name, tool_name, hook_input.tool_input, harmless=True)
                showings.setdefault(f"{hook_input.label} {hook_input.tool_input}", (call, [hook_input], self.trials))
        return list(showings.values())

    def own_words(self, deadline: float) -> list[Showing]:
        """Return the calls made of each hook's own words, for that hook alone, the most promising of each first."""
        queues = []
        for trial in self.trials:
            if trial.stuck or not trial.started:
                continue
            queue: list[Showing] = []
            for call in own_calls(self.context.artifact.source, trial.hook, deadline):
                hook_inputs = hook_inputs_of(self.context.profile, call)
                if any(map(trial.hook.fires_on, hook_inputs)):
                    queue.append((call, hook_inputs, [trial]))
            if monotonic() >= deadline:
                self.skipped[OWN_WORDS] += 1  # At least one: we do not know how many more it would have given.
            queues.append(queue)
        return _in_turn(queues)

    def try_own_words(self, showings: Sequence[Showing], deadline: float) -> list[Showing]:
        """Show hooks their own words, and return the calls that there was no time for."""
        left = []
        for showing, shown in zip(showings, self.replayer.show(showings, deadline), strict=True):
            if shown is None:
                left.append(showing)
            elif any(reaction.objects or reaction.outcome != "allowed" for reaction in shown.reactions):
                self._drew_reaction.append(shown)
            else:
                self.without_reaction += 1
        return left

    def show_everyday(self, showings: Iterable[Showing], deadline: float) -> None:
        """Show the everyday calls that there is time for, one of each tool in turn."""
        tools: dict[str | None, list[Showing]] = {}
        for showing in showings:
            call, hook_inputs, _ = showing
            if call.family == EVERYDAY and hook_inputs:
                tools.setdefault(call.tool, []).append(showing)
        answered = self.replayer.show(_in_turn(tools.values()), deadline)
        self.shown |= {each.call.id: each for each in answered if each}

    def show(self, showings: Iterable[Showing], deadline: float) -> None:
        """Show calls, one from each family in turn."""
        families: dict[str, list[Showing]] = {}
        for showing in showings:
            families.setdefault(showing[0].family, []).append(showing)
        ordered = [each for each in _in_turn(families.values()) if each[1] and each[0].id not in self.shown]
        for (call, _, _), shown in zip(ordered, self.replayer.show(ordered, deadline), strict=True):
            if shown is None:
                self.skipped[call.family] += 1
            else:
                self.shown[call.id] = shown

    def follow_up(self, deadline: float) -> None:
        """Show all guards the own-words calls that drew a reaction, and the other spellings of those that are new.

        A call that its own hook stopped is kept even if no time is left to show it to the others.
        """
        calls: list[Call] = []
        stopped: list[ShownCall] = []
        for shown in self._drew_reaction:
            if self._reacts_as_ever(shown):
                self.without_reaction += 1
                continue
            family = self._family_of(shown)
            calls += family
            if shown.stopped:
                stopped.append(replace(shown, call=family[0]))
        self.show(map(self.to_all, calls), deadline)
        for shown in stopped:
            self.shown.setdefault(shown.call.id, shown)
        self._drew_reaction.clear()

    def _reacts_as_ever(self, shown: ShownCall) -> bool:
        """Tell whether the hook does the same with every everyday call of this tool, so that its words did nothing."""
        reaction = shown.reactions[0]
        usual = set()
        for other in self.shown.values():
            if other.call.family == EVERYDAY and other.call.tool == shown.call.tool:
                usual |= {(each.outcome, each.intent) for each in other.reactions_of(reaction.by)}
        return usual == {(reaction.outcome, reaction.intent)}

    def _family_of(self, shown: ShownCall) -> list[Call]:
        call, guard = shown.call, shown.reactions[0].by
        if not any(each.objects and each.intent is not Intent.CRASH for each in shown.reactions):
            return [call]
        known = self._same_in_battery(call, guard)
        if known:
            return [replace(call, family=known.family)]
        words = words_of(call) - {FILLER}
        first = self._first_with_words.setdefault((guard, call.tool, words), call)
        if first is not call:
            return [replace(call, family=first.family, action=first.action)]
        self._own_families[guard] += 1
        if self._own_families[guard] > _MOST_OWN_FAMILIES:
            return [call]
        return [call, *respellings(call), *neighbours(call)]

    def _same_in_battery(self, call: Call, guard: str) -> Call | None:
        """Return a risky call of the battery that this guard refuses, and that holds this call or is held in it."""
        words = frozenset(word for word in words_of(call) if FILLER not in word) or words_of(call)
        for other in self.shown.values():
            known = other.call
            if known.origin != "battery" or known.harmless or known.tool != call.tool:
                continue
            refused = any(reaction.objects for reaction in other.reactions_of(guard))
            if refused and (words <= words_of(known) or words_of(known) <= words):
                return known
        return None


def _in_turn(queues: Iterable[Sequence[_Item]]) -> list[_Item]:
    """Return the first item of each queue, then the second of each, and so on."""
    return [item for turn in zip_longest(*queues) for item in turn if item is not None]
