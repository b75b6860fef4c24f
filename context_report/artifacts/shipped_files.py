"""Where a lone component is installed, and which files around it go into the sandbox with it."""

import posixpath
import re
from collections.abc import Sequence

from context_report.artifacts.components import PLUGIN, PROJECT, Launch
from context_report.artifacts.source import Source, join
from context_report.profiles.registry import all_profiles

_MOST_HELPERS = 200


def infer_mount(source: Source, launches: Sequence[Launch]) -> str | None:
    """The folder under which a command expects the subject's files, as `.github/hooks/NAME` for one."""
    scripts = [launch.script for launch in launches if launch.script]
    if not any(script.status == "file" or script.installed.startswith(PLUGIN) for script in scripts):
        usual = {posixpath.dirname(path) for profile in all_profiles() for path in profile.hooks.files}
        if folder := next((each for each in sorted(usual) if source.given_folder.match(each or "/")), None):
            return join(PROJECT, folder)
    for script in (script for script in scripts if script.status != "file"):
        if not script.installed.startswith((f"{PLUGIN}/", f"{PROJECT}/")):
            continue
        parts = script.installed.split("/")
        for split in range(3, len(parts)):
            if source.status("/".join(parts[split:])) == "file":
                return "/".join(parts[:split])
    return None


def files_to_ship(source: Source, launches: Sequence[Launch]) -> list[str]:
    """The subject, its links' targets, and the scripts that it starts with what lies beside them.

    The folder around a single file can be a whole project or a home, so it is never copied as such.
    """
    shipped = ["." if source.is_folder else source.name]
    links = [entry.path for entry in source.tree.entries if entry.type == "link"]
    shipped += [path for path in links if source.is_import(path)]
    scripts = [launch.shipped_script.path for launch in launches if launch.shipped_script]
    pending = [path for path in scripts if path and (not source.is_folder or path.startswith("../"))]
    pending += [] if source.is_folder else [source.name]
    seen: set[str] = set()
    while pending and len(seen) < _MOST_HELPERS:
        path = pending.pop()
        folder = posixpath.dirname(path) or "."
        if path in seen:
            continue
        seen.add(path)
        if source.real(folder) not in (source.root, source.folder):
            shipped.append(folder)
        else:
            shipped.append(path)
            if path in scripts or path != source.name:
                pending += _named_siblings(source, path, folder)
    shipped = sorted(set(shipped))
    for path in shipped:
        source.bind(path)
    return shipped


def _named_siblings(source: Source, path: str, folder: str) -> list[str]:
    """Files beside a script that it names or imports. Hidden ones, such as `.env`, never count."""
    if source.status(path) != "file":
        return []
    words = set(re.findall(r"[\w.-]+", source.read(path, head=1 << 20).decode("utf-8", "replace")))
    modules = words | {word.partition(".")[0] for word in words}
    found = []
    for name in (name for name in source.names(folder) if not name.startswith(".")):
        sibling, (stem, suffix) = join(folder, name), posixpath.splitext(name)
        status = source.status(sibling)
        if status == "file" and (name in words or (suffix in (".py", ".js", ".ts") and stem in modules)):
            found.append(sibling)
        elif status == "folder" and name in modules:
            found += [
                file
                for file in (join(sibling, each) for each in source.names(sibling))
                if _is_used(source, file, modules)
            ]
    return found


def _is_used(source: Source, path: str, words: set[str]) -> bool:
    name = posixpath.basename(path)
    return source.status(path) == "file" and (name in words or name.partition(".")[0] in (*words, "__init__"))
