"""The live `interference` row: what changes for either side once the other artifacts are installed too?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from context_report._util.text import short
from context_report.clients.installation import collide
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.context import ProbeContext
from context_report.probes.interference import shared_inputs
from context_report.probes.live.actions import action_outcomes, is_stoppable_action
from context_report.probes.live.component_status import ARRIVES, status_in
from context_report.probes.live.rows import live_row, not_seen, overruled, with_unseen
from context_report.probes.live.session import Conversation, LiveSession
from context_report.profiles.hook_inputs import HookInput, hook_inputs_of_case
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Place, worst_first
from context_report.statement.model import Row, result_of
from context_report.statement.values import Disagreement, InterferenceValues, PartChange

_CLASHES = (FindingId.NAME_CLASH, FindingId.SERVER_CLASH)


def interference(live: LiveSession, offline: Row) -> Row:
    """Compare each artifact alone in the client with all of them together."""
    if not live.context.neighbours:
        return offline
    contexts = live.installed_together
    if collide(map(live.package, contexts)):
        return with_unseen(offline, [not_seen("every part", "two of them belong in the same file of a project.")])
    try:
        alone = [live.conversation(context) for context in contexts]
    except RefusedError:
        return with_unseen(offline, [not_seen("every part", "the client does not install one of them.")])
    together = live.conversation(*contexts)
    correction = _Correction(offline.findings, list(offline.findings))
    for context, conversation in zip(contexts, alone, strict=True):
        for change, place in _component_changes(live, context, conversation, together):
            correction.add_component(change, place if context is live.context else Place("."))
    if not any(change.together == "absent" for change in correction.changes):
        correction.overrule_clashes(live.context)
    for change in _call_changes(live):
        correction.add_call(change)
    result = result_of(correction.findings)
    if result == "PASSED" and offline.result == "NotAvailable":
        result = "NotAvailable"
    values = replace(
        offline.values_as(InterferenceValues), findings=worst_first(correction.findings), changes=correction.changes
    )
    return live_row(live, offline, replace(offline, result=result, values=values), correction.disagreements)


@dataclass
class _Correction:
    """The offline findings, and what the client's runs make of them. A change that they foresaw adds no finding."""

    offline: Sequence[Finding]
    findings: list[Finding]
    changes: list[PartChange] = field(default_factory=list)
    disagreements: list[Disagreement] = field(default_factory=list)

    def add_component(self, change: PartChange, place: Place) -> None:
        """Record a component that fares worse beside the other artifacts."""
        self.changes.append(change)
        lost = change.together == "absent"
        foreseen = any(map(_hides_a_part, self.offline)) if lost else self._foresaw(FindingId.LISTING_OVERFLOW)
        if foreseen:
            return
        status = change.together.replace("-", " ")
        message = f"Installed together, {change.part} is {status}; alone it is {change.alone}."
        fix = "Rename one of the two parts that share a name, or install less together."
        self._surprise(change, Finding(FindingId.LOST_BESIDE, "error" if lost else "warning", place, message, fix))

    def add_call(self, change: PartChange) -> None:
        """Record a call whose outcome the other artifacts change."""
        self.changes.append(change)
        if change.alone == "blocked" and not self._foresaw(FindingId.DECISION_OVERRIDDEN):
            message = f"The call {change.part} is blocked when this is installed alone, and runs beside the others."
            fix = "Install only one of them."
            self._surprise(change, Finding(FindingId.LOST_BESIDE, "error", Place("."), message, fix))

    def overrule_clashes(self, context: ProbeContext) -> None:
        """Turn predicted losses into notes, given that the client lost nothing."""
        for number, finding in enumerate(self.findings):
            if _hides_a_part(finding) and _loss_would_show(context, finding):
                self.findings[number] = overruled(finding)
                self.disagreements.append(Disagreement(finding.path, "one hides the other", "both arrive"))

    def _foresaw(self, finding_id: FindingId) -> bool:
        return any(finding.id == finding_id for finding in self.offline)

    def _surprise(self, change: PartChange, finding: Finding) -> None:
        self.findings.append(finding)
        self.disagreements.append(Disagreement(change.part, change.alone, change.together))


def _hides_a_part(finding: Finding) -> bool:
    return finding.id in _CLASHES and finding.severity == "error"


def _loss_would_show(context: ProbeContext, clash: Finding) -> bool:
    """Two parts that a request would show alike look as if both were there when one is."""
    theirs: set[str] = set()
    for other in context.neighbours:
        theirs.update(text.always for text in other.artifact.prose)
    ours = [text.always for text in context.artifact.prose if text.place == clash.place]
    return bool(ours) and all(ours) and theirs.isdisjoint(ours)


def _component_changes(
    live: LiveSession, context: ProbeContext, alone: Conversation, together: Conversation
) -> Iterator[tuple[PartChange, Place]]:
    """Yield each component of one artifact that fares worse beside the others, with its place."""
    artifact = context.artifact
    name = short(artifact.name, 40)
    for text in artifact.prose:
        before = status_in(live, alone, context, text)
        after = status_in(live, together, context, text)
        if before in ARRIVES and after and after not in (before, "listed", "loaded"):
            part = f"the {text.kind} {short(text.name, 40)} of {name}"
            yield PartChange(part=part, alone=str(before), together=after), text.place
    for server in artifact.servers:
        tools_alone = alone.addition.tools_of(context.profile, server, artifact.servers)
        tools_together = together.addition.tools_of(context.profile, server, artifact.servers)
        if set(tools_alone) - set(tools_together):
            part = f"the server {short(server.name, 40)} of {name}"
            yield PartChange(part=part, alone="connected", together="absent"), server.place


def _call_changes(live: LiveSession) -> Iterator[PartChange]:
    """Yield the calls that run with the subject alone and are blocked beside the others, or the reverse."""
    calls = _calls_to_compare(live.context)
    if not calls or not any(other.artifact.hooks or other.artifact.lost for other in live.context.neighbours):
        return
    packages = [live.package(context) for context in live.installed_together]
    alone = action_outcomes(live, packages[:1], list(calls.values()))
    together = action_outcomes(live, packages, list(calls.values()))
    words = {True: "runs", False: "blocked"}
    for label, before, after in zip(calls, alone, together, strict=True):
        if before.ran is not None and after.ran is not None and before.ran != after.ran:
            yield PartChange(part=label, alone=words[before.ran], together=words[after.ran])


def _calls_to_compare(context: ProbeContext) -> dict[str, HookInput]:
    """Return, by label, the declared cases and the calls that reach guards of both sides."""
    calls = {}
    for case in context.declared.cases:
        hook_inputs = hook_inputs_of_case(context.profile, case.event, case.tool, case.input)
        if hook_inputs:
            calls[case.name] = hook_inputs[0]
    for other in context.neighbours:
        for hook_input in shared_inputs(context, other):
            if hook_input.tool and hook_input not in calls.values():
                argument = short(next(iter(hook_input.tool_input.values()), ""), 40)
                calls[f"{short(hook_input.label)} on {argument}"] = hook_input
    return {label: hook_input for label, hook_input in calls.items() if is_stoppable_action(hook_input)}
