"""Puts the files of an earlier commit into a temporary folder, and only reads the user's repository to do so."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from context_report._util.disk_space import full_temporary_folder
from context_report._util.errors import InputError
from context_report._util.text import short
from context_report.artifacts.ignored_files import is_local_settings
from context_report.sandbox.git import GitError, git

_SUBMODULE_MODE = "160000"


def is_shallow(root: Path) -> bool:
    """Return whether a clone lacks part of its history."""
    return git(root, "rev-parse", "--is-shallow-repository") == "true"


def resolve_commit(root: Path, ref: str) -> str:
    """Return the commit that a branch, tag or other revision names, or say why there is none."""
    git(root, "rev-parse", "--git-dir")  # If git cannot open the repository, its own complaint says why.
    with suppress(GitError):
        return git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if is_shallow(root):
        advice = "This clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
    elif not git(root, "rev-list", "--all", "--max-count=1"):
        advice = "The repository has no commit yet, so leave --since out."
    else:
        advice = "Name a branch, tag or commit that has been fetched, such as origin/main."
    raise InputError(f"--since: git knows no commit called {short(ref)!r}. {advice}")


@contextmanager
def checked_out(root: Path, commit: str) -> Iterator[Path]:
    """Yield a repository of the same name that holds a commit's files, and remove it afterwards."""
    with tempfile.TemporaryDirectory(prefix="context-report-") as folder:
        copy = Path(folder).resolve() / (root.name or "repository")
        try:
            _export(root, commit, copy)
        except GitError as error:
            advice = full_temporary_folder(error) or "A partial clone must fetch its files first."
            raise InputError(f"--since: the files of {commit[:12]} cannot be read: {error.cause}. {advice}") from None
        _copy_local_settings(root, copy)
        yield copy


def _export(root: Path, commit: str, copy: Path) -> None:
    """A new repository borrows the objects. Unlike a clone, that reaches every commit of a shallow one."""
    copy.mkdir(parents=True, exist_ok=True)
    git(copy, "init", "--quiet", "--template=", f"--object-format={git(root, 'rev-parse', '--show-object-format')}")
    objects = root / git(root, "rev-parse", "--git-path", "objects")
    (copy / ".git/objects/info/alternates").write_bytes(bytes(objects) + b"\n")
    git(copy, "read-tree", "--reset", "-u", commit, skip_lfs=True)
    if not (copy / ".gitmodules").exists():
        return
    for line in filter(None, git(copy, "ls-files", "--stage", "-z").split("\0")):
        entry, _, path = line.partition("\t")
        mode, pinned, _ = entry.split()
        if mode == _SUBMODULE_MODE and (root / path / ".git").exists():
            _export(root / path, pinned, copy / path)


def _copy_local_settings(root: Path, copy: Path) -> None:
    """No commit holds a project's ignored local settings, so they count as they are now on both sides."""
    listing = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for name in listing.split("\0"):
        source, target = root / name, copy / name
        is_local = is_local_settings(name) and source.is_file() and not source.is_symlink()
        if is_local and target.resolve().is_relative_to(copy) and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
