"""The three ways to run a plan: an attempt, a preview that counts for nothing, and the audit."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from context_report._util.text import counted
from context_report.plans.audit_statement import audit_statement
from context_report.plans.check_isolation import bench_in, guard_problem, missing_tools
from context_report.plans.checks import Bench
from context_report.plans.evidence import Evidence
from context_report.plans.model import DEFAULT_PLAN, Plan
from context_report.plans.pins import pin_changes, snapshot
from context_report.plans.results import AuditResult, StepResult, StoppedError
from context_report.plans.seal import active_request, require_coverage
from context_report.plans.steps import run_afresh, run_step, unrun
from context_report.statement.digests import Tree


def attempt(evidence: Evidence, ids: Sequence[int], name: str | None, *, force: bool) -> AuditResult:
    evidence.require_key_if_any()
    plans = evidence.sealed_plans(name)
    if ids and len(plans) > 1 and not (plans := [plan for plan in plans if plan.name == DEFAULT_PLAN]):
        raise StoppedError("failed", "There are several plans; say with --plan whose steps these are.")
    if unknown := [str(id) for id in ids if id not in plans[0].steps]:
        raise StoppedError("failed", f"{plans[0].name} has no step {', '.join(unknown)}.")
    before = evidence.tree
    with bench_in(evidence.workspace.path, evidence.ledger.key, plans) as bench:
        steps = [step for plan in plans for step in _attempts(evidence, bench, plan, ids, force=force)]
    altered = _altered(evidence.workspace.path, before) if any(step.checks for step in steps) else []
    notes = [f"warning: the checks changed the workspace, which an audit refuses: {each}" for each in altered]
    return _tally(steps, "Only `audit` proves it.", notes)


def preview(evidence: Evidence) -> AuditResult:
    plans = evidence.sealed_plans() if evidence.history.seals else evidence.workspace.plans()
    with bench_in(evidence.workspace.path, None, plans) as bench:
        steps = [step for plan in plans for step in run_afresh(bench, plan)]
    return _tally(steps, "This was a preview: nothing is recorded or proven.")


def audit(evidence: Evidence) -> AuditResult:
    # 1. The plans are those that were sealed, under the key, and they answer the request.
    plans = evidence.sealed_plans(invalid="refused")
    evidence.require_key()
    require_coverage(active_request(evidence), plans)
    if missing := missing_tools(plans):
        raise StoppedError("refused", "A required tool is not on PATH.", missing)
    # 2. Every check runs afresh, whatever the ledger says of it.
    path, before, seals = evidence.workspace.path, evidence.tree, dict(evidence.history.seals)
    with bench_in(path, evidence.ledger.key, plans) as bench:
        steps = [_recorded(evidence, step, "audit") for plan in plans for step in run_afresh(bench, plan)]
    result = _tally(steps, "")
    # 3. What was checked is what is there: the checks changed neither the work, nor a plan, nor the ledger.
    after = Evidence(path, evidence.ledger.key)
    altered = [*_altered(path, before), *after.changes(files=False)]
    altered += ["a plan was sealed or amended"] * (after.history.seals != seals)
    if altered:
        evidence.ledger.append({"kind": "audited", "result": "REFUSED", "workspace": evidence.digest})
        return AuditResult("refused", "The workspace changed while it was being audited.", altered, steps)
    # 4. The verdict goes into the ledger, and the statement names that record.
    verdict = "PASSED" if result.ok else "FAILED"
    evidence.ledger.append({"kind": "audited", "result": verdict, "workspace": evidence.digest})
    statement = audit_statement(evidence, steps, verdict, guarded=not guard_problem())
    summary = f"PROVEN: {counted(len(steps), 'step')} verified afresh, with authenticated evidence."
    amended = [f"The plan has {counted(n, 'amendment')}." for n in [evidence.history.amendments] if n]
    return replace(result, summary=summary if result.ok else result.summary, details=amended, statement=statement)


def _attempts(evidence: Evidence, bench: Bench, plan: Plan, ids: Sequence[int], *, force: bool) -> Iterator[StepResult]:
    history, needed, statuses = evidence.history, plan.ancestors(ids), dict[int, str]()
    most = history.seals[plan.name].settings["max_attempts"]
    for id, step in plan.steps.items():
        asked, status = id in ids or not ids, history.status(plan.name, id, evidence.digest)
        if not asked and id not in needed:
            continue
        ready = all(statuses[parent] == "verified" for parent in step["depends_on"])
        if status == "verified" and ready and id not in ids:
            result = unrun(plan, id, status, "nothing has changed since")
        elif id not in ids and (status in ("stale", "verified") or (plan.name, id) in history.waiting):
            result = _recorded(evidence, run_step(bench, plan, id, statuses), "recheck")
        elif not asked:
            result = unrun(plan, id, status)
        elif ready and history.failures[plan.name, id] >= most and not force:
            result = unrun(plan, id, "failed", f"not run: its {counted(most, 'attempt')} failed; --force runs it")
        else:
            result = _recorded(evidence, run_step(bench, plan, id, statuses), "run")
            if result.status == "failed":
                result = replace(result, reason=f"attempt {history.failures[plan.name, id]} of {most}")
        statuses[id] = result.status
        yield result


def _recorded(evidence: Evidence, step: StepResult, mode: str) -> StepResult:
    evidence.ledger.append({"kind": "step", "mode": mode, "workspace": evidence.digest, **asdict(step)})
    return step


def _altered(path: Path, before: Tree) -> list[str]:
    then, now = ({entry.path: repr(entry) for entry in tree.entries} for tree in (before, snapshot(path)))
    return list(pin_changes(then, now))


def _tally(steps: Sequence[StepResult], caveat: str, notes: Sequence[str] = ()) -> AuditResult:
    verified = sum(step.status == "verified" for step in steps)
    summary = f"{verified} of {counted(len(steps), 'step')} verified."
    if verified < len(steps):
        return AuditResult("failed", summary, notes, steps)
    return AuditResult("passed", f"{summary} {caveat}", notes, steps)
