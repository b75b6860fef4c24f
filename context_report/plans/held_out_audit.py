"""Runs a plan's checks once more at the audit, on a copy of the workspace with the held-out folder laid over it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from context_report.plans.added_tests import is_test_file
from context_report.plans.checks import is_command
from context_report.plans.evidence import Evidence
from context_report.plans.held_out import HeldOut, read_held_out
from context_report.plans.judge import Judge
from context_report.plans.plan import Json, checks_of
from context_report.plans.results import CheckResult, StepResult, StoppedError
from context_report.plans.sealed_files import Seal
from context_report.plans.workspace_copy import copy_environment


def sealed_held_out(evidence: Evidence) -> dict[str, HeldOut]:
    """Return the held-out folder of each plan that has one. Refuse if one is not as it was sealed."""
    folders = {}
    for name, seal in evidence.history.seals.items():
        folder = read_held_out(seal.plan, evidence.files.path) if seal.held_out else None
        if folder and folder.summary() != seal.held_out:
            advice = "Put it back, or approve it with `plan amend`."
            raise StoppedError("refused", f"The held-out folder of {name} has changed since the seal. {advice}")
        if folder:
            folders[name] = folder
    return folders


def with_held_out(evidence: Evidence, seal: Seal, held_out: HeldOut, steps: Sequence[StepResult]) -> list[StepResult]:
    """Add the held-out results to those of a plan's steps, if these are all verified."""
    if any(step.status != "verified" for step in steps):
        return list(steps)
    names = [entry.path for entry in held_out.tree.entries]
    plans = [each.plan for each in evidence.history.seals.values()]
    added = seal.added_tests(evidence.files)
    results = []
    with copy_environment(evidence.files, evidence.ledger.key, plans, added, held_out) as environment:
        judge = Judge(_without_tests_of(seal, names), evidence.files, environment, held_out_files=names)
        for step in steps:
            commands = filter(is_command, checks_of(seal.plan.steps[step.id]))
            results.append(_extended(step, [_run_unseen(judge, check) for check in commands]))
    if all(step.status == "verified" for step in results):
        results[-1] = _extended(results[-1], list(_files_not_run(judge, names)))
    return results


def _without_tests_of(seal: Seal, files: Sequence[str]) -> Seal:
    """Drop from the baselines the tests of the files that the held-out folder replaces."""
    baselines = {}
    for digest, baseline in seal.baselines.items():
        tests = {test: each for test, each in baseline.tests.items() if not any(_is_of(test, name) for name in files)}
        baselines[digest] = replace(baseline, tests=tests)
    return replace(seal, baselines=baselines)


def _run_unseen(judge: Judge, check: Json) -> CheckResult:
    """Run a check, and keep neither its output nor a test's name, since the agent can read the ledger."""
    result = judge(check)
    reason = "" if result.passed else "it fails with the held-out files; its output is not kept"
    return CheckResult(f"held out: {result.check}", result.passed, reason, result.elapsed_ms)


def _files_not_run(judge: Judge, files: Sequence[str]) -> Iterator[CheckResult]:
    """Yield a failure if the runner named its tests, and none that passed is of some held-out Python test file."""
    tests = [name for name in files if is_test_file(name) and name.endswith(".py")]
    unrun = [name for name in tests if not any(_is_of(test, name) for test in judge.tests_run)]
    if judge.tests_run and unrun:
        yield CheckResult("held out", False, f"no test passed in {len(unrun)} of its {len(tests)} test files")


def _is_of(test: str, file: str) -> bool:
    """Tell whether a test is of a file. pytest names the file by a path, and JUnit XML by a dotted name."""
    place = test.partition("::")[0]
    if place.endswith(".py"):
        return f"/{file}".endswith(f"/{place}")
    return PurePosixPath(file).stem in place.split(".")


def _extended(step: StepResult, checks: Sequence[CheckResult]) -> StepResult:
    status = step.status if all(check.passed for check in checks) else "failed"
    return replace(step, status=status, checks=[*step.checks, *checks])
