"""Finds the components of a project that reach the client through another one, so that a catalog counts them once."""

from collections.abc import Sequence
from pathlib import Path

from context_report._util.errors import InputError
from context_report.artifacts.marketplace import Listed
from context_report.artifacts.project_locations import fits, project_patterns
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.profiles.profile import Profile


def without_second_routes(root: Path, found: Sequence[Listed], profile: Profile) -> list[Listed]:
    """Leave out the instruction files and skills whose text another part of the same project already brings.

    That is a file which another imports, and all but the first of several links to one file or folder.
    """
    brought = [_brought(root, listed, profile) for listed in found]
    kept = {number: files for number, files in enumerate(brought) if files}
    for number in reversed(list(kept)):
        project = found[number].project
        others = (files for other, files in kept.items() if other != number and found[other].project == project)
        if any(brought[number] <= files for files in others):
            del kept[number]
    return [listed for number, listed in enumerate(found) if number in kept or not brought[number]]


def _brought(root: Path, listed: Listed, profile: Profile) -> set[Path]:
    """Return the real paths of what the client loads through an instruction file or skill in one of its own places."""
    project, path = root / listed.project, root / listed.path
    if listed.kind not in ("instruction-file", "skill"):
        return set()
    if not fits(path.relative_to(project).as_posix(), project_patterns(profile, listed.kind)):
        return set()
    if listed.kind == "instruction-file":
        return _always_sent(project, path, profile)
    return {path.resolve()} if path.is_dir() else set()


def _always_sent(project: Path, path: Path, profile: Profile) -> set[Path]:
    """Return the real paths of an instruction file and its imports, or none if it is not in every conversation."""
    try:
        source = Source(path, project)
        texts = read_artifact(source, "instruction-file", profile).prose
    except InputError:
        return set()  # Its own measurement will say what is wrong with it.
    return {source.real(text.place.path) for text in texts if text.status == "loaded"}
