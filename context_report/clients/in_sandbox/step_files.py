"""Files that a phase needs, and damage to files that lasts for one phase."""

import glob
import os
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress


class Props:
    """`folders` gives, for the stand-in that starts a path, patterns of the folders that it may mean.

    A client may run a plugin from a copy of its own, in a folder that is known only once it is installed.
    """

    def __init__(self, folders: Mapping[str, Sequence[str]]) -> None:
        self._folders = folders
        self._before: list[tuple[str, tuple[bytes, int] | None]] = []

    def meanings(self, text: str) -> list[str]:
        for stand_in, patterns in self._folders.items():
            if stand_in in text:
                return [text.replace(stand_in, folder) for pattern in patterns for folder in glob.glob(pattern)]
        return [text]

    def exists(self, path: str) -> bool:
        return bool(path) and any(map(os.path.exists, self.meanings(path)))

    def put(self, files: Mapping[str, str | None], *, lasting: bool) -> None:
        """Write each file from base64, or remove it. One that cannot be changed shows in the phase's control."""
        for path, content in ((path, content) for name, content in files.items() for path in self.meanings(name)):
            with suppress(OSError):
                if not lasting:
                    self._before.append((path, _read(path)))
                _write(path, None if content is None else (b64decode(content), 0o644 if lasting else 0o755))

    def restore(self) -> None:
        while self._before:
            with suppress(OSError):
                _write(*self._before.pop())


def _read(path: str) -> tuple[bytes, int] | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read(), os.stat(path).st_mode & 0o777


def _write(path: str, content: tuple[bytes, int] | None) -> None:
    if os.path.lexists(path):
        os.unlink(path)
    if content:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content[0])
        os.chmod(path, content[1])
