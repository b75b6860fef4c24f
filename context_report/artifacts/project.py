"""Reads a project's whole agent configuration as one installation, as the client loads it."""

import posixpath

from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import PROJECT
from context_report.artifacts.dropped_parts import drop_unparsed
from context_report.artifacts.hooks import read_hooks_file, report_if_switched_off
from context_report.artifacts.manifest import all_manifest_paths, default_layout
from context_report.artifacts.permission_rules import read_settings_rules
from context_report.artifacts.project_instructions import read_project_instructions
from context_report.artifacts.project_locations import client_folders, files_matching, is_settings
from context_report.artifacts.project_strays import own_folders, report_strays
from context_report.artifacts.servers import read_servers_file
from context_report.artifacts.spare_parts import lower
from context_report.artifacts.standalone_skills import read_project_parts
from context_report.artifacts.unread_project_parts import report_unread_project_files
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_SHARED_FOLDER = ".agents"


def read_project(builder: ArtifactBuilder) -> None:
    """Read what the client finds in the project, and report what was meant for it and is out of its sight."""
    builder.mount = builder.plugin_root = PROJECT
    read_project_instructions(builder)
    settings = _read_hooks(builder)
    read_project_parts(builder)
    general = [config for config in settings.values() if config and is_settings(config.path)]
    report_if_switched_off(builder, general)
    _note_disabled_servers(builder, general)
    _read_servers(builder, settings)
    report_unread_project_files(builder)
    report_strays(builder)
    _check_not_empty(builder)


def excuse_other_clients_files(builder: ArtifactBuilder) -> None:
    """Make warnings of the errors in another client's folder. This client reads it too, but is not the one meant."""
    foreign = set(client_folders(builder.profile)) - {*own_folders(builder.profile), _SHARED_FOLDER}

    def is_foreign(path: str) -> bool:
        return path.partition("/")[0] in foreign

    reason = "The file is in another client's folder."
    lower(builder, lambda each: each.severity == "error" and is_foreign(each.place.path), "warning", reason)
    for index, component in enumerate(builder.prose):
        if component.status in ("dropped", "shadowed") and is_foreign(component.place.path):
            builder.prose[index] = component.unloaded("other-client")


def _check_not_empty(builder: ArtifactBuilder) -> None:
    parts = (builder.running_kinds, builder.lost, builder.permission_rules, builder.gaps, builder.reachability)
    if not any(parts) and all(component.status == "other-client" for component in builder.prose):
        message = f"{builder.client} finds nothing to load in this project."
        fix = f"Start with {builder.profile.instructions.files[0]}, or measure for another client."
        builder.weakened(FindingId.PLUGIN_EMPTY, Place("."), message, fix)


def _read_hooks(builder: ArtifactBuilder) -> dict[str, Config | None]:
    """Read each file of hooks and permission rules. Return them by path, with None for one that cannot be parsed."""
    paths = files_matching(builder.source, builder.profile.hooks.files)
    configs = {path: builder.config(path, "project-hooks") for path in paths}
    for path, config in configs.items():
        if config is None:
            drop_unparsed(builder, "hook", path)
            continue
        read_hooks_file(builder, config, "project", shared=is_settings(path))
        read_settings_rules(builder, config)
    return configs


def _note_disabled_servers(builder: ArtifactBuilder, settings: list[Config]) -> None:
    """Record the servers that the settings turn off. The lists of all the files add up."""
    key = builder.profile.servers.disabled_list_key
    for config in settings:
        names = config.data.get(key) if key and isinstance(config.data, dict) else None
        if isinstance(names, list):
            builder.disabled_servers |= {name: config.path for name in names if isinstance(name, str)}


def _read_servers(builder: ArtifactBuilder, parsed: dict[str, Config | None]) -> None:
    """Read the files of servers. One that also holds hooks is among those `parsed` already."""
    rules = builder.profile.servers
    paths = files_matching(builder.source, rules.files)
    for path in paths[:1] if rules.first_file_only else paths:
        if not rules.in_settings and _is_plugins_own(builder, path):
            continue
        config = parsed[path] if path in parsed else builder.config(path, "project-servers")
        if config is None:
            drop_unparsed(builder, "server", path)
        else:
            read_servers_file(builder, config, "project", default_layout(builder.profile), shared=is_settings(path))


def _is_plugins_own(builder: ArtifactBuilder, path: str) -> bool:
    """Return whether a file of servers lies beside the manifest of a plugin, and so is measured with that."""
    return not posixpath.dirname(path) and any(map(builder.source.exists, all_manifest_paths(builder.profile)))
