"""Finds the repository around a path, and knows which of its files git would ship."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from context_report._util.errors import InputError
from context_report.artifacts.ignored_files import FileChoice, IgnoredFiles, repository_root
from context_report.artifacts.manifest import all_manifest_paths, peek_json
from context_report.artifacts.marketplace import marketplace_paths
from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import folder_kind
from context_report.repository.clients import all_client_folders
from context_report.repository.settings import Settings, read_settings
from context_report.statement.digests import is_within

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class Repository:
    """The folder that `check` reads within, with its settings."""

    root: Path
    settings: Settings
    ignored: IgnoredFiles = field(default_factory=IgnoredFiles)

    @classmethod
    def around(cls, path: Path, root: Path | None, policy: Path | None, files: FileChoice) -> Self:
        """Open the repository that holds an absolute path. Outside git, the path's own project stands in for one."""
        if not os.path.lexists(path):
            raise InputError(f"{path}: no such file or folder")
        if root is None:
            root = repository_root(path) or _folder_around(path)
        elif not root.is_dir():
            raise InputError(f"{root}: --root is not a folder")
        elif not path.is_relative_to(root):
            raise InputError(f"{path}: lies outside --root {root}")
        return cls(root, read_settings(root, policy), files.ignored(path, root))

    def ignores(self, path: Path) -> bool:
        """Return whether git leaves a file or folder out."""
        return self.ignored.hides(path)

    def excludes(self, place: str) -> bool:
        """Return whether the settings leave out a path that starts at the root."""
        if not self.settings.exclude or place == ".":
            return False
        return self._exclusions.match_file(f"{place}/" if (self.root / place).is_dir() else place)

    def plugin_name(self, folder: Path) -> str | None:
        """Return the name in the first of a folder's manifests, if it has one."""
        for place in all_manifest_paths():
            if (folder / place).is_file():
                name = peek_json(Source(folder / place, self.root), Path(place).name).get("name")
                return name if isinstance(name, str) else None
        return None

    @cached_property
    def _exclusions(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        try:
            return GitIgnoreSpec.from_lines(self.settings.exclude)
        except ValueError as error:
            raise InputError(f"{self.root / 'context-report.toml'}: exclude: {error}") from None


def meant_by(path: Path, root: Path | None) -> Path:
    """Return what a user means by an absolute path.

    A plugin's manifest or hooks stand for the plugin, since they make no sense without its other files. With no `root`,
    a folder that links out of its repository stands for where it leads.
    """
    folder = path if path.is_dir() else path.parent
    if root is None and path.exists() and not is_within(folder, repository_root(path) or folder):
        path = folder.resolve() / path.relative_to(folder)
    manifests = sorted(all_manifest_paths(), key=len, reverse=True)
    for place in (*manifests, "hooks/hooks.json"):
        file = next((each for each in (path, path / Path(place).name) if each.match(place) and each.is_file()), None)
        plugin = file.parents[place.count("/")] if file else None
        if plugin and folder_kind(plugin, declared=True) == "plugin" and plugin.is_relative_to(root or plugin):
            return plugin
    return path


def _folder_around(path: Path) -> Path:
    """Return the project whose client's folder or marketplace file the path is or is in, or else its own folder."""
    for place in marketplace_paths(None):
        if path.match(place):
            return path.parents[place.count("/")]
    for folder in (path, *path.parents[:3]):
        if folder.name in all_client_folders() and folder.parent != Path.home():
            return folder.parent
    return path if path.is_dir() else path.parent
