"""Running one check."""

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from context_report.plans.model import Json, describe, runs_pytest, words_of
from context_report.plans.results import CheckResult
from context_report.sandbox import Command, Run, Sandbox
from context_report.statement.digests import is_within

_TIMEOUT, _MOST_BYTES = 300, 2_000_000
_KEPT_OUTPUT = 2000
_WITNESS = "context_report_witness"
_RUNS_NO_TEST = frozenset(
    ("--collect-only", "--co", "--setup-only", "--setup-plan", "--fixtures", "--fixtures-per-test", "--markers")
) | {"--version", "-V", "--help", "-h"}


@dataclass(frozen=True)
class Bench:
    """Where checks run: a workspace and an empty folder, each as we and as the commands in `box` see it."""

    box: Sandbox
    workspace: Path
    workspace_inside: str
    scratch: Path
    scratch_inside: str
    env: Mapping[str, str]
    """What commands get already."""


def run_check(bench: Bench, check: Json) -> CheckResult:
    if check["type"] in ("file_exists", "regex"):
        reason = _file_fault(bench.workspace, check)
        return CheckResult(describe(check), not reason, reason)
    argv = [*([sys.executable, "-m", "pytest"] if check["type"] == "pytest" else ()), *words_of(check)]
    report = f"{os.urandom(8).hex()}.json" if runs_pytest(check) and _RUNS_NO_TEST.isdisjoint(argv) else None
    command = Command(
        tuple(argv),
        bench.workspace_inside,
        _witnessed(bench, report) if report else {},
        timeout=check.get("timeout", _TIMEOUT),
        merged_bytes=int(check.get("max_output_bytes", _MOST_BYTES)),
    )
    run = bench.box.run(command)
    reason = _command_fault(check, command, run)
    if report and not reason:
        reason = _pytest_fault(bench.scratch / report, must_pass=run.exit_code == 0)
    output = (run.stdout + run.stderr)[-_KEPT_OUTPUT:] if reason else ""
    return CheckResult(describe(check), not reason, reason, round(run.elapsed_ms, 1), output)


def forget_bytecode(workspace: Path) -> None:
    """Python trusts a cached module whose time and size fit, so a stale or planted one would run for the source."""
    for folder, names, files in os.walk(workspace):
        if "pyvenv.cfg" in files and Path(folder, "bin/python").is_symlink():
            names[:] = [name for name in names if name not in ("lib", "lib64") or folder == str(workspace)]
        if "__pycache__" in names:
            cache = Path(folder, "__pycache__")
            for path in [cache] if cache.is_symlink() else cache.glob("*.pyc"):
                if path.is_symlink() or not path.is_dir():
                    path.unlink(missing_ok=True)
        names[:] = [name for name in names if name not in (".git", "node_modules", "__pycache__")]


def _file_fault(workspace: Path, check: Json) -> str:
    path, most = workspace / check["path"], int(check.get("max_bytes", _MOST_BYTES))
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


def _command_fault(check: Json, command: Command, run: Run) -> str:
    if run.stopped == "timeout":
        return f"it was killed after {command.timeout:g} s"
    if run.stopped:
        return f"it was killed for passing the {run.stopped} limit"
    if run.stderr:  # Its own goes into stdout, so this is ours.
        return "it could not be started"
    if run.exit_code != (expected := check.get("expect_exit", 0)):
        return f"it exited {run.exit_code}, not {expected}"
    if not re.search(check.get("output_regex", ""), run.stdout):
        return "its output does not match output_regex"
    return ""


def _witnessed(bench: Bench, report: str) -> dict[str, str]:
    (plugin := bench.scratch / f"{_WITNESS}.py").unlink(missing_ok=True)
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), plugin)
    earlier = {name: bench.env.get(name) for name in ("PYTHONPATH", "PYTEST_PLUGINS")}
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (earlier["PYTHONPATH"], bench.scratch_inside))),
        "PYTEST_PLUGINS": ",".join(filter(None, (earlier["PYTEST_PLUGINS"], _WITNESS))),
        "CONTEXT_REPORT_WITNESS": json.dumps([f"{bench.scratch_inside}/{report}", earlier]),
    }


def _pytest_fault(report: Path, *, must_pass: bool) -> str:
    try:
        counts = json.loads(report.read_bytes() if report.is_file() else b"")
        passed, failed, finished, collected = (int(counts[k]) for k in ("passed", "failed", "finished", "collected"))
    except (OSError, ValueError, LookupError, TypeError):
        return "pytest exited before it reported"
    if not must_pass:
        return ""
    if failed:
        return "pytest exited 0, though a test failed"
    if finished < collected:
        return f"pytest exited after {finished} of {collected} tests"
    return "" if passed else "no test passed: all were skipped, expected to fail or never run"
