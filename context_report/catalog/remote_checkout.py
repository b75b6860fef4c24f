"""Checks out a remote entry at its pinned commit. None of the repository's code runs."""

import re
import shutil
from pathlib import Path

from context_report._util.errors import UnavailableError
from context_report._util.files import dump_json, read_json, write_text
from context_report._util.text import short
from context_report.artifacts.marketplace import Remote
from context_report.sandbox.git import GitError, git
from context_report.statement.digests import json_digest


def checkout_folder(remote: Remote, checkouts: Path) -> Path:
    """Return the folder of a remote entry's checkout. Entries of one repository and commit share it."""
    return checkouts / json_digest([remote.url, remote.sha or remote.ref, bool(remote.sha)])[:32]


def shared_checkout(remote: Remote, checkouts: Path) -> tuple[Path, str]:
    """Return the checkout and its commit. The first process to ask fetches it, and the others get its answer."""
    from filelock import FileLock

    home = checkout_folder(remote, checkouts)
    folder, answer = home / "repository", home / "answer"
    home.mkdir(exist_ok=True)
    with FileLock(home / "lock"):
        if not answer.exists():
            shutil.rmtree(folder, ignore_errors=True)  # What a process that died left behind.
            folder.mkdir()
            try:
                write_text(answer, dump_json({"commit": _fetch(remote, folder)}))
            except (GitError, UnavailableError) as error:
                write_text(answer, dump_json({"problem": str(error)}))
    said = read_json(answer)
    if "problem" in said:
        raise UnavailableError(said["problem"])
    return folder, said["commit"]


def _fetch(remote: Remote, folder: Path) -> str:
    """Check `remote` out into the empty `folder`, and return the commit."""
    if remote.sha and not re.fullmatch(r"[0-9a-fA-F]{7,64}", remote.sha):
        raise UnavailableError(f'Its "sha" is not a commit: {short(remote.sha, 70)}.')
    git(folder, "init", "--quiet", "--template=")
    try:
        git(folder, "fetch", "--quiet", "--depth=1", "--", remote.url, remote.sha or remote.ref or "HEAD")
    except GitError:
        if not remote.sha:
            raise
        # Some servers give out only what a branch or tag names, and none a shortened hash.
        git(folder, "fetch", "--quiet", "--tags", "--", remote.url, "+refs/heads/*:refs/remotes/origin/*")
    commit = git(folder, "rev-parse", "--verify", f"{remote.sha or 'FETCH_HEAD'}^{{commit}}")
    if remote.sha and not commit.startswith(remote.sha.lower()):
        raise UnavailableError(f"The repository has no commit {remote.sha}.")
    git(folder, "checkout", "--quiet", "--detach", commit, skip_lfs=True)
    return commit
