"""What an agent did to its checkout, and when it began to."""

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
from context_report.plans.pins import STATE, snapshot
from context_report.sandbox.runner.disk import delete

_PAUSE = 0.02
_NOT_WORK = (".git", STATE, "__pycache__", ".pytest_cache")
_MOST_SHOWN, _LONGEST_DIFF = 1 << 20, 8 << 20


@contextmanager
def throwaway_folder() -> Iterator[Path]:
    """It goes whatever was left in it, where `TemporaryDirectory` gives up on a deep tree."""
    folder = tempfile.mkdtemp(prefix="context-report-")
    try:
        yield Path(folder)
    finally:
        delete(folder)


class Watch:
    """From `begin` until it is left, it looks for the first change to a file. `first` is by the monotonic clock."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.first: float | None = None
        self._before: dict[str, object] | None = None
        self._over = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._thread:
            self._thread.join()

    def begin(self) -> None:
        """What is there now, an installed artifact too, is not the agent's work."""
        self._before = _entries(self.checkout)
        self._thread = threading.Thread(target=self._look, args=(set(_stamps(self.checkout)),), daemon=True)
        self._thread.start()

    def changed(self) -> list[str]:
        before, after = (self._before, _entries(self.checkout)) if self._before is not None else ({}, {})
        return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))

    def _look(self, before: set[tuple[object, ...]]) -> None:
        pause, last = _PAUSE, False
        while not last:
            last, started = self._over.wait(pause), time.monotonic()
            if set(_stamps(self.checkout)) != before:
                self.first = started
                return
            pause = max(_PAUSE, 10 * (time.monotonic() - started))  # A big tree must not take the agent's processor.


def _entries(folder: Path) -> dict[str, object]:
    return {entry.path: entry for entry in snapshot(folder).entries}


def _stamps(folder: Path) -> Iterator[tuple[object, ...]]:
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            for entry in (entry for entry in listing if entry.name not in _NOT_WORK):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    status = entry.stat(follow_symlinks=False)
                    yield entry.path, status.st_size, status.st_mtime_ns, status.st_mode, status.st_ino


def lay_over(source: Path, paths: Iterable[str], folder: Path) -> None:
    """Make each path in `folder` what it is in `source`. No link is followed on either side."""
    for path in paths:
        origin, target = source / path, folder / path
        kept = _is_plain(source, path) and (origin.is_symlink() or origin.is_file())
        for parent in [folder / each for each in reversed(Path(path).parents[:-1])] if kept else ():
            if parent.is_symlink() or not parent.is_dir():
                parent.unlink(missing_ok=True)
                parent.mkdir()
        if _is_plain(folder, path) and os.path.lexists(target):
            delete(str(target))
        if kept:
            shutil.copy(origin, target, follow_symlinks=False)
        elif _is_plain(folder, path):
            for parent in (each for each in Path(path).parents[:-1] if not os.path.isdir(source / each)):
                with suppress(OSError):  # A folder that was removed goes with its last file.
                    (folder / parent).rmdir()


def diff(before: Path, after: Path, paths: Iterable[str]) -> str:
    """Every path is named, each on one line, however long the whole is."""
    parts, length = [], 0
    for path in paths:
        changes = ["(the diff is too long to show this)"]
        if length < _LONGEST_DIFF:
            old, new = (text_at(folder, path).splitlines() for folder in (before, after))
            changes = list(difflib.unified_diff(old, new, lineterm=""))[2:]
        lines = (f"--- a/{one_line(path)}", f"+++ b/{one_line(path)}", *changes)
        parts.append("".join(f"{line}\n" for line in lines))
        length += len(parts[-1])
    return "".join(parts)


def text_at(folder: Path, path: str) -> str:
    """Nothing, if there is no such file. What a link leads to is never read."""
    file = folder / path
    if not _is_plain(folder, path):
        return ""
    if file.is_symlink():
        return f"a link to {one_line(os.readlink(file))}"
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        data = opened.read(_MOST_SHOWN + 1)
    return data[:_MOST_SHOWN].decode(errors="replace") + "\n(the rest is not shown)" * (len(data) > _MOST_SHOWN)


def _is_plain(folder: Path, path: str) -> bool:
    """Whether no link lies on the way to it."""
    return not any((folder / parent).is_symlink() for parent in Path(path).parents[:-1])
