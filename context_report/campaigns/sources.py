"""Makes private copies of what a spec names: a commit of a repository, or a file or folder on disk."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from context_report._util.errors import InputError, UnavailableError
from context_report._util.text import short
from context_report.plans.pins import TOOL_FOLDERS
from context_report.sandbox.git import GitError, git
from context_report.statement.digests import TREE_DIGEST, scan


def check_out(repository: str, base: Path, commit: str, folder: Path) -> str:
    """Make `folder` a repository with just that commit, and return the commit's tree.

    No later commit is fetched, since one could give an answer away.
    """
    local = base / repository
    source = str(local.absolute()) if local.exists() else repository
    if not local.exists() and ":" not in repository:
        raise InputError(f"there is no repository at {local}")
    folder.mkdir(parents=True)
    object_format = ["--object-format=sha256"] if len(commit) == 64 else []
    _git(folder, "init", "--quiet", "--template=", *object_format)
    try:
        with TemporaryDirectory(prefix="context-report-") as whole:
            if local.is_file():  # A bundle gives all that it holds, or nothing.
                _git(folder, "clone", "--quiet", "--mirror", "--template=", "--", source, whole)
                source = whole
            _git(folder, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "--", source, commit)
    except InputError as error:
        raise InputError(f"{commit} cannot be had from {short(repository)} ({error})") from None
    _git(folder, "checkout", "--quiet", "-b", "work", f"{commit}^{{commit}}")
    return _git(folder, "rev-parse", "HEAD^{tree}")


def withhold(checkout: Path, paths: Sequence[str]) -> None:
    """Take files or folders out of a checkout and out of its commit, so that git shows no trace of them."""
    if not any(os.path.lexists(checkout / path) for path in paths):
        return
    _git(checkout, "--literal-pathspecs", "rm", "-r", "--quiet", "--ignore-unmatch", "--", *paths)
    author = ("-c", "user.name=context-report", "-c", "user.email=context-report@invalid")
    commit = _git(checkout, *author, "commit-tree", "--no-gpg-sign", "-m", "Start", _git(checkout, "write-tree"))
    _git(checkout, "update-ref", "HEAD", commit)
    _git(checkout, "reflog", "expire", "--expire=now", "--all")


def apply_patch(checkout: Path, patch: bytes, withheld: Sequence[str]) -> None:
    """Apply a patch to a checkout, but for what it does to the `withheld` paths. A blank one changes nothing."""
    if not patch.strip():
        return
    excluded = [f"--exclude={path.rstrip('/')}{below}" for path in withheld for below in ("", "/*")]
    with TemporaryDirectory(prefix="context-report-") as scratch:
        file = Path(scratch, "patch")
        file.write_bytes(patch if patch.endswith(b"\n") else patch + b"\n")
        _git(checkout, "apply", "--whitespace=nowarn", *excluded, "--", str(file))


def copy_of(source: Path, folder: Path) -> Path:
    """Copy a file or folder into `folder`, under its own name, and return the copy."""
    if not (source.is_dir() or source.is_file()):
        raise InputError(f"there is no file or folder at {source}")
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / source.resolve().name
    try:
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(*TOOL_FOLDERS))
        else:
            shutil.copy(source, target)
    except OSError as error:
        raise InputError(f"{source} cannot be copied: {short(error, 200)}") from None
    return target


def digest_of(path: Path, ignored: Sequence[str] = ()) -> str:
    """Return the tree digest of a file or folder less the `ignored` names, with the digest's name before it."""
    return f"{TREE_DIGEST}:{scan(path, ignored=ignored).digests()[TREE_DIGEST]}"


def _git(folder: Path, *arguments: str) -> str:
    """Run git, and report a failure as a gap in the spec."""
    try:
        return git(folder, *arguments)
    except GitError as error:
        raise InputError(f"git: {short(error.cause, 160)}") from None
    except UnavailableError:
        raise UnavailableError("a campaign needs git, and it is not on PATH") from None
