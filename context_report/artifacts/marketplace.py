"""A marketplace file, as entries that each say where their plugin is."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.artifacts.plugin import PARTS
from context_report.artifacts.source import join
from context_report.profiles.registry import all_profiles, load_profile
from context_report.statement.digests import is_within

_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


@dataclass(frozen=True)
class Remote:
    url: str
    sha: str | None
    ref: str | None


@dataclass(frozen=True)
class Listed:
    """One thing in a catalog. `path` is relative to the catalog, or to `remote`'s checkout."""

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


def marketplace_paths(target: str | None = None) -> list[str]:
    """Where a marketplace file can be; the places that `target` reads come first."""
    own = load_profile(target) if target else None
    paths = [path for profile in (*([own] if own else []), *all_profiles()) for path in profile.plugins.marketplaces]
    return list(
        dict.fromkeys([*paths, ".codex-plugin/marketplace.json", ".github/marketplace.json", "marketplace.json"])
    )


def read_marketplace(file: Path, root: Path) -> tuple[str | None, list[Listed]]:
    """The marketplace's name and its entries. An entry that makes no sense is kept, with its problem."""
    if not file.is_file() or not is_within(file, root):
        raise InputError(f"{file}: not a regular file within the catalog")
    document = read_json(file)
    if not isinstance(document, dict) or not isinstance(document.get("plugins"), list):
        raise InputError(f'{file}: a marketplace needs a "plugins" list')
    metadata = document.get("metadata")
    base = _text(metadata, "pluginRoot") if isinstance(metadata, dict) else None
    return _text(document, "name"), [
        _listed(number, entry, base, root) for number, entry in enumerate(document["plugins"], 1)
    ]


def _text(fields: Mapping[str, Any], key: str) -> str | None:
    return fields[key] if isinstance(fields.get(key), str) and fields[key] and "\0" not in fields[key] else None


def _listed(number: int, entry: Any, base: str | None, root: Path) -> Listed:
    if not isinstance(entry, dict):
        return Listed(f"entry {number}", "plugin", problem="The entry is not an object.")
    name = _text(entry, "name") or f"entry {number}"
    parts = {key: entry[key] for key in ("name", "strict", *PARTS) if key in entry} | {"name": name}
    source = entry.get("source")
    if isinstance(source, str):
        source = {
            "source": "url" if _URL.match(source) else "local",
            "url" if _URL.match(source) else "path": source,
        }
    if not isinstance(source, dict):
        return Listed(name, "plugin", problem='The entry has no "source".')
    kind, path = _text(source, "source") or _text(source, "type"), _text(source, "path")
    url = _text(source, "url") or _text(source, "repo")
    if kind == "url" and url and url.startswith("."):
        kind, path = "local", join(url, path or ".")
    if kind == "local" and path:
        if base and os.path.exists(root / join(base, path)):
            path = join(base, path)
        return Listed(name, "plugin", join(path), entry=parts | ({"atRoot": True} if join(path) == "." else {}))
    if kind in ("url", "git", "git-subdir", "github") and url:
        if re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", url):
            url = f"https://github.com/{url}.git"
        remote = Remote(url, _text(source, "sha"), _text(source, "ref"))
        return Listed(name, "plugin", join((path or ".").lstrip("/") or "."), remote, parts)
    if kind and kind not in ("local", "url", "git", "git-subdir", "github"):
        return Listed(
            name,
            "plugin",
            problem=f'Only git sources can be fetched, and this is "{short(kind, 30)}".',
            elsewhere=True,
        )
    return Listed(name, "plugin", problem='Its "source" gives no path or URL.')
