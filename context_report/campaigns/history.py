"""Finds tasks in a repository's history: commits to code and tests, where the tests fail before and pass after."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import append_line
from context_report._util.text import counted, short
from context_report.campaigns.changes import temporary_folder
from context_report.campaigns.oracle import try_oracle
from context_report.campaigns.pinned_tasks import TEST_MODULE, Layer, ListedTests, Oracle, PinnedTask, TaskPinner
from context_report.campaigns.preflight import require_sandbox, try_task
from context_report.campaigns.setups import Setups
from context_report.campaigns.spec import Json
from context_report.campaigns.task_files import task_of
from context_report.sandbox.git import GitError, git

log = logging.getLogger("context_report")

_TEST_SUPPORT = re.compile(r"(.*/)?((tests?|testing|test_?data)/.*|conftest\.py)")
_TRAILER = re.compile(r"^[\w-]+-by: .*\n?", re.MULTILINE | re.IGNORECASE)
_MOST_PATCH_BYTES = 200_000
_MOST_BLOCKED_IN_A_ROW = 10


@dataclass(frozen=True)
class _Commit:
    """A commit with one parent, and the paths that it changed."""

    hash: str
    parent: str
    date: str
    tests: list[str]
    others: list[str]

    @property
    def test_modules(self) -> list[str]:
        return list(filter(TEST_MODULE.fullmatch, self.tests))

    @property
    def code(self) -> list[str]:
        return [path for path in self.others if path.endswith(".py")]


class _NoTaskError(Exception):
    """A commit gives no task. `blocked` says that its tests did not run, which a setup may mend."""

    def __init__(self, reason: str, *, blocked: bool = False) -> None:
        super().__init__(reason)
        self.blocked = blocked


def setup_of(line: str | None, files: Sequence[str] | None, *, network: bool) -> Json | None:
    """Return the setup that runs a shell line, as a spec gives it."""
    if not line:
        if network or files is not None:
            raise InputError("the network and the files are for a setup, and none is given")
        return None
    setup = {"command": ["sh", "-ec", line], "network": network}
    return setup if files is None else setup | {"files": list(files)}


def write_tasks(repository: Path, out: Path, limit: int, setup: Json | None) -> list[Json]:
    """Try commits from the newest back, and write each sound task to `out` as soon as it is found."""
    if limit < 1:
        raise InputError("the limit must be at least 1")
    if os.path.lexists(out):
        raise InputError(f"{out}: is there already, and may hold your review; name another file")
    root = _root_of(repository)
    require_sandbox()
    setups, found = Setups(), list[Json]()
    tried = blocked = 0
    for commit in _commits(root):
        tried += 1
        try:
            line = _sound_task(root, commit, setup, setups)
        except _NoTaskError as error:
            log.info("%s passed over, as %s", commit.hash[:10], error)
            blocked = blocked + 1 if error.blocked else 0
        else:
            found.append(line | {"repo": _path_from(out.parent, root)})
            append_line(out, json.dumps(found[-1]))
            log.info("%s is a task: %s", commit.hash[:10], short(line["problem_statement"].partition("\n")[0]))
            blocked = 0
        if blocked == _MOST_BLOCKED_IN_A_ROW:
            log.warning(
                "Stopped, as the tests of %d commits in a row did not run. Give a setup that serves them.", blocked
            )
        if len(found) == limit or blocked == _MOST_BLOCKED_IN_A_ROW:
            break
    log.info(
        "Found %s in %s that changed Python code and tests.", counted(len(found), "task"), counted(tried, "commit")
    )
    if found:
        log.info("Review %s: a commit's message may give the fix away, or omit what the tests ask for.", out)
    return found


def _root_of(repository: Path) -> Path:
    if not repository.is_dir():
        raise InputError(f"{repository}: there is no folder here; clone the repository, with its history")
    try:
        git(repository, "rev-parse", "--verify", "HEAD")
        return (repository / git(repository, "rev-parse", "--show-cdup")).resolve()
    except GitError as error:
        raise InputError(f"{repository}: is no git repository with a commit ({error.cause})") from None


def _path_from(folder: Path, root: Path) -> str:
    """Return a relative path that cannot be taken for GitHub's `owner/name`."""
    path = Path(os.path.relpath(root, folder.resolve())).as_posix()
    return path if path.startswith(".") else f"./{path}"


