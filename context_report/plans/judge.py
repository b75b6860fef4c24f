"""Runs the checks of a plan by the rules of its seal: watches their test runners, and holds them to the baseline."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from context_report._util.text import short
from context_report.plans.added_tests import is_test_file
from context_report.plans.baseline import Baseline
from context_report.plans.checks import CheckEnvironment, is_command, run_check, run_command, run_with_plugin
from context_report.plans.plan import Json, command_words, runs_pytest
from context_report.plans.reports import NOT_REPORTED, PLUGIN_MODULE, RUNS_NO_TEST, RunnerReport, read_junit
from context_report.plans.results import CheckResult
from context_report.plans.sealed_files import Seal
from context_report.plans.shipping import WorkFiles
from context_report.statement.digests import is_within

_NO_BASELINE = Baseline(passed=False)


@dataclass(frozen=True)
class Judge:
    """Runs the checks of one sealed plan in a workspace."""

    seal: Seal
    files: WorkFiles
    environment: CheckEnvironment
    as_sealed: CheckEnvironment | None = None
    """A copy without the tests that were added since the seal, if any were."""
    held_out_files: Sequence[str] = ()
    tests_run: set[str] = field(default_factory=set)
    """Every test that has passed so far in `environment`."""

    def __call__(self, check: Json) -> CheckResult:
        """Run a check: first without any added tests, so that they cannot help the sealed ones, and then with them."""
        if self.seal.version == 1:
            return run_check(self.environment, check)
        baseline = self.seal.baseline(check)
        if not is_command(check):
            result = self._check_file(check)
        else:
            result = self._failure_as_sealed(check, baseline) or self._run(check, baseline or _NO_BASELINE)
        output = "" if result.passed else result.output
        return replace(result, output=output, passed_at_seal=baseline.passed if baseline else None)

    def take_baseline(self, check: Json) -> tuple[Baseline, CheckResult]:
        """Run a check for the seal, and return how it and its tests ended."""
        if not is_command(check):
            result = self._check_file(check)
            return Baseline(result.passed), result
        result, report = self._watch(self.environment, check, sealing=True)
        if report is None:
            return Baseline(result.passed), result
        result = result.failing(report.problem(must_pass=_must_pass(check)))
        unshipped = report.modules.difference(entry.path for entry in self.files.tree.entries)
        unshipped.update(name for name in self.files.ignored if name.endswith(".py"))
        recorded = (report.tests, sorted(report.plugins), sorted(report.patches), sorted(unshipped))
        return Baseline(result.passed, report.runner, *recorded, sorted(report.selection)), result

    def _check_file(self, check: Json) -> CheckResult:
        """Read the file in the workspace itself, as a copy lacks the ignored folders."""
        return run_check(replace(self.environment, workspace=self.files.path), check)

    def _run(self, check: Json, baseline: Baseline) -> CheckResult:
        result, report = self._watch(self.environment, check)
        if report is None:
            return result.failing("pytest ran at the seal, and did not report now" if baseline.runner else "")
        result = result.failing(report.problem(must_pass=_must_pass(check)))
        if not (result.passed and _must_pass(check)):
            return result
        result = result.failing(_first_of([*baseline.unmet(report), *self._interference(baseline, report)]))
        passed = [test for test, outcome in report.tests.items() if outcome == "passed"]
        self.tests_run.update(passed)
        return replace(result, fixed_tests=[test for test in passed if result.passed and baseline.was_failing(test)])

    def _failure_as_sealed(self, check: Json, baseline: Baseline | None) -> CheckResult | None:
        """Return a failed result if the check needs the added tests to pass.

        If tests were recorded, only they count here: a floor on coverage may well need the added ones.
        """
        if not (self.as_sealed and baseline) or (baseline.runner and not baseline.tests):
            return None
        result, report = self._watch(self.as_sealed, check)
        reason = result.reason
        if baseline.tests and report and _must_pass(check):
            reason = report.unreadable or _first_of([*baseline.unmet(report), *self._interference(baseline, report)])
        elif baseline.tests and not report:
            reason = reason or NOT_REPORTED
        return replace(result, passed=False, reason=f"without the added tests, {reason}") if reason else None

    def _interference(self, baseline: Baseline, report: RunnerReport) -> Iterator[str]:
        """Yield each way in which code that nobody approved, or that would not ship, took part in the verdict."""
        yield from baseline.interference(report, self._is_trusted)
        if baseline.runner and self.seal.plan.contract["protected"]:
            for path in sorted(report.plugins.difference(baseline.plugins, self.seal.pins, self.held_out_files)):
                if not is_test_file(path):
                    yield f"{short(path)} acted as a plugin of pytest, and did not at the seal"
        if baseline.runner:
            allowed = set(map(self.files.ignored_part, baseline.unshipped))
            for path in sorted(report.modules):
                part = self.files.ignored_part(path)
                if part and part not in allowed and path.endswith((".py", ".pyc")):
                    yield f"the tests imported {short(path)}, which git would not ship"

    def _is_trusted(self, path: str) -> bool:
        """Tell whether a file is part of the tests, and not of the work that they judge."""
        if path in self.seal.pins or path in self.held_out_files or is_test_file(path):
            return True
        return not self.seal.plan.contract["protected"] and Path(path).name == "conftest.py"

    def _watch(
        self, environment: CheckEnvironment, check: Json, *, sealing: bool = False
    ) -> tuple[CheckResult, RunnerReport | None]:
        """Run a command, and return its result by its exit code, with the report of any test runner that it started."""
        if "junit" in check:
            return self._watch_junit(environment, check)
        result, report = run_with_plugin(environment, check, sealing=sealing)
        if report is None and f"No module named '{PLUGIN_MODULE}'" in result.output:
            # The wrapper replaced PYTHONPATH, so pytest could not import our plugin. It can still write JUnit XML.
            file = environment.scratch / "junit.xml"
            file.unlink(missing_ok=True)
            option = shlex.quote(f"--junitxml={environment.scratch_inside}/{file.name}")
            options = f"{environment.env.get('PYTEST_ADDOPTS', '')} {option}"
            result = run_command(environment, check, {"PYTEST_ADDOPTS": options})
            return result, read_junit([file] if file.is_file() else [])
        if report is None and runs_pytest(check) and RUNS_NO_TEST.isdisjoint(command_words(check)):
            result = result.failing(NOT_REPORTED)
        return result, report

    def _watch_junit(self, environment: CheckEnvironment, check: Json) -> tuple[CheckResult, RunnerReport]:
        """Read only the reports that this run wrote, and then delete those that were not there before."""
        roots = {environment.workspace, self.files.path}  # A copy shares the workspace's ignored folders.
        before = _written_at(roots, check["junit"])
        result = run_command(environment, check, {})
        fresh = [file for file, time in _written_at(roots, check["junit"]).items() if before.get(file) != time]
        report = read_junit(fresh)
        for file in set(fresh).difference(before):
            file.unlink()
        return result, report


def _written_at(roots: set[Path], pattern: str) -> Mapping[Path, int]:
    files = {file.resolve() for root in roots for file in root.glob(pattern) if file.is_file()}
    return {file: file.stat().st_ctime_ns for file in sorted(files) if any(is_within(file, root) for root in roots)}


def _must_pass(check: Json) -> bool:
    return bool(check.get("expect_exit", 0) == 0)


def _first_of(problems: Sequence[str]) -> str:
    more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
    return f"{problems[0]}{more}" if problems else ""
