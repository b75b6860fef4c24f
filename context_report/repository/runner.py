"""The public function that checks a repository."""

import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report.artifacts.ignored_files import FileChoice, repository_root
from context_report.catalog.local_pool import outcomes
from context_report.catalog.model import Job, Outcome
from context_report.policy.policy_file import Policy, Waiver
from context_report.policy.rules import RuleChecker, RuleResult
from context_report.probes.defaults import DEFAULT_CHECK_SAMPLES
from context_report.probes.options import Options
from context_report.probes.target_selection import StrPath, select_targets
from context_report.profiles.targets import AUTO, DEFAULT_TARGET, full_name
from context_report.repository.clients import in_order
from context_report.repository.location import Repository, meant_by
from context_report.repository.result import CheckResult, Measured, NotMeasured
from context_report.repository.subjects import Contents, find_subjects
from context_report.statement.findings import GapCode


def check(
    path: StrPath | Iterable[StrPath] | None = None,
    *,
    targets: str | Iterable[str] | None = None,
    root: StrPath | None = None,
    policy: StrPath | None = None,
    files: str = "git",
    static: bool = False,
    sandbox: str = "auto",
    live: bool = False,
    prefetch: bool = False,
    network: bool = False,
    battery: bool = True,
    n: int = DEFAULT_CHECK_SAMPLES,
    since: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> CheckResult:
    """Measure everything at one or more paths, or in the repository around the working folder. Nothing is written.

    The arguments are the flags of `context-report check`. With no path, each subject is measured for every client that
    it ships for; with one, for `claude_code`. `targets`, or the repository's `context-report.toml`, says otherwise.
    With `since`, a git commit is measured too, and the result's `changes` says what differs.
    """
    for flag, is_given in {"--live": live, "--prefetch": prefetch, "--network": network}.items():
        if static and is_given:
            raise InputError(f"--static runs nothing, so it cannot go with {flag}")
    options = Options(n=n, sandbox=sandbox, battery=battery, prefetch=prefetch, network=network, static=static)
    request = Request.of(path, targets, root, policy, files)
    if since is not None:
        from context_report.repository.changes.since import check_since

        return check_since(since, request, options, live=live, progress=progress)
    return run_check(request, options, live=live, progress=progress)


@dataclass(frozen=True)
class Request:
    """What to check, and for which clients. Its paths are absolute."""

    paths: Sequence[Path]
    root: Path | None = None
    policy: Path | None = None
    files: str = "git"
    targets: Sequence[str] = ()
    is_whole_repository: bool = False
    is_baseline: bool = False
    """It is of an earlier commit, in which a path that cannot be measured is no mistake of the user's."""
    touching: Sequence[Path] = ()
    """If there are any, a subject that is a folder is measured only if it holds one of these files."""

    @classmethod
    def of(
        cls,
        path: StrPath | Iterable[StrPath] | None,
        targets: str | Iterable[str] | None,
        root: StrPath | None,
        policy: StrPath | None,
        files: str,
    ) -> "Request":
        """Make a request from the arguments of `check`."""
        top = _absolute(root) if root else None
        return cls(
            _paths(path, top), top, Path(policy) if policy else None, files, _target_names(targets), path is None
        )

    def covers(self, subject: Path) -> bool:
        """Return whether a subject is to be measured."""
        return not self.touching or not subject.is_dir() or any(file.is_relative_to(subject) for file in self.touching)


def run_check(
    request: Request,
    options: Options,
    *,
    live: bool = False,
    progress: Callable[[int, int], None] | None = None,
    remember: Callable[[Job, Outcome], None] | None = None,
    recall: Callable[[Job], Outcome | None] | None = None,
) -> CheckResult:
    """Do what `check` does, with arguments that have been checked already.

    `remember` is given each outcome with what it depends on, and `recall` may give one in place of a measurement.
    """
    files = FileChoice(request.files)
    parts = [_Part.at(path, request, files) for path in request.paths]
    targets = in_order(target for part in parts for target in part.all_targets)
    options = select_targets(options, targets, None, live, None)[0]
    wanted = [job for part in parts for job in part.jobs(options) if request.covers(job.subject)]
    jobs = [replace(job.with_files(files), traced=bool(remember)) for job in wanted]
    done = {id(job): known for job in jobs if recall and (known := recall(job))}
    for job, outcome in outcomes([job for job in jobs if id(job) not in done], os.cpu_count() or 1):
        done[id(job)] = outcome
        if remember:
            remember(job, outcome)
        if progress:
            progress(len(done), len(jobs))
    result = _result(parts, [(job, done[id(job)]) for job in jobs], request)
    return replace(result, is_static=options.static)


@dataclass(frozen=True)
class _Part:
    """One of the paths to check, with what was found there."""

    repository: Repository
    contents: Contents
    targets: Sequence[str]
    """As they were asked for, so that one may be `auto`."""

    @classmethod
    def at(cls, path: Path, request: Request, files: FileChoice) -> "_Part":
        repository = Repository.around(path, request.root, request.policy, files)
        usual = [AUTO] if request.is_whole_repository else [DEFAULT_TARGET]
        contents = find_subjects(repository, path)
        if not (contents.subjects or contents.passed_over):
            reason = "it holds no agent configuration, plugin, marketplace, skill, hook or MCP server."
            contents.passed_over.append(NotMeasured(_relative(path, repository.root), None, reason, is_empty=True))
        return cls(repository, contents, request.targets or repository.settings.targets or usual)

    @property
    def all_targets(self) -> list[str]:
        return [*(target for target in self.targets if target != AUTO), *(self.shipped if AUTO in self.targets else ())]

    @property
    def shipped(self) -> list[str]:
        return in_order(target for targets in self.contents.targets for target in targets)

    def jobs(self, options: Options) -> Iterable[Job]:
        named, root = [target for target in self.targets if target != AUTO], self.repository.root
        for subject, shipped in zip(self.contents.subjects, self.contents.targets, strict=True):
            for target in in_order([*named, *(shipped if AUTO in self.targets else ())]):
                yield Job(subject.listed_for(target), target, root, root, options, None, stored=False)


def _result(parts: Sequence[_Part], finished: Sequence[tuple[Job, Outcome]], request: Request) -> CheckResult:
    """Paths start at the repository's root. If there are several repositories, they start at the working folder."""
    roots = {part.repository.root for part in parts}
    root = parts[0].repository.root if len(roots) == 1 else Path.cwd()
    measured, rulings = [], []
    passed_over = [
        replace(each, path=_relative(part.repository.root / each.path, root))
        for part in parts
        for each in part.contents.passed_over
    ]
    settings = {part.repository.root: part.repository.settings for part in parts}
    for job, outcome in finished:
        path = _relative(job.subject, root)
        if outcome.typed is None:
            was_named = job.subject in request.paths and not (request.is_whole_repository or request.is_baseline)
            if outcome.status == "refused" and was_named:
                raise InputError(outcome.reason if job.listed.path != "." else f"{job.subject}: {outcome.reason}")
            code = GapCode.CRASHED if outcome.status == "error" else GapCode.NOT_READ
            passed_over.append(NotMeasured(path, job.target, outcome.reason, code=code))
            continue
        measured.append(Measured(path, job.listed.kind or outcome.typed.kind, job.subject.is_dir(), outcome.typed))
        rulings += _rulings(measured[-1], job, settings[job.root].policy, settings[job.root].waive)
    policies = [each.policy for each in settings.values() if each.policy]
    waivers = [waiver for each in settings.values() for waiver in each.waive]
    waivers += [waiver for policy in policies for waiver in policy.waive]
    findings = [finding for part in parts for finding in part.contents.findings]
    tried = {job.target for job, _ in finished}
    return CheckResult(
        root=root,
        measured=measured,
        passed_over=passed_over,
        findings=[finding for finding in findings if not any(waiver.covers("", finding) for waiver in waivers)],
        waived=[waiver for waiver in waivers if any(waiver.covers("", finding) for finding in findings)],
        waivers=waivers,
        rulings=rulings,
        has_policy=bool(policies),
        other_targets=in_order(target for part in parts for target in part.shipped if target not in tried),
    )


def _rulings(measured: Measured, job: Job, policy: Policy | None, waivers: Sequence[Waiver]) -> list[RuleResult]:
    """Hold one statement to the policy, with the repository's waivers put into the subject's own paths."""
    policy = policy or Policy(never=["FAILED"])
    folder = job.listed.path if measured.is_folder else posixpath.dirname(job.listed.path)
    own = [replace(each, path=each.path and posixpath.relpath(each.path, folder or ".")) for each in waivers]
    checker = RuleChecker(replace(policy, waive=[*policy.waive, *own]), measured.statement, measured.label)
    return list(checker.results())


def _paths(path: StrPath | Iterable[StrPath] | None, root: Path | None) -> list[Path]:
    if path is None:
        return [root or repository_root(Path.cwd()) or Path.cwd()]
    given = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not given:
        raise InputError("no path was given; leave the argument out to check the whole repository")
    return list(dict.fromkeys(meant_by(_absolute(each), root) for each in given))


def _target_names(targets: str | Iterable[str] | None) -> list[str]:
    names = [targets] if isinstance(targets, str) else list(targets or ())
    if not all(names):
        raise InputError("--target must not be empty")
    return [full_name(name) for name in names]


def _absolute(path: StrPath) -> Path:
    return Path(os.path.abspath(path))


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
