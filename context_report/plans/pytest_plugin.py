"""A pytest plugin that writes down how many tests passed, failed and finished, and which of them passed.

It is copied to where a check's own Python finds it, so it imports nothing of ours.
"""

import json
import os
from typing import Any

# Put back what was changed to load this, so that a pytest which a test starts is not taken for this one.
_REPORT, _EARLIER = json.loads(os.environ.pop("CONTEXT_REPORT_WITNESS", '["", {}]'))
for _name, _value in _EARLIER.items():
    os.environ.pop(_name, None)
    if _value is not None:
        os.environ[_name] = _value

_counts = {"passed": 0, "failed": 0, "finished": 0}
_tests: "dict[str, bool]" = {}


def pytest_runtest_logreport(report: Any) -> None:
    """Count one phase of one test."""
    _counts["passed"] += report.passed and report.when == "call"
    _counts["failed"] += report.failed
    _counts["finished"] += report.when == "teardown"
    if report.when == "call" or not report.passed:
        # A failure in a test's teardown or in a subtest stands. One that was expected is no failure.
        passed = report.passed or (report.skipped and hasattr(report, "wasxfail"))
        _tests[report.nodeid] = passed and _tests.get(report.nodeid, True)


def pytest_collectreport(report: Any) -> None:
    """Count a file that could not be collected as a failure."""
    _counts["failed"] += report.failed


def pytest_sessionfinish(session: Any) -> None:
    """Write the counts to the file that the check named."""
    if _REPORT:
        with open(_REPORT, "w", encoding="utf-8") as file:
            json.dump({**_counts, "collected": session.testscollected, "tests": _tests}, file)
