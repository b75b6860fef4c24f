"""Reads a subject of any kind into an `Artifact`. This is the entry point of the package."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PLUGIN, PROJECT, Artifact, Hook, Launch, Server
from context_report.artifacts.dropped_parts import numbered
from context_report.artifacts.hook_matchers import check_own_server_names, report_dead_matchers
from context_report.artifacts.launched_programs import trace_hook, trace_server
from context_report.artifacts.listing import apply_listing_budget
from context_report.artifacts.named_parts import check_named_parts
from context_report.artifacts.plugin import read_plugin
from context_report.artifacts.project import excuse_other_clients_files, read_project
from context_report.artifacts.project_copy import project_files_to_ship
from context_report.artifacts.sandbox_files import files_to_ship, infer_mount
from context_report.artifacts.source import Source
from context_report.artifacts.spare_parts import excuse_partials
from context_report.artifacts.standalone_configs import read_standalone_hook, read_standalone_server
from context_report.artifacts.standalone_instructions import read_standalone_instructions
from context_report.artifacts.standalone_skills import read_standalone_skill, read_standalone_subagent
from context_report.profiles.profile import Profile


def read_artifact(
    source: Source,
    kind: str,
    profile: Profile,
    *,
    command: str | None = None,
    env: Mapping[str, str] | None = None,
    entry: Mapping[str, Any] | None = None,
) -> Artifact:
    """Read `source` as `profile`'s client would.

    `command` starts a hook or server that has no registration, `env` is what the user adds to its
    environment, and `entry` is a plugin's entry in its marketplace.
    """
    entry = entry or {}
    builder = ArtifactBuilder(source, profile, entry.get("name", source.name), is_plugin=kind == "plugin")
    builder.env = {name: _relocated(source, kind, value) for name, value in (env or {}).items()}
    if command:
        command = _relocated(source, kind, command)
    _read_components(builder, kind, command, entry)
    excuse_partials(builder)
    check_named_parts(builder, "plugin" if builder.is_plugin else "project")
    report_dead_matchers(builder)
    if kind == "project":
        excuse_other_clients_files(builder)
    apply_listing_budget(builder)
    hooks, servers, launches = _trace(builder)
    if kind in ("hook", "mcp-server") and not source.is_placed:
        mount = infer_mount(source, profile, launches)
        if mount:
            builder.mount = mount
            hooks, servers, launches = _trace(builder)
    for item in source.tree.entries:
        if item.type == "link" and source.status(item.path) == "outside":
            builder.report_outside_link(item.path, item.link)
    return Artifact(
        kind=kind,
        name=builder.name,
        source=source,
        mount=builder.mount,
        plugin_root=builder.plugin_root,
        env=builder.env,
        prose=tuple(builder.prose),
        hooks=tuple(hooks),
        servers=tuple(servers),
        language_servers=tuple(builder.language_servers),
        shipped=_shipped(builder, kind, launches),
        checked=sorted(set(builder.checked)),
        conformance=tuple(builder.conformance),
        reachability=tuple(builder.reachability),
        gaps=tuple(builder.gaps),
        lost=sorted(builder.lost),
        permission_rules=tuple(builder.permission_rules),
        dropped=numbered(builder),
        unread_code=tuple(builder.unread_code),
    )


def _read_components(builder: ArtifactBuilder, kind: str, command: str | None, entry: Mapping[str, Any]) -> None:
    match kind:
        case "plugin":
            read_plugin(builder, entry)
            check_own_server_names(builder)
        case "project":
            read_project(builder)
        case "skill":
            read_standalone_skill(builder)
        case "subagent":
            read_standalone_subagent(builder)
        case "instruction-file":
            read_standalone_instructions(builder)
        case "hook":
            read_standalone_hook(builder, command)
        case "mcp-server":
            read_standalone_server(builder, command)


def _trace(builder: ArtifactBuilder) -> tuple[list[Hook], list[Server], list[Launch]]:
    """Return the hooks and servers with the programs that each starts, and all those programs in one list."""
    hooks = [trace_hook(builder, hook) for hook in builder.hooks]
    servers = [trace_server(builder, server) for server in builder.servers]
    launches: list[Launch] = []
    for hook in hooks:
        launches += hook.launches
    for server in servers:
        launches += server.launches
    return hooks, servers, launches


def _shipped(builder: ArtifactBuilder, kind: str, launches: Sequence[Launch]) -> Sequence[str]:
    if kind == "project":
        return project_files_to_ship(builder, launches)
    return files_to_ship(builder.source, launches) if builder.running_kinds else ()


def _relocated(source: Source, kind: str, text: str) -> str:
    """Return the user's text with the subject's real folder replaced by that of the copy which we run."""
    placeholder = PLUGIN if kind == "plugin" else PROJECT
    for folder in sorted({str(source.folder), str(source.given_folder)} - {"/"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w/.-]){re.escape(folder)}(?![\w.-])", placeholder, text)
    return text
