"""Decides where a standalone hook or server is installed, and which files go into the sandbox with a subject."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from context_report.artifacts.components import PLUGIN, PROJECT, Launch
from context_report.artifacts.encoding import decode
from context_report.artifacts.project_locations import everyones_patterns
from context_report.artifacts.source import Source, join
from context_report.profiles.profile import Profile

_MOST_HELPERS = 200


def infer_mount(source: Source, profile: Profile, launches: Sequence[Launch]) -> str | None:
    """Return the folder in which the commands expect the subject's files, such as `.github/hooks/NAME`."""
    scripts = [launch.script for launch in launches if launch.script]
    if not any(script.status == "file" or script.installed.startswith(PLUGIN) for script in scripts):
        usual_folders = {posixpath.dirname(path) for path in everyones_patterns("hook", profile)}
        for folder in sorted(usual_folders):
            if folder and source.given_folder.match(folder):
                return join(PROJECT, folder)
    return _mount_that_finds(source, [script.installed for script in scripts if script.status != "file"])


def _mount_that_finds(source: Source, missing_scripts: Sequence[str]) -> str | None:
    """Return a mount under which one of the subject's files would be where a missing script is expected."""
    for installed in missing_scripts:
        if not installed.startswith((f"{PLUGIN}/", f"{PROJECT}/")):
            continue
        parts = installed.split("/")
        for split in range(3, len(parts)):
            if source.status("/".join(parts[split:])) == "file":
                return "/".join(parts[:split])
    return None


def files_to_ship(source: Source, launches: Sequence[Launch]) -> list[str]:
    """Return the subject, its links' targets, and the scripts that it starts with what lies beside them.

    The folder around a single file can be a whole project or a home, so it is never copied as such.
    """
    shipped = {"." if source.is_folder else source.name}
    links = [entry.path for entry in source.tree.entries if entry.type == "link"]
    shipped.update(path for path in links if source.is_import(path))
    scripts = [launch.shipped_script.path for launch in launches if launch.shipped_script]
    shipped.update(_files_around(source, [path for path in scripts if path]))
    for path in sorted(shipped):
        source.bind(path)
    return sorted(shipped)


def _files_around(source: Source, scripts: Sequence[str]) -> Iterator[str]:
    """Yield the scripts that are outside the subject, each with its folder or with the files that it names."""
    pending = [path for path in scripts if path.startswith("../")] if source.is_folder else [*scripts, source.name]
    seen: set[str] = set()
    while pending and len(seen) < _MOST_HELPERS:
        path = pending.pop()
        if path in seen:
            continue
        seen.add(path)
        folder = posixpath.dirname(path) or "."
        if source.real(folder) not in (source.root, source.folder):
            yield folder
            continue
        yield path
        if path in scripts or path != source.name:
            pending += _named_siblings(source, path, folder)


def _named_siblings(source: Source, path: str, folder: str) -> list[str]:
    """Return the files beside a script that it names or imports. Hidden ones, such as `.env`, never count."""
    if source.status(path) != "file":
        return []
    words = set(re.findall(r"[\w.-]+", decode(source.read(path, head=1 << 20))))
    modules = words | {word.partition(".")[0] for word in words}
    found = []
    for name in source.names(folder):
        if name.startswith("."):
            continue
        sibling = join(folder, name)
        stem, suffix = posixpath.splitext(name)
        status = source.status(sibling)
        if status == "file" and (name in words or (suffix in (".py", ".js", ".ts") and stem in modules)):
            found.append(sibling)
        elif status == "folder" and name in modules:
            files = [join(sibling, each) for each in source.names(sibling)]
            found += [file for file in files if _is_used(source, file, modules)]
    return found


def _is_used(source: Source, path: str, words: set[str]) -> bool:
    name = posixpath.basename(path)
    return source.status(path) == "file" and (name in words or name.partition(".")[0] in (*words, "__init__"))
