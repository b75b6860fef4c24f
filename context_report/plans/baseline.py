"""Records how a check ended at the seal, and holds a later run of its tests to that record."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from context_report._util.text import short
from context_report.plans.reports import RunnerReport


@dataclass(frozen=True)
class Baseline:
    """How one check ended when its plan was sealed. The fields after `passed` come from its `RunnerReport`."""

    passed: bool
    runner: str = ""
    tests: dict[str, str] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)
    patches: list[str] = field(default_factory=list)
    unshipped: list[str] = field(default_factory=list)
    """The ignored modules that were there. Tests may import these, and others from the same ignored folders."""
    selection: list[str] = field(default_factory=list)

    def after(self, earlier: Self) -> Self:
        """Keep what failed at an earlier seal as failed, so that an amendment does not erase what the work did."""
        failed = {test for test, outcome in self.tests.items() if outcome == "passed" and earlier.was_failing(test)}
        return replace(self, passed=self.passed and earlier.passed, tests=self.tests | dict.fromkeys(failed, "failed"))

    def was_failing(self, test: str) -> bool:
        """Tell whether a test failed at the seal, or lay in a file that could not be loaded."""
        return self.tests.get(test, self.tests.get(test.partition("::")[0])) in ("failed", "error")

    def lost_tests(self, now: Mapping[str, str]) -> Iterator[str]:
        """Yield a line for each sealed test that no longer runs, or that is newly skipped."""
        sealed_cases, cases_now = _cases_run(self.tests), _cases_run(now)
        new = [test for test, outcome in now.items() if test not in self.tests and outcome != "skipped"]
        for test, before in self.tests.items():
            if before == "skipped":
                continue
            if now.get(test) == "skipped":
                yield f"{short(test, 200)} is newly skipped, or expected to fail"
            elif test in now:
                continue
            elif before == "error":
                # JUnit XML does not say which tests belong to a file that could not be loaded.
                if not any(each.startswith(test) or self.runner == "junit" for each in new):
                    yield f"no test of {short(test, 200)} ran"
            elif cases_now[_function(test)] < sealed_cases[_function(test)]:
                yield f"{short(test, 200)} did not run"

    def unmet(self, report: RunnerReport) -> Iterator[str]:
        """Yield a line for each sealed test that did not run and pass."""
        yield from self.lost_tests(report.tests)
        if "error" in self.tests.values():  # The seal could not list that file's tests, so none may be left out.
            for setting in sorted(report.selection.difference(self.selection)):
                yield f"pytest picked its tests by {short(setting)}, and did not at the seal"
        for test in self.tests:
            if report.tests.get(test) in ("failed", "error"):
                yield f"{short(test, 200)} failed"

    def interference(self, report: RunnerReport, is_trusted: Callable[[str], bool]) -> Iterator[str]:
        """Yield a line for each way in which the code under test took a hand in its own verdict."""
        for test, path in report.skipped_by.items():
            if path and not is_trusted(path) and self.tests.get(test) != "skipped":
                yield f"{short(test, 200)} was skipped by {short(path)}, which is not a test"
        for name, path in report.patches.items():
            if name not in self.patches and not is_trusted(path):
                yield f"{short(path) or 'the code under test'} replaced the runner's {short(name)}"


def _function(test: str) -> str:
    return test.partition("[")[0]


def _cases_run(tests: Mapping[str, str]) -> Counter[str]:
    """Count the cases of each test. Their ids may hold a time, a path or a random value, so only the count is held."""
    return Counter(_function(test) for test, outcome in tests.items() if outcome != "skipped")
