"""What a catalog holds: a marketplace's entries, or else every artifact in its folder."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.text import some
from context_report.artifacts.ignored_files import NOTHING_IGNORED, IgnoredFiles
from context_report.artifacts.manifest import peek_json
from context_report.artifacts.marketplace import Listed, marketplace_paths, read_marketplace
from context_report.artifacts.project_locations import everyones_patterns
from context_report.artifacts.source import Source, join
from context_report.artifacts.subject_kind import (
    detect_kind,
    folder_kind,
    is_library,
    is_named_instructions,
    is_project,
)
from context_report.catalog.projects import configuration
from context_report.catalog.second_routes import without_second_routes
from context_report.profiles.profile import Profile
from context_report.statement.digests import is_within

log = logging.getLogger("context_report")

MAX_DEPTH = 20

_SKIPPED = ("node_modules", "__pycache__")
_PART_FOLDERS = ("skills", "commands", "agents", "hooks")
_KIND_OF_FOLDER = {"agents": "subagent", "commands": "skill", "rules": "instruction-file"}
_DOCUMENTATION = ("readme", "license", "changelog", "contributing", "security", "code_of_conduct")


def catalog_root(path: Path, profile: Profile | None) -> Path:
    """The folder that a catalog's paths start from. `path` is that folder, or a marketplace file in it."""
    if path.is_dir():
        return path
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder")
    depths = [place.count("/") for place in marketplace_paths(profile) if path.match(place)]
    return path.parents[max(depths, default=0)]


def contents(
    path: Path,
    root: Path,
    profile: Profile | None,
    skip: Path,
    ignored: IgnoredFiles = NOTHING_IGNORED,
    passed_over: set[str] | None = None,
) -> tuple[str, list[Listed]]:
    """The catalog's name, and all that it holds under names that differ. `skip` is the store.

    The files that only might be artifacts are added to `passed_over`.
    """
    places = (root / place for place in marketplace_paths(profile))
    marketplace = path if path.is_file() else next((place for place in places if os.path.lexists(place)), None)
    if marketplace and marketplace != path and is_index_of_library(marketplace, root):
        log.warning("%s: it lists no plugins, so the folder's components are measured one by one.", marketplace)
        marketplace = None
    search = Search(root, profile, lambda each: is_within(each, skip) or ignored.hides(each))
    name, found = read_marketplace(marketplace, root) if marketplace else (None, search.run())
    if not marketplace:
        found = [listed for listed in found if not ignored.hides(root / listed.path)]
    if not found and not marketplace:
        warn_of_unmarked(search.passed_over)
        raise InputError(f"{path}: holds no marketplace, artifact or agent configuration")
    if passed_over is not None and not folder_kind(root, profile, declared=True):
        passed_over.update(search.passed_over)  # Where the root is an artifact, the other files are its own.
    if profile and not marketplace:
        found = without_second_routes(root, found, profile)
    distinct: dict[str, Listed] = {}
    for listed in found:
        free, number = listed.name, 1
        while free in distinct:
            number += 1
            free = f"{listed.name} ({number})"
        distinct[free] = replace(listed, name=free)
    return name or root.name or "catalog", list(distinct.values())


def warn_of_unmarked(places: Collection[str]) -> None:
    """Give one notice for all the files that only might be artifacts. It names those nearest the top."""
    if places:
        ordered = sorted(places, key=lambda place: (place.count("/"), place))
        log.warning("%s: nothing marks these as artifacts; measure any with `produce`.", some(ordered))


def is_index_of_library(marketplace: Path, root: Path) -> bool:
    """Return whether a file that has a marketplace's name is only a library's own index."""
    return is_library(root) and "plugins" not in peek_json(Source(marketplace, root), marketplace.name)


def unlisted(root: Path, found: Sequence[Listed], profile: Profile | None) -> list[str]:
    """Plugins that lie beside a marketplace's local entries, and that no entry names or leads into."""
    paths = [root / listed.path for listed in found if listed.entry and not listed.remote]
    parents = {path.parent for path in paths if path != root and is_within(path.parent, root)}
    taken = {folder for path in paths for folder in (path, *path.parents)}
    names = {listed.name for listed in found}
    return sorted(
        folder.relative_to(root).as_posix()
        for parent in parents
        for folder in parent.glob("[!.]*")
        if folder not in taken and folder.name not in names and folder_kind(folder, profile, declared=True) == "plugin"
    )