def _commits(root: Path) -> Iterator[_Commit]:
    """Yield the commits that changed both a Python module and a test module, newest first."""
    listed = git(root, "rev-list", "--min-parents=1", "--max-parents=1", "--format=%H %P %cI", "HEAD", "--")
    for line in listed.splitlines()[1::2]:  # Each comes after a line that only names it.
        hash, parent, date = line.split()
        paths = git(root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", parent, hash).split("\0")[:-1]
        tests = [path for path in paths if TEST_MODULE.fullmatch(path) or _TEST_SUPPORT.fullmatch(path)]
        commit = _Commit(hash, parent, date, tests, [path for path in paths if path not in tests])
        if commit.test_modules and commit.code:
            yield commit


def _sound_task(root: Path, commit: _Commit, setup: Json | None, setups: Setups) -> Json:
    """Return a commit as a line of the file. Its tests run twice on each side, which finds most flaky ones."""
    line = {
        "instance_id": f"{root.name}-{commit.hash[:10]}",
        "repo": str(root),
        "base_commit": commit.parent,
        "fix_commit": commit.hash,
        "created_at": commit.date,
        "problem_statement": _message(root, commit),
        "files": commit.code,
        "FAIL_TO_PASS": commit.test_modules,  # For the first runs, only the files matter.
        "PASS_TO_PASS": [],
        "patch": _patch(root, commit, commit.others),
        "test_patch": _patch(root, commit, commit.tests),
        **({"setup": setup} if setup else {}),
    }
    with temporary_folder() as scratch:
        try:
            task = TaskPinner(root, scratch.resolve(), setups).pin(task_of(line, root, root), {})
        except InputError as error:
            raise _NoTaskError(f"it cannot be prepared: {error}", blocked=True) from None
        tests = _sort_tests(task)
        trial = try_task(commit.hash, replace(task, oracle=Oracle(tests, task.oracle.hidden)))
    if not trial.can_judge:
        raise _NoTaskError(f"its tests gave another result the second time: {trial.reason}")
    return line | {"FAIL_TO_PASS": tests.fail_to_pass, "PASS_TO_PASS": tests.pass_to_pass}


def _sort_tests(task: PinnedTask) -> ListedTests:
    """Run the changed test modules after and before the fix, and sort the tests that pass after it."""
    after, _ = try_oracle(task, task.solution or Layer(task.target))
    passing = sorted(test for test, passed in after.tests.items() if passed)
    if not passing:
        raise _NoTaskError(f"no test passes after it: {after.reason}", blocked=True)
    before, _ = try_oracle(task, Layer(task.target))
    fixed = [test for test in passing if not before.tests.get(test)]
    if not fixed:
        raise _NoTaskError("its tests pass without it")
    return ListedTests(fixed, [test for test in passing if before.tests.get(test)])


def _message(root: Path, commit: _Commit) -> str:
    """Return a commit's message, without the lines that name its authors and reviewers."""
    message = git(root, "rev-list", "--max-count=1", "--format=%B", commit.hash, "--").partition("\n")[2]
    message = _TRAILER.sub("", message).strip()
    if not message:
        raise _NoTaskError("it has no message")
    return message


def _patch(root: Path, commit: _Commit, paths: Sequence[str]) -> str:
    with temporary_folder() as scratch:
        options = ("-p", "--binary", "--no-renames", f"--output={scratch / 'patch'}")
        try:
            git(root, "--literal-pathspecs", "diff-tree", *options, commit.parent, commit.hash, "--", *paths)
        except GitError as error:
            raise _NoTaskError(f"its patch cannot be read: {error.cause}") from None
        patch = (scratch / "patch").read_bytes()
    if len(patch) > _MOST_PATCH_BYTES:
        raise _NoTaskError("it is too large for one task")
    try:
        return patch.decode()
    except UnicodeDecodeError:
        raise _NoTaskError("its patch is not UTF-8") from None
