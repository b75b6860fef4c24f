"""interference, in the client: what changes for either side once the other artifacts are installed too?"""

from collections.abc import Iterator

from context_report._util.text import short
from context_report.clients.packages import collide
from context_report.clients.scripted_runs import RefusedError
from context_report.probes.context import ProbeContext
from context_report.probes.interference import shared_inputs
from context_report.probes.live.actions import fates, is_stageable
from context_report.probes.live.component_status import ARRIVES, status_in
from context_report.probes.live.session import Live, Opening, disagreement, with_unseen
from context_report.profiles.hook_inputs import hook_inputs_of_case
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place
from context_report.statement.model import result_of
from context_report.statement.rows import Row, findings_in, listed, overruled

_CLASHES = (FindingId.NAME_CLASH, FindingId.SERVER_CLASH)


def interference(live: Live, offline: Row) -> Row:
    context = live.context
    if not context.neighbours:
        return offline
    if collide(live.package(each) for each in (context, *context.neighbours)):
        return with_unseen(offline, [Gap("every part", "two of them belong in the same file of a project.")])
    try:
        alone = [live.opening(each) for each in (context, *context.neighbours)]
    except RefusedError:
        return with_unseen(offline, [Gap("every part", "the client does not install one of them.")])
    together = live.opening(context, *context.neighbours)
    changes = [
        change
        for each, opening in zip((context, *context.neighbours), alone, strict=True)
        for change in _changes(live, each, opening, together)
    ]
    findings, disagreements = findings_in(offline.values), []
    foreseen = {finding.id for finding in findings if finding.severity == "error" or finding.id not in _CLASHES}
    for part, place, before, after in changes:
        lost = after == "absent"
        if foreseen.isdisjoint(_CLASHES if lost else [FindingId.LISTING_OVERFLOW]):
            message = f"Installed together, {part} is {after.replace('-', ' ')}; alone it is {before}."
            fix = "Rename one of the two parts that share a name, or install less together."
            findings.append(Finding(FindingId.LOST_BESIDE, "error" if lost else "warning", place, message, fix))
            disagreements.append(disagreement(part, before, after))
    if not any(after == "absent" for *_, after in changes):
        clashes = [
            each for each in findings if each.id in _CLASHES and each.severity == "error" and _can_tell(live, each)
        ]
        findings = [overruled(each) if each in clashes else each for each in findings]
        disagreements += [disagreement(each.place.path, "one hides the other", "both arrive") for each in clashes]
    calls = list(_call_changes(live))
    for label, before, after in calls:
        if FindingId.DECISION_OVERRIDDEN not in foreseen and before == "blocked":
            message = f"The call {label} is blocked when this is installed alone, and runs beside the others."
            findings.append(Finding(FindingId.LOST_BESIDE, "error", Place("."), message, "Install only one of them."))
            disagreements.append(disagreement(label, before, after))
    seen = [{"part": part, "alone": before, "together": after} for part, *_, before, after in (*changes, *calls)]
    values = {**offline.values, **listed(findings), "changes": seen}
    result = result_of(findings)
    result = offline.result if offline.result == "NotAvailable" and result == "PASSED" else result
    return live.row(offline, result, values, disagreements)


def _changes(
    live: Live, context: ProbeContext, alone: Opening, together: Opening
) -> Iterator[tuple[str, Place, str, str]]:
    """Each part of one artifact that fares worse in company: its name, its place, and how it fares each way."""
    own, name = context is live.context, short(context.artifact.name, 40)
    for prose in context.artifact.prose:
        before, after = (status_in(live, opening, context, prose) for opening in (alone, together))
        if before in ARRIVES and after and after != before and after not in ("listed", "loaded"):
            part = f"the {prose.kind} {short(prose.name, 40)} of {name}"
            yield part, prose.place if own else Place("."), str(before), after
    for server in context.artifact.servers:
        first, then = (
            set(opening.addition.tools_of(context.profile, server, context.artifact.servers))
            for opening in (alone, together)
        )
        if first - then:
            yield (
                f"the server {short(server.name, 40)} of {name}",
                server.place if own else Place("."),
                "connected",
                "absent",
            )


def _can_tell(live: Live, clash: Finding) -> bool:
    """Two parts that a request would show alike look as if both were there when one is."""
    context = live.context
    theirs = {prose.always for other in context.neighbours for prose in other.artifact.prose}
    own = [prose.always for prose in context.artifact.prose if prose.place == clash.place]
    return bool(own) and all(own) and theirs.isdisjoint(own)


def _call_changes(live: Live) -> Iterator[tuple[str, str, str]]:
    """The declared cases, and the calls that reach guards of both sides, whose fate the others change."""
    context = live.context
    declared = [
        hook_inputs_of_case(context.profile, case.event, case.tool, case.input)[:1] for case in context.cases[0]
    ]
    labelled = {case.name: found[0] for case, found in zip(context.cases[0], declared, strict=True) if found}
    for hook_input in (each for other in context.neighbours for each in shared_inputs(context, other)):
        if hook_input not in labelled.values() and hook_input.tool:
            argument = short(next(iter(hook_input.tool_input.values()), ""), 40)
            labelled[f"{short(hook_input.label)} on {argument}"] = hook_input
    labelled = {label: hook_input for label, hook_input in labelled.items() if is_stageable(hook_input)}
    if not labelled or not any(other.artifact.hooks or other.artifact.lost for other in context.neighbours):
        return
    packages, hook_inputs = [live.package(each) for each in (context, *context.neighbours)], list(labelled.values())
    words = {True: "runs", False: "blocked"}
    for label, alone, together in zip(
        labelled, fates(live, packages[:1], hook_inputs), fates(live, packages, hook_inputs), strict=True
    ):
        if alone.ran is not None and together.ran is not None and alone.ran != together.ran:
            yield label, words[alone.ran], words[together.ran]
