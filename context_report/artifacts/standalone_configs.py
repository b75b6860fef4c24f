"""Reads hooks or MCP servers that are the whole subject: a configuration file, a folder with one, or a command."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import PLUGIN, PROJECT, Hook, Server
from context_report.artifacts.dropped_parts import drop_unparsed
from context_report.artifacts.hooks import read_hooks_file, report_if_switched_off
from context_report.artifacts.manifest import declared_name, default_layout, peek_json
from context_report.artifacts.permission_rules import read_settings_rules
from context_report.artifacts.project_locations import (
    SERVER_FILES,
    check_location,
    client_folders,
    everyones_patterns,
    fits,
    install_in_project,
    is_settings,
    project_patterns,
    report_undiscovered,
)
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map, read_servers_file
from context_report.artifacts.source import join
from context_report.profiles.profile import Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Gap, GapCode, Place

_CONFIG_SUFFIXES = (".json", ".jsonc", ".toml")
_HOOK_FILES = ("hooks/hooks.json", "hooks.json", "settings.json")
_PLUGIN_VARIABLE = re.compile(rb"PLUGIN_ROOT|extensionPath")


def read_standalone_hook(builder: ArtifactBuilder, command: str | None) -> None:
    """Read the subject's hook registrations. With a `command`, or for a bare script, make one hook of that."""
    source = builder.source
    if not builder.profile.events:
        builder.not_read("the hook", f"{builder.client} has no hooks that run a command.")
        return
    paths = [] if command else _config_files(builder, "hook", _HOOK_FILES, ["hooks"])
    settings: list[Config] = []
    for path in paths:
        scope = _scope_of(builder, path)
        config = _read_config(builder, "hook", path, f"{scope}-hooks")
        if config:
            has_rules = isinstance(config.data, dict) and builder.profile.permissions.settings_key in config.data
            read_hooks_file(builder, config, scope, shared=is_settings(path) or has_rules)
            read_settings_rules(builder, config)
            settings += [config] if is_settings(path) else []
        else:
            drop_unparsed(builder, "hook", path)
    if paths:
        report_if_switched_off(builder, settings)
        return
    if command or not source.is_folder:
        builder.mount = builder.plugin_root = PROJECT
        event = next(iter(builder.profile.events.values()))
        command = command or f'"{PROJECT}"/{shlex.quote(source.name)}'
        place = Place("." if source.is_folder else source.name)
        builder.hooks.append(Hook(f"{event.name}:0", event, place, "plugin", command=command, given=True))
        builder.checked.append("the command line")
    else:
        reason = "the folder holds no hooks.json; pass --hook-command as it is registered."
        builder.gaps.append(Gap("the hook", reason, GapCode.NEEDS_SETTING))


def read_standalone_server(builder: ArtifactBuilder, command: str | None) -> None:
    """Read the subject's server registrations. With a `command`, make one server of that."""
    source, profile = builder.source, builder.profile
    paths = [] if command else _config_files(builder, "mcp-server", SERVER_FILES, [*SERVER_KEYS, "servers"])
    if paths and paths != ["server.json"]:
        builder.name = declared_name(source, builder.profile) or builder.name
        for path in paths:
            _read_servers(builder, path)
    elif command:
        builder.mount = builder.plugin_root = PROJECT
        place = Place("." if source.is_folder else source.name)
        variables = {name: PROJECT for layout in profile.layouts for name in layout.server_variables}
        argv = ["/bin/sh", "-c", command]
        builder.servers.append(Server("server", "server", place, "project", argv=argv, env=variables))
        builder.checked.append("the command line")
    else:
        reason = "no .mcp.json says how to start it; add one, or pass the command as --hook-command."
        builder.gaps.append(Gap("the server", reason, GapCode.NEEDS_SETTING))


