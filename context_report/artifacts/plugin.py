"""A plugin: each kind of part, from the places where the client looks for it."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import LanguageServer
from context_report.artifacts.discovery import read_files, read_skills, resolve_duplicates
from context_report.artifacts.hooks import read_events, read_hooks_file
from context_report.artifacts.instructions import read_instructions
from context_report.artifacts.manifest import Manifest, read_manifest
from context_report.artifacts.misplaced_parts import report_leftovers
from context_report.artifacts.servers import SERVER_KEYS, read_servers, read_servers_file
from context_report.artifacts.source import join
from context_report.artifacts.workflows import read_workflows
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Gap, Place

# Of two parts with one name, that of the earlier kind is the one listed.
_PROSE_PARTS = ("workflows", "commands", "skills", "agents", "rules", "contextFileName", "outputStyles")
_INLINE = ("hooks", "mcpServers", "lspServers")
PARTS = (*_PROSE_PARTS, *_INLINE)
_ENTRY = "(marketplace entry)"


def read_plugin(reader: ArtifactBuilder, entry: Mapping[str, Any]) -> None:
    """`entry` is the plugin's marketplace entry, if it has one; `atRoot` says that they share a folder."""
    if not reader.source.is_folder:
        reader.source.refuse("a plugin is a folder; pass the one that holds its manifest and parts")
    manifest = read_manifest(reader, entry)
    plugin = _Plugin(reader, manifest, entry)
    if entry.get("strict") is False and manifest.config.data and any(part in entry for part in PARTS):
        message = 'The marketplace entry is "strict": false and lists parts, and the plugin has a manifest too.'
        reader.fatal(
            FindingId.MANIFEST_CONFLICT, Place(manifest.config.path), message, "List the parts in one of them only."
        )
    unrecognised = reader.plugin_dropped and not reader.source.exists(manifest.config.path)
    verdict = len(reader.conformance), len(reader.reachability)
    for part in PARTS:
        plugin.read_part(part)
    resolve_duplicates(reader)
    if unrecognised:
        # Its parts were written for another client, so what this one would say of them is beside the point.
        del reader.conformance[verdict[0] :], reader.reachability[verdict[1] :]
    if reader.plugin_dropped:
        _drop_all(reader)
        return
    report_leftovers(reader, manifest, plugin.visited, shares_folder=bool(entry.get("atRoot") and "skills" in entry))
    _check_not_empty(reader, manifest, entry)


def _drop_all(reader: ArtifactBuilder) -> None:
    reader.lost |= {kind for kind, parts in (("hook", reader.hooks), ("server", reader.servers)) if parts}
    reader.prose[:] = [replace(prose, status="dropped", always="", on_demand="") for prose in reader.prose]
    reader.hooks.clear()
    reader.servers.clear()
    reader.language_servers.clear()


def _check_not_empty(reader: ArtifactBuilder, manifest: Manifest, entry: Mapping[str, Any]) -> None:
    if any(prose.status != "other-client" for prose in reader.prose) or reader.hooks or reader.servers:
        return
    if reader.language_servers or reader.gaps or any(finding.severity != "note" for finding in reader.reachability):
        return
    declared = {**entry, **manifest.config.data}
    if others := [
        part for part in reader.profile.plugins.other_parts if declared.get(part) or reader.source.exists(part)
    ]:
        reader.checked += [part for part in others if reader.source.exists(part)]
        return
    message = f"{reader.client} finds no skill, command, subagent, hook or server in this plugin."
    fix = "Put its parts where the client looks, or name them in the manifest."
    reader.weakened(FindingId.PLUGIN_EMPTY, Place(manifest.config.path), message, fix)