@dataclass
class Search:
    """Walks a folder that has no marketplace, and finds the artifacts in it."""

    root: Path
    profile: Profile | None
    skips: Callable[[Path], bool]
    passed_over: list[str] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)
    """The libraries of components that the search has entered."""
    entered: list[str] = field(default_factory=list)
    """Every folder that it has looked in."""

    def run(self) -> list[Listed]:
        """Return every artifact. The files that only might be one are kept in `passed_over`."""
        configured = list(configuration(self.root, ".", self.profile))
        kind = folder_kind(self.root, self.profile, declared=True)
        if kind:
            # Its parts belong to it, but it can be a project too, and can hold other plugins.
            nested = [listed for listed in self._descend(".", True) if listed.kind == "plugin"]
            return [Listed(self.root.name, kind), *(each for each in configured if each.path != ".mcp.json"), *nested]
        taken = {listed.path for listed in configured}
        return [*configured, *(listed for listed in self._descend(".", bool(configured)) if listed.path not in taken)]

    def below(self, *, in_project: bool) -> Iterator[Listed]:
        """Yield the artifacts under the root, without the root itself and its client's folders."""
        return self._descend(".", in_project)

    def _descend(self, folder: str, in_project: bool) -> Iterator[Listed]:
        """Among a project's own files it takes more than a folder's name to count as an artifact."""
        try:
            names = sorted(os.listdir(self.root / folder))
        except OSError as error:
            yield Listed(folder, None, folder, problem=f"The folder cannot be read: {error.strerror}.")
            return
        self.entered.append(folder)
        if is_library(self.root / folder):
            self.libraries.append(self.root / folder)
            in_project = False
        in_project = in_project or not set(names).isdisjoint(everyones_patterns("instruction-file", self.profile))
        for name in names:
            place = join(folder, name)
            path = self.root / place
            if (name.startswith(".") and name != ".mcp.json") or name in _SKIPPED or self.skips(path):
                continue
            if path.is_dir():
                yield from self._folder(place, in_project)
                continue
            kind = self._file_kind(place, in_project)
            if kind:
                yield Listed(place, kind, place)
            elif not in_project and not _is_documentation(path):
                self.passed_over.append(place)

    def _folder(self, place: str, in_project: bool) -> Iterator[Listed]:
        """List a folder as one artifact, or else list what it holds."""
        path = self.root / place
        if not is_within(path, self.root):
            yield Listed(place, None, place, problem="It is a link out of the catalog, so it was not read.")
            return
        kind = None
        if path.name not in _PART_FOLDERS:
            needs_mark = self._library_around(place) is not None or (in_project and not _has_parts(path))
            kind = folder_kind(path, self.profile, declared=needs_mark)
        if kind:
            yield Listed(place, kind, place)
        elif place.count("/") >= MAX_DEPTH:
            yield Listed(place, None, place, problem=f"It is more than {MAX_DEPTH} folders deep.")
        elif not path.is_symlink():
            configured = list(configuration(self.root, place, self.profile)) if is_project(path, self.profile) else []
            taken = {listed.path for listed in configured}
            yield from configured
            below = self._descend(place, in_project or bool(configured))
            yield from (listed for listed in below if listed.path not in taken)

    def _file_kind(self, place: str, in_project: bool) -> str | None:
        """Return the kind of a file that is an artifact by itself."""
        path = self.root / place
        if is_named_instructions(path.name, self.profile):
            return "instruction-file"
        if path.suffix not in (".md", ".json") or (in_project and _is_list(path, self.root)):
            return None
        by_folder = self._kind_by_folder(place) if path.suffix == ".md" else None
        if _is_documentation(path):
            # A subagent or command can well be named `security` or `changelog`.
            is_component = path.stem.islower() and path.stem != "readme" and _has_frontmatter(path, self.root)
            return by_folder if is_component else None
        if by_folder and (not in_project or _has_frontmatter(path, self.root)):
            return by_folder
        try:
            detected = detect_kind(Source(path, self.root), self.profile)
        except InputError:
            return by_folder
        library = self._library_around(place)
        if detected == "subagent" and library and (library / "agents").is_dir():
            return None  # The library keeps its subagents in that folder, so this is something else.
        return detected if _content_suffices(path, detected, in_project) else None

    def _library_around(self, place: str) -> Path | None:
        return next((library for library in self.libraries if (self.root / place).is_relative_to(library)), None)

    def _kind_by_folder(self, place: str) -> str | None:
        """Return the kind of Markdown file that the nearest folder such as `agents` holds."""
        folders = (self.root.name, *place.split("/")[:-1])
        return next((_KIND_OF_FOLDER[name] for name in reversed(folders) if name in _KIND_OF_FOLDER), None)


def _is_documentation(path: Path) -> bool:
    return path.stem.lower() in _DOCUMENTATION


def _content_suffices(path: Path, detected: str | None, in_project: bool) -> bool:
    """Return whether a file counts as the kind that its content suggests. In a project, its name must agree."""
    if detected == "subagent":
        return not in_project or path.name.endswith(".agent.md")
    return path.suffix == ".json" and (not in_project or path.name in ("hooks.json", ".mcp.json"))


def _has_frontmatter(path: Path, root: Path) -> bool:
    return b"---" in _first_bytes(path, root)


def _is_list(path: Path, root: Path) -> bool:
    """Return whether a file is a JSON array. That is some program's data, as every client's settings are an object."""
    return path.suffix == ".json" and _first_bytes(path, root).startswith(b"[")


def _first_bytes(path: Path, root: Path) -> bytes:
    try:
        if not (path.is_file() and is_within(path, root)):
            return b""
        with path.open("rb") as file:
            return file.read(6)
    except OSError:
        return b""


def _has_parts(folder: Path) -> bool:
    """Whether a folder with no manifest holds something that only an artifact would."""
    markdown = (path for part in ("commands", "agents") for path in folder.glob(f"{part}/*.md"))
    marks = ("skills/*/SKILL.md", "hooks/hooks.json", "hooks.json", ".mcp.json")
    is_marked = any(not _is_list(path, folder) for mark in marks for path in folder.glob(mark))
    return is_marked or any(_has_frontmatter(path, folder) for path in markdown)
