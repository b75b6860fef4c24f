"""Makes the private copies that one task needs: its checkout, its environment, its oracle and its solution."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.campaigns.changes import changed_paths, overlay, temporary_folder
from context_report.campaigns.environment import Environment
from context_report.campaigns.setups import Setups
from context_report.campaigns.sources import apply_patch, check_out, copy_of, digest_of, withhold
from context_report.campaigns.spec import Json
from context_report.plans.coverage import uncovered_requirements
from context_report.plans.pins import snapshot
from context_report.plans.plan import Plan, contract_of
from context_report.plans.validation import plan_problems, unsupported_checks
from context_report.statement.digests import json_digest

TEST_MODULE = re.compile(r"(.*/)?(test[^/]*|[^/]*_tests?)\.py")
"""The paths of the files that hold tests, by their usual names."""
_TEST_SECONDS = 300


@dataclass(frozen=True)
class Layer:
    """Files to lay over a checkout. One of the `paths` that is not in `folder` is deleted there."""

    folder: Path
    paths: Sequence[str] = ()

    @classmethod
    def of(cls, folder: Path) -> "Layer":
        """Return the layer of all the files in a folder."""
        return cls(folder, [entry.path for entry in snapshot(folder).entries])

    def lay_over(self, checkout: Path) -> None:
        """Make each of the paths in a checkout what it is in this layer."""
        overlay(self.folder, self.paths, checkout)


@dataclass(frozen=True)
class ListedTests:
    """The pytest tests that must pass after the work: those that failed before it, and those that did not."""

    fail_to_pass: Sequence[str]
    pass_to_pass: Sequence[str]
    seconds: float = _TEST_SECONDS

    @property
    def files(self) -> list[str]:
        """Return the files that hold the tests."""
        return sorted({test.partition("::")[0] for test in (*self.fail_to_pass, *self.pass_to_pass)})


@dataclass(frozen=True)
class Oracle:
    """What judges one task. `hidden` is laid over the agent's work, and the agent never sees it."""

    checks: Plan | ListedTests
    hidden: Layer


@dataclass(frozen=True)
class PinnedTask:
    """A task that is ready to be given out and judged. `pin` holds the digests of what is its own."""

    target: Path
    environment: Environment
    oracle: Oracle
    solution: Layer | None
    pin: Json = field(default_factory=dict)


class TaskPinner:
    """Copies tasks into `scratch`, and makes what they share only once. Paths in a spec are relative to `base`.

    Without `setups` no setup is run, which is enough to find the other gaps.
    """

    def __init__(self, base: Path, scratch: Path, setups: Setups | None, withheld: Sequence[str] = ()) -> None:
        self._base, self._setups, self._withheld = base, setups, withheld
        self._folders = (scratch / f"task-{number}" for number in count())
        self._checkouts: dict[str, tuple[Path, Json]] = {}
        self._copies: dict[str, Path] = {}
        self._plans: dict[str, Plan] = {}

    def pin(self, task: Json, shared: Json) -> PinnedTask:
        """Copy a task. `shared` has the `target` and the `setup` of a task with none of its own."""
        given = shared | task
        target, target_pin = self.checkout(given["target"])
        pin: Json = {"target": target_pin} if "target" in task else {}
        oracle = self._oracle(task["oracle"], target)
        solution = self._solution(task["solution"], target) if "solution" in task else None
        if solution:
            pin["solution"] = digest_of(solution.folder)
        environment = Environment()
        if "setup" in given and self._setups:
            built = self._setups.build(given["setup"], target)
            environment, pin["setup"] = built.environment, built.digest
            left = Layer.of(built.left)
            if left.paths:
                target = Path(shutil.copytree(target, next(self._folders), symlinks=True))
                left.lay_over(target)
        return PinnedTask(target, environment, oracle, solution, pin)

    def checkout(self, given: Json) -> tuple[Path, Json]:
        """Return a checkout that holds only a target's commit, and its pin."""
        key = json_digest(given)
        if key not in self._checkouts:
            folder = next(self._folders)
            tree = check_out(given["repository"], self._base, given["commit"], folder)
            withhold(folder, self._withheld)
            try:
                snapshot(folder)
            except InputError as error:  # Every attempt would meet it.
                raise InputError(str(error).replace(str(folder), "its checkout")) from None
            self._checkouts[key] = folder, {"commit": given["commit"], "tree": tree}
        return self._checkouts[key]

    def plan(self, path: str) -> Plan:
        """Read an oracle's plan. Raise `InputError` with a line for each of its problems."""
        if path not in self._plans:
            document = read_json(self._base / path, unambiguous=True)
            problems = plan_problems(document)
            if not problems:
                plan = Plan(path, contract_of(document))
                problems = [*uncovered_requirements(plan), *unsupported_checks(plan)]
            if problems:
                raise InputError("\n".join(short(problem, 300) for problem in problems))
            self._plans[path] = plan
        return self._plans[path]

    def folder(self, path: str) -> Path:
        """Return the copy of a folder that the spec names."""
        if path not in self._copies:
            if not (self._base / path).is_dir():
                raise InputError(f"there is no folder at {self._base / path}")
            self._copies[path] = copy_of(self._base / path, next(self._folders))
        return self._copies[path]

    def _oracle(self, given: Json, target: Path) -> Oracle:
        if "plan" in given:
            hidden = Layer.of(self.folder(given["files"])) if "files" in given else Layer(target)
            return Oracle(self.plan(given["plan"]), hidden)
        tests = ListedTests(given["failToPass"], given.get("passToPass", []), given.get("seconds", _TEST_SECONDS))
        # A listed test is put back as it was, even if the patch leaves it alone. A doctest's module is the work itself.
        kept = filter(TEST_MODULE.fullmatch, tests.files)
        return Oracle(tests, self._patched(target, given.get("testPatch", "").encode(), "the tests' patch", kept))

    def _solution(self, given: Json | str, target: Path) -> Layer:
        if isinstance(given, dict):
            return self._patched(target, given["patch"].encode(), "the solution")
        if (self._base / given).is_dir():
            return Layer.of(self.folder(given))
        return self._patched(target, copy_of(self._base / given, next(self._folders)).read_bytes(), "the solution")

    def _patched(self, target: Path, patch: bytes, name: str, kept: Iterable[str] = ()) -> Layer:
        """Return the files that a patch changes in the target, and the `kept` ones as they then are."""
        folder = next(self._folders)
        folder.mkdir(parents=True)
        with temporary_folder() as scratch:
            work = Path(shutil.copytree(target, scratch / "work", symlinks=True))
            try:
                apply_patch(work, patch, self._withheld)
            except InputError as error:
                raise InputError(f"{name} does not apply to the target ({error})") from None
            after = snapshot(work)
            present = {entry.path for entry in after.entries}
            paths = sorted({*changed_paths(snapshot(target), after), *present.intersection(kept)})
            overlay(work, paths, folder)
        return Layer(folder, paths)
