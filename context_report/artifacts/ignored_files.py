"""Asks git which files of a repository it would leave out: those that are ignored and not tracked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

FILE_CHOICES = ("git", "all")


def repository_root(path: Path) -> Path | None:
    """Return the root of the git work tree that holds an absolute path, or None if there is none."""
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


@dataclass(frozen=True)
class IgnoredFiles:
    """The ignored files and folders of a repository, as absolute paths."""

    paths: frozenset[str] = frozenset()

    @classmethod
    def around(cls, path: Path) -> Self:
        """Ask git. Outside a repository, and for a path that is itself ignored, nothing is ignored."""
        from context_report.sandbox.git import git

        root = repository_root(path)
        if root is None:
            return cls()
        listing = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = cls(frozenset(str(root / name) for name in listing.split("\0") if name))
        return cls() if path in ignored else ignored

    def __contains__(self, path: Path) -> bool:
        return bool(self.paths) and any(str(each) in self.paths for each in (path, *path.parents))
