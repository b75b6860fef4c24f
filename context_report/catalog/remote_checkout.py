"""Checking out a remote entry at its pinned commit. None of the repository's code runs."""

import os
import re
import shutil
from pathlib import Path

from context_report._util.errors import UnavailableError
from context_report._util.files import dump_json, read_json, write_text
from context_report._util.text import short
from context_report.artifacts.marketplace import Remote
from context_report.sandbox import run_trusted
from context_report.statement.digests import json_digest

_SECONDS = 300
# The bytes must be the commit's own, whatever the user's git would convert or filter.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.autocrlf=false",
    "core.fsmonitor=false",
    f"core.attributesFile={os.devnull}",
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "LC_ALL": "C",
}


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "", url)


def checkout_folder(remote: Remote, checkouts: Path) -> Path:
    """Entries of one repository and commit share a folder."""
    return checkouts / json_digest([remote.url, remote.sha or remote.ref, bool(remote.sha)])[:32]


def shared_checkout(remote: Remote, checkouts: Path) -> tuple[Path, str]:
    """The checkout and its commit. The first process to ask fetches it, and the others get its answer."""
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
            except UnavailableError as error:
                write_text(answer, dump_json({"problem": str(error)}))
    said = read_json(answer)
    if "problem" in said:
        raise UnavailableError(said["problem"])
    return folder, said["commit"]


def _fetch(remote: Remote, folder: Path) -> str:
    """Check `remote` out into the empty `folder`, and return the commit."""
    if remote.sha and not re.fullmatch(r"[0-9a-fA-F]{7,64}", remote.sha):
        raise UnavailableError(f'Its "sha" is not a commit: {short(remote.sha, 70)}.')

    def git(*arguments: str) -> str:
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        where = [f"--git-dir={folder / '.git'}", f"--work-tree={folder}"]
        run = run_trusted(["git", *settings, *where, *arguments], cwd=folder, timeout=_SECONDS, env=_ENVIRONMENT)
        if run.exit_code != 0:
            said = next(iter(run.stderr.strip().splitlines()), "it timed out")
            raise UnavailableError(f"git {arguments[0]} failed: {short(without_credentials(said), 200)}")
        return run.stdout.strip()

    git("init", "--quiet", "--template=")
    try:
        git("fetch", "--quiet", "--depth=1", "--", remote.url, remote.sha or remote.ref or "HEAD")
    except UnavailableError:
        if not remote.sha:
            raise
        # Some servers give out only what a branch or tag names, and none a shortened hash.
        git("fetch", "--quiet", "--tags", "--", remote.url, "+refs/heads/*:refs/remotes/origin/*")
    commit = git("rev-parse", "--verify", f"{remote.sha or 'FETCH_HEAD'}^{{commit}}")
    if remote.sha and not commit.startswith(remote.sha.lower()):
        raise UnavailableError(f"The repository has no commit {remote.sha}.")
    git("checkout", "--quiet", "--detach", commit)
    return commit
