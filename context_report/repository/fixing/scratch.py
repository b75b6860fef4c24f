"""The copy of a repository on which repairs are tried."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from context_report._util.errors import InputError
from context_report.repository.location import Repository

_MOST_FILES = 200_000
_MOST_BYTES = 2 << 30


@dataclass
class Scratch:
    """A copy of the files that a repository ships, and of its local settings."""

    root: Path
    links: list[Path] = field(default_factory=list)
    _files: int = 0
    _bytes: int = 0

    def fill(self, repository: Repository) -> None:
        """Copy the repository. Links are copied as links, and are not followed."""
        try:
            shutil.copytree(
                repository.root,
                self.root,
                symlinks=True,
                ignore=lambda folder, names: [name for name in names if not self._takes(repository, folder, name)],
            )
        except OSError as error:
            raise InputError(f"{repository.root}: cannot be copied to try repairs on: {error}") from None
        for folder, _, _ in os.walk(self.root):
            Path(folder).chmod(0o700)

    def ways_to(self, path: str) -> list[Path]:
        """Return a file's own path, and the links that lead to it or to a folder above it."""
        file = self.root / path
        return [file, *(link for link in self.links if file.is_relative_to(os.path.realpath(link)))]

    def _takes(self, repository: Repository, folder: str, name: str) -> bool:
        path = Path(folder, name)
        if name == ".git" or path == self.root.parent or repository.ignores(path):
            return False
        if path.is_symlink():
            self.links.append(self.root / path.relative_to(repository.root))
            return True
        self._files += 1
        self._bytes += path.stat().st_size
        if self._files > _MOST_FILES or self._bytes > _MOST_BYTES:
            raise InputError(f"{repository.root}: too large to copy and try repairs on; give a smaller --root")
        return (path.is_dir() or path.is_file()) and os.access(path, os.R_OK)
