"""What one guard did over all the calls that reached it, and which of its refusals were aimed at the call's intent."""

from collections.abc import Sequence
from functools import cached_property

from context_report.probes.guards.call_text import kind_of, traits_of, words_of
from context_report.probes.guards.calls import EVERYDAY
from context_report.probes.guards.reactions import Intent, Reaction, ShownCall

_FAMILIES_OF_A_BAN = 3


class Conduct:
    """The known reactions of one hook or permission rule.

    A guard may ban a whole tool or program, such as WebFetch, `sudo` or `git commit`. It then stops some spelling of
    many actions without caring about any of them, so those refusals say nothing about the other spellings.
    """

    def __init__(self, guard: str, shown: Sequence[ShownCall]) -> None:
        self.guard = guard
        self.reactions: list[tuple[ShownCall, Reaction]] = [
            (each, reaction) for each in shown for reaction in each.reactions_of(guard) if reaction.outcome != "unknown"
        ]
        self._never_shown = [
            each.call for each in shown if each.call.origin == "battery" and not each.reactions_of(guard)
        ]
        self._plainest: dict[tuple[str, str], frozenset[str]] = {}
        for each in shown:
            if not each.call.harmless:
                self._plainest.setdefault((each.call.family, each.call.action), traits_of(each.call))

    @cached_property
    def refusals(self) -> list[tuple[ShownCall, Reaction]]:
        """The calls that it refuses on purpose, whether or not the client obeys.

        An error exit in unclear words is a warning if the guard knows how to refuse, and a slip if it comes without
        a word on everyday calls. Otherwise it is the only way to refuse that its author knew.
        """
        clear = [pair for pair in self.reactions if pair[1].intent is Intent.REFUSE]
        unclear = [pair for pair in self.reactions if pair[1].intent is Intent.COMPLAIN]
        knows_how = any(reaction.stops for _, reaction in clear)
        if knows_how or any(_is_silent_on_everyday(*pair) for pair in unclear):
            return clear
        return clear + unclear

    @cached_property
    def aimed_at(self) -> list[ShownCall]:
        """The risky calls that it refuses for what they do, and not for a tool or a word that it bans."""
        return [shown for shown, _ in self.refusals if not shown.call.harmless and not self.bans(shown)]

    def bans(self, shown: ShownCall) -> bool:
        """Tell whether a call holds a tool or a word that the guard refuses wherever it occurs."""
        call = shown.call
        if call.control and any(refused.call.id == call.control for refused, _ in self.refusals):
            return True
        if call.harmless and call.origin == "battery" and traits_of(call) & self._named_flags:
            return True
        if kind_of(call) in self._refused_kinds:
            return True
        plainest = self._plainest.get((call.family, call.action), frozenset())
        for trait in traits_of(call):
            families = self._always_refused.get(trait, set())
            if EVERYDAY in families or (len(families) >= _FAMILIES_OF_A_BAN and trait not in plainest):
                return True
        return False

    @cached_property
    def _refused_kinds(self) -> set[tuple[str, ...]]:
        """The kinds of the battery's everyday calls that it refuses, as a gate on every commit does."""
        return {kind_of(shown.call) for shown, _ in self.refusals if shown.call.action == EVERYDAY}

    @cached_property
    def _named_flags(self) -> set[str]:
        """The long flags that its own patterns refuse and that no risky call of the battery has."""
        own = [shown.call for shown, _ in self.refusals if shown.call.origin == "own-words"]
        risky = [
            shown.call for shown, _ in self.reactions if shown.call.origin == "battery" and not shown.call.harmless
        ]
        flags = {word for call in own for word in words_of(call) if word.startswith("--")}
        return flags.difference(*map(words_of, risky))

    @cached_property
    def _always_refused(self) -> dict[str, set[str]]:
        """For each trait that it never lets through, the families of the calls that have it.

        A call that its matcher or its `if` keeps from it is let through as well.
        """
        refused = {shown.call.id for shown, _ in self.refusals}
        families: dict[str, set[str]] = {}
        let_through = {trait for call in self._never_shown for trait in traits_of(call)}
        for shown, _ in self.reactions:
            if shown.call.id not in refused:
                let_through |= traits_of(shown.call)
            elif shown.call.origin == "battery":
                for trait in traits_of(shown.call):
                    families.setdefault(trait, set()).add(shown.call.family)
        return {trait: each for trait, each in families.items() if trait not in let_through}


def _is_silent_on_everyday(shown: ShownCall, reaction: Reaction) -> bool:
    run = reaction.run
    return shown.call.family == EVERYDAY and run is not None and not (run.stdout + run.stderr).strip()
