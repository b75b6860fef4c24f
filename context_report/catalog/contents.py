"""What a catalog holds: a marketplace's entries, a project's agent configuration, or a folder's artifacts."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from context_report.artifacts.detect import folder_kind
from context_report.artifacts.marketplace import Listed, marketplace_paths, read_marketplace
from context_report.artifacts.servers import SERVER_KEYS
from context_report.artifacts.source import join
from context_report.artifacts.standalone import SERVER_FILES, fits, project_patterns
from context_report.errors import InputError
from context_report.files import read_text
from context_report.statement.digests import is_within
from context_report.targets.registry import all_profiles

_MOST_DEPTH = 6
_SKIPPED = ("node_modules", "__pycache__")
_PART_FOLDERS = ("skills", "commands", "agents", "hooks")


def catalog_root(path: Path) -> Path:
    """The folder that a catalog's paths start from. `path` is that folder, or a marketplace file in it."""
    if path.is_dir():
        return path
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder")
    place = next((place for place in marketplace_paths() if path.match(place)), path.name)
    return path.parents[place.count("/")]


def contents(path: Path, target: str, skip: Path) -> tuple[str, list[Listed]]:
    """The catalog's name, and all that it holds under names that differ. `skip` is the store."""
    root = catalog_root(path)
    places = (root / place for place in marketplace_paths(target))
    marketplace = path if path.is_file() else next((place for place in places if os.path.lexists(place)), None)
    name, found = read_marketplace(marketplace, root) if marketplace else (None, list(_artifacts(root, skip)))
    if not found and not marketplace:
        raise InputError(f"{path}: holds no marketplace, artifact or agent configuration")
    seen: Counter[str] = Counter()
    distinct = []
    for listed in found:
        seen[listed.name] += 1
        distinct.append(
            listed if seen[listed.name] == 1 else replace(listed, name=f"{listed.name} ({seen[listed.name]})")
        )
    return name or root.name or "catalog", distinct


def _artifacts(root: Path, skip: Path) -> Iterator[Listed]:
    if kind := folder_kind(root, declared=True):
        yield Listed(root.name, kind)
        return
    configuration = list(_configuration(root))
    yield from configuration
    # A project's own files are no artifacts, unless they say so with a manifest or a SKILL.md.
    taken = {listed.path for listed in configuration}
    yield from (listed for listed in _descend(root, ".", skip, bool(configuration)) if listed.path not in taken)


def _configuration(root: Path) -> Iterator[Listed]:
    """What any of the known clients would load from this folder as a project."""
    found: dict[tuple[str, str], None] = {}
    for profile in all_profiles():
        for kind in ("instruction-file", "skill", "command", "subagent", "hook", "mcp-server"):
            for pattern in project_patterns(profile, kind):
                nested = pattern.replace("/*", "/**/*") if kind in ("command", "subagent") else pattern
                for path in sorted(root.glob(nested)):
                    if _is_component(root, path, kind):
                        found[path.relative_to(root).as_posix(), "skill" if kind == "command" else kind] = None
    kinds = Counter(path for path, _ in found)
    for place, kind in found:
        yield Listed(place if kinds[place] == 1 else f"{place} ({kind})", kind, place)


def _is_component(root: Path, path: Path, kind: str) -> bool:
    if kind == "skill":
        return path.is_dir() or path.is_symlink()
    if kind in ("command", "subagent"):
        return path.suffix in (".md", ".toml") and path.name.lower() != "readme.md" and not path.is_dir()
    if not path.name.startswith(("settings", "config")) or not (is_within(path, root) and path.is_file()):
        return not path.is_dir()
    try:
        text = read_text(path)
    except InputError:
        return kind == "hook"
    return any(key in text for key in (SERVER_KEYS if kind == "mcp-server" else ['"hooks"']))


def _descend(root: Path, folder: str, skip: Path, in_project: bool) -> Iterator[Listed]:
    try:
        names = sorted(os.listdir(root / folder))
    except OSError as error:
        yield Listed(folder, None, folder, problem=f"The folder cannot be read: {error.strerror}.")
        return
    for name in names:
        place = join(folder, name)
        path = root / place
        if name.startswith(".") or name in _SKIPPED or os.path.realpath(path) == os.path.realpath(skip):
            continue
        if not path.is_dir():
            if kind := _loose_file_kind(path, in_project):
                yield Listed(place, kind, place)
        elif not is_within(path, root):
            yield Listed(place, None, place, problem="It is a link out of the catalog, so it was not read.")
        elif name not in _PART_FOLDERS and (kind := folder_kind(path, declared=in_project)):
            yield Listed(place, kind, place)
        elif place.count("/") < _MOST_DEPTH and not path.is_symlink():
            yield from _descend(root, place, skip, in_project)


def _loose_file_kind(path: Path, in_project: bool) -> str | None:
    name, parent = path.name, path.parent.name
    named = [pattern.rpartition("/")[2] for profile in all_profiles() for pattern in profile.instructions.files]
    if name.endswith(".agent.md"):
        return "subagent"
    if fits(name, [pattern for pattern in named if pattern != "*.md"]):
        return "instruction-file"
    if in_project or name.lower() == "readme.md":
        return None
    if name.endswith(".md") and parent in ("agents", "commands", "rules"):
        return {"agents": "subagent", "commands": "skill", "rules": "instruction-file"}[parent]
    return "hook" if name == "hooks.json" else "mcp-server" if name in SERVER_FILES else None
