"""Private copies of what a spec names: a commit of a repository, or a file or folder on disk."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from context_report._util.errors import InputError, UnavailableError
from context_report._util.text import short
from context_report.sandbox import run_trusted
from context_report.statement.digests import TREE_DIGEST, scan

_SECONDS = 600
_CACHES = shutil.ignore_patterns("__pycache__", ".pytest_cache", ".git")
# The bytes that are checked out must be the commit's, whatever the user's own settings would make of them.
_PLAIN = ("core.autocrlf=false", "core.hooksPath=/dev/null", "core.attributesFile=/dev/null", "core.symlinks=true")


def check_out(repository: str, base: Path, commit: str, folder: Path) -> str:
    """Make `folder` a repository with just that commit, so that no later one gives an answer away. Gives its tree."""
    local = base / repository
    source = str(local.absolute()) if local.exists() else repository
    if not local.exists() and ":" not in repository:
        raise InputError(f"there is no repository at {local}")
    folder.mkdir(parents=True)
    _git(folder, "init", "--quiet", "--template=", *["--object-format=sha256"] * (len(commit) == 64))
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


def copy_of(source: Path, folder: Path) -> Path:
    """Copy a file or folder into `folder`, under its own name."""
    if not (source.is_dir() or source.is_file()):
        raise InputError(f"there is no file or folder at {source}")
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / source.resolve().name
    try:
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, ignore=_CACHES)
        else:
            shutil.copy(source, target)
    except OSError as error:
        raise InputError(f"{source} cannot be copied: {short(error, 200)}") from None
    return target


def digest_of(path: Path) -> str:
    return f"{TREE_DIGEST}:{scan(path).digests()[TREE_DIGEST]}"


def _git(folder: Path, *words: str) -> str:
    if not shutil.which("git"):
        raise UnavailableError("a campaign needs git, and it is not on PATH")
    settings = [word for each in _PLAIN for word in ("-c", each)]
    # Inside a git hook, variables would lead every command to the user's own repository.
    unset = [f"--unset={name}" for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE") if name in os.environ]
    argv = [*(["env", *unset] if unset else ()), "git", *settings, *words]
    run = run_trusted(argv, cwd=folder, timeout=_SECONDS, env={"GIT_TERMINAL_PROMPT": "0"})
    if run.exit_code != 0:
        raise InputError(f"git: {short(run.stderr.strip().partition(chr(10))[0] or 'it gave no answer', 160)}")
    return run.stdout.strip()
