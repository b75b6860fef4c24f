"""The sandbox's writable files: a copy of the seed that is restored by redoing only what differs."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .disk import copy_file, delete, look

Signature = tuple[int, ...]

_PLAIN_FOLDER = stat.S_IFDIR | 0o755
# File times move in ticks, and a second change within one tick leaves the signature as it was.
_TICK_NS = 20_000_000
_CHUNK_BYTES = 1 << 16


def _signature(status: os.stat_result | None) -> Signature | None:
    if status is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)  # Its entries speak for themselves.
    return (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _list(folder: str) -> dict[str, os.stat_result]:
    with os.scandir(folder) as listing:
        return {entry.name: entry.stat(follow_symlinks=False) for entry in listing}


def _files_under(folders: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield all but folders, at any depth. No link is followed, and a folder that cannot be read is passed over."""
    pending = [folder.rstrip("/") for folder in folders]
    pending = [folder for folder in pending if os.path.realpath(folder) == folder]
    while pending:
        folder = pending.pop()
        with suppress(OSError):
            for name, status in _list(folder).items():
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{folder}/{name}")
                else:
                    yield f"{folder}/{name}", status


class Tree:
    """Keeps `root` a copy of `seed`, and notices what commands changed in it."""

    def __init__(self, root: str, seed: str, scratch: list[str]) -> None:
        self._root = root
        self._seed = seed
        self._scratch = {folder: set(os.listdir(folder)) for folder in scratch}
        self._left: dict[str, Signature | None] = {}  # Each path as we left it.
        self._origins: dict[str, Signature | None] = {}  # The seed file that each copy was made from.
        self._changed = False

    def reset(self) -> bool:
        """Make the root a copy of the seed again. Return whether commands had changed anything."""
        self._wipe_scratch()
        before, self._left = self._left, {}
        try:
            self._copy_seed(before)
        except OSError as error:
            self._origins.clear()
            raise OSError(error.errno, f"the files cannot be copied in: {error.strerror}") from None
        changed, self._changed = self._changed or bool(before), False
        return changed

    def changes(self, folders: list[str]) -> list[tuple[str, str]]:
        """Return each file that commands created, changed or deleted under `folders`, whose paths end in a slash."""
        present = dict(_files_under(folders))
        known = {
            path: signature
            for path, signature in self._left.items()
            if path.startswith(tuple(folders)) and signature and not stat.S_ISDIR(signature[0])
        }
        found = [(path, "deleted") for path in known if path not in present]
        for path, status in present.items():
            if path not in known:
                found.append((path, "created"))
            elif known[path] != _signature(status) and not self._same_as_seed(path, status):
                found.append((path, "changed"))
        return sorted(found)

    def _same_as_seed(self, path: str, status: os.stat_result) -> bool:
        """A file that was only touched, or written again as it was, has not changed."""
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                return os.readlink(path) == os.readlink(self._source(path))
            if stat.S_ISREG(status.st_mode) and status.st_size == os.lstat(self._source(path)).st_size:
                with open(path, "rb") as copy, open(self._source(path), "rb") as seed:
                    chunks = iter(lambda: copy.read(_CHUNK_BYTES), b"")
                    return all(chunk == seed.read(_CHUNK_BYTES) for chunk in chunks)
        return False

    def write(self, path: str, data: bytes, executable: bool) -> None:
        """Put a file under the root, in place of whatever is there."""
        path = self._resolve(path)
        folder = self._root
        for name in os.path.relpath(path, self._root).split("/")[:-1]:
            folder = f"{folder}/{name}"
            if not os.path.isdir(folder):
                self.remove(folder)
                with _writable(os.path.dirname(folder)):
                    os.mkdir(folder)
                self._left[folder] = _signature(look(folder))
        self.remove(path)
        with _writable(folder), open(path, "xb") as file:
            file.write(data)
        os.chmod(path, 0o755 if executable else 0o644)
        os.utime(path, ns=(time.time_ns() - _TICK_NS,) * 2)
        self._left[path] = _signature(look(path))

    def remove(self, path: str) -> None:
        """Delete a file or folder under the root, if it is there."""
        path = self._resolve(path)
        status = look(path)
        self._changed |= self._left.pop(path, None) != _signature(status)
        self._origins.pop(path, None)
        if status is None:
            return
        if stat.S_ISDIR(status.st_mode):
            self._left = {key: value for key, value in self._left.items() if not key.startswith(f"{path}/")}
        with _writable(os.path.dirname(path)):
            delete(path)

    def _resolve(self, path: str) -> str:
        """Without isolation, a link among the parents could lead to the user's own files."""
        folder, name = os.path.split(os.path.normpath(os.path.join(self._root, path)))
        real = os.path.join(os.path.realpath(folder), name)
        if not real.startswith(f"{self._root}/"):
            raise ValueError(f"{path} is not under the sandbox's root")
        return real

    def _wipe_scratch(self) -> None:
        for folder, mounts in self._scratch.items():
            os.chmod(folder, 0o755)
            for name in set(os.listdir(folder)) - mounts:
                self._changed = True
                delete(f"{folder}/{name}")

    def _copy_seed(self, before: dict[str, Signature | None]) -> None:
        """Each path that is met is taken out of `before`, so what stays there was deleted by a command."""
        folders: list[tuple[str, int]] = []
        unwanted: list[str] = []
        files: list[tuple[str, os.stat_result]] = []
        pending: list[tuple[str, os.stat_result | None, os.stat_result | None]]
        pending = [(self._root, None, look(self._root))]
        while pending:
            path, wanted, found = pending.pop()
            signature = _signature(found)
            untouched = before.pop(path, None) == signature
            self._changed |= not untouched
            mode = self._wanted_mode(path, wanted)
            if stat.S_ISDIR(mode):
                _open_folder(path, found)
                folders.append((path, mode))
                pending += self._children(path)
            elif wanted and found and untouched and self._origins.get(path) == _signature(wanted):
                self._left[path] = signature
            else:
                if found and untouched and stat.S_ISDIR(found.st_mode):
                    # A folder of ours that must go. Whether commands wrote in it is still to be seen.
                    _open_folder(path, found)
                    pending += [(f"{path}/{name}", None, status) for name, status in _list(path).items()]
                if found:
                    unwanted.append(path)
                if wanted and (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                    files.append((path, wanted))
        for path in unwanted:  # Before anything is made, since a command may have filled the disk.
            delete(path)
        for path, wanted in files:
            self._copy(path, wanted)
        for path, mode in reversed(folders):
            os.chmod(path, stat.S_IMODE(mode))
            self._left[path] = _signature(look(path))

    def _wanted_mode(self, path: str, wanted: os.stat_result | None) -> int:
        """The root, and `home` and `tmp` in it, exist even if the seed lacks them."""
        if wanted:
            return wanted.st_mode
        return _PLAIN_FOLDER if path in (self._root, f"{self._root}/home", f"{self._root}/tmp") else 0

    def _children(self, folder: str) -> list[tuple[str, os.stat_result | None, os.stat_result | None]]:
        """Return each path in a folder, with its status in the seed and in the root."""
        seeded, present = self._list_seed(folder), _list(folder)
        names = {*seeded, *present}
        if folder == self._root:
            names |= {"home", "tmp"}
        return [(f"{folder}/{name}", seeded.get(name), present.get(name)) for name in names]

    def _list_seed(self, path: str) -> dict[str, os.stat_result]:
        try:
            return _list(self._source(path))
        except (FileNotFoundError, PermissionError):
            return {}

    def _source(self, path: str) -> str:
        return self._seed + path[len(self._root) :]

    def _copy(self, path: str, wanted: os.stat_result) -> None:
        settled = time.time_ns() - _TICK_NS
        if stat.S_ISLNK(wanted.st_mode):
            os.symlink(os.readlink(self._source(path)), path)
        else:
            copy_file(self._source(path), path, wanted.st_mode, min(wanted.st_mtime_ns, settled))
        self._origins[path] = _signature(wanted) if wanted.st_ctime_ns < settled else None
        self._left[path] = _signature(look(path))


def _open_folder(path: str, found: os.stat_result | None) -> None:
    if found is None or not stat.S_ISDIR(found.st_mode):
        delete(path)
        os.mkdir(path)
    elif found.st_mode & 0o700 != 0o700:
        os.chmod(path, 0o700)


@contextmanager
def _writable(folder: str) -> Iterator[None]:
    mode = stat.S_IMODE(os.stat(folder).st_mode)
    os.chmod(folder, mode | 0o700)
    try:
        yield
    finally:
        os.chmod(folder, mode)
