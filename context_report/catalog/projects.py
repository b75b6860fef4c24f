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
from context_report.profiles.registry import load_profile
from context_report.statement.digests import is_within

_KINDS = ("instruction-file", "skill", "command", "subagent", "hook", "mcp-server")


def configuration(root: Path, place: str, target: str) -> Iterator[Listed]:
    """What any of the known clients would load from the project at `place` in the catalog."""
    project = root / place
    found: dict[tuple[str, str], None] = {}
    for kind in _KINDS:
        for pattern in dict.fromkeys(everyones_patterns(kind)):
            nested = pattern.replace("/*", "/**/*") if kind in ("command", "subagent") else pattern
            for match in sorted(project.glob(nested)):
                if _is_component(project, match, kind):
                    found[match.relative_to(project).as_posix(), kind] = None
    kinds = Counter(path for path, _ in found)
    names = {path: called for path, kind in found if (called := _called(project, path, kind, target))}
    for path, kind in found:
        namesakes = [other for other, name in names.items() if name == names.get(path)]
        rivals = [join(place, other) for other in namesakes if not (project / other).samefile(project / path)]
        name = join(place, path) if kinds[path] == 1 else f"{join(place, path)} ({kind})"
        yield Listed(name, "skill" if kind == "command" else kind, join(place, path), project=place, rivals=rivals)
    unreadable: list[OSError] = []
    for folder in (project / name for name in client_folders() if (project / name).is_dir()):
        for current, below, _ in os.walk(folder, onerror=unreadable.append):
            below[:] = below if current == str(folder) else []
    for error in unreadable:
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
    return any(key in text for key in (SERVER_KEYS if kind == "mcp-server" else ['"hooks"']))


def _called(project: Path, path: str, kind: str, target: str) -> tuple[bool, str] | None:
    """Roughly what the target calls a component. The interference row then compares those that may clash."""
    profile = load_profile(target)
    if not profile or (kind, "project") not in profile.prose or not fits(path, project_patterns(profile, kind)):
        return None
    text = _text(project, project / path / "SKILL.md" if kind == "skill" else project / path)
    if text is None:
        return None
    own = re.search(r"""^name\s*[:=]\s*["']?([^"'\r\n]+)""", text[:2000], re.MULTILINE)
    by_path = profile.prose[kind, "project"].named_by == "path"
    return kind == "subagent", Path(path).stem if by_path or not own else own[1].strip()
