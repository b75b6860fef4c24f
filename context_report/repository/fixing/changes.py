"""A change to one file: how it is written to disk, and how it reads as a patch."""

import difflib
import io
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from context_report._util.errors import InputError

_LARGEST_FILE = 16 << 20


@dataclass(frozen=True)
class FileState:
    """A regular file's place from the root, its content and its permissions."""

    path: str
    content: bytes
    mode: int

    @classmethod
    def read(cls, root: Path, path: str) -> Self | None:
        """Read the file that a path leads to, or return None if that is no regular file within the root."""
        root = root.resolve()
        file = Path(os.path.realpath(root / path))
        if not (file.is_relative_to(root) and file.is_file() and os.access(file, os.R_OK)):
            return None
        status = file.stat()
        if status.st_size > _LARGEST_FILE:
            return None
        return cls(file.relative_to(root).as_posix(), file.read_bytes(), stat.S_IMODE(status.st_mode))

    @property
    def git_mode(self) -> str:
        """The permissions as git records them."""
        return "100755" if self.mode & stat.S_IXUSR else "100644"


@dataclass(frozen=True)
class Change:
    """One file, before and after."""

    old: FileState
    new: FileState

    def obstacle(self, root: Path) -> str | None:
        """Say why the change cannot be made under a root, if it cannot."""
        if FileState.read(root, self.old.path) != self.old:
            return f"{self.old.path} has changed since it was read"
        if self.new.path == self.old.path:
            return None
        target = root.resolve() / self.new.path
        if Path(os.path.realpath(target.parent)) != target.parent:
            return f"{self.new.path} lies behind a link"
        # Listing the folder tells the two names apart on a file system that ignores case.
        is_renamed_in_case = self.new.path.lower() == self.old.path.lower()
        if target.name in os.listdir(target.parent) if is_renamed_in_case else os.path.lexists(target):
            return f"{self.new.path} exists already"
        return None

    def write(self, root: Path) -> None:
        """Make the change. Each step is atomic, so a file is whole whenever the process is killed."""
        if obstacle := self.obstacle(root):
            raise InputError(f"{obstacle}, so it was left as it is")
        file, target = root / self.old.path, root / self.new.path
        try:
            if self.new.content != self.old.content:
                self._replace(file)
            elif self.new.mode != self.old.mode:
                file.chmod(self.new.mode)
            if target != file:
                target.parent.mkdir(parents=True, exist_ok=True)
                file.rename(target)
        except OSError as error:
            raise InputError(f"{self.new.path}: cannot be written: {error.strerror}") from None

    def _replace(self, file: Path) -> None:
        partial = file.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            with partial.open("xb") as stream:
                stream.write(self.new.content)
                stream.flush()
                os.fsync(stream.fileno())
            partial.chmod(self.new.mode)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)

    def patch(self) -> bytes:
        """Return the change as `git apply` takes it."""
        old, new = self.old, self.new
        head = [f"diff --git {_quoted('a/' + old.path)} {_quoted('b/' + new.path)}"]
        if old.git_mode != new.git_mode:
            head += [f"old mode {old.git_mode}", f"new mode {new.git_mode}"]
        if old.path != new.path:
            head += [f"rename from {_quoted(old.path)}", f"rename to {_quoted(new.path)}"]
        return "".join(f"{line}\n" for line in head).encode() + b"".join(self._hunks())

    def _hunks(self) -> Iterator[bytes]:
        old, new = (io.BytesIO(each.content).readlines() for each in (self.old, self.new))
        names = _quoted(f"a/{self.old.path}").encode(), _quoted(f"b/{self.new.path}").encode()
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, *names):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    """Write a path as git does: in quotes and with octal escapes, if it holds an unusual character."""
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in os.fsencode(path)
    )
    return path if escaped == path and " " not in path else f'"{escaped}"'
