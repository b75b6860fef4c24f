"""A project's agent configuration, as one subject for each component."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import read_text
from context_report.artifacts.marketplace import Listed
from context_report.artifacts.project_locations import client_folders, everyones_patterns, fits, project_patterns
from context_report.artifacts.servers import SERVER_KEYS
from context_report.artifacts.source import join
from context_report.profiles.profile import Profile
from context_report.statement.digests import is_within

_KINDS = ("instruction-file", "skill", "command", "subagent", "hook", "mcp-server")


def configuration(root: Path, place: str, profile: Profile | None) -> Iterator[Listed]:
    """List what a known client, or that of `profile`, would load from the project at `place` in the catalog."""
    project = root / place
    components = _components(project, profile)
    kinds_of_path = Counter(path for path, _ in components)
    names = {}
    for path, kind in components:
        called = _called(project, path, kind, profile)
        if called:
            names[path] = called
    for path, kind in components:
        namesakes = [other for other, name in names.items() if name == names.get(path)]
        rivals = [join(place, other) for other in namesakes if not (project / other).samefile(project / path)]
        name = join(place, path)
        if kinds_of_path[path] > 1:
            name += f" ({kind})"
        yield Listed(name, "skill" if kind == "command" else kind, join(place, path), project=place, rivals=rivals)
    yield from _unreadable_folders(root, project, profile)


def _components(project: Path, profile: Profile | None) -> list[tuple[str, str]]:
    """Return the path and kind of each component. One file, such as a settings file, can be of several kinds."""
    found = []
    for kind in _KINDS:
        for pattern in everyones_patterns(kind, profile):
            nested = pattern.replace("/*", "/**/*") if kind in ("command", "subagent") else pattern
            for match in sorted(project.glob(nested)):
                if _is_component(project, match, kind):
                    found.append((match.relative_to(project).as_posix(), kind))
    return list(dict.fromkeys(found))


def _unreadable_folders(root: Path, project: Path, profile: Profile | None) -> Iterator[Listed]:
    """List each client's folder, or folder directly in one, that cannot be read and so may hide components."""
    errors: list[OSError] = []
    for name in client_folders(profile):
        folder = project / name
        if folder.is_dir():
            for current, below, _ in os.walk(folder, onerror=errors.append):
                if current != str(folder):
                    below.clear()
    for error in errors:
        path = Path(error.filename).relative_to(root).as_posix()
        yield Listed(path, None, path, problem=f"The folder cannot be read: {error.strerror}.")


def _text(project: Path, path: Path) -> str | None:
    try:
        return read_text(path) if is_within(path, project) and path.is_file() else None
    except InputError:
        return None


def _is_component(project: Path, path: Path, kind: str) -> bool:
    if kind == "skill":
        return path.is_dir() or path.is_symlink() or (path.suffix == ".md" and path.name.lower() != "readme.md")
    if kind in ("command", "subagent"):
        return path.suffix in (".md", ".toml") and path.name.lower() != "readme.md" and not path.is_dir()
    if not path.name.startswith(("settings", "config")):
        return not path.is_dir()
    text = _text(project, path)
    if text is None:
        return kind == "hook"
    return any(key in text for key in (SERVER_KEYS if kind == "mcp-server" else ['"hooks"', '"permissions"']))


def _called(project: Path, path: str, kind: str, profile: Profile | None) -> tuple[bool, str] | None:
    """Roughly what the target calls a component. The interference row then compares those that may clash."""
    if not profile or (kind, "project") not in profile.prose or not fits(path, project_patterns(profile, kind)):
        return None
    text = _text(project, project / path / "SKILL.md" if kind == "skill" else project / path)
    if text is None:
        return None
    own = re.search(r"""^name\s*[:=]\s*["']?([^"'\r\n]+)""", text[:2000], re.MULTILINE)
    by_path = profile.prose[kind, "project"].named_by == "path"
    return kind == "subagent", Path(path).stem if by_path or not own else own[1].strip()
