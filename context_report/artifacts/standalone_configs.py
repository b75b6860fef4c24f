"""Hooks or MCP servers that are the whole subject: a configuration file, a folder with one, or a command."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import PLUGIN, PROJECT, Hook, Server
from context_report.artifacts.hooks import read_hooks_file
from context_report.artifacts.manifest import declared_name, peek
from context_report.artifacts.project_locations import (
    SERVER_FILES,
    client_folders,
    everyones_patterns,
    fits,
    install_in_project,
    is_looked_for,
    project_patterns,
    report_undiscovered,
)
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map, read_servers_file
from context_report.artifacts.source import join
from context_report.profiles.profile import Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Gap, Place

_HOOK_FILES = ("hooks/hooks.json", "hooks.json", "settings.json")
_PLUGIN_VARIABLE = re.compile(rb"PLUGIN_ROOT|extensionPath")


def read_lone_hook(reader: ArtifactBuilder, command: str | None) -> None:
    source = reader.source
    paths = [] if command else _config_files(reader, "hook", _HOOK_FILES, ["hooks"])
    for path in paths:
        scope = _scope_of(reader, path)
        if config := _config(reader, "hook", path, f"{scope}-hooks"):
            read_hooks_file(reader, config, scope, shared=_is_settings(path))
        else:
            reader.lost.add("hook")
    if paths:
        return
    if command or not source.is_folder:
        reader.mount = reader.plugin_root = PROJECT
        event = next(iter(reader.profile.events.values()))
        command = command or f'"{PROJECT}"/{shlex.quote(source.name)}'
        place = Place("." if source.is_folder else source.name)
        reader.hooks.append(Hook(f"{event.name}:0", event, place, "plugin", command=command, given=True))
        reader.checked.append("the command line")
    else:
        reader.gaps.append(Gap("the hook", "the folder holds no hooks.json; pass --hook-command as it is registered."))


def read_lone_server(reader: ArtifactBuilder, command: str | None) -> None:
    source, profile = reader.source, reader.profile
    paths = [] if command else _config_files(reader, "mcp-server", SERVER_FILES, [*SERVER_KEYS, "servers"])
    if paths and paths != ["server.json"]:
        reader.name = declared_name(source) or reader.name
        for path in paths:
            _read_servers(reader, path)
    elif command:
        reader.mount = reader.plugin_root = PROJECT
        place = Place("." if source.is_folder else source.name)
        variables = {name: PROJECT for layout in profile.layouts for name in layout.server_variables}
        argv = ["/bin/sh", "-c", command]
        reader.servers.append(Server("server", "server", place, "project", argv=argv, env=variables))
        reader.checked.append("the command line")
    else:
        reason = "no .mcp.json says how to start it; add one, or pass the command as --hook-command."
        reader.gaps.append(Gap("the server", reason))


def _read_servers(reader: ArtifactBuilder, path: str) -> None:
    source, rules = reader.source, reader.profile.servers
    scope = _scope_of(reader, path)
    config = _config(reader, "mcp-server", path, f"{scope}-servers")
    if config is None:
        reader.lost.add("server")
        return
    name = posixpath.basename(path)
    if name.startswith("settings") and name not in map(posixpath.basename, rules.files):
        message = f"{reader.client} does not read MCP servers from {name}."
        report_undiscovered(reader, "mcp-server", path, message, f"Move them to {rules.files[0]}.")
        return
    if winner := _outranking_file(reader, path):
        message = f"{reader.client} reads {winner}, and then no other file of servers in the project."
        report_undiscovered(reader, "mcp-server", path, message, f"Move them to {winner}.")
        return
    if scope not in rules.bare_map and "plugin" in rules.bare_map and not source.location and is_bare_map(config.data):
        message = f'{path} has no "{rules.key}" key. {reader.client} accepts that in a plugin, but not in a project.'
        reader.tolerated(FindingId.SERVER_WRAPPER, Place(path), message, f'Put the servers under "{rules.key}".')
        scope = "plugin"
    layout = next(layout for layout in reader.profile.layouts if not layout.schema)
    read_servers_file(reader, config, scope, layout, shared=_is_settings(path))


def _outranking_file(reader: ArtifactBuilder, path: str) -> str | None:
    source, rules = reader.source, reader.profile.servers
    location = join(source.location or ".", path) if source.is_folder else source.location
    if not (rules.first_file_only and location and location in rules.files):
        return None
    for earlier in rules.files[: rules.files.index(location)]:
        beside = join(path, "../" * (location.count("/") + 1), earlier)
        if source.status(beside) == "file":
            source.bind(beside)
            return earlier
    return None


def _is_settings(path: str) -> bool:
    return posixpath.basename(path).startswith(("settings", "config"))


def _config(reader: ArtifactBuilder, kind: str, path: str, role: str) -> Config | None:
    source = reader.source
    location = source.location
    if source.is_folder:
        location = join(location or ".", path) if source.is_placed or "/" in path else None
    return reader.config(path, role) if is_looked_for(reader, kind, location, path) else None


def _config_files(reader: ArtifactBuilder, kind: str, usual: Sequence[str], keys: Sequence[str]) -> list[str]:
    """The client's own files; else one of the `usual` names; else any with one of `keys` in a client's folder."""
    source = reader.source
    if not source.is_folder:
        return [source.name] if source.name.endswith((".json", ".toml")) else []
    tucked = [path for top in client_folders() for path in source.walk(top, 2) if path.endswith((".json", ".toml"))]
    own = [path for path in (*source.names("."), *tucked) if fits(path, project_patterns(reader.profile, kind))]
    loose = [path for path in usual if source.exists(path)][:1]
    astray = [
        path
        for path in tucked
        if path not in own and (any(map(peek(source, path).get, keys)) or fits(path, everyones_patterns(kind)))
    ]
    # A settings file that only sets other things must not hide the file that was meant to be read.
    if any(not _is_settings(path) or any(map(peek(source, path).get, keys)) for path in own):
        return own
    return [*own, *(loose or [path for path in astray if not own or path.split("/")[0] == own[0].split("/")[0]])]


def _scope_of(reader: ArtifactBuilder, path: str) -> Scope:
    """A lone configuration file is a plugin's if it speaks of a plugin's root, and else a project's."""
    source = reader.source
    in_project = source.is_placed or _is_settings(path) or path.partition("/")[0] in client_folders()
    text = source.read(path, head=1 << 20) if source.status(path) == "file" else b""
    if not in_project and (declared_name(source) or _PLUGIN_VARIABLE.search(text)):
        reader.mount = reader.plugin_root = PLUGIN
        return "plugin"
    install_in_project(reader, ".")
    return "project"
