"""Reports the parts that a plugin ships in places where the client does not look."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from context_report._util.text import some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent, TextStatus
from context_report.artifacts.discovery import SKILL_FILE
from context_report.artifacts.dropped_parts import drop_unparsed
from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import Manifest, all_manifest_paths, peek_json
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map
from context_report.artifacts.source import Source, join
from context_report.artifacts.spare_parts import is_partial
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Place, Severity

_KINDS = {
    "skills": "skill",
    "commands": "command",
    "agents": "subagent",
    "hooks": "hook",
    "mcpServers": "server",
}
_FOLDER_PARTS = {
    "skills": "skills",
    "skill": "skills",
    "Skills": "skills",
    "commands": "commands",
    "command": "commands",
    "agents": "agents",
    "agent": "agents",
}
_HOOK_FILES = ("hooks.json", "hooks/hooks.json", "hooks/hook.json", "hook/hooks.json", "hooks/settings.json")
_TEXT_SUFFIXES = (".md", ".toml")


@dataclass(frozen=True)
class _Location:
    """A folder or file of a plugin that looks as if it held one kind of part."""

    part: str
    """The manifest's key for that kind, such as `agents`."""
    path: str


def report_misplaced_parts(
    builder: ArtifactBuilder, manifest: Manifest, visited: set[str], *, shares_folder: bool
) -> None:
    """Report whatever looks like a part and was not read. Call it after the client's own places are read.

    `visited` has the paths that were read. A plugin that `shares_folder` with other marketplace entries is not
    blamed for their skills.
    """
    source = builder.source
    seen = {source.real(path) for path in visited}
    seen.update(source.real(component.place.path) for component in builder.prose)
    kinds_found = {component.kind for component in builder.prose} | builder.lost | builder.running_kinds
    for_several_clients = sum(map(source.exists, all_manifest_paths(builder.profile))) > 1 and manifest.native
    unread: dict[_Location, list[str]] = {}
    for location, path in _candidates(builder):
        if source.real(path) in seen or (location.part == "skills" and shares_folder):
            continue
        if location.part not in ("commands", "agents") or not is_partial(builder, path):
            unread.setdefault(location, []).append(path)
    for location, paths in unread.items():
        in_default = location.path in manifest.layout.defaults.get(location.part, ())
        replaced = in_default and _replaces_default(manifest, location.part) and location.path not in visited
        severity = _severity(location, kinds_found, in_default, replaced, for_several_clients)
        if severity != "note":
            severity = _severity_of_copies(builder, paths) or severity
        cause, fix = _explain(source, manifest, location, replaced=replaced)
        message = f"{builder.client} does not load {some(paths, 3)}: {cause}."
        builder.reachability.append(Finding(FindingId.NOT_DISCOVERED, severity, Place(paths[0]), message, fix))
        _record_unloaded(builder, _KINDS[location.part], paths, for_other_client=severity == "note")
    _report_root_instructions(builder, seen)


def _replaces_default(manifest: Manifest, part: str) -> bool:
    return part in manifest.config.data and manifest.layout.keys.get(part) == "replace"


def _severity(
    location: _Location, kinds_found: set[str], in_default: bool, replaced: bool, for_several_clients: bool
) -> Severity:
    """Judge an unread location. It is a note if it may be there for another client.

    A plugin can carry the same part in several places, one for each client. `replaced` says that the location is
    the default one, and that the manifest names another in its place.
    """
    if for_several_clients and (replaced or location.part != "skills"):
        return "note"
    may_be_copy = for_several_clients or _KINDS[location.part] in kinds_found
    if may_be_copy and not in_default and not location.path.startswith(".claude-plugin"):
        return "note"
    return "warning" if replaced else "error"


def _severity_of_copies(builder: ArtifactBuilder, paths: list[str]) -> Severity | None:
    """Judge unread files that are all spare copies of files that were read. Return None if any is not.

    A copy has the same bytes, which is a note, or the same path under `.claude-plugin`, which is a warning.
    """
    source = builder.source
    differing = []
    for path in paths:
        alike = [
            each
            for each in builder.checked
            if _own_name(each) == _own_name(path) and source.size(each) == source.size(path) > 0
        ]
        if not any(source.read(each) == source.read(path) for each in alike if each != path):
            differing.append(path)
    if not differing:
        return "note"
    return "warning" if all(path.removeprefix(".claude-plugin/") in builder.checked for path in differing) else None


def _own_name(path: str) -> str:
    """Return the name of a file, or of its folder if it is a skill's."""
    return posixpath.basename(path.removesuffix(f"/{SKILL_FILE}"))