def _read_servers(builder: ArtifactBuilder, path: str) -> None:
    source, rules = builder.source, builder.profile.servers
    scope = _scope_of(builder, path)
    config = _read_config(builder, "mcp-server", path, f"{scope}-servers")
    if config is None:
        drop_unparsed(builder, "server", path)
        return
    name = posixpath.basename(path)
    if name.startswith("settings") and name not in map(posixpath.basename, rules.files):
        message = f"{builder.client} does not read MCP servers from {name}."
        report_undiscovered(builder, "mcp-server", path, message, f"Move them to {rules.files[0]}.")
        return
    winner = _outranking_file(builder, path)
    if winner:
        message = f"{builder.client} reads {winner}, and then no other file of servers in the project."
        report_undiscovered(builder, "mcp-server", path, message, f"Move them to {winner}.")
        return
    if scope not in rules.bare_map and "plugin" in rules.bare_map and not source.location and is_bare_map(config.data):
        message = f'{path} has no "{rules.key}" key. {builder.client} accepts that in a plugin, but not in a project.'
        builder.tolerated(FindingId.SERVER_WRAPPER, Place(path), message, f'Put the servers under "{rules.key}".')
        scope = "plugin"
    layout = default_layout(builder.profile)
    read_servers_file(builder, config, scope, layout, shared=is_settings(path))


def _outranking_file(builder: ArtifactBuilder, path: str) -> str | None:
    """Return the file of servers that the client reads in place of this one, if it reads only its first."""
    source, rules = builder.source, builder.profile.servers
    location = source.location_of(path)
    if not (rules.first_file_only and location and location in rules.files):
        return None
    for earlier in rules.files[: rules.files.index(location)]:
        beside = join(path, "../" * (location.count("/") + 1), earlier)
        if source.status(beside) == "file":
            source.bind(beside)
            return earlier
    return None


def _read_config(builder: ArtifactBuilder, kind: str, path: str, role: str) -> Config | None:
    """Parse a configuration file, if the client would find it where it is."""
    source = builder.source
    is_loose = source.is_folder and not source.is_placed and "/" not in path
    location = None if is_loose else source.location_of(path)
    if not check_location(builder, kind, location, path):
        return None
    return builder.config(path, role)


def _config_files(builder: ArtifactBuilder, kind: str, usual: Sequence[str], keys: Sequence[str]) -> list[str]:
    """Choose the subject's configuration files.

    They are the client's own files, or else the first with one of the `usual` names, or else those in a client's
    folder that have one of `keys` or that another client reads.
    """
    source, profile = builder.source, builder.profile
    if not source.is_folder:
        return [source.name] if source.name.endswith(_CONFIG_SUFFIXES) else []
    nested = _configs_in_client_folders(builder)
    own = [path for path in (*source.names("."), *nested) if fits(path, project_patterns(profile, kind))]
    loose = [path for path in usual if source.exists(path)][:1]
    misplaced = _meant_for(builder, kind, keys, [path for path in nested if path not in own])
    # A settings file that only sets other things must not hide the file that was meant to be read.
    if any(not is_settings(path) or _has_any_key(builder, path, keys) for path in own):
        return own
    if own:
        own_folder = own[0].partition("/")[0]
        misplaced = [path for path in misplaced if path.partition("/")[0] == own_folder]
    return [*own, *(loose or misplaced)]


def _configs_in_client_folders(builder: ArtifactBuilder) -> list[str]:
    paths = []
    for folder in client_folders(builder.profile):
        paths += [path for path in builder.source.walk(folder, 2) if path.endswith(_CONFIG_SUFFIXES)]
    return paths


def _meant_for(builder: ArtifactBuilder, kind: str, keys: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Return those of `paths` that have one of `keys`, or are where some client looks for this kind."""
    patterns = everyones_patterns(kind, builder.profile)
    return [path for path in paths if _has_any_key(builder, path, keys) or fits(path, patterns)]


def _has_any_key(builder: ArtifactBuilder, path: str, keys: Sequence[str]) -> bool:
    data = peek_json(builder.source, path)
    return any(data.get(key) for key in keys)


def _scope_of(builder: ArtifactBuilder, path: str) -> Scope:
    """Tell whose a configuration file is, and mount the subject to match.

    It is a plugin's if it has a manifest beside it or names a plugin's root, and otherwise a project's.
    """
    source = builder.source
    in_project = source.is_placed or is_settings(path) or path.partition("/")[0] in client_folders(builder.profile)
    text = source.read(path, head=1 << 20) if source.status(path) == "file" else b""
    if not in_project and (declared_name(source, builder.profile) or _PLUGIN_VARIABLE.search(text)):
        builder.mount = builder.plugin_root = PLUGIN
        return "plugin"
    install_in_project(builder, ".")
    return "project"
