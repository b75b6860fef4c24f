"""Reads a plugin: each kind of part, from its default place and from those that the manifest names."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import DroppedPart, LanguageServer
from context_report.artifacts.discovery import read_files, read_skills, resolve_duplicates
from context_report.artifacts.dropped_parts import drop_declared, drop_hooks, drop_unparsed
from context_report.artifacts.hooks import read_events, read_hooks_file
from context_report.artifacts.instructions import read_instructions
from context_report.artifacts.manifest import Manifest, declared_name, read_manifest
from context_report.artifacts.misplaced_parts import report_misplaced_parts
from context_report.artifacts.project_files import is_built_by_release
from context_report.artifacts.servers import SERVER_KEYS, read_servers, read_servers_file
from context_report.artifacts.source import join
from context_report.artifacts.spare_parts import excuse_other_clients_parts
from context_report.artifacts.system_prompt import read_default_agent, read_output_styles
from context_report.artifacts.unbuilt_plugins import add_listed_parts
from context_report.artifacts.unread_parts import report_entry_keys, report_unread_files, report_unread_keys
from context_report.artifacts.unread_project_parts import report_code_plugin
from context_report.artifacts.workflows import read_workflows
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import MARKETPLACE_ENTRY, Place

# Of two parts with one name, that of the earlier kind is the one listed.
_TEXT_PARTS = ("workflows", "commands", "skills", "agents", "rules", "contextFileName", "outputStyles")
_INLINE = ("hooks", "mcpServers", "lspServers")
PARTS = (*_TEXT_PARTS, *_INLINE)


def read_plugin(builder: ArtifactBuilder, entry: Mapping[str, Any]) -> None:
    """Read the subject as a plugin.

    `entry` is the plugin's marketplace entry, if it has one. Its `atRoot` says that the two share a folder, and
    its `otherKeys` names the keys that are neither parts nor descriptions.
    """
    if not builder.source.is_folder:
        builder.source.refuse("a plugin is a folder; pass the one that holds its manifest and parts")
    if not builder.profile.layouts:
        builder.name = entry.get("name") or declared_name(builder.source, builder.profile) or builder.name
        report_code_plugin(builder)
        return
    manifest = read_manifest(builder, entry)
    if entry.get("strict") is False and manifest.config.data and any(part in entry for part in PARTS):
        message = 'The marketplace entry is "strict": false and lists parts, and the plugin has a manifest too.'
        fix = "List the parts in one of them only."
        builder.fatal(FindingId.MANIFEST_CONFLICT, Place(manifest.config.path), message, fix)
    unrecognised = builder.plugin_dropped and not builder.source.exists(manifest.config.path)
    conformance_count, reachability_count = len(builder.conformance), len(builder.reachability)
    built_keys = add_listed_parts(builder, manifest.config)
    part_reader = _PartReader(builder, manifest, entry)
    for part in PARTS:
        part_reader.read_part(part)
    resolve_duplicates(builder)
    read_default_agent(builder, manifest.config)
    if unrecognised:
        # Its parts were written for another client, so what this one would say of them is beside the point.
        del builder.conformance[conformance_count:], builder.reachability[reachability_count:]
    if builder.plugin_dropped:
        _drop_all(builder)
        return
    excuse_other_clients_parts(builder, manifest)
    report_misplaced_parts(builder, manifest, part_reader.visited, shares_folder=part_reader.shares_skills_folder)
    rules = builder.profile.plugins
    read_keys = {*PARTS, *rules.entry_keys, *built_keys} - set(rules.other_keys)
    if rules.settings_file:
        read_keys.add("settings")
    report_unread_files(builder, part_reader.visited)
    report_unread_keys(builder, manifest.config, read_keys)
    report_unread_keys(builder, Config(MARKETPLACE_ENTRY, entry), {*read_keys, "strict", "atRoot", "otherKeys"})
    report_entry_keys(builder, [key for key in entry.get("otherKeys", ()) if key not in manifest.config.data])
    _check_not_empty(builder, manifest)


def _drop_all(builder: ArtifactBuilder) -> None:
    builder.lost |= builder.running_kinds
    builder.prose[:] = [component.unloaded("dropped") for component in builder.prose]
    drop_hooks(builder, builder.hooks)
    builder.dropped += [DroppedPart("server", each.name, each.place.path) for each in builder.servers]
    builder.dropped += [DroppedPart("language-server", each.name, each.place.path) for each in builder.language_servers]
    builder.hooks.clear()
    builder.servers.clear()
    builder.language_servers.clear()


def _check_not_empty(builder: ArtifactBuilder, manifest: Manifest) -> None:
    """Report a plugin in which the client finds nothing, unless a finding or a gap already says why."""
    if any(component.status != "other-client" for component in builder.prose) or builder.hooks or builder.servers:
        return
    if builder.language_servers or builder.gaps or any(finding.severity != "note" for finding in builder.reachability):
        return
    message = f"{builder.client} finds no skill, command, subagent, hook or server in this plugin."
    fix = "Put its parts where the client looks, or name them in the manifest."
    builder.weakened(FindingId.PLUGIN_EMPTY, Place(manifest.config.path), message, fix)


@dataclass
class _PartReader:
    """Reads the parts of one plugin. A `part` is a manifest key such as `skills` or `mcpServers`."""

    builder: ArtifactBuilder
    manifest: Manifest
    entry: Mapping[str, Any]
    visited: set[str] = field(default_factory=set)
    """The files and folders that were read."""

    @property
    def shares_skills_folder(self) -> bool:
        """Whether it is one of several marketplace entries that share a folder of skills, each listing its own."""
        return bool(self.entry.get("atRoot")) and "skills" in self.entry

    def read_part(self, part: str) -> None:
        """Read one kind of part. The layout says whether declared places add to the default, replace it or yield."""
        mode = self.manifest.layout.keys.get(part)
        configs = [self.manifest.config, Config(MARKETPLACE_ENTRY, self.entry)]
        declaring = [config for config in configs if mode and config.data.get(part) is not None]
        default = self._default_path(part, declared=bool(declaring))
        replaced = (mode == "replace" and declaring) or (part == "skills" and self.shares_skills_folder)
        if default and not replaced:
            self._read_path(part, default)
        if mode == "fallback" and default:
            self._check_outranked(part, declaring, default)
            return
        for config in declaring:
            self._read_declared(part, config, default)

    def _default_path(self, part: str, *, declared: bool) -> str | None:
        source = self.builder.source
        for path in self.manifest.layout.defaults.get(part, ()):
            if source.exists(path):
                return path
        may_be_root_skill = part == "skills" and not declared and self.builder.profile.plugins.root_skill
        if may_be_root_skill and "SKILL.md" in source.names("."):
            return "."
        return None

    def _read_declared(self, part: str, config: Config, default: str | None) -> None:
        """Read what the manifest or the marketplace entry gives under a key: paths, or the parts themselves."""
        value = config.data[part]
        items = value if isinstance(value, list) else [value]
        self.builder.enforce_limit(config.path, items, part)
        for item in items:
            if isinstance(item, dict) and part in _INLINE:
                self._read_inline(part, config, item)
            elif isinstance(item, dict) and part == "commands":
                self._pass_over_commands(config, item)
            elif not isinstance(item, str):
                message = f'"{part}" is not a path or a list of paths.'
                self.builder.fatal(FindingId.MANIFEST_INVALID, config.place(part), message, 'Write "./PATH".')
            elif self._check_path_form(part, config, item) and self._check_path_target(part, config, item, default):
                self._read_path(part, join(item))

    def _pass_over_commands(self, config: Config, commands: dict[str, Any]) -> None:
        self.builder.not_read(config.path, "commands given as an object are not read.")
        sources = [each.get("source") for each in commands.values() if isinstance(each, dict)]
        self.visited |= {join(path) for path in sources if isinstance(path, str) and self.builder.source.exists(path)}

    def _check_outranked(self, part: str, declaring: list[Config], default: str) -> None:
        """Report what the manifest declares in vain, because the client reads only the default file."""
        loaded = {server.name for server in self.builder.servers}
        for config in declaring:
            value = config.data[part]
            inline = value if isinstance(value, dict) else {}
            if set(inline) - loaded or (isinstance(value, str) and join(value) != default):
                message = f'{self.builder.client} reads {default} and then ignores "{part}" in the manifest.'
                self.builder.weakened(
                    FindingId.NOT_DISCOVERED, config.place(part), message, f"Merge them into {default}."
                )

    def _check_path_form(self, part: str, config: Config, written: str) -> bool:
        """Return whether a declared path is written so that it can be followed, and record why if not."""
        builder, rules = self.builder, self.builder.profile.plugins
        place, shown, path = config.place(part, written), _describe_path(part, written), join(written)
        suffix = rules.path_suffixes.get(part, "")
        if part == "mcpServers" and written.endswith(tuple(rules.server_bundles)):
            builder.not_read(short(written), "a server in a bundle is not unpacked.")
        elif part in rules.dotted_paths and not written.startswith("./") and written != ".":
            message = f'{shown} does not start with "./".'
            builder.fatal(FindingId.MANIFEST_PATH, place, message, "Write it from the plugin's root, as ./PATH.")
        elif not written.endswith(suffix):
            message = f"{shown} is not a {suffix} file; a folder is not accepted there."
            builder.fatal(FindingId.MANIFEST_PATH, place, message, f'Name each file, or remove "{part}".')
        elif path.startswith(("../", "/")) or path == "..":
            message = f"{shown} leaves the plugin, so it is not loaded."
            builder.rejected(FindingId.MANIFEST_PATH, place, message, "Move it into the plugin.")
        else:
            return True
        return False

    def _check_path_target(self, part: str, config: Config, written: str, default: str | None) -> bool:
        """Return whether a declared path leads to something that is still to be read, and report it if not."""
        builder, layout = self.builder, self.manifest.layout
        place, shown, path = config.place(part, written), _describe_path(part, written), join(written)
        status = builder.source.status(path)
        if status == "missing" and is_built_by_release(builder.source, path):
            builder.not_read(short(written), "a release builds it, and it is not here. Measure the built plugin.")
        elif status == "missing" and part in _TEXT_PARTS and path in layout.defaults.get(part, ()):
            message = f"{shown} {builder.source.absence(path)}: the plugin ships no {part}."
            builder.tolerated(FindingId.MANIFEST_PATH, place, message, f'Ship them, or remove "{part}".')
        elif status == "missing":
            message = f"{shown} {builder.source.absence(path)}."
            builder.rejected(FindingId.MANIFEST_PATH, place, message, "Mend the path, or ship what it names.")
        elif part == "skills" and status == "file":
            message = f"{shown} is a file, so no skill loads from it."
            builder.rejected(FindingId.MANIFEST_PATH, place, message, "Name the skill's folder.")
        elif part == "hooks" and path == default and layout.keys[part] == "add":
            message = (
                f"{shown} names the file that is loaded automatically. This version of {builder.client} loads "
                "it once; older ones report a duplicate and load no hook."
            )
            builder.tolerated(FindingId.HOOKS_DECLARED_TWICE, place, message, f"Remove {path} from the manifest.")
        else:
            return True
        return False

    def _read_path(self, part: str, path: str) -> None:
        builder = self.builder
        if path in self.visited and path != ".":
            return
        self.visited.add(path)
        if builder.source.status(path) == "outside":
            builder.report_outside(path)
        elif part == "skills":
            read_skills(builder, "plugin", path)
        elif part == "outputStyles":
            read_output_styles(builder, path)
        elif part == "workflows":
            read_workflows(builder, path)
        elif part in ("commands", "agents"):
            read_files(builder, "command" if part == "commands" else "subagent", path)
        elif part in ("rules", "contextFileName"):
            for file in builder.source.files_at(path):
                if posixpath.splitext(file)[1] in (".md", ".mdc", ".markdown"):
                    read_instructions(builder, file, is_rule=part == "rules")
        else:
            self._read_config_file(part, path)

    def _read_config_file(self, part: str, path: str) -> None:
        """Read a file of hooks, MCP servers or language servers."""
        builder = self.builder
        config = builder.config(path, "plugin-hooks" if part == "hooks" else "plugin-servers")
        if config is None:
            if part != "lspServers":
                drop_unparsed(builder, "hook" if part == "hooks" else "server", path)
        elif part == "hooks":
            read_hooks_file(builder, config, "plugin")
        elif part == "mcpServers":
            read_servers_file(builder, config, "plugin", self.manifest.layout)
        else:
            self._read_language_servers(config, config.data)

    def _read_inline(self, part: str, config: Config, value: dict[str, Any]) -> None:
        if part == "hooks":
            self._read_inline_hooks(config, value)
        else:
            self._read_inline_servers(part, config, value)

    def _read_inline_hooks(self, config: Config, value: dict[str, Any]) -> None:
        builder, rules = self.builder, self.builder.profile.plugins
        is_wrapped = "hooks" in value
        events = value["hooks"] if is_wrapped else value
        is_read = rules.inline_hooks_wrapped if is_wrapped else rules.inline_hooks_bare
        if is_read or not value:
            read_events(builder, config, events, "plugin")
            return
        drop_declared(builder, "hook", config.path, {"hooks": events})
        if is_wrapped:
            message = f'Inline hooks are wrapped in a second "hooks" key, so {builder.client} registers none of them.'
            fix = 'Put the events directly under "hooks".'
        else:
            message = f'Inline hooks lack a second "hooks" key around them, so {builder.client} registers none.'
            fix = 'Move them to hooks/hooks.json, under "hooks".'
        builder.rejected(FindingId.HOOKS_WRAPPER, config.place("hooks"), message, fix)

    def _read_inline_servers(self, part: str, config: Config, value: dict[str, Any]) -> None:
        builder, before = self.builder, len(self.builder.reachability)
        strict = builder.profile.plugins.inline_servers_fatal and config is self.manifest.config
        if part == "lspServers":
            self._read_language_servers(config, value)
        else:
            wrappers = [key for key in SERVER_KEYS if key in value]
            servers = value[wrappers[0]] if wrappers and not strict else value
            read_servers(builder, config, servers, "plugin", self.manifest.layout)
        if strict and len(builder.reachability) > before:
            message = f'"{part}" in the manifest is not a map from names to valid servers.'
            builder.fatal(
                FindingId.MANIFEST_INVALID, config.place(part), message, f'Mend them, directly under "{part}".'
            )

    def _read_language_servers(self, config: Config, servers: object) -> None:
        # What is no object of names is reported as one server that has no name and no keys.
        entries = servers if isinstance(servers, dict) else {"": None}
        self.builder.enforce_limit(config.path, entries, "language servers")
        for name, entry in entries.items():
            fields = entry if isinstance(entry, dict) else {}
            if isinstance(fields.get("command"), str) and isinstance(fields.get("extensionToLanguage"), dict):
                self.builder.checked.append(config.path)
                self.builder.language_servers.append(LanguageServer(name, config.place(name), fields["command"]))
            else:
                message = f"The language server {short(name, 40)} lacks `command` or `extensionToLanguage`."
                self.builder.rejected(FindingId.SERVER_INVALID, config.place(name), message, "Give it both.")


def _describe_path(part: str, written: str) -> str:
    return f'The "{part}" path "{short(written)}"'
