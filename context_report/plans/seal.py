"""Records what is to be proven in the ledger: the request, the seal of each plan, and any amendment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from context_report._util.errors import InputError
from context_report._util.text import counted
from context_report.plans.coverage import unanswered_requirements, uncovered_requirements
from context_report.plans.differences import differences
from context_report.plans.evidence import Evidence
from context_report.plans.plan import Json, Plan
from context_report.plans.results import AuditResult, StoppedError
from context_report.plans.sealed_files import Seal
from context_report.plans.sealed_texts import keep_texts
from context_report.plans.workspace import read_request

if TYPE_CHECKING:
    from context_report.plans.new_seals import NewSeals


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
    new = [plan for plan in plans if plan.name in chosen and plan.name not in evidence.history.seals]
    if not new:
        return AuditResult("passed", "It is sealed already, and unchanged.")
    from context_report.plans.new_seals import make_seals

    earlier = dict(evidence.history.seals)
    made = make_seals(evidence, new, amending=False)
    _record(evidence, earlier, made, {"kind": "sealed", "plans": {}})
    return AuditResult("passed", f"Sealed {_describe_seals(made.seals)}.", made.notes)


def amend(evidence: Evidence, reason: str, request_file: Path | None, *, dry_run: bool = False) -> AuditResult:
    """Seal the plans anew as they are now, and show and record every change. This needs the key."""
    from context_report.plans.amendment import amendment_changes, amendment_diff
    from context_report.plans.new_seals import make_seals

    if not reason.strip():
        raise InputError("an amendment needs a --reason")
    evidence.require_key()
    active, earlier = active_request(evidence), dict(evidence.history.seals)
    request = read_request(request_file) if request_file else active
    plans = evidence.workspace.plans()
    require_coverage(request, plans)
    changes = list(dict.fromkeys(evidence.changes(with_added_tests=True)))
    changes += (f"request: {each}" for each in differences(active, request))
    made = make_seals(evidence, plans, amending=True)
    changes += amendment_changes(earlier, made.seals)
    if not changes:
        return AuditResult("passed", "Nothing differs from what was sealed, so nothing was amended.")
    diff = amendment_diff(evidence.workspace.path, earlier, made.texts)
    if dry_run:
        summary = "Nothing was amended. Without --dry-run, this would be approved:"
    else:
        record = {"kind": "amended", "reason": reason, "changes": changes, "request": request}
        _record(evidence, earlier, made, {**record, "plans": dict.fromkeys(earlier)})
        summary = f"Amended, and sealed {_describe_seals(made.seals)}."
    return AuditResult("passed", summary, [*changes, *made.notes], diff=diff)


def _record(evidence: Evidence, earlier: Mapping[str, Seal], made: "NewSeals", record: Json) -> None:
    """Add new seals to a record, and append it. The ledger was not locked while their checks ran."""
    with evidence.ledger.exclusive():
        if evidence.history.seals != earlier:
            raise StoppedError("refused", "Another command sealed or amended a plan meanwhile; try again.")
        for texts in made.texts.values():
            keep_texts(evidence.workspace.path, texts)
        seals = {name: each.to_record() for name, each in made.seals.items()}
        evidence.ledger.append({**record, "plans": record["plans"] | seals})


def _describe_seals(seals: Mapping[str, Seal]) -> str:
    steps = sum(len(each.plan.steps) for each in seals.values())
    pins = {path for each in seals.values() for path in each.pins}
    return f"{', '.join(seals)}: {counted(steps, 'step')}, {counted(len(pins), 'pinned file')}"
