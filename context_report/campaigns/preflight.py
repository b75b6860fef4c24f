"""Tries each oracle before any model is called. It must fail on the untouched target, and pass on a solution."""

import os
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from context_report._util.errors import GapsError, InputError, UnavailableError
from context_report._util.text import counted, one_line, short, some
from context_report.campaigns.changes import temporary_folder
from context_report.campaigns.oracle import try_oracle
from context_report.campaigns.oracle_runs import OracleRun, not_passed
from context_report.campaigns.pinned_tasks import Layer, ListedTests, PinnedTask, TaskPinner
from context_report.campaigns.setups import Setups
from context_report.campaigns.spec import Json, read_spec
from context_report.sandbox import bubblewrap_problem

# What Python and the shells print when a check's own script cannot find its tools.
_MISSING_TOOL = re.compile(r"^.*(No module named '?pytest'?|sh: (?:.*: )?[\w.+-]+: (?:command )?not found)$", re.M)


@dataclass(frozen=True)
class TaskTrial:
    """What trying one task's oracle showed.

    `status` is `sound`, `unproven` (it fails untouched, and there is no solution to try), `passes-untouched`,
    `fails-solution` or `blocked` (it cannot be run).
    """

    task: str
    status: str
    reason: str = ""

    @property
    def can_judge(self) -> bool:
        """Tell whether nothing was found wrong with the oracle."""
        return self.status in ("sound", "unproven")


@dataclass(frozen=True, repr=False)
class Preflight:
    """The trials of a spec's oracles. Its `repr` is the text that `campaign preflight` prints."""

    tasks: list[TaskTrial]

    @property
    def ok(self) -> bool:
        """Tell whether every oracle can judge."""
        return all(trial.can_judge for trial in self.tasks)

    def to_dict(self) -> Json:
        """Return the trials as `campaign preflight --json` prints them."""
        return {"ok": self.ok, **asdict(self)}

    def __repr__(self) -> str:
        faulty = [trial for trial in self.tasks if not trial.can_judge]
        unproven = [trial.task for trial in self.tasks if trial.status == "unproven"]
        lines = [f"{trial.status:<17}{trial.task}: {trial.reason}" for trial in faulty]
        sound = len(self.tasks) - len(faulty) - len(unproven)
        lines.append(f"Of {counted(len(self.tasks), 'task')}, {sound} proved sound and {len(faulty)} cannot judge.")
        if unproven:
            lines.append(f"With no solution to try, nothing shows that these can be passed: {some(unproven)}.")
        return "\n".join(map(one_line, lines))


def preflight_spec(file: Path, progress: Callable[[int, int], None] | None) -> Preflight:
    """Try each oracle of a spec. Its arms, adapter and model are not looked at, so no key or client is needed."""
    checked = read_spec(file)
    if checked.gaps:
        raise GapsError(f"{file}: cannot be tried, for these gaps:", checked.gaps)
    require_sandbox()
    spec, trials = checked.document, list[TaskTrial]()
    with temporary_folder() as scratch:
        pinner = TaskPinner(checked.folder, scratch.resolve(), Setups(), spec.get("withhold", ()))
        for task in spec["tasks"]:
            if progress:
                progress(len(trials), len(spec["tasks"]))
            try:
                trials.append(try_task(task["id"], pinner.pin(task, spec)))
            except InputError as error:
                trials.append(TaskTrial(task["id"], "blocked", "; ".join(str(error).splitlines())))
    return Preflight(trials)


def require_sandbox() -> None:
    """Raise `UnavailableError` unless oracles and setups can be isolated here."""
    problem = bubblewrap_problem()
    if problem:
        raise UnavailableError(f"oracles are tried only in the sandbox, and {problem}")


def try_task(id: str, task: PinnedTask) -> TaskTrial:
    """Run a task's oracle on its untouched target, and then on its solution."""
    untouched, _ = try_oracle(task, Layer(task.target))
    if untouched.passed is None:
        return TaskTrial(id, "blocked", untouched.reason)
    checks = task.oracle.checks
    if untouched.passed or (isinstance(checks, ListedTests) and not not_passed(checks.fail_to_pass, untouched.tests)):
        return TaskTrial(id, "passes-untouched", "its oracle passes on the untouched target, so it asks for no work")
    if task.solution is None:
        problem = _why_it_fails_anyway(task, untouched)
        return TaskTrial(id, "blocked", problem) if problem else TaskTrial(id, "unproven")
    solved, _ = try_oracle(task, task.solution)
    if solved.passed:
        return TaskTrial(id, "sound")
    problem = solved.reason if solved.passed is None else _missing_tool(solved)
    if problem:
        return TaskTrial(id, "blocked", problem)
    return TaskTrial(id, "fails-solution", f"its oracle fails the solution: {solved.reason}")


def _why_it_fails_anyway(task: PinnedTask, untouched: OracleRun) -> str:
    """Return a sign that an oracle failed for another cause than the missing work, or ""."""
    checks = task.oracle.checks
    if not isinstance(checks, ListedTests):
        return _missing_tool(untouched)
    folders = (task.oracle.hidden.folder, task.target)
    unknown = [file for file in checks.files if not any(os.path.isfile(folder / file) for folder in folders)]
    if unknown:
        return f"there is no file {short(unknown[0])}; name each test as pytest does, such as tests/test_a.py::test_b"
    broken = not_passed(checks.pass_to_pass, untouched.tests)
    return f"tests that should pass already do not: {short(some(broken, 2), 200)}" if broken else ""


def _missing_tool(run: OracleRun) -> str:
    found = _MISSING_TOOL.search(run.output)
    return f"the oracle cannot run: {short(found[0], 200)}" if found else ""
