"""Runs a plan's steps in the order of their dependencies, and judges each of their checks."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.plans.plan import Json, Plan, checks_of, command_words, describe, runs_pytest
from context_report.plans.results import CheckResult, StepResult
from context_report.sandbox import Command, Run, Sandbox
from context_report.statement.digests import is_within

_TIMEOUT, _MAX_BYTES = 300, 2_000_000
_KEPT_OUTPUT = 2000
_PLUGIN_MODULE = "context_report_witness"  # Seals pin any file of this name (see `pins`), so it cannot change.
_RUNS_NO_TEST = frozenset(
    ("--collect-only", "--co", "--setup-only", "--setup-plan", "--fixtures", "--fixtures-per-test", "--markers")
) | {"--version", "-V", "--help", "-h"}


@dataclass(frozen=True)
class CheckEnvironment:
    """The sandbox in which checks run, with a workspace and an empty scratch folder.

    Each folder is given twice: as we see it, and as a command inside `box` sees it.
    """

    box: Sandbox
    workspace: Path
    workspace_inside: str
    scratch: Path
    scratch_inside: str
    env: Mapping[str, str]
    """The environment variables that every command in `box` gets."""
    python: str = sys.executable
    """The interpreter of a pytest check."""
    path_first: str | None = None
    """A folder to put first on each check's PATH."""


def run_check(environment: CheckEnvironment, check: Json) -> CheckResult:
    """Run one check. A check that starts pytest must also pass by our plugin's own count of the tests."""
    if check["type"] in ("file_exists", "regex"):
        reason = _file_problem(environment.workspace, check)
        return CheckResult(describe(check), not reason, reason)
    argv = command_words(check)
    if check["type"] == "pytest":
        argv = [environment.python, "-m", "pytest", *argv]
    report = None
    variables: dict[str, str] = {}
    if runs_pytest(check) and _RUNS_NO_TEST.isdisjoint(argv):
        report = f"{os.urandom(8).hex()}.json"
        variables = install_plugin(environment, report)
    command = Command(
        tuple(argv),
        environment.workspace_inside,
        variables,
        timeout=check.get("timeout", _TIMEOUT),
        path_first=environment.path_first,
        merged_bytes=int(check.get("max_output_bytes", _MAX_BYTES)),
    )
    run = environment.box.run(command)
    reason = _command_problem(check, command, run)
    if report and not reason:
        reason = _pytest_problem(environment.scratch / report, must_pass=run.exit_code == 0)
    output = (run.stdout + run.stderr)[-_KEPT_OUTPUT:] if reason else ""
    return CheckResult(describe(check), not reason, reason, round(run.elapsed_ms, 1), output)


def delete_bytecode(workspace: Path) -> None:
    """Delete the workspace's cached bytecode, except that of installed packages.

    Python trusts a cached module whose time and size fit, so a stale or planted one would run in place of its source.
    """
    for folder, names, files in os.walk(workspace):
        if "pyvenv.cfg" in files and Path(folder, "bin/python").is_symlink():
            names[:] = [name for name in names if name not in ("lib", "lib64") or folder == str(workspace)]
        if "__pycache__" in names:
            cache = Path(folder, "__pycache__")
            for path in [cache] if cache.is_symlink() else cache.glob("*.pyc"):
                if path.is_symlink() or not path.is_dir():
                    path.unlink(missing_ok=True)
        names[:] = [name for name in names if name not in (".git", "node_modules", "__pycache__")]


def _file_problem(workspace: Path, check: Json) -> str:
    path, most = workspace / check["path"], int(check.get("max_bytes", _MAX_BYTES))
    if not is_within(path, workspace):
        return "it leads outside the workspace"
    if not os.path.isfile(path):
        return "it is not a regular file" if os.path.lexists(path) else "there is no such file"
    if check["type"] == "file_exists":
        return ""
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            text = file.read(most + 1)
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
    if len(text) > most:
        return f"it is longer than max_bytes, {most:,}"
    return "" if re.search(check["pattern"], text) else "there is no match"


