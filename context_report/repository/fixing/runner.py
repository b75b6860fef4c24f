"""The public function that mends a repository."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.artifacts.ignored_files import FileChoice
from context_report.probes.options import Options
from context_report.probes.target_selection import StrPath
from context_report.profiles.targets import AUTO, DEFAULT_TARGET
from context_report.repository.fixing.changes import Change
from context_report.repository.fixing.judgement import objection
from context_report.repository.fixing.repairs import Repair, repairs
from context_report.repository.fixing.result import Attempt, FixResult
from context_report.repository.fixing.scratch import Scratch
from context_report.repository.location import Repository
from context_report.repository.result import CheckResult
from context_report.repository.runner import Request, run_check


def fix(
    path: StrPath | Iterable[StrPath] | None = None,
    *,
    dry_run: bool = False,
    targets: str | Iterable[str] | None = None,
    root: StrPath | None = None,
    policy: StrPath | None = None,
    files: str = "git",
    static: bool = False,
    sandbox: str = "auto",
    prefetch: bool = False,
    battery: bool = True,
) -> FixResult:
    """Mend the findings of `check` that have one right answer. With `dry_run`, only work out the patch.

    Each repair is tried on a copy, which is measured for `targets` and for every client that the subject ships for.
    It is kept only if its finding goes and nothing gets worse. The other arguments are those of `check`.
    """
    request = Request.of(path, targets, root, policy, files)
    repositories = [Repository.around(each, request.root, request.policy, FileChoice(files)) for each in request.paths]
    repository = repositories[0]
    if any(each.root != repository.root for each in repositories):
        raise InputError("--fix mends one repository at a time; give paths in one, or a --root that holds them all")
    usual = [] if request.is_whole_repository else [DEFAULT_TARGET]
    request = replace(request, targets=[*(request.targets or repository.settings.targets or usual), AUTO])
    options = Options(n=1, sandbox=sandbox, battery=False, prefetch=prefetch, static=static)
    if not any(repairs(run_check(request, options))):
        return FixResult(dry_run=dry_run, paths=list(map(str, request.paths)))

    with tempfile.TemporaryDirectory(prefix="context-report-fix-") as folder:
        scratch = Scratch(Path(folder).resolve() / (repository.root.name or "root"))
        scratch.fill(repository)
        trials = _Trials(scratch, [each.relative_to(repository.root) for each in request.paths], request, options)
        trials.run(battery=battery)
    changes = [change for change in trials.changes.values() if change.old != change.new]
    if not dry_run:
        _write(changes, repository.root)
    paths = request.paths if dry_run else [repository.root / each for each in trials.paths]
    patch = b"".join(change.patch() for change in changes)
    return FixResult(trials.mended, trials.withheld, patch, dry_run, list(map(str, paths)))


def _write(changes: Sequence[Change], root: Path) -> None:
    for change in changes:
        if obstacle := change.obstacle(root):
            raise InputError(f"{obstacle}, so nothing was changed")
    for change in changes:
        change.write(root)


class _Trials:
    """Tries repairs on the copy, one at a time, and leaves in it those that hold."""

    def __init__(self, scratch: Scratch, paths: Sequence[Path], request: Request, options: Options) -> None:
        self._scratch, self._request, self._options = scratch, request, options
        self.paths = paths
        """What to measure, from the root."""
        self.changes: dict[str, Change] = {}
        """All that was done to each file, by its latest path."""
        self.mended: list[Attempt] = []
        self.withheld: list[Attempt] = []
        self._current = self._measure(paths, [])

    def run(self, *, battery: bool) -> None:
        """Go on until no untried repair is left, since one fault can hide the next."""
        tried: set[Change] = set()
        refused: dict[Change, Attempt] = {}
        while repair := next((each for each in repairs(self._current) if each.change not in tried), None):
            change = repair.change
            tried.add(change)
            reason = change.obstacle(self._scratch.root) or self._try(repair, battery and repair.remedy.changes_reach)
            destination = f" to {change.new.path}" if change.new.path != change.old.path else ""
            attempt = Attempt(repair.finding, change.old.path, repair.remedy.action + destination, reason)
            if reason:
                refused[change] = attempt
            else:
                self.mended.append(attempt)
        still_open = (refused[each.change] for each in repairs(self._current) if each.change in refused)
        self.withheld = list(dict.fromkeys(still_open))

    def _try(self, repair: Repair, battery: bool) -> str | None:
        """Keep a repair in the copy, or undo it and return the objection to it."""
        change, root = repair.change, self._scratch.root
        touched = [*self._scratch.ways_to(change.old.path), root / change.new.path]
        scope = replace(self._request, touching=touched)
        before = [each for each in self._current.measured if scope.covers(root / each.path)]
        others = [each for each in self._current.measured if not scope.covers(root / each.path)]
        if battery:
            before = list(self._measure(self.paths, touched, battery=True).measured)
        paths = [Path(change.new.path) if each == Path(change.old.path) else each for each in self.paths]
        change.write(root)
        try:
            after = self._measure(paths, touched, battery=battery).measured
            reason = objection(repair, before, after)
        except InputError as error:
            reason = f"it could no longer be measured: {error}"
        if reason:
            Change(change.new, change.old).write(root)
            return reason
        if battery:
            after = self._measure(paths, touched).measured
        self.paths, self._current = paths, replace(self._current, measured=[*after, *others])
        earlier = self.changes.pop(change.old.path, change)
        self.changes[change.new.path] = Change(earlier.old, change.new)
        return None

    def _measure(self, paths: Sequence[Path], touched: Sequence[Path], *, battery: bool = False) -> CheckResult:
        root = self._scratch.root
        request = replace(self._request, paths=[root / each for each in paths], root=root, touching=touched)
        return run_check(request, replace(self._options, battery=battery))
