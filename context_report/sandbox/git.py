"""Runs git so that it does the same on every machine, and runs none of a repository's code."""

import os
import re
import shutil
from pathlib import Path

from context_report._util.errors import ContextReportError, UnavailableError
from context_report._util.text import short
from context_report._util.windows import on_windows
from context_report.sandbox.trusted import run_trusted

_SECONDS = 600
# The bytes that are checked out must be the commit's own, whatever the user's git would convert or filter.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.quotePath=true",
    *(() if on_windows() else ("core.symlinks=true",)),  # Few users of Windows may make links.
)
_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_REMOTE_PROTOCOLS = "https:http:ssh:git"


class GitError(ContextReportError):
    """A git command failed. `cause` is the first line of git's complaint."""

    def __init__(self, command: str, cause: str) -> None:
        super().__init__(f"git {command} failed: {cause}")
        self.cause = cause


def git(folder: Path, *arguments: str, skip_lfs: bool = False, local_sources: bool = True) -> str:
    """Run a git command in `folder`, and return what it printed.

    With `skip_lfs`, no large file is downloaded. Without `local_sources`, no repository on this machine is cloned.
    """
    if not shutil.which("git"):
        raise UnavailableError("this needs git, and it is not on PATH")
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    env = {**_ENVIRONMENT, "GIT_ALLOW_PROTOCOL": f"{_REMOTE_PROTOCOLS}:file" if local_sources else _REMOTE_PROTOCOLS}
    if skip_lfs:
        env["GIT_LFS_SKIP_SMUDGE"] = "1"
    # Inside a git hook, the caller's variables would lead every command to the user's own repository and index.
    callers = [name for name in os.environ if name.startswith("GIT_")]
    run = run_trusted(["git", *settings, *arguments], cwd=folder, timeout=_SECONDS, env=env, unset=callers)
    if run.exit_code != 0:
        complaint = run.stderr.strip().partition("\n")[0] or "it gave no answer"
        raise GitError(arguments[0], short(without_credentials(complaint), 200))
    return run.stdout.strip()


def without_credentials(text: str) -> str:
    """Remove the user name and password from each URL in a text."""
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)