@dataclass
class _Plugin:
    reader: ArtifactBuilder
    manifest: Manifest
    entry: Mapping[str, Any]

    def __post_init__(self) -> None:
        self.visited: set[str] = set()

    def read_part(self, part: str) -> None:
        source, layout = self.reader.source, self.manifest.layout
        mode = layout.keys.get(part)
        configs = [self.manifest.config, Config(_ENTRY, self.entry)]
        declaring = [config for config in configs if mode and config.data.get(part) is not None]
        default = next((path for path in layout.defaults.get(part, ()) if source.exists(path)), None)
        if part == "skills" and not default and not declaring and self.reader.profile.plugins.root_skill:
            default = "." if "SKILL.md" in source.names(".") else None
        # Several entries can share one folder of skills, each listing its own.
        replaced = (mode == "replace" and declaring) or (
            part == "skills" and self.entry.get("atRoot") and part in self.entry
        )
        if default and not replaced:
            self._read_path(part, default)
        for config in declaring if not (mode == "fallback" and default) else ():
            value = config.data[part]
            items = value if isinstance(value, list) else [value]
            self.reader.limit(config.path, items, part)
            for item in items:
                if isinstance(item, dict) and part in _INLINE:
                    self._read_inline(part, config, item)
                elif isinstance(item, dict) and part == "commands":
                    self._pass_over_commands(config, item)
                elif path := self._declared_path(part, config, item, default):
                    self._read_path(part, path)
        if mode == "fallback" and default:
            self._check_outranked(part, declaring, default)

    def _pass_over_commands(self, config: Config, commands: dict[str, Any]) -> None:
        self.reader.gaps.append(Gap(config.path, "commands given as an object are not read."))
        sources = [each.get("source") for each in commands.values() if isinstance(each, dict)]
        self.visited |= {join(path) for path in sources if isinstance(path, str) and self.reader.source.exists(path)}

    def _check_outranked(self, part: str, declaring: list[Config], default: str) -> None:
        loaded = {server.name for server in self.reader.servers}
        for config in declaring:
            value = config.data[part]
            inline = value if isinstance(value, dict) else {}
            if set(inline) - loaded or (isinstance(value, str) and join(value) != default):
                message = f'{self.reader.client} reads {default} and then ignores "{part}" in the manifest.'
                self.reader.weakened(
                    FindingId.NOT_DISCOVERED, config.place(part), message, f"Merge them into {default}."
                )

    def _declared_path(self, part: str, config: Config, item: Any, default: str | None) -> str | None:
        reader, rules, layout = self.reader, self.reader.profile.plugins, self.manifest.layout
        place = config.place(part, item)
        if not isinstance(item, str):
            reader.fatal(
                FindingId.MANIFEST_INVALID, place, f'"{part}" is not a path or a list of paths.', 'Write "./PATH".'
            )
            return None
        shown, path = f'The "{part}" path "{short(item)}"', join(item)
        if part == "mcpServers" and item.endswith(tuple(rules.server_bundles)):
            reader.gaps.append(Gap(short(item), "a server in a bundle is not unpacked."))
        elif part in rules.dotted_paths and not item.startswith("./") and item != ".":
            reader.fatal(
                FindingId.MANIFEST_PATH,
                place,
                f'{shown} does not start with "./".',
                "Write it from the plugin's root, as ./PATH.",
            )
        elif not item.endswith(suffix := rules.path_suffixes.get(part, "")):
            message = f"{shown} is not a {suffix} file; a folder is not accepted there."
            reader.fatal(FindingId.MANIFEST_PATH, place, message, f'Name each file, or remove "{part}".')
        elif path.startswith(("../", "/")) or path == "..":
            reader.rejected(
                FindingId.MANIFEST_PATH,
                place,
                f"{shown} leaves the plugin, so it is not loaded.",
                "Move it into the plugin.",
            )
        elif not reader.source.exists(path) and part in _PROSE_PARTS and path in layout.defaults.get(part, ()):
            message = f"{shown} does not exist: the plugin ships no {part}."
            reader.tolerated(FindingId.MANIFEST_PATH, place, message, f'Ship them, or remove "{part}".')
        elif not reader.source.exists(path):
            reader.rejected(
                FindingId.MANIFEST_PATH, place, f"{shown} does not exist.", "Mend the path, or ship what it names."
            )
        elif part == "skills" and reader.source.status(path) == "file":
            reader.rejected(
                FindingId.MANIFEST_PATH,
                place,
                f"{shown} is a file, so no skill loads from it.",
                "Name the skill's folder.",
            )
        elif part == "hooks" and path == default and layout.keys[part] == "add":
            message = (
                f"{shown} names the file that is loaded automatically. This version of {reader.client} loads "
                "it once; older ones report a duplicate and load no hook."
            )
            reader.tolerated(FindingId.HOOKS_DECLARED_TWICE, place, message, f"Remove {path} from the manifest.")
        else:
            return path
        return None

    def _read_path(self, part: str, path: str) -> None:
        reader = self.reader
        if (path in self.visited and path != ".") or part == "outputStyles":
            return
        self.visited.add(path)
        if reader.source.status(path) == "outside":
            reader.outside(path)
        elif part == "skills":
            read_skills(reader, "plugin", path)
        elif part == "workflows":
            read_workflows(reader, path)
        elif part in ("commands", "agents"):
            read_files(reader, "command" if part == "commands" else "subagent", path)
        elif part in ("rules", "contextFileName"):
            files = reader.source.walk(path) if reader.source.status(path) == "folder" else [path]
            for file in (file for file in files if posixpath.splitext(file)[1] in (".md", ".mdc")):
                read_instructions(reader, file, is_rule=part == "rules")
        elif config := reader.config(path, "plugin-hooks" if part == "hooks" else "plugin-servers"):
            if part == "hooks":
                read_hooks_file(reader, config, "plugin")
            elif part == "mcpServers":
                read_servers_file(reader, config, "plugin", self.manifest.layout)
            else:
                self._read_language_servers(config, config.data)
        elif part != "lspServers":
            reader.lost.add("hook" if part == "hooks" else "server")

    def _read_inline(self, part: str, config: Config, value: dict[str, Any]) -> None:
        reader = self.reader
        if part != "hooks":
            self._read_inline_servers(part, config, value)
        elif "hooks" not in value:
            read_events(reader, config, value, "plugin")
        elif reader.profile.plugins.inline_hooks_wrapped:
            read_events(reader, config, value["hooks"], "plugin")
        else:
            reader.lost.add("hook")
            message = f'Inline hooks are wrapped in a second "hooks" key, so {reader.client} registers none of them.'
            reader.rejected(
                FindingId.HOOKS_WRAPPER, config.place("hooks"), message, 'Put the events directly under "hooks".'
            )

    def _read_inline_servers(self, part: str, config: Config, value: dict[str, Any]) -> None:
        reader, before = self.reader, len(self.reader.reachability)
        strict = reader.profile.plugins.inline_servers_fatal and config is self.manifest.config
        if part == "lspServers":
            self._read_language_servers(config, value)
        else:
            servers = value if strict else next((value[key] for key in SERVER_KEYS if key in value), value)
            read_servers(reader, config, servers, "plugin", self.manifest.layout)
        if strict and len(reader.reachability) > before:
            message = f'"{part}" in the manifest is not a map from names to valid servers.'
            reader.fatal(
                FindingId.MANIFEST_INVALID, config.place(part), message, f'Mend them, directly under "{part}".'
            )

    def _read_language_servers(self, config: Config, servers: Any) -> None:
        self.reader.limit(config.path, servers if isinstance(servers, dict) else (), "language servers")
        for name, entry in servers.items() if isinstance(servers, dict) else [("", None)]:
            fields = entry if isinstance(entry, dict) else {}
            if isinstance(fields.get("command"), str) and isinstance(fields.get("extensionToLanguage"), dict):
                self.reader.checked.append(config.path)
                self.reader.language_servers.append(LanguageServer(name, config.place(name), fields["command"]))
            else:
                message = f"The language server {short(name, 40)} lacks `command` or `extensionToLanguage`."
                self.reader.rejected(FindingId.SERVER_INVALID, config.place(name), message, "Give it both.")
