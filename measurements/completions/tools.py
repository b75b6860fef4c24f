"""The programs that are compared, each started as a real process in the same cleared environment."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context_report._util.errors import ContextReportError, InputError
from context_report._util.files import dump_json
from context_report.ledger import KEY_VARIABLE
from context_report.sandbox import isolation_problem

STATE = ".plan-auditor"
PLAN, REQUEST = f"{STATE}/plan.json", f"{STATE}/request-source.json"
REQUEST_INIT = f"request init . --file {REQUEST}"
PYTEST_ARGUMENTS = ["-q", "tests"]
PYTEST_CHECK = {"type": "pytest", "args": PYTEST_ARGUMENTS}

_VERSION = "import sys; from importlib.metadata import version; print(version(sys.argv[1]))"


class SpoiledError(ContextReportError):
    """Something did not go as the measurement assumes, so its result would mean nothing."""


@dataclass(frozen=True)
class Done:
    exit_code: int
    output: str
    wall: float
    cpu: float
    """Seconds, with those of the descendants that were waited for."""


@dataclass(frozen=True)
class Tool:
    """`python` is the interpreter that it runs pytest with."""

    name: str
    argv: tuple[str, ...]
    python: Path
    home: Path

    def __call__(self, workspace: Path, words: str, key: str | None = None, **env: str) -> Done:
        done = start([*self.argv, *words.split()], workspace, self.home, env | ({KEY_VARIABLE: key} if key else {}))
        if done.exit_code < 0:
            raise SpoiledError(f"{self.name} {words}: was killed by signal {-done.exit_code}")
        return done

    def must(self, workspace: Path, words: str, key: str | None = None, **env: str) -> Done:
        done = self(workspace, words, key, **env)
        if done.exit_code:
            raise SpoiledError(f"{self.name} {words}: exited {done.exit_code}: {done.output[-2000:]}")
        return done

    def seal(self, workspace: Path, key: str | None, **env: str) -> list[Done]:
        sealed = [self.must(workspace, REQUEST_INIT), self.must(workspace, "plan verify .", None, **env)]
        return [*sealed, self.must(workspace, "integrity init .", key)] if key else sealed

    def version(self, package: str) -> str:
        return start([str(self.python), "-c", _VERSION, package], self.home, self.home, {}).output.strip()


def start(argv: Sequence[str], folder: Path, home: Path, env: Mapping[str, str]) -> Done:
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **env}
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Done(process.returncode, output.read().decode(errors="replace"), wall, usage.ru_utime + usage.ru_stime)


def our_auditor(home: Path) -> Tool:
    """Ours, from the virtual environment that runs this."""
    python = Path(sys.executable)
    _require_installed(python.with_name("context-report"))
    return Tool("context-report", (str(python.with_name("context-report")), "auditor"), python, home)


def auditors(peer: Path, home: Path) -> tuple[Tool, Tool]:
    """Ours, and the peer."""
    peer = peer.absolute()
    _require_installed(peer, peer.with_name("python"))
    return our_auditor(home), Tool("plan-auditor", (str(peer),), peer.with_name("python"), home)


def _require_installed(*paths: Path) -> None:
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path}: no such file; each tool must be installed in a virtual environment")


def conditions(ours: Tool, peer: Tool) -> dict[str, Any]:
    """The versions and the machine, to be stored with what is measured."""
    versions = {tool.name: tool.version(tool.name) for tool in (ours, peer)}
    versions |= {"pytest": ours.version("pytest"), "python": platform.python_version()}
    if (theirs := peer.version("pytest")) != versions["pytest"]:
        raise InputError(f"install pytest {versions['pytest']} beside the peer, which has: {theirs[-80:]}")
    machine: dict[str, Any] = {"system": platform.system(), "machine": platform.machine(), "cpus": os.cpu_count()}
    machine |= {"loadAtStart": round(os.getloadavg()[0], 2), "bubblewrap": not isolation_problem()}
    return {"versions": versions, "environment": machine}


def new_key() -> str:
    return os.urandom(32).hex()


def plan_files(task: str, steps: Sequence[Mapping[str, Any]], **more: Any) -> dict[str, str]:
    """A plan, and a request whose one requirement is the first step's checks."""
    wanted = {"id": "REQ-001", "description": task, "priority": "must"}
    numbered = [{"id": n, "title": f"Step {n}", "depends_on": [], **step} for n, step in enumerate(steps, 1)]
    numbered[0] = {"covers": ["REQ-001"], **numbered[0]}
    plan = {"task": task, "created": "2026-01-01T00:00:00Z", "requirements": [wanted], "steps": numbered, **more}
    request = {"task": task, "requirements": [{**wanted, "acceptance_checks": steps[0]["verify"]}]}
    return {PLAN: dump_json(plan), REQUEST: dump_json(request)}
