"""Implements the `auditor` commands that report on a workspace, and that run and write nothing."""

from context_report._util.text import counted, short
from context_report.plans.check_isolation import check_isolation_problem, missing_tools
from context_report.plans.checks import unrun_step
from context_report.plans.evidence import Evidence
from context_report.plans.plan import Json
from context_report.plans.results import AuditResult, StoppedError
from context_report.plans.seal import active_request, require_coverage
from context_report.plans.validation import unread_keys
from context_report.plans.workspace import Workspace


def validate(workspace: Workspace, name: str | None) -> AuditResult:
    """Check the form of all plans, or of the named one, and warn of keys that have no effect."""
    plans = workspace.plans(name)
    notes = [f"warning: {plan.name}: {each}" for plan in plans for each in unread_keys(workspace.documents[plan.name])]
    steps = counted(sum(len(plan.steps) for plan in plans), "step")
    return AuditResult("passed", f"Valid: {', '.join(plan.name for plan in plans)}, with {steps}.", notes)


def request_status(evidence: Evidence) -> AuditResult:
    """List the active request's requirements, and refuse if the plans do not cover them."""
    evidence.require_key_if_any()
    request = active_request(evidence)
    if evidence.workspace.documents:
        require_coverage(request, evidence.workspace.plans(invalid="refused"))
    asked = [f"{short(each['id'])}: {short(each['description'], 200)}" for each in request["requirements"]]
    return AuditResult("passed", f"The request is active: {short(request['task'], 200)}", asked)


def inspect(evidence: Evidence, name: str | None) -> AuditResult:
    """List the steps with their last recorded status, and whatever has changed since the seal."""
    history = evidence.history
    steps, details = [], []
    for plan in evidence.workspace.plans(name):
        seal = history.seals.get(plan.name)
        unchanged = seal is not None and seal.plan == plan
        state = "not sealed" if seal is None else f"sealed as {seal.plan.digest[:16]}"
        details.append(f"{plan.name} ({state}): {short(plan.contract['task'], 200)}")
        for id, step in plan.steps.items():
            status = history.status(plan.name, id, evidence.digest) if unchanged else "pending"
            steps.append(unrun_step(plan, id, status, _step_notes(step, history.failures[plan.name, id])))
    details += (f"changed since the seal: {each}" for each in dict.fromkeys(evidence.changes()))
    return AuditResult("passed", "As the ledger has it; its MACs were not checked.", details, steps)


def _step_notes(step: Json, failures: int) -> str:
    notes = []
    for word, values in (("covers", step["covers"]), ("after", step["depends_on"])):
        if values:
            notes.append(f"{word} {', '.join(map(str, values))}")
    if failures:
        notes.append(counted(failures, "failed attempt"))
    return "; ".join(notes)


def verify_ledger(evidence: Evidence) -> AuditResult:
    """Report whether the ledger is whole, authenticated, and that of this workspace's plans."""
    evidence.require_key_if_any()
    ledger, documents = evidence.ledger, evidence.workspace.documents
    for name, seal in evidence.history.seals.items():
        plan = documents.get(name)
        if isinstance(plan, dict) and plan.get("task") != seal.plan.contract["task"]:
            task = short(seal.plan.contract["task"])
            raise StoppedError("refused", f"The ledger is whole, but is that of another plan than {name}: {task}")
    if ledger.interruption:
        advice = "Every earlier record is intact, and the next run mends it."
        return AuditResult("undetermined", f"{ledger.path}: {ledger.interruption}. {advice}")
    if not ledger.count:
        return AuditResult("passed", "There is no evidence yet.")
    how = f"authenticated with the key {ledger.key_id}" if ledger.key_id else "with no key, so anyone could rewrite it"
    return AuditResult("passed", f"The ledger is whole: {counted(ledger.count, 'record')}, {how}.")


def doctor(evidence: Evidence) -> AuditResult:
    """Report whether the last audit still proves the workspace, or else the first thing that is missing."""
    problem = check_isolation_problem()
    facts = [f"Checks are not kept from the key: {problem}" if problem else "Checks are kept from the key and ledger."]
    if not (evidence.workspace.documents or evidence.history.seals):
        return AuditResult("passed", "There is no plan here yet; `context-report auditor init` starts one.", facts)
    try:
        plans = evidence.sealed_plans(invalid="refused")
        evidence.require_key()
    except StoppedError as stop:
        return AuditResult("refused", stop.result.summary, [*stop.result.details, *facts])
    missing = missing_tools(plans)
    if missing:
        return AuditResult("refused", "A required tool is not on PATH.", [*missing, *facts])
    if evidence.history.proven != evidence.digest:
        return AuditResult("refused", "It is ready, and no audit has passed on it as it is now; run `audit`.", facts)
    return AuditResult("passed", "The last audit passed, and the workspace has not changed since.", facts)
