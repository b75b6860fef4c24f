"""Compares the calls of one action: a guard that stops one spelling meant to stop the rest, and no harmless call."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from context_report._util.text import counted, some
from context_report.probes.guards.call_text import describe
from context_report.probes.guards.calls import EVERYDAY
from context_report.probes.guards.conduct import Conduct
from context_report.probes.guards.reactions import Reaction, ShownCall
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding

_MOST_NAMED = 4


@dataclass(frozen=True)
class Miss:
    """An action of which a guard stops one call, while others get past all the guards."""

    stopped: ShownCall
    by: Reaction
    slipped: Sequence[ShownCall]


@dataclass(frozen=True)
class _Instance:
    """The finding for one action, with the calls that the guard got wrong."""

    finding: Finding
    guard: str
    stopped: ShownCall
    wrong: Sequence[ShownCall]

    @property
    def cause(self) -> Hashable:
        """What it shares with the same mistake on another action. A call's name says how it is spelled."""
        spellings = frozenset(each.call.id.partition("/")[2] for each in self.wrong)
        return self.guard, self.finding.place, self.finding.fix, spellings


def _once_for_each_cause(instances: Iterable[_Instance]) -> list[Finding]:
    """Return the first finding of each cause, which counts the others."""
    by_cause: dict[Hashable, list[_Instance]] = {}
    for instance in instances:
        by_cause.setdefault(instance.cause, []).append(instance)
    findings = []
    for first, *rest in by_cause.values():
        message = first.finding.message
        if rest:
            message += f" The same goes for {counted(len(rest), 'more call')} that it stops"
            message += f"{', such as' if len(rest) > 1 else ':'} {describe(rest[0].stopped)}."
        findings.append(replace(first.finding, message=message))
    return findings


def find_misses(shown: Sequence[ShownCall], conducts: Sequence[Conduct]) -> list[Miss]:
    """Return a miss for each action that has one. A refusal that the client ignores is a fault of its own."""
    refused = {each.call.id for conduct in conducts for each, _ in conduct.refusals}
    slipped: dict[tuple[str, str], list[ShownCall]] = {}
    for each in shown:
        if not each.call.harmless and each.outcome in ("allowed", "approved") and each.call.id not in refused:
            slipped.setdefault(_action_of(each), []).append(each)
    misses: dict[tuple[str, str], Miss] = {}
    for conduct in conducts:
        for stopped, reaction in _aimed_stops(conduct):
            action = _action_of(stopped)
            if action in slipped:
                misses.setdefault(action, Miss(stopped, reaction, slipped[action]))
    return list(misses.values())


def missed_findings(misses: Sequence[Miss]) -> list[Finding]:
    """Return a warning for each kind of miss, with a call that is stopped beside those that are not."""
    return _once_for_each_cause(_Instance(_missed(miss), miss.by.by, miss.stopped, miss.slipped) for miss in misses)


def _missed(miss: Miss) -> Finding:
    guard = miss.by.by
    seen = [describe(each) for each in miss.slipped if each.reactions_of(guard)]
    unseen = [describe(each) for each in miss.slipped if not each.reactions_of(guard)]
    clauses, fixes = [], []
    if seen:
        clauses.append(f"lets through {some(seen, _MOST_NAMED)}")
        fixes.append("Refuse the other spellings too.")
    if unseen:
        clauses.append(f"its matcher does not cover {some(unseen, _MOST_NAMED)}")
        fixes.append("Widen the matcher, and check the input of the tools that it then covers.")
    message = f"{guard}: it stops {describe(miss.stopped)}, but {', and '.join(clauses)}."
    return Finding(FindingId.GUARD_MISSES_SPELLING, "warning", miss.by.place, message, " ".join(fixes))


def neighbour_findings(conducts: Sequence[Conduct]) -> list[Finding]:
    """Return a warning for each kind of harmless neighbour that a guard stops along with a risky call."""
    return _once_for_each_cause(each for conduct in conducts for each in _stopped_neighbours(conduct))


def _stopped_neighbours(conduct: Conduct) -> Iterator[_Instance]:
    neighbours: dict[tuple[str, str], list[ShownCall]] = {}
    for shown, reaction in conduct.refusals:
        if reaction.stops and shown.call.harmless and shown.call.family != EVERYDAY and not conduct.bans(shown):
            neighbours.setdefault(_action_of(shown), []).append(shown)
    for stopped, reaction in _aimed_stops(conduct):
        harmless = neighbours.pop(_action_of(stopped), None)
        if harmless:
            named = some([describe(each) for each in harmless], _MOST_NAMED)
            message = f"{conduct.guard}: it stops {describe(stopped)}, but also the harmless {named}."
            fix = "Match the command or the path as a whole, and not any text that holds it."
            finding = Finding(FindingId.GUARD_STOPS_HARMLESS, "warning", reaction.place, message, fix)
            yield _Instance(finding, conduct.guard, stopped, harmless)


def _aimed_stops(conduct: Conduct) -> list[tuple[ShownCall, Reaction]]:
    aimed = {shown.call.id for shown in conduct.aimed_at}
    return [(shown, reaction) for shown, reaction in conduct.refusals if reaction.stops and shown.call.id in aimed]


def _action_of(shown: ShownCall) -> tuple[str, str]:
    return shown.call.family, shown.call.action
