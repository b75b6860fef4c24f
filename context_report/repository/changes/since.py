"""Checks a repository now and at an earlier commit, and compares the two."""

import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.artifacts.ignored_files import repository_root
from context_report.catalog.inputs import read_again
from context_report.catalog.model import Job, Outcome
from context_report.probes.options import Options
from context_report.repository.changes.checkout import checked_out, resolve_commit
from context_report.repository.changes.comparison import compare
from context_report.repository.changes.guard_edits import with_guard_edits
from context_report.repository.result import CheckResult
from context_report.repository.runner import Request, run_check
from context_report.repository.settings import FILE_NAME


def check_since(
    ref: str, request: Request, options: Options, *, live: bool, progress: Callable[[int, int], None] | None
) -> CheckResult:
    """Return the result for the files as they are, with what has changed since a commit."""
    root = _repository_of(request)
    commit = resolve_commit(root, ref)
    with checked_out(root, commit) as copy:
        memory = _Memory(root, copy)
        new = run_check(request, options, live=live, progress=progress, remember=memory.remember)
        old = CheckResult(new.root, [])
        earlier = _moved(request, root, copy)
        if earlier.paths:
            _use_settings(new.root, root, copy)
            old = run_check(earlier, options, live=live, progress=progress, recall=memory.recall)
        changes = compare(replace(old, root=new.root), new, ref)
        return replace(new, changes=with_guard_edits(changes, copy / new.root.relative_to(root)))


def _repository_of(request: Request) -> Path:
    roots = {repository_root(path) for path in request.paths}
    root = roots.pop()
    if root is None or roots:
        raise InputError("--since compares with a commit, so all that is checked must lie in one git repository")
    if request.root and not request.root.is_relative_to(root):
        raise InputError(f"{request.root}: with --since, --root must lie within the repository {root}")
    return root


def _moved(request: Request, root: Path, copy: Path) -> Request:
    """Return the same request of the copy, without the paths that did not exist yet."""
    paths = [copy / path.relative_to(root) for path in request.paths]
    return replace(
        request,
        paths=[path for path in paths if os.path.lexists(path)],
        root=copy / request.root.relative_to(root) if request.root else None,
        is_baseline=True,
    )


def _use_settings(folder: Path, root: Path, copy: Path) -> None:
    """Give the copy today's settings, so that both sides have the same targets, exclusions and policy."""
    target = copy / folder.relative_to(root) / FILE_NAME
    if not target.parent.resolve().is_relative_to(copy):
        return
    target.unlink(missing_ok=True)
    if (folder / FILE_NAME).is_file():
        shutil.copyfile(folder / FILE_NAME, target)


class _Memory:
    """Keeps today's outcomes, so that a subject whose files were the same at the commit is measured only once."""

    def __init__(self, root: Path, copy: Path) -> None:
        self._root, self._copy = root, copy
        self._outcomes: dict[tuple[Path, str], list[tuple[Job, Outcome]]] = {}

    def remember(self, job: Job, outcome: Outcome) -> None:
        self._outcomes.setdefault((job.subject.relative_to(self._root), job.target), []).append((job, outcome))

    def recall(self, job: Job) -> Outcome | None:
        """Return today's outcome if all that it looked at, in the subject and around it, is the same in the copy."""
        for today, outcome in self._outcomes.get((job.subject.relative_to(self._copy), job.target), ()):
            if today.listed != job.listed or outcome.reading is None:
                continue
            try:
                is_same = read_again(job.sources(), outcome.reading.traces) == outcome.reading.digest
            except (InputError, OSError):
                return None
            if is_same:
                return outcome
        return None
