"""Records what is to be proven in the ledger: the request, the seal of each plan, and any amendment."""

from collections.abc import Sequence
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import counted
from context_report.plans.coverage import unanswered_requirements, uncovered_requirements
from context_report.plans.differences import differences
from context_report.plans.evidence import Evidence
from context_report.plans.pins import pin_warnings, pins_of
from context_report.plans.plan import Json, Plan
from context_report.plans.results import AuditResult, StoppedError
from context_report.plans.validation import unread_keys
from context_report.plans.workspace import read_request


def activate(evidence: Evidence, file: Path) -> AuditResult:
    """Record the request in `file` as the active one. A workspace has only one."""
    request = read_request(file)
    with evidence.ledger.exclusive():
        evidence.require_key_if_any(early=True)
        if evidence.history.request is not None:
            raise StoppedError("refused", "A request is active already. Only `plan amend --file` can replace it.")
        evidence.ledger.append({"kind": "request", "request": request})
    return AuditResult("passed", f"The request is active, with {counted(len(request['requirements']), 'requirement')}.")


def active_request(evidence: Evidence) -> Json:
    """Return the active request, or refuse if there is none."""
    if evidence.history.request is None:
        raise StoppedError("refused", "No request is active; run `request init --file FILE`.")
    return evidence.history.request


def require_coverage(request: Json, plans: Sequence[Plan]) -> None:
    """Refuse unless each plan covers its own requirements, and together they answer the request."""
    gaps = [gap for plan in plans for gap in uncovered_requirements(plan)]
    gaps += unanswered_requirements(request, plans)
    if gaps:
        raise StoppedError("refused", "The plan does not cover what was asked for.", gaps)


def seal(evidence: Evidence, name: str | None) -> AuditResult:
    """Seal all plans that are not sealed yet, or the named one, with the digests of their protected files."""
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
    return AuditResult("passed", f"Sealed {_describe_seals(new, seals)}.", notes)


def amend(evidence: Evidence, reason: str, request_file: Path | None) -> AuditResult:
    """Seal the plans anew as they are now, and record the reason and every change. This needs the key."""
    if not reason.strip():
        raise InputError("an amendment needs a --reason")
    evidence.require_key()
    with evidence.ledger.exclusive():
        active, earlier = active_request(evidence), evidence.history.seals
        request = read_request(request_file) if request_file else active
        plans = evidence.workspace.plans()
        require_coverage(request, plans)
        changes = [*dict.fromkeys(evidence.changes()), *(f"request: {each}" for each in differences(active, request))]
        changes += (f"{plan.name}: is new" for plan in plans if plan.name not in earlier)
        if not changes:
            return AuditResult("passed", "Nothing differs from what was sealed, so nothing was amended.")
        seals, notes = _seals(evidence, plans)
        record = {"reason": reason, "changes": changes, "request": request, "plans": dict.fromkeys(earlier) | seals}
        evidence.ledger.append({"kind": "amended", **record})
    return AuditResult("passed", f"Amended, and sealed {_describe_seals(plans, seals)}.", [*changes, *notes])


def _seals(evidence: Evidence, plans: Sequence[Plan]) -> tuple[Json, list[str]]:
    """Return the plans' seals as the ledger stores them, and the warnings that their approver should read."""
    workspace = evidence.workspace
    seals: Json = {}
    notes: list[str] = []
    settings = workspace.settings()
    for plan in plans:
        pins = pins_of(plan, workspace.path, evidence.tree)
        seals[plan.name] = {"contract": plan.contract, "pins": pins, "settings": settings}
        found = (*pin_warnings(plan, evidence.tree, pins), *unread_keys(workspace.documents[plan.name]))
        notes += (f"warning: {plan.name}: {each}" for each in found)
    notes += (f"warning: supervisor.json: {key} has no effect here" for key in settings if key != "max_attempts")
    return seals, notes


def _describe_seals(plans: Sequence[Plan], seals: Json) -> str:
    steps = sum(len(plan.steps) for plan in plans)
    pins = {path for each in seals.values() for path in each["pins"]}
    return f"{', '.join(plan.name for plan in plans)}: {counted(steps, 'step')}, {counted(len(pins), 'pinned file')}"
