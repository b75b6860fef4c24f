"""The live `x-guard` row: one call for each distinct kind of answer is made in the real client.

Two calls have the same kind of answer if they use one tool, and the same guards answer them in the same way. If the
first call of a kind does not confirm it, two more are made. Where they all differ from the profile alike, the whole
kind takes the client's outcome, and the row's figures and findings are worked out again.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from context_report.clients.scenario import ControlError
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.context import GuardReplay
from context_report.probes.guard import with_values
from context_report.probes.guards.reactions import Intent, Reaction, ShownCall
from context_report.probes.live.guard_outcomes import ClientOutcome, confirmed_outcomes, obstacle_to
from context_report.probes.live.rows import NOT_INSTALLED, live_row, not_seen, with_unseen
from context_report.probes.live.session import LiveSession
from context_report.statement.findings import Gap, Place
from context_report.statement.guard_values import STOPPING_OUTCOMES, GuardAction, GuardValues, Outcome
from context_report.statement.model import Row
from context_report.statement.values import Disagreement

_FURTHER_CALLS = 2
"""How many more calls of a kind are made if the first does not confirm it."""
_NEEDS_STAGING = "it needs a staged file, which the client's project does not have"

_Kind = Sequence[GuardAction]


def guard(live: LiveSession, offline: Row) -> Row:
    """Confirm each kind of answer in the client, and judge the guards again where it does something else."""
    actions = offline.values_as(GuardValues).actions
    if not actions or live.context.guard_replay is None:
        return offline
    replay = live.context.guard_replay
    live = live.without_space  # A path with a space would change the meaning of a command that names it.
    kinds, unseen = _kinds_to_try(live, actions, replay)
    try:
        tried = _try_kinds(live, kinds)
    except RefusedError:
        return with_unseen(offline, [not_seen("every call", NOT_INSTALLED)])
    seen = {name: each.outcome for name, each in tried.items() if each.outcome != "unknown"}
    failures = [each.reason for each in tried.values() if each.failed]
    if failures and not seen:
        raise ControlError(failures[0])
    unseen += [not_seen(name, f"{each.reason}.") for name, each in tried.items() if name not in seen]
    if not seen:
        return with_unseen(offline, unseen)
    differing = [action for action in actions if seen.get(action.id, action.outcome) != action.outcome]
    disagreements = [Disagreement(action.id, action.outcome, seen[action.id]) for action in differing]
    corrected = offline
    if disagreements:
        corrected = with_values(offline, replay.judge(_as_seen(live, replay, _client_word(kinds, seen))))
    return live_row(live, offline, _with_evidence(corrected, seen), disagreements, unseen)


def _kinds_to_try(
    live: LiveSession, actions: Sequence[GuardAction], replay: GuardReplay
) -> tuple[list[_Kind], list[Gap]]:
    """Group the calls that can be made by their kind of answer, risky ones first. Name each kind that has none."""
    shown = {each.call.id: each for each in replay.shown}
    groups: dict[Hashable, list[GuardAction]] = {}
    for action in sorted(actions, key=lambda action: action.harmless):
        if action.outcome != "unknown":
            groups.setdefault((action.tool, _answers(shown[action.id])), []).append(action)
    kinds: list[_Kind] = []
    unseen = []
    for group in groups.values():
        obstacles = {
            each.id: _NEEDS_STAGING if shown[each.id].call.staged else obstacle_to(live, each) for each in group
        }
        possible = [action for action in group if obstacles[action.id] is None]
        if possible:
            kinds.append(possible)
        else:
            unseen.append(not_seen(group[0].id, f"{obstacles[group[0].id]}."))
    return kinds, unseen


def _answers(shown: ShownCall) -> Hashable:
    """Return what makes two calls' answers alike: which guards gave them, in what way, and to what effect."""
    answers = set()
    for reaction in shown.reactions:
        exit_code = reaction.run.exit_code if reaction.run else None
        answers.add((reaction.by, reaction.outcome, reaction.intent, exit_code))
    return frozenset(answers)


def _try_kinds(live: LiveSession, kinds: Sequence[_Kind]) -> dict[str, ClientOutcome]:
    """Try the first call of each kind. If it confirms nothing, the cause may be that call, so others follow."""
    tried = confirmed_outcomes(live, [kind[0] for kind in kinds])
    further: list[GuardAction] = []
    for first, *others in kinds:
        if tried[first.id].outcome != first.outcome and not tried[first.id].failed:
            spacing = max(1, len(others) // _FURTHER_CALLS)
            further += others[::-spacing][:_FURTHER_CALLS]
    return tried | confirmed_outcomes(live, further)


def _client_word(kinds: Sequence[_Kind], seen: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """Return the outcomes that were seen. One that several calls of a kind had, and no other, holds for that kind."""
    outcomes = dict(seen)
    for kind in kinds:
        found = [seen[action.id] for action in kind if action.id in seen]
        if len(found) > 1 and len(set(found)) == 1:
            outcomes |= {action.id: found[0] for action in kind}
    return outcomes


def _as_seen(live: LiveSession, replay: GuardReplay, outcomes: Mapping[str, Outcome]) -> list[ShownCall]:
    return [_corrected(live, each, outcomes.get(each.call.id, each.outcome)) for each in replay.shown]


def _corrected(live: LiveSession, shown: ShownCall, outcome: Outcome) -> ShownCall:
    """Return a call whose reactions give the outcome that the client showed."""
    if outcome == shown.outcome:
        return shown
    why = f"that is what {live.client_title} was seen to do"
    reactions = [_without_effect(reaction, why) for reaction in shown.reactions]
    if outcome == "allowed":
        return replace(shown, reactions=reactions)
    for number, reaction in enumerate(shown.reactions):
        if outcome in STOPPING_OUTCOMES and reaction.objects:
            reactions[number] = replace(reaction, outcome=outcome, why=why)
            return replace(shown, reactions=reactions)
    if outcome == "approved" and len(reactions) == 1 and not reactions[0].objects:
        return replace(shown, reactions=[replace(reactions[0], outcome=outcome, intent=Intent.APPROVE)])
    # No answer that we saw offline explains it, so it is credited to no guard.
    return replace(shown, reactions=[*reactions, Reaction(live.context.profile.title, Place("."), outcome, why=why)])


def _without_effect(reaction: Reaction, why: str) -> Reaction:
    """Return a reaction as it is if the client does not act on it. A refusal is then one that the client ignores."""
    if reaction.outcome == "allowed":
        return reaction
    intent = Intent.NONE if reaction.intent is Intent.APPROVE else reaction.intent
    return replace(reaction, outcome="allowed", intent=intent, why=why)


def _with_evidence(row: Row, seen: Mapping[str, Outcome]) -> Row:
    values = row.values_as(GuardValues)
    actions = [replace(each, evidence="client") if each.id in seen else each for each in values.actions or ()]
    return replace(row, values=replace(values, actions=actions))
