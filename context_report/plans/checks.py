"""Runs a plan's steps in the order of their dependencies, and judges each of their checks."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from context_report._util.text import short
from context_report.plans.plan import Json, Plan, checks_of, command_words, describe, runs_pytest
from context_report.plans.reports import NOT_REPORTED, RUNS_NO_TEST, RunnerReport, install_plugin, read_plugin_reports
from context_report.plans.results import CheckResult, StepResult
from context_report.sandbox import Command, Run, Sandbox
from context_report.statement.digests import is_within

_TIMEOUT, _MAX_BYTES = 300, 2_000_000
_KEPT_OUTPUT = 2000

CheckRunner = Callable[[Json], CheckResult]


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


def is_command(check: Json) -> bool:
    """Tell whether a check runs something, and does not only read a file."""
    return check["type"] not in ("file_exists", "regex")


def run_check(environment: CheckEnvironment, check: Json) -> CheckResult:
    """Run one check with no baseline. One that starts pytest itself must also pass by our plugin's count."""
    if not is_command(check):
        reason = _file_problem(environment.workspace, check)
        return CheckResult(describe(check), not reason, reason)
    if runs_pytest(check) and RUNS_NO_TEST.isdisjoint(command_words(check)):
        result, report = run_with_plugin(environment, check)
        result = result.failing(report.problem(must_pass=not check.get("expect_exit")) if report else NOT_REPORTED)
    else:
        result = run_command(environment, check, {})
    return replace(result, output="") if result.passed else result


def run_with_plugin(
    environment: CheckEnvironment, check: Json, *, sealing: bool = False
) -> tuple[CheckResult, RunnerReport | None]:
    """Run a command so that any pytest which it starts loads our plugin. Return the report too, if one did."""
    variables, reports = prepare_plugin(environment, sealing=sealing)
    return run_command(environment, check, variables), read_plugin_reports(reports)


def prepare_plugin(environment: CheckEnvironment, *, sealing: bool = False) -> tuple[dict[str, str], Path]:
    """Return the variables that make pytest load our plugin, and the new folder to which it will report."""
    name = os.urandom(8).hex()
    (environment.scratch / name).mkdir()
    variables = install_plugin(
        environment.scratch,
        environment.scratch_inside,
        environment.env,
        reports=f"{environment.scratch_inside}/{name}",
        workspace=environment.workspace_inside,
        sealing=sealing,
    )
    return variables, environment.scratch / name


def run_command(environment: CheckEnvironment, check: Json, variables: dict[str, str]) -> CheckResult:
    """Run a check's command, and judge it by its exit code and its output alone."""
    argv = command_words(check)
    if check["type"] == "pytest":
        argv = [environment.python, "-m", "pytest", *argv]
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
    output = (run.stdout + run.stderr)[-_KEPT_OUTPUT:]
    return CheckResult(describe(check), not reason, reason, round(run.elapsed_ms, 1), output)


def delete_bytecode(workspace: Path, ignored: Iterable[str] = ()) -> None:
    """Delete the workspace's cached bytecode, except that of installed packages and of `ignored` folders.

    Python trusts a cached module whose time and size fit, so a stale or planted one would run in place of its source.
    """
    skipped = {str(workspace / name) for name in ignored}
    for folder, names, files in os.walk(workspace):
        names[:] = [name for name in names if os.path.join(folder, name) not in skipped]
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


def unrun_step(plan: Plan, id: int, status: str, reason: str = "") -> StepResult:
    """Return the result of a step whose checks were not run."""
    return StepResult(plan.name, id, plan.steps[id]["title"], status, reason)


def run_step(run: CheckRunner, plan: Plan, id: int, statuses: Mapping[int, str]) -> StepResult:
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
        checks += map(run, output["verify"])
        if not all(check.passed for check in checks):
            reason = f"the output {short(need['name'])} of step {need['step']} no longer holds"
            return StepResult(plan.name, id, step["title"], "blocked", reason, checks)
    checks += map(run, checks_of(step))
    status = "verified" if all(check.passed for check in checks) else "failed"
    return StepResult(plan.name, id, step["title"], status, checks=checks)


def run_afresh(run: CheckRunner, plan: Plan) -> Iterator[StepResult]:
    """Run every step of a plan, whatever the ledger says of it."""
    statuses: dict[int, str] = {}
    for id in plan.steps:
        result = run_step(run, plan, id, statuses)
        statuses[id] = result.status
        yield result
