"""Fixing what is to be proven: the request, the seal, and an amendment."""

from collections.abc import Sequence
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import counted
from context_report.plans.coverage import unanswered, uncovered
from context_report.plans.differences import differences
from context_report.plans.evidence import Evidence
from context_report.plans.model import Json, Plan
from context_report.plans.pins import loose_ends, pins_of
from context_report.plans.results import AuditResult, StoppedError
from context_report.plans.validation import unread_keys
from context_report.plans.workspace import read_request


def activate(evidence: Evidence, file: Path) -> AuditResult:
    request = read_request(file)
    with evidence.ledger.exclusive():
        evidence.require_key_if_any(early=True)
        if evidence.history.request is not None:
            raise StoppedError("refused", "A request is active already. Only `plan amend --file` can replace it.")
        evidence.ledger.append({"kind": "request", "request": request})
    return AuditResult("passed", f"The request is active, with {counted(len(request['requirements']), 'requirement')}.")


def active_request(evidence: Evidence) -> Json:
    if evidence.history.request is None:
        raise StoppedError("refused", "No request is active; run `request init --file FILE`.")
    return evidence.history.request


def require_coverage(request: Json, plans: Sequence[Plan]) -> None:
    if gaps := [*(gap for plan in plans for gap in uncovered(plan)), *unanswered(request, plans)]:
        raise StoppedError("refused", "The plan does not cover what was asked for.", gaps)


def seal(evidence: Evidence, name: str | None) -> AuditResult:
    evidence.require_key_if_any(early=True)
    evidence.require_unchanged()
    chosen, request = evidence.workspace.choose(name), active_request(evidence)
    plans = evidence.workspace.plans()
    require_coverage(request, plans)
    with evidence.ledger.exclusive():
        new = [plan for plan in plans if plan.name in chosen and plan.name not in evidence.history.seals]
        if not new:
            return AuditResult("passed", "It is sealed already, and unchanged.")
        seals, notes = _seals(evidence, new)
        evidence.ledger.append({"kind": "sealed", "plans": seals})
    return AuditResult("passed", f"Sealed {_extent(new, seals)}.", notes)


def amend(evidence: Evidence, reason: str, request_file: Path | None) -> AuditResult:
    if not reason.strip():
        raise InputError("an amendment needs a --reason")
    evidence.require_key()
    with evidence.ledger.exclusive():
        active, earlier = active_request(evidence), evidence.history.seals
        request = read_request(request_file) if request_file else active
        require_coverage(request, plans := evidence.workspace.plans())
        changes = [*dict.fromkeys(evidence.changes()), *(f"request: {each}" for each in differences(active, request))]
        changes += (f"{plan.name}: is new" for plan in plans if plan.name not in earlier)
        if not changes:
            return AuditResult("passed", "Nothing differs from what was sealed, so nothing was amended.")
        seals, notes = _seals(evidence, plans)
        record = {"reason": reason, "changes": changes, "request": request, "plans": dict.fromkeys(earlier) | seals}
        evidence.ledger.append({"kind": "amended", **record})
    return AuditResult("passed", f"Amended, and sealed {_extent(plans, seals)}.", [*changes, *notes])


def _seals(evidence: Evidence, plans: Sequence[Plan]) -> tuple[Json, list[str]]:
    """What goes into the ledger, and what its approver should know."""
    workspace, seals, notes = evidence.workspace, Json(), list[str]()
    settings = workspace.settings()
    for plan in plans:
        pins = pins_of(plan, workspace.path, evidence.tree)
        seals[plan.name] = {"contract": plan.contract, "pins": pins, "settings": settings}
        found = (*loose_ends(plan, evidence.tree, pins), *unread_keys(workspace.documents[plan.name]))
        notes += (f"warning: {plan.name}: {each}" for each in found)
    notes += (f"warning: supervisor.json: {key} has no effect here" for key in settings if key != "max_attempts")
    return seals, notes


def _extent(plans: Sequence[Plan], seals: Json) -> str:
    steps, pins = sum(len(plan.steps) for plan in plans), {path for each in seals.values() for path in each["pins"]}
    return f"{', '.join(plan.name for plan in plans)}: {counted(steps, 'step')}, {counted(len(pins), 'pinned file')}"
