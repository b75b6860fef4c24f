"""Runs sealed plans in three ways: as a recorded attempt, as a preview that proves nothing, and as an audit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace

from context_report._util.text import counted, short, some
from context_report.plans.audit_statement import audit_statement
from context_report.plans.check_isolation import check_environment, check_isolation_problem, missing_tools
from context_report.plans.checks import run_afresh, run_step, unrun_step
from context_report.plans.evidence import Evidence
from context_report.plans.held_out_audit import sealed_held_out, with_held_out
from context_report.plans.judge import Judge
from context_report.plans.pins import tree_changes
from context_report.plans.plan import DEFAULT_PLAN, Plan
from context_report.plans.results import AuditResult, StepResult, StoppedError
from context_report.plans.seal import active_request, require_coverage
from context_report.plans.sealed_files import SEAL_VERSION, Seal
from context_report.plans.shipping import work_files
from context_report.plans.workspace_copy import copy_environment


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
    steps: list[StepResult] = []
    with _judges(evidence, plans) as judges:
        for judge in judges:
            steps += _attempt_steps(evidence, judge, ids, force=force)
    notes = []
    if any(step.checks for step in steps):
        for change in _altered(evidence):
            notes.append(f"warning: the checks changed the workspace, which an audit refuses: {change}")
    return _summarize(steps, "Only `audit` proves it.", notes)


def preview(evidence: Evidence) -> AuditResult:
    """Run every check and record nothing. The plans need not be sealed yet."""
    plans = evidence.sealed_plans() if evidence.history.seals else evidence.workspace.plans()
    with _judges(evidence, plans) as judges:
        steps = [step for judge in judges for step in run_afresh(judge, judge.seal.plan)]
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
    path, seals = evidence.workspace.path, dict(evidence.history.seals)
    held_out = sealed_held_out(evidence)
    steps: list[StepResult] = []
    with _judges(evidence, plans) as judges:
        for judge in judges:
            plan = judge.seal.plan
            results: Iterable[StepResult] = run_afresh(judge, plan)
            if plan.name in held_out:
                results = with_held_out(evidence, judge.seal, held_out[plan.name], list(results))
            steps += (_recorded(evidence, step, "audit") for step in results)
    result = _summarize(steps, "")
    # 3. What was checked is what is there: the checks changed neither the work, nor a plan, nor the ledger.
    after = Evidence(path, evidence.ledger.key)
    altered = [*_altered(evidence), *after.changes(files=False)]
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
    details: list[str] = []
    if result.ok:
        summary = f"PROVEN: {counted(len(steps), 'step')} verified afresh, with authenticated evidence."
        details += _progress(steps)
        details += (
            f"{name}: passed with {counted(len(each.tree.entries), 'held-out file')}."
            for name, each in held_out.items()
        )
    if evidence.history.amendments:
        details.append(f"The plan has {counted(evidence.history.amendments, 'amendment')}.")
    return replace(result, summary=summary, details=details, statement=statement)


@contextmanager
def _judges(evidence: Evidence, plans: Sequence[Plan]) -> Iterator[list[Judge]]:
    """Open a judge for each plan. One that is not sealed yet has no baseline to be held to."""
    files, key, seals = evidence.files, evidence.ledger.key, evidence.history.seals
    every_plan = [*plans, *(seal.plan for seal in seals.values())]  # No check may see any plan's held-out folder.
    with ExitStack() as stack:
        environment = stack.enter_context(check_environment(files.path, key, every_plan, ignored=files.ignored))
        judges = []
        for plan in plans:
            seal = seals.get(plan.name) or Seal(plan, {}, {}, SEAL_VERSION)
            added = seal.added_tests(files)
            as_sealed = stack.enter_context(copy_environment(files, key, every_plan, added)) if added else None
            judges.append(Judge(seal, files, environment, as_sealed))
        yield judges


def _progress(steps: Sequence[StepResult]) -> Iterator[str]:
    """Say which checks went from failing to passing since the seal, or that none did."""
    checks = {check.check: check for step in steps for check in step.checks if check.passed_at_seal is not None}
    for check in checks.values():
        if not check.passed_at_seal:
            tests = f": {some([short(test, 100) for test in check.fixed_tests])}" if check.fixed_tests else ""
            yield f"{check.check} went from failing to passing{tests}"
    if checks and all(check.passed_at_seal for check in checks.values()):
        yield "Every check passed at the seal too, so this shows only that they still do."


def _attempt_steps(evidence: Evidence, judge: Judge, ids: Sequence[int], *, force: bool) -> Iterator[StepResult]:
    """Yield a result for each step that was asked for, and for each that those depend on."""
    plan = judge.seal.plan
    ancestors = plan.ancestors(ids)
    statuses: dict[int, str] = {}
    for id in plan.steps:
        if not ids or id in ids or id in ancestors:
            result = _attempt_step(evidence, judge, plan, id, statuses, ids, force=force)
            statuses[id] = result.status
            yield result


def _attempt_step(
    evidence: Evidence,
    judge: Judge,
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
            return _recorded(evidence, run_step(judge, plan, id, statuses), "recheck")
        if ids:
            return unrun_step(plan, id, status)
    limit = history.seals[plan.name].settings["max_attempts"]
    if ready and history.failures[plan.name, id] >= limit and not force:
        return unrun_step(plan, id, "failed", f"not run: its {counted(limit, 'attempt')} failed; --force runs it")
    result = _recorded(evidence, run_step(judge, plan, id, statuses), "run")
    if result.status == "failed":
        return replace(result, reason=f"attempt {history.failures[plan.name, id]} of {limit}")
    return result


def _recorded(evidence: Evidence, step: StepResult, mode: str) -> StepResult:
    evidence.ledger.append({"kind": "step", "mode": mode, "workspace": evidence.digest, **asdict(step)})
    return step


def _altered(evidence: Evidence) -> list[str]:
    """Describe each file of the workspace that differs from what it was before the checks ran."""
    now = work_files(evidence.workspace.path, evidence.ignore_rules)
    changes = tree_changes(evidence.files.tree, now.tree)
    if evidence.ignore_rules is not None:
        changes += (change for seal in evidence.history.seals.values() for change in seal.unshipped_changes(now))
    return changes


def _summarize(steps: Sequence[StepResult], caveat: str, notes: Sequence[str] = ()) -> AuditResult:
    verified = sum(step.status == "verified" for step in steps)
    summary = f"{verified} of {counted(len(steps), 'step')} verified."
    if verified < len(steps):
        return AuditResult("failed", summary, notes, steps)
    return AuditResult("passed", f"{summary} {caveat}", notes, steps)