def _command_problem(check: Json, command: Command, run: Run) -> str:
    if run.stopped == "timeout":
        return f"it was killed after {command.timeout:g} s"
    if run.stopped:
        return f"it was killed for passing the {run.stopped} limit"
    if run.stderr:  # The command's own stderr is merged into stdout, so this is the sandbox's.
        return "it could not be started"
    expected = check.get("expect_exit", 0)
    if run.exit_code != expected:
        return f"it exited {run.exit_code}, not {expected}"
    if not re.search(check.get("output_regex", ""), run.stdout):
        return "its output does not match output_regex"
    return ""


def install_plugin(environment: CheckEnvironment, report: str) -> dict[str, str]:
    """Copy our pytest plugin to the scratch folder, and return the variables that make pytest load it."""
    plugin = environment.scratch / f"{_PLUGIN_MODULE}.py"
    plugin.unlink(missing_ok=True)
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), plugin)
    earlier = {name: environment.env.get(name) for name in ("PYTHONPATH", "PYTEST_PLUGINS")}
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (earlier["PYTHONPATH"], environment.scratch_inside))),
        "PYTEST_PLUGINS": ",".join(filter(None, (earlier["PYTEST_PLUGINS"], _PLUGIN_MODULE))),
        "CONTEXT_REPORT_WITNESS": json.dumps([f"{environment.scratch_inside}/{report}", earlier]),
    }


def _pytest_problem(report: Path, *, must_pass: bool) -> str:
    """Return why the plugin's report does not bear out pytest's exit code, or ""."""
    try:
        counts = read_json(report) if report.is_file() else {}
        passed, failed, finished, collected = (int(counts[k]) for k in ("passed", "failed", "finished", "collected"))
    except (InputError, OSError, ValueError, LookupError, TypeError):
        return "pytest exited before it reported"
    if not must_pass:
        return ""
    if failed:
        return "pytest exited 0, though a test failed"
    if finished < collected:
        return f"pytest exited after {finished} of {collected} tests"
    return "" if passed else "no test passed: all were skipped, expected to fail or never run"


def unrun_step(plan: Plan, id: int, status: str, reason: str = "") -> StepResult:
    """Return the result of a step whose checks were not run."""
    return StepResult(plan.name, id, plan.steps[id]["title"], status, reason)


def run_step(environment: CheckEnvironment, plan: Plan, id: int, statuses: Mapping[int, str]) -> StepResult:
    """Run all of a step's checks, even after one has failed. `statuses` are those of the steps before it.

    The step is blocked if one that it depends on is not verified, or an output that it requires no longer holds.
    """
    step = plan.steps[id]
    checks: list[CheckResult] = []
    for parent in step["depends_on"]:
        if statuses.get(parent) != "verified":
            return unrun_step(plan, id, "blocked", f"step {parent} is not verified")
    for need in step["requires_outputs"]:
        output = next(each for each in plan.steps[need["step"]]["outputs"] if each["name"] == need["name"])
        checks += (run_check(environment, check) for check in output["verify"])
        if not all(check.passed for check in checks):
            reason = f"the output {short(need['name'])} of step {need['step']} no longer holds"
            return StepResult(plan.name, id, step["title"], "blocked", reason, checks)
    checks += (run_check(environment, check) for check in checks_of(step))
    status = "verified" if all(check.passed for check in checks) else "failed"
    return StepResult(plan.name, id, step["title"], status, checks=checks)


def run_afresh(environment: CheckEnvironment, plan: Plan) -> Iterator[StepResult]:
    """Run every step of a plan, whatever the ledger says of it."""
    statuses: dict[int, str] = {}
    for id in plan.steps:
        result = run_step(environment, plan, id, statuses)
        statuses[id] = result.status
        yield result
