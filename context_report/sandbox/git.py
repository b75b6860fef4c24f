"""Runs git so that it does the same on every machine, and runs none of a repository's code."""

import os
import re
import shutil
from pathlib import Path

from context_report._util.errors import ContextReportError, UnavailableError
from context_report._util.text import short
from context_report.sandbox.trusted import run_trusted

_SECONDS = 600
# The bytes that are checked out must be the commit's own, whatever the user's git would convert or filter.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.symlinks=true",
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "LC_ALL": "C",
}
# Inside a git hook, these would lead every command to the user's own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class GitError(ContextReportError):
    """A git command failed. `cause` is the first line of git's complaint."""

    def __init__(self, command: str, cause: str) -> None:
        super().__init__(f"git {command} failed: {cause}")
        self.cause = cause


def git(folder: Path, *arguments: str, skip_lfs: bool = False) -> str:
    """Run a git command in `folder`, and return what it printed. With `skip_lfs`, no large file is downloaded."""
    if not shutil.which("git"):
        raise UnavailableError("this needs git, and it is not on PATH")
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    env = {**_ENVIRONMENT, "GIT_LFS_SKIP_SMUDGE": "1"} if skip_lfs else _ENVIRONMENT
    run = run_trusted(
        ["git", *settings, *arguments], cwd=folder, timeout=_SECONDS, env=env, unset=_REPOSITORY_VARIABLES
    )
    if run.exit_code != 0:
        complaint = run.stderr.strip().partition("\n")[0] or "it gave no answer"
        raise GitError(arguments[0], short(without_credentials(complaint), 200))
    return run.stdout.strip()


def without_credentials(text: str) -> str:
    """Remove the user name and password from each URL in a text."""
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)
