"""Finds the project around a subject, and tells which of its absent files are made later."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from context_report.artifacts.encoding import decode
from context_report.artifacts.source import Source, join
from context_report.profiles.permissions import gitignore_spec

_HEAD = 1 << 18
_DEEPEST = 40
_WORKFLOWS = ".github/workflows"
_BUILDS = re.compile(r"\b(?:build|bundle|compile|make|tsc|goreleaser)\b")
_PUBLISHES = re.compile(r"gh release (?:create|upload)|uses: *\S*release|(?:npm|yarn|bun) publish")
_PACKS = re.compile(r'"(?:prepack|prepublishOnly)"\s*:')


@dataclass(frozen=True)
class Project:
    """The project that a subject configures. `top` is its folder, as a path of `source`."""

    source: Source
    top: str

    def has(self, path: str) -> bool:
        """Return whether a path from the project's top exists, or is one that git ignores and so may come to."""
        return self.source.exists(join(self.top, path)) or self.ignores(path)

    def ignores(self, path: str) -> bool:
        """Return whether git ignores a path from the project's top."""
        return is_ignored(self.source, join(self.top, path))

    def mentions(self, folder: str, name: str) -> bool:
        """Return whether a file in one of the project's folders has a name in its path or its text."""
        paths = self.source.walk(join(self.top, folder))
        return any(name in path or name in _text(self.source, path) for path in paths)

    def files(self) -> Iterator[str]:
        """Yield the path of each file from the project's top."""
        for path in self.source.walk(self.top, _DEEPEST):
            yield path.removeprefix(f"{self.top}/")


def project_around(source: Source) -> Project | None:
    """Return the subject's project, or None if it is unknown or holds nothing but agent configuration.

    With no root given, a subject under a folder such as `.claude/rules` belongs to the folder above that. Only the
    names of its files, its `.gitignore` and its subagents are looked at. The home folder is no project.
    """
    if source.location is None:
        hidden = next((each for each in source.folder.parents[:3] if each.name.startswith(".")), None)
        if hidden and hidden.parent not in (Path.home().resolve(), hidden.parents[-1]):
            source = Source(source.subject, hidden.parent, source.ignored)
        elif not source.is_folder:
            return None
    top = join(".", *[".."] * len(source.folder.relative_to(source.root).parts))
    if all(name.startswith(".") for name in source.names(top)):
        return None
    return Project(source, top)


def is_ignored(source: Source, path: str) -> bool:
    """Return whether a `.gitignore` within the root covers a path, or git left it out for another reason."""
    for folder in _folders_above(source, path):
        relative = source.real(path).relative_to(source.real(folder)).as_posix()
        specs = map(gitignore_spec, _text(source, join(folder, ".gitignore")).splitlines())
        verdicts = [spec.check_file(relative).include for spec in specs if spec]
        decided = [verdict for verdict in verdicts if verdict is not None]
        if decided:
            return decided[-1]
    return source.is_left_out(path)


def is_unshipped(source: Source, path: str) -> bool:
    """Return whether `--files git` would leave a path out. A clone, which lacks the file, gives the same answer."""
    return source.ignored.choice == "git" and source.status(path) == "missing" and is_ignored(source, path)


def is_built_by_release(source: Source, path: str) -> bool:
    """Return whether git ignores an absent file, and a workflow or package script builds what is published.

    Without such a step, users install the repository as it is, and so lack the file too.
    """
    if not is_ignored(source, path):
        return False
    for folder in _folders_above(source, path):
        if _PACKS.search(_text(source, join(folder, "package.json"))):
            return True
        for name in source.names(join(folder, _WORKFLOWS)):
            workflow = _text(source, join(folder, _WORKFLOWS, name))
            if _BUILDS.search(workflow) and _PUBLISHES.search(workflow):
                return True
    return False


def _folders_above(source: Source, path: str) -> Iterator[str]:
    """Yield the folders that hold a path, nearest first, as far as the root."""
    folder = posixpath.dirname(path) or "."
    for _ in range(_DEEPEST):
        status = source.status(folder)
        if status == "outside":
            return
        if status == "folder" and source.real(path).is_relative_to(source.real(folder)):
            yield folder
        folder = join(folder, "..")


def _text(source: Source, path: str) -> str:
    return decode(source.read(path, head=_HEAD)) if source.status(path) == "file" else ""
