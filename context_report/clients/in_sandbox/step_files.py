"""Writes the files that a step needs, and damages files for the length of one step."""

import glob
import os
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress


class StepFiles:
    """Changes files whose paths may start with a placeholder.

    `folders` maps each placeholder to glob patterns of the folders that it may mean. A client may run a plugin from a
    copy of its own, in a folder that is known only once it is installed.
    """

    def __init__(self, folders: Mapping[str, Sequence[str]]) -> None:
        self._folders = folders
        self._before: list[tuple[str, tuple[bytes, int] | None]] = []

    def expansions(self, text: str) -> list[str]:
        """Return the text once for each existing folder that its placeholder may mean."""
        for placeholder, patterns in self._folders.items():
            if placeholder in text:
                return [text.replace(placeholder, folder) for pattern in patterns for folder in glob.glob(pattern)]
        return [text]

    def exists(self, path: str) -> bool:
        """Return whether any expansion of the path exists."""
        return bool(path) and any(map(os.path.exists, self.expansions(path)))

    def put(self, files: Mapping[str, str | None], *, lasting: bool) -> None:
        """Write each file from base64, or remove it if its content is None.

        A change that is not `lasting` makes an executable file, and is undone by `restore`. A file that cannot be
        changed is passed over, which shows in the step's control.
        """
        mode = 0o644 if lasting else 0o755
        for name, content in files.items():
            for path in self.expansions(name):
                with suppress(OSError):
                    if not lasting:
                        self._before.append((path, _read(path)))
                    _write(path, None if content is None else (b64decode(content), mode))

    def restore(self) -> None:
        """Undo the changes that were not lasting."""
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
