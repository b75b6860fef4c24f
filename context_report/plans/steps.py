"""Running steps, in the order of their dependencies."""

from collections.abc import Iterator, Mapping

from context_report._util.text import short
from context_report.plans.checks import Bench, run_check
from context_report.plans.model import Plan, checks_of
from context_report.plans.results import CheckResult, StepResult


def unrun(plan: Plan, id: int, status: str, reason: str = "") -> StepResult:
    return StepResult(plan.name, id, plan.steps[id]["title"], status, reason)


def run_step(bench: Bench, plan: Plan, id: int, statuses: Mapping[int, str]) -> StepResult:
    """`statuses` are those of the steps before it. All its checks run, even after one has failed."""
    step, checks = plan.steps[id], list[CheckResult]()
    for parent in step["depends_on"]:
        if statuses.get(parent) != "verified":
            return unrun(plan, id, "blocked", f"step {parent} is not verified")
    for need in step["requires_outputs"]:
        output = next(each for each in plan.steps[need["step"]]["outputs"] if each["name"] == need["name"])
        checks += (run_check(bench, check) for check in output["verify"])
        if not all(check.passed for check in checks):
            reason = f"the output {short(need['name'])} of step {need['step']} no longer holds"
            return StepResult(plan.name, id, step["title"], "blocked", reason, checks)
    checks += (run_check(bench, check) for check in checks_of(step))
    status = "verified" if all(check.passed for check in checks) else "failed"
    return StepResult(plan.name, id, step["title"], status, checks=checks)


def run_afresh(bench: Bench, plan: Plan) -> Iterator[StepResult]:
    statuses: dict[int, str] = {}
    for id in plan.steps:
        result = run_step(bench, plan, id, statuses)
        statuses[id] = result.status
        yield result
