"""Parts that a plugin ships in places where the client does not look."""

import posixpath
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent, TextStatus
from context_report.artifacts.discovery import SKILL_FILE
from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import Manifest, all_manifest_paths, peek
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map
from context_report.artifacts.source import Source, join
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, Place, Severity

_KINDS = {
    "skills": "skill",
    "commands": "command",
    "agents": "subagent",
    "hooks": "hook",
    "mcpServers": "server",
}
_HOOK_FILES = ("hooks.json", "hooks/hooks.json", "hooks/hook.json", "hook/hooks.json", "hooks/settings.json")
_PROSE_SUFFIXES = (".md", ".toml")


def report_leftovers(reader: ArtifactBuilder, manifest: Manifest, visited: set[str], *, shares_folder: bool) -> None:
    source = reader.source
    seen = {source.real(path) for path in (*visited, *(prose.place.path for prose in reader.prose))}
    loaded = {prose.kind for prose in reader.prose} | reader.lost
    loaded |= {kind for kind, parts in (("hook", reader.hooks), ("server", reader.servers)) if parts}
    for_several_clients = sum(map(source.exists, all_manifest_paths())) > 1 and manifest.native
    left: dict[tuple[str, str], list[str]] = {}
    for part, folder, path in _candidates(source):
        if source.real(path) not in seen and not (part == "skills" and shares_folder):
            left.setdefault((part, folder), []).append(path)
    for (part, folder), paths in left.items():
        kind, defaults = _KINDS[part], manifest.layout.defaults.get(part, ())
        in_default = folder in defaults
        chosen = in_default and part in manifest.config.data and manifest.layout.keys.get(part) == "replace"
        chosen = chosen and folder not in visited
        fix = f"Move it to {defaults[0]}." if defaults else f"Use a client that loads a plugin's {kind}s."
        if chosen:
            cause, fix = (
                f'the manifest\'s "{part}" replaces the default {folder}',
                "List it in the manifest too.",
            )
        elif in_default and part == "skills" and source.exists(join(folder, SKILL_FILE)):
            cause, fix = f"{folder}/{SKILL_FILE} makes the whole folder one skill", "Give that file its own folder."
        elif in_default and part == "skills":
            cause, fix = (
                f"it is nested too deep, or is not a {SKILL_FILE} in a folder of its own",
                f"Lay it out as skills/NAME/{SKILL_FILE}.",
            )
        elif folder.startswith(".claude-plugin/"):
            cause = "only the manifest belongs inside .claude-plugin/; parts go in the plugin's root"
        else:
            cause = f"it does not look for a {kind} there, in that form"
        message = f"{reader.client} does not load {some(paths, 3)}: {cause}."
        # A plugin can carry the same part in several places, one for each client.
        deliberate = (
            not in_default and (kind in loaded or for_several_clients) and not folder.startswith(".claude-plugin")
        )
        deliberate = deliberate or (for_several_clients and (chosen or part != "skills"))
        severity: Severity = "note" if deliberate else "warning" if chosen else "error"
        reader.reachability.append(Finding(FindingId.NOT_DISCOVERED, severity, Place(paths[0]), message, fix))
        if kind in ("hook", "server"):
            reader.lost |= set() if deliberate else {kind}
        else:
            status: TextStatus = "other-client" if deliberate else "dropped"
            reader.prose += [TextComponent(kind, path, Place(path), status) for path in paths]
    _report_root_instructions(reader, seen)
    _report_extensions(reader, manifest)


def _candidates(source: Source) -> Iterator[tuple[str, str, str]]:
    """(part, its folder or file, path) for everything that looks like a part."""
    if source.status(SKILL_FILE) == "file":
        yield "skills", ".", SKILL_FILE
    for base in (".", ".claude-plugin", "com.github.copilot"):
        names = source.names(base)
        for folder in (join(base, name) for name in ("skills", "skill", "Skills") if name in names):
            yield from (("skills", folder, path) for path in skill_files(source, folder))
        for part in ("commands", "agents"):
            for folder in (join(base, name) for name in (part, part[:-1]) if name in names):
                files = [path for path in source.walk(folder) if path.endswith(_PROSE_SUFFIXES)]
                if not any(path.endswith(SKILL_FILE) for path in files):
                    yield from ((part, folder, path) for path in files if "readme" not in path.lower())
        for path in (join(base, name) for name in _HOOK_FILES):
            if any(key == "hooks" or is_event_name(key) for key, value in peek(source, path).items() if value):
                yield "hooks", path, path
        for path in (join(base, name) for name in (".mcp.json", "mcp.json")):
            data = peek(source, path)
            if is_bare_map(data) or any(data.get(key) for key in SERVER_KEYS):
                yield "mcpServers", path, path


def skill_files(source: Source, folder: str) -> Iterator[str]:
    """Every file under `folder` that was meant as a skill, whether or not a client would find it."""
    files = [path for path in source.walk(folder, 6) if path.endswith(".md")]
    homes = {posixpath.dirname(path) or "." for path in files if posixpath.basename(path).lower() == "skill.md"}
    for path in files:
        home = posixpath.dirname(path) or "."
        if any(str(above) in homes for above in PurePosixPath(home).parents if str(above) != folder):
            continue  # Part of the skill above it.
        if posixpath.basename(path) == SKILL_FILE or (
            home not in homes and folder in (home, posixpath.dirname(home) or ".") and _has_description(source, path)
        ):
            yield path


def _has_description(source: Source, path: str) -> bool:
    head = source.read(path, head=2000) if source.status(path) == "file" else b""
    return head.startswith(b"---") and b"\ndescription:" in head.partition(b"\n---")[0]


def _report_root_instructions(reader: ArtifactBuilder, seen: set[Path]) -> None:
    for name in ("CLAUDE.md", "AGENTS.md"):
        if reader.source.status(name) == "file" and reader.source.real(name) not in seen:
            seen.add(reader.source.real(name))
            message = f"{reader.client} ignores a plugin's {name}. That is as it should be if it is for contributors."
            fix = "Put what users' agents must know into a skill or a start-up hook."
            reader.reachability.append(Finding(FindingId.INSTRUCTIONS_IN_PLUGIN, "note", Place(name), message, fix))


def _report_extensions(reader: ArtifactBuilder, manifest: Manifest) -> None:
    """Some catalogs list a plugin's parts under a key of their own, for a build step to copy in."""
    extensions = peek(reader.source, "plugin.json").get("extensions")
    for namespace, parts in extensions.items() if isinstance(extensions, dict) else ():
        lists = [value for value in parts.values() if isinstance(value, list)] if isinstance(parts, dict) else []
        paths = [item for value in lists for item in value if isinstance(item, str) and item.startswith("./")]
        reader.limit("plugin.json", paths, "parts")
        absent = [path for path in paths if not reader.source.exists(join(path))]
        if absent and manifest.config.path == "plugin.json":
            reason = (
                f"{len(absent)} of its parts are listed under `extensions.{short(namespace, 60)}` and are not in "
                "the plugin's folder; a build step adds them. Measure the built plugin."
            )
            reader.gaps.append(Gap("plugin.json", reason))
