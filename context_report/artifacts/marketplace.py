"""Reads a marketplace file into entries that each say where their plugin is."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.artifacts.known_clients import MARKETPLACE_PATHS
from context_report.artifacts.plugin import PARTS
from context_report.artifacts.source import join
from context_report.profiles.profile import METADATA_KEYS, Profile
from context_report.statement.digests import is_within

NPM_SCHEME = "npm:"

_REMOTE_SOURCES = ("url", "git", "git-subdir", "github", "npm", "archive")
_CATALOG_KEYS = ("id", "source", "strict", "policy")
_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


@dataclass(frozen=True)
class Remote:
    """A git repository, an npm package or a zip archive that holds a plugin."""

    url: str
    """For a package, `npm:` and its name."""
    sha: str | None
    """The commit, or the archive's SHA-256, that the marketplace pins."""
    ref: str | None
    """The branch or tag, or the package's version."""
    kind: Literal["git", "npm", "archive"] = "git"
    registry: str | None = None


@dataclass(frozen=True)
class Listed:
    """One subject in a catalog. `path` is relative to the catalog, or to the checkout of `remote`."""

    name: str
    kind: str | None
    path: str = "."
    remote: Remote | None = None
    entry: Mapping[str, Any] = field(default_factory=dict)
    problem: str | None = None
    elsewhere: bool = False
    """It is somewhere that we cannot fetch from, which `problem` names."""
    project: str = "."
    """The project in the catalog whose configuration it is part of."""
    rivals: Sequence[str] = ()
    """Other parts of that project that may go by the same name."""


def marketplace_paths(profile: Profile | None) -> list[str]:
    """Return where a marketplace file can be: first where `profile` says, then where the known clients look."""
    own = profile.plugins.marketplaces if profile else ()
    return list(dict.fromkeys([*own, *MARKETPLACE_PATHS]))


def read_marketplace(file: Path, root: Path) -> tuple[str | None, list[Listed]]:
    """Return the marketplace's name and its entries. An entry that makes no sense is kept, with its problem."""
    if not file.is_file() or not is_within(file, root):
        raise InputError(f"{file}: not a regular file within the catalog")
    document = read_json(file)
    if not isinstance(document, dict) or not isinstance(document.get("plugins"), list):
        raise InputError(f'{file}: a marketplace needs a "plugins" list')
    metadata = document.get("metadata")
    base = _string(metadata, "pluginRoot") if isinstance(metadata, dict) else None
    entries = [_read_entry(number, entry, base, root) for number, entry in enumerate(document["plugins"], 1)]
    return _string(document, "name"), entries


def _string(fields: Mapping[str, Any], key: str) -> str | None:
    """Return the value of a key if it is text that is not empty and has no NUL."""
    value = fields.get(key)
    if isinstance(value, str) and value and "\0" not in value:
        return value
    return None


def _read_entry(number: int, entry: object, base: str | None, root: Path) -> Listed:
    """Read one entry. `base` is the marketplace's `pluginRoot`, under which a local path is tried first."""
    if not isinstance(entry, dict):
        return Listed(f"entry {number}", "plugin", problem="The entry is not an object.")
    name = _string(entry, "name") or f"entry {number}"
    parts = {key: entry[key] for key in ("name", "strict", *PARTS) if key in entry} | {"name": name}
    known = {*PARTS, *METADATA_KEYS, *_CATALOG_KEYS}
    other_keys = [key for key, value in entry.items() if key not in known and value not in (None, "", [], {})]
    if other_keys:
        parts["otherKeys"] = other_keys
    source = _plugin_source(entry.get("source"))
    if source is None:
        return Listed(name, "plugin", problem='The entry has no "source".')
    if source.kind == "local" and source.path:
        path = _local_path(source.path, base, root)
        if path == ".":
            parts["atRoot"] = True
        return Listed(name, "plugin", path, entry=parts)
    if source.kind in _REMOTE_SOURCES and source.remote:
        return Listed(name, "plugin", join(source.path.lstrip("/")), source.remote, parts)
    if source.kind not in (None, "local", *_REMOTE_SOURCES):
        problem = f'Only git, npm and archive sources can be fetched, and this is "{short(source.kind, 30)}".'
        return Listed(name, "plugin", problem=problem, elsewhere=True)
    return Listed(name, "plugin", problem='Its "source" gives no path, URL or package.')


@dataclass(frozen=True)
class _PluginSource:
    """The "source" of an entry, in whichever form it was written."""

    kind: str | None
    path: str
    remote: Remote | None


def _plugin_source(source: object) -> _PluginSource | None:
    if isinstance(source, str):
        source = {"source": "url", "url": source} if _URL.match(source) else {"source": "local", "path": source}
    if not isinstance(source, dict):
        return None
    kind = _string(source, "source") or _string(source, "type")
    path = _string(source, "path") or ""
    url = _string(source, "url") or _string(source, "repo")
    if kind == "npm":
        return _PluginSource(kind, path, _npm_package(source))
    if not url:
        return _PluginSource(kind, path, None)
    if kind == "archive":
        return _PluginSource(kind, path, Remote(url, _string(source, "sha256"), None, "archive"))
    if kind == "url" and url.startswith("."):
        return _PluginSource("local", join(url, path), None)
    if re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", url):
        url = f"https://github.com/{url}.git"
    return _PluginSource(kind, path, Remote(url, _string(source, "sha"), _string(source, "ref")))


def _npm_package(source: Mapping[str, Any]) -> Remote | None:
    package = _string(source, "package")
    if not package:
        return None
    name, _, version = package[1:].partition("@")
    url = f"{NPM_SCHEME}{package[0]}{name}"
    return Remote(url, None, _string(source, "version") or version or None, "npm", _string(source, "registry"))


def _local_path(path: str, base: str | None, root: Path) -> str:
    if base and os.path.exists(root / join(base, path)):
        return join(base, path)
    return join(path)
