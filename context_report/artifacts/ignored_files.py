"""Asks git which files of a repository it would leave out: those that are ignored and not tracked."""

import codecs
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from context_report._util.errors import ContextReportError, InputError
from context_report._util.text import short, some

FILE_CHOICES = ("git", "all")

_LOCAL_SETTINGS = (
    "CLAUDE.local.md",
    "AGENTS.override.md",
    ".claude/settings.local.json",
    ".github/copilot/settings.local.json",
)
_SUBMODULE_MODE = "160000"


def repository_root(path: Path) -> Path | None:
    """Return the root of the git work tree that holds an absolute path, or None if there is none."""
    return next((folder for folder in (path, *path.parents) if _is_work_tree(folder)), None)


def _is_work_tree(folder: Path) -> bool:
    return os.path.isfile(f"{folder}/.git") or os.path.exists(f"{folder}/.git/HEAD")


def is_local_settings(path: str) -> bool:
    """Return whether a file is one in which a user keeps their own settings for a project, out of git."""
    return os.path.basename(path) in map(os.path.basename, _LOCAL_SETTINGS)


@dataclass(frozen=True)
class IgnoredFiles:
    """The files and folders that a measurement leaves out. Paths are absolute, with no link among their folders."""

    choice: str = "all"
    """The value of `--files` that they follow from."""
    paths: frozenset[str] = frozenset()
    local_settings: frozenset[str] = frozenset()
    """A project's local settings and the folders that hold them, which count though git ignores them."""

    def __contains__(self, path: object) -> bool:
        place = str(path)
        if not self.paths or place in self.local_settings:
            return False
        while place and place not in self.paths:
            place = place.rpartition(os.sep)[0]
        return bool(place)

    def hides(self, path: Path) -> bool:
        """Return whether a path is left out, however links lead to its folder."""
        return bool(self.paths) and _with_real_folder(path) in self

    def below(self, folder: Path) -> list[str]:
        """Return what is left out of a folder, as sorted paths that start there."""
        prefix = os.path.join(os.path.realpath(folder), "")
        inside = (path for path in self.paths - self.local_settings if path.startswith(prefix))
        return sorted(path.removeprefix(prefix).replace(os.sep, "/") for path in inside)

    def for_kind(self, kind: str | None) -> Self:
        """Users install a plugin or a skill without its author's local settings, so those are left out of one too."""
        return replace(self, local_settings=frozenset()) if kind in ("plugin", "skill") else self


NOTHING_IGNORED = IgnoredFiles()


@dataclass
class FileChoice:
    """The value of `--files`, with git's answers so far, so that each repository is asked about once."""

    name: str
    _answers: dict[Path, IgnoredFiles] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in FILE_CHOICES:
            raise InputError(f"--files must be one of {', '.join(FILE_CHOICES)}, not {self.name!r}")

    def ignored(self, path: Path, root: Path | None = None) -> IgnoredFiles:
        """Return what is left out around a subject. Outside a repository, or if it is itself ignored, nothing is."""
        if self.name == "all":
            return NOTHING_IGNORED
        real = Path(os.path.realpath(path)) if os.path.isdir(path) else _with_real_folder(path)
        # Imports within the root may lead out of a submodule, and the outer repository's answer covers both.
        outer = repository_root(Path(os.path.realpath(root))) if root else None
        for top in filter(None, (outer, repository_root(real))):
            if top not in self._answers:
                self._answers[top] = _ask_git(top)
            answer = self._answers[top]
            if real not in answer.for_kind("plugin"):
                return answer
        return IgnoredFiles(self.name)


def warn_of_ignored_files(subjects: Iterable[Path]) -> None:
    """Say which files of the subjects git ignores, for a measurement that includes them. If git cannot tell, don't."""
    choice = FileChoice("git")
    names: set[str] = set()
    try:
        for subject in subjects:
            names.update(os.path.join(subject, name) for name in choice.ignored(subject).below(subject))
    except ContextReportError:
        return
    if names:
        shown = some([short(os.path.relpath(name)) for name in sorted(names)])
        message = "Files that git ignores are included: %s. Pass --files git to measure only what git would ship."
        logging.getLogger("context_report").warning(message, shown)


def git_records(folder: Path, *arguments: str) -> Iterator[tuple[str, str]]:
    """Run a git command that prints a path on each line, and yield whatever comes before the path, and the path."""
    from context_report.sandbox.git import git

    for line in git(folder, *arguments).splitlines():
        fields, _, name = line.partition("\t" if "\t" in line else " ")
        if name.startswith('"'):  # Git quotes an unusual name as C would, byte by byte.
            name = os.fsdecode(codecs.decode(name[1:-1], "unicode_escape").encode("latin-1"))
        yield fields, name


def _ask_git(top: Path) -> IgnoredFiles:
    try:
        paths = frozenset(ignored_paths(top))
    except ContextReportError as error:
        raise InputError(
            f"{top}: git cannot say which files it ignores ({error}). "
            "Make `git status` work there, or pass --files all to measure every file."
        ) from None
    local = {file for path in paths for file in _local_settings_at(path)}
    folders = {str(folder) for file in local for folder in Path(file).parents}
    return IgnoredFiles("git", paths, frozenset(local | folders))


def ignored_paths(top: Path, rules: Sequence[str] = ("--exclude-standard",)) -> Iterator[str]:
    """Yield what a work tree ignores, and then what its submodules and the other repositories in it do."""
    untracked = ("ls-files", "-t", "--others", *rules)
    ignored = [name for _, name in git_records(top, *untracked, "--ignored", "--directory")]
    yield from (str(top / name) for name in ignored)
    for fields, name in git_records(top, *untracked, "--stage"):
        may_be_repository = _SUBMODULE_MODE in fields.split() or name.endswith("/")
        if may_be_repository and _is_work_tree(top / name) and not (top / name).is_symlink():
            yield from ignored_paths(top / name, rules)


def _local_settings_at(path: str) -> Iterator[str]:
    """Yield the local settings that an ignored path is, or that it holds if it is a client's folder."""
    for place in _LOCAL_SETTINGS:
        parts = place.split("/")
        for count in range(1, len(parts) + 1):
            if path.endswith(os.sep + os.sep.join(parts[:count])):
                file = os.path.join(path, *parts[count:])
                if os.path.isfile(file):
                    yield file


def _with_real_folder(path: Path) -> Path:
    return Path(os.path.realpath(path.parent), path.name)
