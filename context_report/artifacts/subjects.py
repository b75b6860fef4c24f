"""From a subject to an artifact."""

import re
from collections.abc import Mapping
from typing import Any

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import PLUGIN, PROJECT, Artifact, Hook, Launch, Server
from context_report.artifacts.hook_matchers import check_own_server_names, report_dead_matchers
from context_report.artifacts.launched_programs import trace_hook, trace_server
from context_report.artifacts.listing import apply_listing_budget
from context_report.artifacts.plugin import read_plugin
from context_report.artifacts.shipped_files import files_to_ship, infer_mount
from context_report.artifacts.source import Source
from context_report.artifacts.standalone_configs import read_lone_hook, read_lone_server
from context_report.artifacts.standalone_instructions import read_lone_instructions
from context_report.artifacts.standalone_skills import read_lone_skill, read_lone_subagent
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
    reader = ArtifactBuilder(source, profile, entry.get("name", source.name))
    reader.env = {name: _relocated(source, kind, value) for name, value in (env or {}).items()}
    command = command and _relocated(source, kind, command)
    match kind:
        case "plugin":
            read_plugin(reader, entry)
            check_own_server_names(reader)
        case "skill":
            read_lone_skill(reader)
        case "subagent":
            read_lone_subagent(reader)
        case "instruction-file":
            read_lone_instructions(reader)
        case "hook":
            read_lone_hook(reader, command)
        case "mcp-server":
            read_lone_server(reader, command)
    report_dead_matchers(reader)
    apply_listing_budget(reader)
    hooks, servers, launches = _trace(reader)
    if kind in ("hook", "mcp-server") and not source.is_placed and (mount := infer_mount(source, launches)):
        reader.mount = mount
        hooks, servers, launches = _trace(reader)
    for item in source.tree.entries:
        if item.type == "link" and source.status(item.path) == "outside":
            reader.link_out(item.path, item.link)
    return Artifact(
        kind=kind,
        name=reader.name,
        source=source,
        mount=reader.mount,
        plugin_root=reader.plugin_root,
        env=reader.env,
        prose=tuple(reader.prose),
        hooks=tuple(hooks),
        servers=tuple(servers),
        language_servers=tuple(reader.language_servers),
        shipped=files_to_ship(source, launches) if hooks or servers else (),
        checked=sorted(set(reader.checked)),
        conformance=tuple(reader.conformance),
        reachability=tuple(reader.reachability),
        gaps=tuple(reader.gaps),
        lost=sorted(reader.lost),
    )


def _trace(reader: ArtifactBuilder) -> tuple[list[Hook], list[Server], list[Launch]]:
    hooks = [trace_hook(reader, hook) for hook in reader.hooks]
    servers = [trace_server(reader, server) for server in reader.servers]
    launches = [launch for hook in hooks for launch in hook.launches]
    return hooks, servers, launches + [launch for server in servers for launch in server.launches]


def _relocated(source: Source, kind: str, text: str) -> str:
    """The user's text with the subject's real folder swapped for that of the copy that we run."""
    stand_in = PLUGIN if kind == "plugin" else PROJECT
    for folder in sorted({str(source.folder), str(source.given_folder)} - {"/"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w/.-]){re.escape(folder)}(?![\w.-])", stand_in, text)
    return text
