"""Finds the commit that a GitHub event is to be compared with, and fetches it if the checkout lacks it."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from context_report._util.files import read_json
from context_report._util.nested import dig
from context_report.artifacts.ignored_files import repository_root
from context_report.repository.changes.checkout import is_shallow
from context_report.sandbox.git import GitError, git

# A push that makes a branch gives zeros for the commit before it.
_COMMIT = re.compile(r"(?!0+$)[0-9a-f]{40,64}")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_SHOWN_DIGITS = 12


class Base(NamedTuple):
    """The commit to compare with, or else a remark that says why there is none."""

    ref: str | None
    remark: str = ""


def find_base(path: Path, event_file: Path) -> Base:
    """Return the base of a pull request or merge queue, or the commit before a push, for the checkout at `path`."""
    event = read_json(event_file)
    root = repository_root(path.absolute())
    if root is None:
        return _no_base("the files are not a git checkout")
    try:
        commit = _base_commit(root, event)
        if commit is None:
            return _no_base("this event has no earlier commit")
        if commit == git(root, "rev-parse", "HEAD"):
            return _no_base("the checkout is the base itself")
        _fetch_if_missing(root, commit)
        return Base(git(root, "rev-parse", f"--short={_SHOWN_DIGITS}", commit))
    except GitError as error:
        return _no_base(f"the base is out of reach ({error})", " Give actions/checkout `fetch-depth: 0`.")


def _no_base(reason: str, advice: str = "") -> Base:
    return Base(None, f"Nothing was compared, because {reason}. So faults that were already there count too.{advice}")


def _base_commit(root: Path, event: Any) -> str | None:
    base = _commit_at(event, "pull_request", "base", "sha")
    if base is None:
        return _commit_at(event, "merge_group", "base_sha") or _commit_at(event, "before")
    # The usual checkout is a trial merge, into a branch that may have moved on from the base that the event names.
    parents = _parents_of_head(root)
    if parents[1:] == [_commit_at(event, "pull_request", "head", "sha")]:
        return parents[0]
    # Any other checkout lacks what the base has gained since the two parted, which is no change of its own.
    if is_shallow(root):
        git(root, *_FETCH, "--unshallow", "origin", base, git(root, "rev-parse", "HEAD"))
    _fetch_if_missing(root, base)
    return git(root, "merge-base", base, "HEAD")


def _commit_at(event: Any, *keys: str) -> str | None:
    commit = dig(event, *keys)
    return commit if isinstance(commit, str) and _COMMIT.fullmatch(commit) else None


def _parents_of_head(root: Path) -> list[str]:
    """Read the commit itself, since the history of a shallow clone shows no parents."""
    header = git(root, "cat-file", "commit", "HEAD").partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def _fetch_if_missing(root: Path, commit: str) -> None:
    try:
        git(root, "cat-file", "-e", commit)
    except GitError:
        depth = ["--depth=1"] if is_shallow(root) else []
        git(root, *_FETCH, *depth, "origin", commit)
