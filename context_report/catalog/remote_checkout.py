"""Puts a remote entry's files on this machine, at its pinned commit if it has one. None of its code runs."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

from context_report._util.errors import UnavailableError
from context_report._util.files import dump_json, read_json, write_text
from context_report._util.text import short
from context_report.artifacts.marketplace import Remote
from context_report.sandbox.git import GitError, git
from context_report.statement.digests import json_digest

_GITLINK_MODE = "160000"


@dataclass(frozen=True)
class _Fetched:
    """What came of fetching one revision. `commit` is the SHA-256 of the download if the source is not git."""

    commit: str = ""
    problem: str | None = None
    lost_submodules: Mapping[str, str] = field(default_factory=dict)
    """Why each submodule that could not be fetched was not, by its path."""


def checkout_folder(remote: Remote, checkouts: Path) -> Path:
    """Return the folder that holds a repository's one clone, and a checkout of each commit that is asked for."""
    url = remote.url.rstrip("/").removesuffix(".git") if remote.url.startswith("https://") else remote.url
    return checkouts / json_digest([remote.kind, url, remote.registry])[:32]


def shared_checkout(remote: Remote, checkouts: Path, path: str) -> tuple[Path, str]:
    """Return the checkout and its commit. The first process to ask fetches it, and the others get its answer.

    Raises `UnavailableError` unless all of `path`, which is the plugin's folder, could be fetched.
    """
    from filelock import FileLock

    home = checkout_folder(remote, checkouts)
    revision = home / json_digest([remote.sha or remote.ref, bool(remote.sha)])[:32]
    folder, answer = revision / "repository", revision / "answer"
    revision.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if not answer.exists():
            shutil.rmtree(folder, ignore_errors=True)  # What a process that died left behind.
            try:
                fetched = _fetch(remote, home / "clone", folder)
            except (GitError, UnavailableError) as error:
                fetched = _Fetched(problem=str(error))
            write_text(answer, dump_json(asdict(fetched)))
    fetched = _Fetched(**read_json(answer))
    if fetched.problem:
        raise UnavailableError(fetched.problem)
    for submodule, cause in fetched.lost_submodules.items():
        if PurePosixPath(submodule).is_relative_to(path) or PurePosixPath(path).is_relative_to(submodule):
            raise UnavailableError(f"Its submodule {short(submodule)} cannot be fetched: {cause}")
    return folder, fetched.commit


def _fetch(remote: Remote, clone: Path, folder: Path) -> _Fetched:
    """Make `folder` hold the files of `remote`. A repository's objects are kept in `clone`."""
    if remote.kind != "git":
        from context_report.catalog.archives import unpack_remote

        return _Fetched(unpack_remote(remote, folder))
    commit = _fetch_commit(remote, clone)
    git(clone, "worktree", "add", "--quiet", "--force", "--detach", str(folder), commit, skip_lfs=True)
    is_local = remote.url.startswith(("file://", "/"))
    lost = {}
    for path in _submodules(folder):
        update = ("submodule", "update", "--quiet", "--init", "--recursive", "--depth=1", "--", f":(literal){path}")
        try:
            git(folder, *update, skip_lfs=True, local_sources=is_local)
        except GitError as error:
            lost[path] = error.cause.replace(f"{folder}/", "")
    return _Fetched(commit, lost_submodules=lost)


def _fetch_commit(remote: Remote, clone: Path) -> str:
    """Add to the bare `clone` what it lacks of the commit that `remote` asks for, and return that commit."""
    if remote.sha and not re.fullmatch(r"[0-9a-fA-F]{7,64}", remote.sha):
        raise UnavailableError(f'Its "sha" is not a commit: {short(remote.sha, 70)}.')
    clone.mkdir(exist_ok=True)
    git(clone, "init", "--quiet", "--bare", "--template=")
    git(clone, "config", "--", "remote.origin.url", remote.url)  # A submodule's URL can be relative to it.
    try:
        git(clone, "fetch", "--quiet", "--depth=1", "--", remote.url, remote.sha or remote.ref or "HEAD")
    except GitError:
        if not remote.sha:
            raise
        # Some servers give out only what a branch or tag names, and none a shortened hash.
        deepen = ["--unshallow"] if (clone / "shallow").exists() else []
        git(clone, "fetch", "--quiet", "--tags", *deepen, "--", remote.url, "+refs/heads/*:refs/remotes/origin/*")
    commit = git(clone, "rev-parse", "--verify", f"{remote.sha or 'FETCH_HEAD'}^{{commit}}")
    if remote.sha and not commit.startswith(remote.sha.lower()):
        raise UnavailableError(f"The repository has no commit {remote.sha}.")
    git(clone, "update-ref", f"refs/fetched/{commit}", commit)  # So that a later fetch asks only for what is new.
    return commit


def _submodules(folder: Path) -> list[str]:
    """Return the paths of a checkout's submodules. One that `.gitmodules` does not name is an empty folder to all."""
    if not (folder / ".gitmodules").is_file():
        return []
    settings = git(folder, "config", "--blob=HEAD:.gitmodules", "--list", "-z").split("\0")
    declared = {value for key, _, value in (each.partition("\n") for each in settings) if key.endswith(".path")}
    entries = git(folder, "ls-files", "--stage", "-z").split("\0")
    linked = {entry.partition("\t")[2] for entry in entries if entry.startswith(_GITLINK_MODE)}
    return sorted(declared & linked)
