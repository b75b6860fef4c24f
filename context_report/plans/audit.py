"""Runs sealed plans in three ways: as a recorded attempt, as a preview that proves nothing, and as an audit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from context_report._util.text import counted
from context_report.plans.audit_statement import audit_statement
from context_report.plans.check_isolation import check_environment, check_isolation_problem, missing_tools
from context_report.plans.checks import CheckEnvironment, run_afresh, run_step, unrun_step
from context_report.plans.evidence import Evidence
from context_report.plans.pins import pin_changes, snapshot
from context_report.plans.plan import DEFAULT_PLAN, Plan
from context_report.plans.results import AuditResult, StepResult, StoppedError
from context_report.plans.seal import active_request, require_coverage
from context_report.statement.digests import Tree


def attempt(evidence: Evidence, ids: Sequence[int], name: str | None, *, force: bool) -> AuditResult:
    """Run the steps with these ids, or else all that are not verified, and record each result in the ledger."""
    evidence.require_key_if_any()
    plans = evidence.sealed_plans(name)
    if ids and len(plans) > 1:
        plans = [plan for plan in plans if plan.name == DEFAULT_PLAN]
        if not plans:
            raise StoppedError("failed", "There are several plans; say with --plan whose steps these are.")
    unknown = [str(id) for id in ids if id not in plans[0].steps]
    if unknown:
        raise StoppedError("failed", f"{plans[0].name} has no step {', '.join(unknown)}.")
    before = evidence.tree
    steps: list[StepResult] = []
    with check_environment(evidence.workspace.path, evidence.ledger.key, plans) as environment:
        for plan in plans:
            steps += _attempt_steps(evidence, environment, plan, ids, force=force)
    notes = []
    if any(step.checks for step in steps):
        for change in _altered(evidence.workspace.path, before):
            notes.append(f"warning: the checks changed the workspace, which an audit refuses: {change}")
    return _summarize(steps, "Only `audit` proves it.", notes)


def preview(evidence: Evidence) -> AuditResult:
    """Run every check and record nothing. The plans need not be sealed yet."""
    plans = evidence.sealed_plans() if evidence.history.seals else evidence.workspace.plans()
    with check_environment(evidence.workspace.path, None, plans) as environment:
        steps = [step for plan in plans for step in run_afresh(environment, plan)]
    return _summarize(steps, "This was a preview: nothing is recorded or proven.")


def audit(evidence: Evidence) -> AuditResult:
    """Run every check of every plan afresh, record the verdict under the key, and build the audit's statement."""
    # 1. The plans are those that were sealed, under the key, and they answer the request.
    plans = evidence.sealed_plans(invalid="refused")
    evidence.require_key()
    require_coverage(active_request(evidence), plans)
    missing = missing_tools(plans)
    if missing:
        raise StoppedError("refused", "A required tool is not on PATH.", missing)
    # 2. Every check runs afresh, whatever the ledger says of it.
    path, before, seals = evidence.workspace.path, evidence.tree, dict(evidence.history.seals)
    with check_environment(path, evidence.ledger.key, plans) as environment:
        steps = [_recorded(evidence, step, "audit") for plan in plans for step in run_afresh(environment, plan)]
    result = _summarize(steps, "")
    # 3. What was checked is what is there: the checks changed neither the work, nor a plan, nor the ledger.
    after = Evidence(path, evidence.ledger.key)
    altered = [*_altered(path, before), *after.changes(files=False)]
    if after.history.seals != seals:
        altered.append("a plan was sealed or amended")
    if altered:
        evidence.ledger.append({"kind": "audited", "result": "REFUSED", "workspace": evidence.digest})
        return AuditResult("refused", "The workspace changed while it was being audited.", altered, steps)
    # 4. The verdict goes into the ledger, and the statement names that record.
    verdict = "PASSED" if result.ok else "FAILED"
    evidence.ledger.append({"kind": "audited", "result": verdict, "workspace": evidence.digest})
    statement = audit_statement(evidence, steps, verdict, guarded=not check_isolation_problem())
    summary = result.summary
    if result.ok:
        summary = f"PROVEN: {counted(len(steps), 'step')} verified afresh, with authenticated evidence."
    details = []
    if evidence.history.amendments:
        details.append(f"The plan has {counted(evidence.history.amendments, 'amendment')}.")
    return replace(result, summary=summary, details=details, statement=statement)


def _attempt_steps(
    evidence: Evidence, environment: CheckEnvironment, plan: Plan, ids: Sequence[int], *, force: bool
) -> Iterator[StepResult]:
    """Yield a result for each step that was asked for, and for each that those depend on."""
    ancestors = plan.ancestors(ids)
    statuses: dict[int, str] = {}
    for id in plan.steps:
        if not ids or id in ids or id in ancestors:
            result = _attempt_step(evidence, environment, plan, id, statuses, ids, force=force)
            statuses[id] = result.status
            yield result


def _attempt_step(
    evidence: Evidence,
    environment: CheckEnvironment,
    plan: Plan,
    id: int,
    statuses: Mapping[int, str],
    ids: Sequence[int],
    *,
    force: bool,
) -> StepResult:
    """Skip, recheck or attempt one step. A recheck of a step that was verified before uses up no attempt."""
    history = evidence.history
    status = history.status(plan.name, id, evidence.digest)
    ready = all(statuses[parent] == "verified" for parent in plan.steps[id]["depends_on"])
    if id not in ids:
        if status == "verified" and ready:
            return unrun_step(plan, id, status, "nothing has changed since")
        if status in ("stale", "verified") or (plan.name, id) in history.waiting:
            return _recorded(evidence, run_step(environment, plan, id, statuses), "recheck")
        if ids:
            return unrun_step(plan, id, status)
    limit = history.seals[plan.name].settings["max_attempts"]
    if ready and history.failures[plan.name, id] >= limit and not force:
        return unrun_step(plan, id, "failed", f"not run: its {counted(limit, 'attempt')} failed; --force runs it")
    result = _recorded(evidence, run_step(environment, plan, id, statuses), "run")
    if result.status == "failed":
        return replace(result, reason=f"attempt {history.failures[plan.name, id]} of {limit}")
    return result


def _recorded(evidence: Evidence, step: StepResult, mode: str) -> StepResult:
    evidence.ledger.append({"kind": "step", "mode": mode, "workspace": evidence.digest, **asdict(step)})
    return step


def _altered(path: Path, before: Tree) -> list[str]:
    """Describe each file of the workspace that differs from an earlier snapshot."""
    then = {entry.path: repr(entry) for entry in before.entries}
    now = {entry.path: repr(entry) for entry in snapshot(path).entries}
    return list(pin_changes(then, now))


def _summarize(steps: Sequence[StepResult], caveat: str, notes: Sequence[str] = ()) -> AuditResult:
    verified = sum(step.status == "verified" for step in steps)
    summary = f"{verified} of {counted(len(steps), 'step')} verified."
    if verified < len(steps):
        return AuditResult("failed", summary, notes, steps)
    return AuditResult("passed", f"{summary} {caveat}", notes, steps)