def _explain(source: Source, manifest: Manifest, location: _Location, *, replaced: bool) -> tuple[str, str]:
    """Return why the client does not load a location, and the fix."""
    part, folder, kind = location.part, location.path, _KINDS[location.part]
    defaults = manifest.layout.defaults.get(part, ())
    if replaced:
        return f'the manifest\'s "{part}" replaces the default {folder}', "List it in the manifest too."
    if part == "skills" and folder in defaults:
        if source.exists(join(folder, SKILL_FILE)):
            return f"{folder}/{SKILL_FILE} makes the whole folder one skill", "Give that file its own folder."
        cause = f"it is nested too deep, or is not a {SKILL_FILE} in a folder of its own"
        return cause, f"Lay it out as skills/NAME/{SKILL_FILE}."
    fix = f"Move it to {defaults[0]}." if defaults else f"Use a client that loads a plugin's {kind}s."
    if folder.startswith(".claude-plugin/"):
        return "only the manifest belongs inside .claude-plugin/; parts go in the plugin's root", fix
    return f"it does not look for a {kind} there, in that form", fix


def _record_unloaded(builder: ArtifactBuilder, kind: str, paths: list[str], *, for_other_client: bool) -> None:
    if kind not in ("hook", "server"):
        status: TextStatus = "other-client" if for_other_client else "dropped"
        builder.prose += [TextComponent(kind, path, Place(path), status) for path in paths]
    elif not for_other_client:
        for path in paths:
            drop_unparsed(builder, kind, path)


def _candidates(builder: ArtifactBuilder) -> Iterator[tuple[_Location, str]]:
    """Yield the location and the path of every file that looks like a part."""
    source = builder.source
    if source.status(SKILL_FILE) == "file":
        yield _Location("skills", "."), SKILL_FILE
    for base in (".", ".claude-plugin", "com.github.copilot"):
        names = source.names(base)
        for name, part in _FOLDER_PARTS.items():
            if name in names:
                folder = join(base, name)
                paths = skill_files(source, folder) if part == "skills" else _text_files(source, folder)
                for path in paths:
                    yield _Location(part, folder), path
        for part, path in _config_candidates(builder, base):
            yield _Location(part, path), path


def _text_files(source: Source, folder: str) -> list[str]:
    """Return the files in a folder of commands or subagents, or none if it holds a skill."""
    files = [path for path in source.walk(folder) if path.endswith(_TEXT_SUFFIXES)]
    if any(path.endswith(SKILL_FILE) for path in files):
        return []
    return [path for path in files if "readme" not in path.lower()]


def _config_candidates(builder: ArtifactBuilder, base: str) -> Iterator[tuple[str, str]]:
    """Yield the part and the path of each file under `base` that holds hooks or servers."""
    for name in _HOOK_FILES:
        path = join(base, name)
        keys = [key for key, value in peek_json(builder.source, path).items() if value]
        if any(key == "hooks" or is_event_name(key, builder.profile) for key in keys):
            yield "hooks", path
    for name in (".mcp.json", "mcp.json"):
        path = join(base, name)
        data = peek_json(builder.source, path)
        if is_bare_map(data) or any(data.get(key) for key in SERVER_KEYS):
            yield "mcpServers", path


def skill_files(source: Source, folder: str) -> Iterator[str]:
    """Yield every file under `folder` that was meant as a skill, whether or not a client would find it."""
    files = [path for path in source.walk(folder, 6) if path.endswith(".md")]
    skill_folders = {_parent(path) for path in files if posixpath.basename(path).lower() == "skill.md"}
    for path in files:
        parent = _parent(path)
        above = {str(each) for each in PurePosixPath(parent).parents} - {folder}
        if above & skill_folders:
            continue  # It is part of the skill above it.
        may_be_misnamed = parent not in skill_folders and folder in (parent, _parent(parent))
        if posixpath.basename(path) == SKILL_FILE or (may_be_misnamed and _has_description(source, path)):
            yield path


def _parent(path: str) -> str:
    return posixpath.dirname(path) or "."


def _has_description(source: Source, path: str) -> bool:
    head = source.read(path, head=2000) if source.status(path) == "file" else b""
    return head.startswith(b"---") and b"\ndescription:" in head.partition(b"\n---")[0]


def _report_root_instructions(builder: ArtifactBuilder, seen: set[Path]) -> None:
    for name in ("CLAUDE.md", "AGENTS.md"):
        if builder.source.status(name) == "file" and builder.source.real(name) not in seen:
            seen.add(builder.source.real(name))
            message = f"{builder.client} ignores a plugin's {name}. That is as it should be if it is for contributors."
            fix = "Put what users' agents must know into a skill or a start-up hook."
            builder.reachability.append(Finding(FindingId.INSTRUCTIONS_IN_PLUGIN, "note", Place(name), message, fix))
