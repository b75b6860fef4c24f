"""Finds what an agent changed in its checkout and when it began to, and copies or shows those changes."""

import difflib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from context_report._util.text import one_line
from context_report.plans.pins import NOT_WORK, snapshot
from context_report.sandbox.runner.disk import delete
from context_report.statement.digests import Tree

_PAUSE = 0.02
_MAX_SHOWN_BYTES, _MAX_DIFF_CHARS = 1 << 20, 8 << 20


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Make a folder that is deleted whatever was left in it. `TemporaryDirectory` gives up on a deep tree."""
    folder = tempfile.mkdtemp(prefix="context-report-")
    try:
        yield Path(folder)
    finally:
        delete(folder)


class ChangeWatcher:
    """Polls a checkout for the first change to a file, from `begin` until its `with` block ends.

    `first` is the time of that change by the monotonic clock, or None.
    """

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.first: float | None = None
        self._before: Tree | None = None
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> "ChangeWatcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def begin(self) -> None:
        """Start to watch. What is there now, an installed artifact too, is not the agent's work."""
        self._before = snapshot(self.checkout)
        self._thread = threading.Thread(target=self._poll, args=(set(_file_stamps(self.checkout)),), daemon=True)
        self._thread.start()

    def changed(self) -> list[str]:
        """Return the paths that were added, edited or deleted since `begin`."""
        if self._before is None:
            return []
        return changed_paths(self._before, snapshot(self.checkout))

    def _poll(self, before: set[tuple[object, ...]]) -> None:
        pause, last = _PAUSE, False
        while not last:
            last = self._stopped.wait(pause)
            started = time.monotonic()
            if set(_file_stamps(self.checkout)) != before:
                self.first = started
                return
            pause = max(_PAUSE, 10 * (time.monotonic() - started))  # A big tree must not take the agent's processor.


def changed_paths(before: Tree, after: Tree) -> list[str]:
    """Return the paths that were added, edited or deleted between two snapshots."""
    old, new = ({entry.path: entry for entry in tree.entries} for tree in (before, after))
    return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))


def _file_stamps(folder: Path) -> Iterator[tuple[object, ...]]:
    """Yield each file's path, size, time, mode and inode, which show a change without reading the file."""
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            for entry in (entry for entry in listing if entry.name not in NOT_WORK):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    status = entry.stat(follow_symlinks=False)
                    yield entry.path, status.st_size, status.st_mtime_ns, status.st_mode, status.st_ino


def overlay(source: Path, paths: Iterable[str], folder: Path) -> None:
    """Make each path in `folder` what it is in `source`, by copying or deleting. No link is followed on either side."""
    for path in paths:
        origin, target = source / path, folder / path
        parents = Path(path).parents[:-1]
        in_source = _has_no_linked_parent(source, path) and (origin.is_symlink() or origin.is_file())
        if in_source:
            for parent in reversed(parents):
                _make_real_folder(folder / parent)
        if not _has_no_linked_parent(folder, path):
            continue
        if os.path.lexists(target):
            delete(str(target))
        if in_source:
            shutil.copy(origin, target, follow_symlinks=False)
            continue
        for parent in parents:
            if not os.path.isdir(source / parent):
                with suppress(OSError):  # A folder that was removed goes with its last file.
                    (folder / parent).rmdir()


def _make_real_folder(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        path.mkdir()


def diff(before: Path, after: Path, paths: Iterable[str]) -> str:
    """Return a unified diff of these paths. Each is named on one line, even once the diff is too long to show more."""
    parts, length = [], 0
    for path in paths:
        changes = ["(the diff is too long to show this)"]
        if length < _MAX_DIFF_CHARS:
            old, new = (text_at(folder, path).splitlines() for folder in (before, after))
            changes = list(difflib.unified_diff(old, new, lineterm=""))[2:]
        lines = (f"--- a/{one_line(path)}", f"+++ b/{one_line(path)}", *changes)
        parts.append("".join(f"{line}\n" for line in lines))
        length += len(parts[-1])
    return "".join(parts)


def text_at(folder: Path, path: str) -> str:
    """Return the start of a file as text, or "" if there is no such file. A link is described, never followed."""
    file = folder / path
    if not _has_no_linked_parent(folder, path):
        return ""
    if file.is_symlink():
        return f"a link to {one_line(os.readlink(file))}"
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        data = opened.read(_MAX_SHOWN_BYTES + 1)
    text = data[:_MAX_SHOWN_BYTES].decode(errors="replace")
    if len(data) > _MAX_SHOWN_BYTES:
        text += "\n(the rest is not shown)"
    return text


def _has_no_linked_parent(folder: Path, path: str) -> bool:
    return not any((folder / parent).is_symlink() for parent in Path(path).parents[:-1])
