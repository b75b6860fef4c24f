"""Where in a project the client looks for a component that is no part of a plugin."""

import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PROJECT, TextComponent
from context_report.artifacts.source import join
from context_report.profiles.profile import Profile
from context_report.profiles.registry import all_profiles
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

SERVER_FILES = (".mcp.json", "mcp.json", "mcp-config.json")

_PLURALS = {"instruction-file": "instructions", "mcp-server": "MCP servers"}


def project_patterns(profile: Profile, kind: str) -> Sequence[str]:
    """Where in a project the client looks for this kind of component."""
    if kind == "instruction-file":
        return profile.instructions.files
    if kind in ("hook", "mcp-server"):
        return profile.hooks.files if kind == "hook" else profile.servers.files
    rules = profile.prose.get((kind, "project"))
    return [f"{folder}/*" for folder in rules.folders] if rules else []


def everyones_patterns(kind: str) -> list[str]:
    return [pattern for profile in all_profiles() for pattern in project_patterns(profile, kind)]


def fits(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern.replace("**/", "")) for pattern in patterns)


def client_folders() -> list[str]:
    """The folders of a project that hold agent configuration, such as `.claude`."""
    patterns = [*everyones_patterns("skill"), *everyones_patterns("hook"), ".vscode/mcp.json"]
    return sorted({pattern.partition("/")[0] for pattern in patterns})


def is_looked_for(reader: ArtifactBuilder, kind: str, location: str | None, path: str) -> bool:
    """False, with a finding on `path`, for a component at a `location` in its project that the client passes over.

    Outside every client's folders it is taken to be a source, which someone will install in the right place.
    """
    own = project_patterns(reader.profile, kind)
    if location is None or fits(location, own):
        return True
    top, _, rest = location.partition("/")
    astray = top in client_folders() and bool(rest) and rest.count("/") <= 1
    if not (astray or fits(location, everyones_patterns(kind))):
        return True
    hint = reader.profile.instructions.hints.get(location, "")
    near = max(own, key=lambda pattern: len(posixpath.commonprefix([pattern, location]).partition("/")[1]), default="")
    fix = f"Move, link or import it to {near}. {hint}".strip() if own else "Use a client that has them."
    report_undiscovered(
        reader, kind, path, f"{reader.client} does not look for {_PLURALS.get(kind, kind + 's')} at {location}.", fix
    )
    return False


def report_undiscovered(reader: ArtifactBuilder, kind: str, path: str, message: str, fix: str) -> None:
    reader.unreached(FindingId.NOT_DISCOVERED, Place(path), message, fix)
    if kind in ("hook", "mcp-server"):
        reader.lost.add("hook" if kind == "hook" else "server")
    else:
        reader.prose.append(
            TextComponent("instructions" if kind == "instruction-file" else kind, path, Place(path), "dropped")
        )


def install_in_project(reader: ArtifactBuilder, usual_folder: str) -> None:
    source = reader.source
    if source.is_placed and source.folder.is_relative_to(source.root):
        usual_folder = source.folder.relative_to(source.root).as_posix()
    reader.mount = reader.plugin_root = join(PROJECT, usual_folder)
