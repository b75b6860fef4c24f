"""Runs an oracle's checks in its sandbox, and tells a check that failed from one that could not be run."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from context_report._util.text import counted, short, some
from context_report.campaigns.environment import Environment
from context_report.campaigns.pinned_tasks import ListedTests
from context_report.clients.home_layout import CHECKOUT
from context_report.plans.checks import CheckEnvironment, prepare_plugin, run_afresh, run_check
from context_report.plans.plan import Json, Plan, command_words, pytest_arguments
from context_report.plans.reports import read_plugin_reports
from context_report.sandbox import Command

_SECONDS_TO_START = 60
_OUTPUT_BYTES = 32 << 20
# An error in one file must not keep the others from running, and no setting of the project's may end the run early.
_PYTEST_OPTIONS = ("-q", "--tb=short", "--continue-on-collection-errors", "--maxfail=0", f"--rootdir={CHECKOUT}")
_ERROR_LINE = re.compile(r"^(?:E +(?=[\w.]+: )|ERROR: |\S+: error: )(\S.*)", re.MULTILINE)


@dataclass(frozen=True)
class OracleRun:
    """What an oracle's checks gave. `passed` is None if they could not be run, whatever the work was."""

    passed: bool | None
    reason: str = ""
    output: str = ""
    """The end of what the failed checks printed."""
    tests: Mapping[str, bool] = field(default_factory=dict)
    """For listed tests, whether each test that ran has passed."""


def run_plan(place: CheckEnvironment, environment: Environment, plan: Plan) -> OracleRun:
    """Run every step of a plan."""
    missing = [tool for tool in plan.contract["required_tools"] if not environment.finds(tool, place.box)]
    if missing:
        return OracleRun(None, f"the oracle needs {', '.join(missing)}")
    steps = list(run_afresh(partial(run_check, place), plan))
    if all(step.status == "verified" for step in steps):
        return OracleRun(True)
    for check in plan.checks():
        problem = _start_problem(place, environment, check)
        if problem:
            return OracleRun(None, problem)
    failed = [check for step in steps for check in step.checks if not check.passed]
    reason = "; ".join(f"{check.check}: {check.reason}" for check in failed)
    return OracleRun(False, short(reason, 300), "\n".join(check.output for check in failed))


def run_tests(place: CheckEnvironment, tests: ListedTests) -> OracleRun:
    """Run the files that hold the listed tests. Each listed test must pass, and the others do not count."""
    files = [f"./{file}" for file in tests.files if os.path.isfile(place.workspace / file)]
    if not files:
        return OracleRun(False, f"the tests' files are not there: {short(some(tests.files, 2), 200)}")
    argv = (place.python, "-m", "pytest", *_PYTEST_OPTIONS, *files)
    env, reports = prepare_plugin(place)
    run = place.box.run(
        Command(argv, CHECKOUT, env, timeout=tests.seconds, path_first=place.path_first, merged_bytes=_OUTPUT_BYTES)
    )
    outcomes = _read_outcomes(reports)
    if outcomes is None:
        problem = _pytest_problem(place, argv[:3])
        if problem:
            return OracleRun(None, problem)
    unmet = not_passed([*tests.fail_to_pass, *tests.pass_to_pass], outcomes or {})
    if not unmet:
        return OracleRun(True, tests=outcomes or {})
    errors = _ERROR_LINE.findall(run.stdout)
    cause = f"pytest passed its {run.stopped} limit" if run.stopped else "".join(errors[:1])
    reason = f"{counted(len(unmet), 'test')} did not pass: {short(some(unmet, 2), 200)}"
    return OracleRun(False, f"{reason} ({short(cause, 120)})" if cause else reason, run.stdout[-2000:], outcomes or {})


def not_passed(listed: Sequence[str], outcomes: Mapping[str, bool]) -> list[str]:
    """Return the listed tests that failed, were skipped or never ran.

    SWE-bench cuts a test's name at its first space, so such a name stands for all the tests that it was cut from.
    """
    by_start: dict[str, bool] = {}
    for test, passed in outcomes.items():
        start = test.partition(" ")[0]
        by_start[start] = passed and by_start.get(start, True)
    return [test for test in listed if not outcomes.get(test, by_start.get(test))]


def _read_outcomes(reports: Path) -> dict[str, bool] | None:
    """Return whether each test passed or failed as expected, or None if our plugin wrote nothing that can be read."""
    report = read_plugin_reports(reports)
    if report is None or report.unreadable:
        return None
    outcomes = {test: outcome for test, outcome in report.tests.items() if "::" in test}
    return {
        test: outcome == "passed" or (outcome == "skipped" and test in report.expected_failures)
        for test, outcome in outcomes.items()
    }


def _start_problem(place: CheckEnvironment, environment: Environment, check: Json) -> str:
    """Return why a check cannot start on any work, or "". A program within the checkout is part of the work."""
    if check["type"] == "pytest":
        return _pytest_problem(place, (place.python, "-m", "pytest"))
    if check["type"] not in ("run", "exec"):
        return ""
    words = command_words(check)
    program = words[0]
    if program.startswith(CHECKOUT) or ("/" in program and not program.startswith("/")):
        return ""
    if not environment.finds(program, place.box):
        return f"the oracle needs {short(program)}"
    arguments = pytest_arguments(check)
    return "" if arguments is None else _pytest_problem(place, words[: len(words) - len(arguments)])


def _pytest_problem(place: CheckEnvironment, launcher: Sequence[str]) -> str:
    """Return why pytest does not start, or "". It is tried away from the checkout, so the work has no part in it."""
    command = Command((*launcher, "--version"), "/", timeout=_SECONDS_TO_START, path_first=place.path_first)
    run = place.box.run(command)
    if run.exit_code == 0:
        return ""
    said = (run.stderr or run.stdout).strip().rpartition("\n")[2]
    return f"the oracle cannot start pytest: {short(said or 'it gave no answer', 200)}"
