"""Reads what a test runner reported: through our pytest plugin, or in JUnit XML."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short

PLUGIN_MODULE = "context_report_witness"  # Seals pin any file of this name (see `pins`), so it cannot change.
RUNS_NO_TEST = frozenset(
    ("--collect-only", "--co", "--setup-only", "--setup-plan", "--fixtures", "--fixtures-per-test", "--markers")
) | {"--version", "-V", "--help", "-h"}
NOT_REPORTED = "pytest exited before it reported"

_JUNIT_OUTCOMES = {"failure": "failed", "error": "error", "skipped": "skipped"}


@dataclass
class RunnerReport:
    """What the test runners that one command started have reported. Paths are relative to the workspace."""

    runner: str
    """`pytest` if our plugin reported, or `junit`."""
    tests: dict[str, str] = field(default_factory=dict)
    """How each test ended: `passed`, `failed` or `skipped`. `error` may stand for a file that could not be loaded."""
    counts: Counter[str] = field(default_factory=Counter)
    skipped_by: dict[str, str] = field(default_factory=dict)
    """The file that raised each skip, or "" if none in the workspace did."""
    expected_failures: set[str] = field(default_factory=set)
    """The tests that count as skipped because they failed as expected."""
    plugins: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    patches: dict[str, str] = field(default_factory=dict)
    """Each function of the runner that was replaced, with the file that holds its replacement."""
    selection: set[str] = field(default_factory=set)
    """The settings by which pytest picked among the tests of a file."""
    unreadable: str = ""
    """Why the report is not whole, if it is not."""

    def problem(self, *, must_pass: bool) -> str:
        """Return why the report does not bear out the command's exit code, or ""."""
        if self.unreadable or not must_pass:
            return self.unreadable
        name = "pytest" if self.runner == "pytest" else "it"
        if self.counts["failed"]:
            return f"{name} exited 0, though a test failed"
        if self.counts["finished"] < self.counts["collected"]:
            return f"{name} exited after {self.counts['finished']} of {self.counts['collected']} tests"
        return "" if self.counts["passed"] else "no test passed: all were skipped, expected to fail or never run"

    def add(self, test: str, outcome: str) -> None:
        """Record how a test ended. One that ran twice has passed if it passed once and never failed."""
        if self.tests.get(test, "skipped") == "skipped" or outcome in ("failed", "error"):
            self.tests[test] = outcome


def install_plugin(scratch: Path, scratch_inside: str, env: Mapping[str, str], **orders: object) -> dict[str, str]:
    """Copy our pytest plugin to the scratch folder, and return the variables that make pytest load it."""
    plugin = scratch / f"{PLUGIN_MODULE}.py"
    plugin.unlink(missing_ok=True)
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), plugin)
    earlier = {name: env.get(name) for name in ("PYTHONPATH", "PYTEST_PLUGINS")}
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (earlier["PYTHONPATH"], scratch_inside))),
        "PYTEST_PLUGINS": ",".join(filter(None, (earlier["PYTEST_PLUGINS"], PLUGIN_MODULE))),
        "CONTEXT_REPORT_WITNESS": json.dumps({**orders, "earlier": earlier}),
    }


def read_plugin_reports(folder: Path) -> RunnerReport | None:
    """Add up the sessions of pytest that reported to a folder. Return None if none was meant to run tests."""
    report, sessions = RunnerReport("pytest"), 0
    for file in sorted(folder.glob("*.json")):
        try:
            session = read_json(file) if file.is_file() and not file.is_symlink() else {}
            if not RUNS_NO_TEST.isdisjoint(session["arguments"]):
                continue
            report.counts.update({name: int(count) for name, count in session["counts"].items()})
            for test, outcome in session["tests"].items():
                report.add(test, str(outcome))
            report.skipped_by.update({test: str(path) for test, path in session["skipped_by"].items()})
            report.expected_failures.update(map(str, session["expected_failures"]))
            report.plugins.update(map(str, session["plugins"]))
            report.modules.update(map(str, session["modules"]))
            report.selection.update(map(str, session["selection"]))
            report.patches.update({name: str(path) for name, path in session["patches"].items()})
        except (InputError, OSError, ValueError, LookupError, TypeError, AttributeError):
            report.unreadable = NOT_REPORTED
        sessions += 1
    return report if sessions else None


def read_junit(files: Iterable[Path]) -> RunnerReport:
    """Add up reports in JUnit XML. A test is named by its `classname` and its `name`."""
    from xml.etree import ElementTree

    report = RunnerReport("junit", unreadable="it wrote no JUnit report")
    for file in files:
        try:
            root = ElementTree.parse(file).getroot()
        except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
            return RunnerReport("junit", unreadable=f"{short(file.name)} is not JUnit XML: {error}")
        report.unreadable = ""
        for case in root.iter("testcase"):
            marks = [outcome for tag, outcome in _JUNIT_OUTCOMES.items() if case.find(tag) is not None]
            outcome = marks[0] if marks else "passed"
            report.add("::".join(filter(None, (case.get("classname"), case.get("name")))), outcome)
            report.counts["failed" if outcome == "error" else outcome] += 1
    return report
