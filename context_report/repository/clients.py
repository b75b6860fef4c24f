"""Tells which clients something ships for, from the files that it has.

Many a file is read by several clients. It is taken to be meant for those that look for it first.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from context_report.artifacts.manifest import peek_json
from context_report.artifacts.project_locations import client_folders, project_patterns
from context_report.artifacts.project_strays import is_specimen
from context_report.artifacts.source import Source
from context_report.profiles.profile import Profile
from context_report.profiles.registry import all_profiles
from context_report.profiles.targets import TARGETS
from context_report.statement.digests import is_within

Sign = tuple[str, ...]
"""The targets that one file may be meant for."""

_PROJECT_KINDS = ("instruction-file", "hook", "mcp-server", "skill", "command", "subagent")
_HEAD = 4096


@functools.cache
def all_client_folders() -> frozenset[str]:
    """Return the folders of a project, such as `.claude`, that configure any client with a shipped profile."""
    return frozenset(folder for profile in all_profiles() for folder in client_folders(profile))


def plugin_signs(folder: Path) -> list[Sign]:
    """Return a sign for each manifest in a folder."""
    places: dict[str, dict[str, int]] = {}
    for profile in all_profiles():
        for layout in profile.layouts:
            for rank, path in enumerate(layout.manifests):
                if _is_manifest(folder / path, layout.schema):
                    ranks = places.setdefault(path, {})
                    ranks[profile.name] = min(rank, ranks.get(profile.name, rank))
    programs = [(profile.name,) for profile in all_profiles() if _is_code_plugin(folder, profile)]
    return [*map(_first_to_look, places.values()), *programs]


def _is_code_plugin(folder: Path, profile: Profile) -> bool:
    """Return whether a folder is a package with code for this client. The manifest alone could be any program's."""
    manifest = profile.plugins.code_manifest
    if not manifest or not (folder / manifest).is_file():
        return False
    return any(any(folder.glob(pattern)) for pattern in profile.projects.code)


def marketplace_sign(place: str) -> Sign:
    """Return the sign of the marketplace file at a place in a repository. It is empty if no client looks there."""
    return _signs(lambda profile: profile.plugins.marketplaces).get(place, ())


def project_signs(has_file: Callable[[str], bool]) -> list[Sign]:
    """Return a sign for each place in a project that holds something. `has_file` is given a glob pattern."""
    return [sign for pattern, sign in _project_places() if has_file(pattern)]


@functools.cache
def _project_places() -> list[tuple[str, Sign]]:
    places: list[tuple[str, Sign]] = []
    for kind in _PROJECT_KINDS:
        places += _signs(functools.partial(project_patterns, kind=kind)).items()
    places += _signs(lambda profile: [*profile.projects.code, *profile.projects.other_parts]).items()
    return places


def stray_signs(folder: Path, ships: Callable[[Path], bool]) -> list[Sign]:
    """Return a sign for each client whose own folder holds hooks or servers, even in a file that it does not read."""
    signs: list[Sign] = []
    for profile in all_profiles():
        own = folder / _own_folder(profile.name)
        files = [path for path in (*own.glob("*.json"), *own.glob("hooks/*.json")) if not is_specimen(path.name)]
        files = [path for path in files if path.is_file() and is_within(path, folder) and ships(path)]
        if any(peek_json(Source(path, folder), path.name).keys() & {"hooks", "mcpServers"} for path in files):
            signs.append((profile.name,))
    return signs


@functools.cache
def project_marks() -> list[str]:
    """Return the glob patterns that make any folder a project: a client's settings, and the places in its folder."""
    marks = []
    for profile in all_profiles():
        patterns = [pattern for kind in _PROJECT_KINDS for pattern in project_patterns(profile, kind)]
        patterns += [*profile.projects.code, *profile.projects.other_parts]
        marks += [pattern for pattern in patterns if pattern.partition("/")[0] in all_client_folders()]
        marks += profile.servers.files if profile.servers.in_settings else ()
    return list(dict.fromkeys(marks))


def _own_folder(target: str) -> str:
    return f".{target.partition('_')[0]}"


def hook_signs(path: Path, root: Path) -> list[Sign]:
    """Return the clients that know every event of a hooks file, or of a folder's `hooks.json`, if there are any."""
    source = Source(path, root)
    events = peek_json(source, "hooks.json" if source.is_folder else source.name).get("hooks")
    if not isinstance(events, dict) or not events:
        return []
    sign = in_order(profile.name for profile in all_profiles() if events.keys() <= profile.events.keys())
    return [tuple(sign)] if sign else []


def certain_targets(signs: Iterable[Sign]) -> set[str]:
    """Return the targets that have a file all of their own."""
    return {sign[0] for sign in signs if len(sign) == 1}


def targets_of(signs: Sequence[Sign], in_repository: set[str]) -> list[str]:
    """Return the targets that some signs stand for.

    A shared file stands for those of its clients that the repository certainly ships for, or else for the first.
    """
    targets: set[str] = set()
    for sign in signs:
        targets |= in_repository.intersection(sign) or set(sign[:1])
    return in_order(targets)


def in_order(targets: Iterable[str]) -> list[str]:
    """Return targets without repeats: the shipped ones in their usual order, and then any other."""
    distinct = dict.fromkeys(targets)
    return [*(each for each in TARGETS if each in distinct), *(each for each in distinct if each not in TARGETS)]


def _signs(places_of: Callable[[Profile], Sequence[str]]) -> dict[str, Sign]:
    places: dict[str, dict[str, int]] = {}
    for profile in all_profiles():
        for rank, place in enumerate(places_of(profile)):
            if place not in profile.projects.borrowed:
                places.setdefault(place, {})[profile.name] = rank
    return {place: _in_own_folder(place, ranks) or _first_to_look(ranks) for place, ranks in places.items()}


def _in_own_folder(place: str, ranks: dict[str, int]) -> Sign:
    """A place in a folder that is named after a client, as `.claude` is, is that client's whoever else reads it."""
    folder = place.partition("/")[0]
    return tuple(target for target in ranks if folder == _own_folder(target))


def _first_to_look(ranks: dict[str, int]) -> Sign:
    best = min(ranks.values())
    return tuple(target for target, rank in ranks.items() if rank == best)


def _is_manifest(file: Path, schema: str | None) -> bool:
    if not file.is_file():
        return False
    if not schema:
        return True
    with file.open("rb") as stream:
        return schema.encode() in stream.read(_HEAD)
