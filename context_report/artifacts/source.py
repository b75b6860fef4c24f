"""Gives access to a subject's files. Reads are bounded, and never leave the root."""

import os
import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NoReturn

from context_report._util.errors import InputError
from context_report.artifacts.ignored_files import NOTHING_IGNORED, IgnoredFiles
from context_report.statement.digests import MAX_DEPTH, Tree, is_within, scan

MAX_READ_BYTES = 8 << 20

_LONGEST_PATH = 4096

Status = Literal["file", "folder", "missing", "outside", "special"]


class TooLargeError(InputError):
    """A file is over the limit on what we read as text. It is still hashed."""


class Source:
    """A subject and its surroundings. Paths are relative to `folder`: the subject, or its parent.

    Whatever is read from outside the subject is remembered, so that the statement can bind it. So is every
    question about a path, with its answer, so that a later run can tell whether it would read the same.
    Whatever is `ignored` counts as missing.
    """

    def __init__(self, subject: Path, root: Path | None = None, ignored: IgnoredFiles = NOTHING_IGNORED) -> None:
        subject = Path(os.path.abspath(subject))
        self.name = subject.name
        self.is_folder = subject.is_dir()
        self.given_folder = subject if self.is_folder else subject.parent
        self.folder_name = self.given_folder.name
        self.folder = Path(os.path.realpath(self.given_folder))
        self.subject = self.folder if self.is_folder else self.folder / subject.name
        self.root = Path(os.path.realpath(root)) if root else self.folder
        if root and not self.root.is_dir():
            raise InputError(f"{root}: --root is not a folder")
        if os.path.exists(subject) and not is_within(self.subject, self.root):
            raise InputError(f"{subject}: lies or links outside {self.root}; pass a --root that holds it")
        self.location = self._location(subject, Path(os.path.abspath(root))) if root else None
        """Where the subject sits in its project, if the user said what the project is."""
        self.ignored = ignored
        self.tree: Tree = scan(self.subject, self.root, hidden=ignored)
        self.imports: dict[str, Tree] = {}
        self.listings: dict[str, list[str]] = {}
        self.grafts: dict[str, str] = {}
        """Paths that the subject lacks and is read as having, each with the path that stands in for it."""
        self._grafted_names: dict[str, set[str]] = {}
        self._real: dict[str, str] = {}
        self._real_folders = {"": str(self.folder)}
        self._root_prefix = os.path.join(self.root, "")
        self._status: dict[str, Status] = {}

    def _location(self, subject: Path, root: Path) -> str:
        """Return the subject's path in its project.

        Links inside the project are kept, as the client sees them. Those that lead to the project are resolved.
        """
        for path, top in ((subject, root), (subject, self.root)):
            if path.is_relative_to(top):
                return path.relative_to(top).as_posix()
        return Path(os.path.relpath(self.subject, self.root)).as_posix()

    @property
    def is_placed(self) -> bool:
        """Whether the subject is known to sit in a client's own folder of a project, such as `.claude`."""
        return self.location is not None and self.location.startswith(".") and self.location != "."

    def location_of(self, path: str) -> str | None:
        """Return where one of the subject's files sits in its project.

        With no root given, a folder is taken to be the project, and a single file has no known location.
        """
        return join(self.location or ".", path) if self.is_folder else self.location

    def graft(self, path: str, origin: str) -> None:
        """From now on, answer as if the file or folder at `origin` had been copied to `path`."""
        self.grafts[path] = origin
        self.bind(origin)
        while path:
            path, name = posixpath.split(path)
            self._grafted_names.setdefault(path or ".", set()).add(name)

    def _origin(self, path: str) -> str:
        """Return the path that stands in for one in a graft. Any other path stands for itself."""
        folder = path
        while self.grafts and folder.strip("/"):
            if folder in self.grafts:
                return self.grafts[folder] + path.removeprefix(folder)
            folder = posixpath.dirname(folder)
        return path

    def real(self, path: str) -> Path:
        """Return the absolute path with every link resolved. It may be outside the root."""
        return Path(self._real_path(self._origin(path)))

    def _real_path(self, path: str) -> str:
        """Do what `real` does, in plain strings, which are several times as fast as a `Path`."""
        if path not in self._real:
            self._real[path] = self._resolve(path)
        return self._real[path]

    def _resolve(self, path: str) -> str:
        """Do what `realpath` does, but resolve each folder only once."""
        folder, name = os.path.split(path)
        if name in ("", ".", "..") or "\0" in name or path.count("/") > MAX_DEPTH:
            return os.path.realpath(os.path.join(self.folder, path))
        if folder not in self._real_folders:
            self._real_folders[folder] = self._resolve(folder)
        place = os.path.join(self._real_folders[folder], name)
        return os.path.realpath(os.path.join(self.folder, path)) if os.path.islink(place) else place

    def asked_around(self) -> list[str]:
        """Return the paths that were asked about, other than those which plainly lie in the subject's own folder."""
        return sorted(path for path in self._real if not self.is_plainly_own(path))

    def is_plainly_own(self, path: str) -> bool:
        """Return whether a path stays within the subject's folder, with no link and no `..` on the way."""
        plain = self.is_folder and not path.startswith("/") and ".." not in path.split("/")
        return plain and str(self.real(path)) == os.path.normpath(f"{self.folder}/{path}")

    def status(self, path: str) -> Status:
        """Say what is at a path, after links. Whatever is in a `.git` folder counts as missing."""
        path = self._origin(path)
        if path not in self._status:
            self._status[path] = self._find_status(path)
        if self._status[path] == "missing" and path in self._grafted_names:
            return "folder"
        return self._status[path]

    def _find_status(self, path: str) -> Status:
        if len(path) > _LONGEST_PATH:
            return "missing"
        try:
            real = self._real_path(path)
            if self._is_hidden(path):
                return "missing"
            if not (real + os.sep).startswith(self._root_prefix):
                return "outside"
            mode = os.stat(real).st_mode
        except (OSError, ValueError, RecursionError):
            return "missing"
        if ".git" in real.removeprefix(self._root_prefix).split(os.sep):
            return "missing"
        if stat.S_ISREG(mode):
            return "file"
        return "folder" if stat.S_ISDIR(mode) else "special"

    def _is_hidden(self, path: str) -> bool:
        """Return whether a path is ignored, or passes or ends at something that is."""
        if not self.ignored.paths:
            return False
        written = os.path.normpath(os.path.join(self.folder, path))
        return any(place in self.ignored for place in {written, self._real_path(path)})

    def is_left_out(self, path: str) -> bool:
        """Return whether a path is there, and counts as missing only because git ignores it."""
        return self.status(path) == "missing" and os.path.lexists(self.folder / path) and self._is_hidden(path)

    def absence(self, path: str) -> str:
        """Say why a missing path is missing, in words that follow its name."""
        return "is not shipped, because git ignores it" if self.is_left_out(path) else "does not exist"

    def exists(self, path: str) -> bool:
        """Return whether a path is not missing. One outside the root counts as existing, since we do not look."""
        return self.status(path) != "missing"

    def size(self, path: str) -> int:
        """Return a file's size in bytes, or 0 if the path is no file."""
        return self.real(path).stat().st_size if self.status(path) == "file" else 0

    def is_executable(self, path: str) -> bool:
        """Return whether a file has its owner's execute bit."""
        return bool(self.real(path).stat().st_mode & stat.S_IXUSR)

    def names(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, without `.git`. A path that is no folder has none."""
        folder = self._origin(folder)
        if self.status(folder) != "folder":
            return []
        grafted = self._grafted_names.get(folder)
        if not grafted:
            return self._listing(folder)
        return sorted(grafted.union(self._listing(folder) if self.real(folder).is_dir() else ()))

    def _listing(self, folder: str) -> list[str]:
        try:
            if folder not in self.listings:
                real = self.real(folder)
                shipped = (name for name in os.listdir(real) if os.path.join(real, name) not in self.ignored)
                self.listings[folder] = sorted(name for name in shipped if name != ".git")
        except OSError as error:
            raise InputError(f"{self.folder / folder}: cannot be read: {error.strerror}") from None
        return list(self.listings[folder])

    def walk(self, folder: str, depth: int = 8) -> Iterator[str]:
        """Yield every path under `folder` that is not itself a folder.

        No folder is entered twice, and `node_modules` is not entered at all.
        """
        seen: set[Path] = set()

        def descend(current: str, left: int) -> Iterator[str]:
            if self.real(current) in seen:
                return
            seen.add(self.real(current))
            for name in self.names(current):
                path = join(current, name)
                if self.status(path) != "folder":
                    yield path
                elif left > 1 and name != "node_modules":
                    yield from descend(path, left - 1)

        return descend(folder, depth) if self.status(folder) == "folder" else iter(())

    def files_at(self, path: str, depth: int = 8) -> Iterator[str]:
        """Yield what `walk` does if `path` is a folder, and otherwise the path itself."""
        return self.walk(path, depth) if self.status(path) == "folder" else iter([path])

    def read(self, path: str, *, head: int | None = None) -> bytes:
        """Return the bytes of a path whose status is "file", or just the first `head` of them."""
        self.bind(path)
        try:
            with open(self._real_path(self._origin(path)), "rb") as file:
                size = os.fstat(file.fileno()).st_size
                if head is None and size > MAX_READ_BYTES:
                    raise TooLargeError(f"larger than the {MAX_READ_BYTES >> 20} MiB that we read of a file")
                return file.read(min(head or MAX_READ_BYTES, size))
        except OSError as error:
            raise InputError(f"{self.folder / path}: cannot be read: {error.strerror}") from None

    def bind(self, path: str) -> None:
        """Make the statement cover `path`, a file or folder within the root."""
        path = self._origin(path)
        if path not in self.imports and self.is_import(path):
            self.imports[path] = scan(self.real(path), hidden=self.ignored)

    def is_import(self, path: str) -> bool:
        """Return whether `path` is within the root but is no part of the subject."""
        real = self._real_path(self._origin(path))
        if self.is_folder:
            own = (real + os.sep).startswith(os.path.join(self.subject, ""))
        else:
            own = real == self._real_path(self.name)
        return not own and self.status(path) in ("file", "folder")

    def refuse(self, cause: str) -> NoReturn:
        """Stop with an `InputError` that names the subject and the cause."""
        raise InputError(f"{self.subject}: {cause}")


def join(*parts: str) -> str:
    """Join and normalise paths with forward slashes, on any system."""
    return posixpath.normpath(posixpath.join(*parts))
