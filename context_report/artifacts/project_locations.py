"""Knows where in a project the clients look for a component that is no part of a plugin."""

import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PROJECT, TextComponent
from context_report.artifacts.dropped_parts import drop_unparsed
from context_report.artifacts.known_clients import PROJECT_PATTERNS
from context_report.artifacts.source import Source, join
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

SERVER_FILES = (".mcp.json", "mcp.json", "mcp-config.json")

_PLURALS = {"instruction-file": "instructions", "mcp-server": "MCP servers"}


def project_patterns(profile: Profile, kind: str) -> Sequence[str]:
    """Return the glob patterns of the places in a project where the client looks for this kind of component."""
    if kind == "instruction-file":
        return profile.instructions.files
    if kind == "hook":
        return profile.hooks.files
    if kind == "mcp-server":
        return profile.servers.files
    rules = profile.prose.get((kind, "project"))
    return [f"{folder}/*" for folder in rules.folders] if rules else []


def everyones_patterns(kind: str, profile: Profile | None = None) -> list[str]:
    """Return the patterns of the known clients for this kind of component, and then those of `profile`."""
    own = project_patterns(profile, kind) if profile else ()
    return list(dict.fromkeys([*PROJECT_PATTERNS.get(kind, ()), *own]))


def folder_names(kind: str, profile: Profile | None) -> set[str]:
    """Return the last part of each folder, such as `commands`, in which some client keeps commands or subagents."""
    return {posixpath.basename(pattern.removesuffix("/*")) for pattern in everyones_patterns(kind, profile)}


def fits(path: str, patterns: Iterable[str]) -> bool:
    """Return whether a path matches one of the glob patterns, in which `*` matches slashes too."""
    return any(fnmatchcase(path, pattern.replace("**/", "")) for pattern in patterns)


def client_folders(profile: Profile | None = None) -> list[str]:
    """Return the folders of a project, such as `.claude`, that configure a known client or that of `profile`."""
    patterns = [*everyones_patterns("skill", profile), *everyones_patterns("hook", profile), ".vscode/mcp.json"]
    return sorted({pattern.partition("/")[0] for pattern in patterns})


def check_location(builder: ArtifactBuilder, kind: str, location: str | None, path: str) -> bool:
    """Return whether the client finds a component at `location` in its project. If not, report it on `path`.

    A component outside every client's folders is taken to be a source, which someone will install in the right place.
    """
    profile = builder.profile
    own = project_patterns(profile, kind)
    if location is None or fits(location, own):
        return True
    top, _, rest = location.partition("/")
    in_client_folder = top in client_folders(profile) and bool(rest) and rest.count("/") <= 1
    if not (in_client_folder or fits(location, everyones_patterns(kind, profile))):
        return True
    fix = "Use a client that has them."
    if own:
        same_folder = [pattern for pattern in own if "/" in posixpath.commonprefix([pattern, location])]
        hint = profile.instructions.hints.get(location, "")
        fix = f"Move, link or import it to {(same_folder or own)[0]}. {hint}".strip()
    message = f"{builder.client} does not look for {_PLURALS.get(kind, kind + 's')} at {location}."
    report_undiscovered(builder, kind, path, message, fix)
    return False


def report_undiscovered(builder: ArtifactBuilder, kind: str, path: str, message: str, fix: str) -> None:
    """Report a component that the client does not find, and record it as lost."""
    builder.unreached(FindingId.NOT_DISCOVERED, Place(path), message, fix)
    if kind in ("hook", "mcp-server"):
        drop_unparsed(builder, "hook" if kind == "hook" else "server", path)
    else:
        text_kind = "instructions" if kind == "instruction-file" else kind
        builder.prose.append(TextComponent(text_kind, path, Place(path), "dropped"))


def install_in_project(builder: ArtifactBuilder, usual_folder: str) -> None:
    """Mount the subject in the project: where it already sits in a client's folder, or else in `usual_folder`."""
    source = builder.source
    if source.is_placed and source.folder.is_relative_to(source.root):
        usual_folder = source.folder.relative_to(source.root).as_posix()
    builder.mount = builder.plugin_root = join(PROJECT, usual_folder)


def files_matching(source: Source, patterns: Iterable[str]) -> list[str]:
    """Return the paths in a project that fit the glob patterns, in the order of the patterns."""
    found = []
    for pattern in patterns:
        if "*" in pattern:
            folder = posixpath.dirname(pattern.partition("*")[0]) or "."
            paths = source.walk(folder) if "**" in pattern else source.walk(folder, 1)
            found += [path for path in paths if fits(path, [pattern])]
        elif posixpath.basename(pattern) in source.names(posixpath.dirname(pattern) or "."):
            found.append(pattern)
    return list(dict.fromkeys(found))


def is_settings(path: str) -> bool:
    """Return whether a file is named like general settings, which need not hold hooks or servers."""
    return posixpath.basename(path).startswith(("settings", "config"))
