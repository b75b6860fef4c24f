"""Subjects that are one component: where the client would look for it, and what it would make of it."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from context_report.artifacts.discovery import SKILL_FILE, read_skill, report_misnamed
from context_report.artifacts.hooks import read_hooks_file
from context_report.artifacts.instructions import check_fallback, read_instructions
from context_report.artifacts.manifest import all_manifest_paths, peek
from context_report.artifacts.model import PLUGIN, PROJECT, Hook, Prose, Server
from context_report.artifacts.prose import read_prose
from context_report.artifacts.reader import Reader
from context_report.artifacts.servers import is_bare_map, read_servers_file
from context_report.artifacts.source import join
from context_report.statement.rows import Gap, Place
from context_report.targets.profile import Profile, Scope
from context_report.targets.registry import all_profiles

HOOK_FILES = ("hooks/hooks.json", "hooks.json", "settings.json")
SERVER_FILES = (".mcp.json", "mcp.json", "mcp-config.json")

_PLUGIN_VARIABLE = re.compile(r"PLUGIN_ROOT|extensionPath")
_NEAR_MISSES = (
    "agent.md",
    "claude.markdown",
    "agents.markdown",
    "copilot-instruction.md",
    "copilot_instructions.md",
)


def project_patterns(profile: Profile, kind: str) -> Sequence[str]:
    """Where in a project the client looks for this kind of component."""
    if kind == "instruction-file":
        return profile.instructions.files
    if kind in ("hook", "mcp-server"):
        return profile.hooks.files if kind == "hook" else profile.servers.files
    rules = profile.prose.get((kind, "project"))
    return [f"{folder}/*" for folder in rules.folders] if rules else []


def fits(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, pattern.replace("**/", "")) for pattern in patterns)


def _is_looked_for(reader: Reader, kind: str, location: str | None) -> bool:
    """False, with a finding, for a component in a place that only other clients read."""
    own = project_patterns(reader.profile, kind)
    if location is None or fits(location, own):
        return True
    if not any(fits(location, project_patterns(other, kind)) for other in all_profiles()):
        return True
    hint = reader.profile.instructions.hints.get(location, "")
    fix = f"Move, link or import it to {own[0]}. {hint}".strip() if own else "Use a client that has them."
    path = _main_file(reader)
    reader.unreached("not-discovered", Place(path), f"{reader.client} does not read {location}.", fix)
    if kind in ("hook", "mcp-server"):
        reader.lost.add("hook" if kind == "hook" else "server")
    else:
        reader.prose.append(
            Prose("instructions" if kind == "instruction-file" else kind, reader.name, Place(path), "dropped")
        )
    return False


def _main_file(reader: Reader) -> str:
    return SKILL_FILE if reader.source.is_folder else reader.source.name


def _install_in_project(reader: Reader, usual_folder: str) -> None:
    source = reader.source
    known = source.location is not None and source.location.startswith(".")
    folder = source.folder.relative_to(source.root).as_posix() if known else usual_folder
    reader.mount = reader.plugin_root = join(PROJECT, folder)


def read_lone_skill(reader: Reader) -> None:
    source = reader.source
    is_command = not source.is_folder and source.folder_name == "commands"
    is_command = is_command or (not source.is_folder and "commands" in (source.location or "").split("/")[:-1])
    if is_command:
        return _read_lone_file(reader, "command")
    reader.name = source.folder_name
    _install_in_project(reader, f"{reader.profile.prose['skill', 'project'].folders[0]}/{reader.name}")
    if not _is_looked_for(reader, "skill", source.location):
        return None
    if not source.is_folder and source.name != SKILL_FILE:
        report_misnamed(reader, source.name, reader.name)
    elif not read_skill(reader, "project", ".", reader.name):
        deeper = [path for path in source.walk(".", 3) if path.endswith(f"/{SKILL_FILE}")]
        hint = f" There is one in {posixpath.dirname(deeper[0])}, where it is not looked for." if deeper else ""
        message = f"The folder holds no {SKILL_FILE}, so {reader.client} finds no skill.{hint}"
        reader.rejected(
            "skill-file-name", Place(SKILL_FILE), message, f"Put {SKILL_FILE} directly in the skill's folder."
        )
    return None


def read_lone_subagent(reader: Reader) -> None:
    _read_lone_file(reader, "subagent")


def _read_lone_file(reader: Reader, kind: str) -> None:
    source, rules = reader.source, reader.profile.prose.get((kind, "project"))
    paths = (
        [path for path in source.walk(".") if path.endswith((".md", ".toml"))] if source.is_folder else [source.name]
    )
    if not paths:
        source.refuse(f"holds no {kind} file")
    _install_in_project(reader, rules.folders[0] if rules else ".")
    for path in paths if _is_looked_for(reader, kind, source.location) else ():
        suffix = next((suffix for suffix in rules.suffixes if path.endswith(suffix)), None) if rules else None
        if suffix:
            read_prose(reader, kind, "project", path, posixpath.basename(path).removesuffix(suffix))
        else:
            forms = f"only from {' and '.join(rules.suffixes)} files" if rules else "from no file"
            message = f"{reader.client} reads a project's {kind}s {forms}."
            reader.unreached("not-discovered", Place(path), message, "Write it in that client's format.")
            reader.prose.append(Prose(kind, path, Place(path), "dropped"))


def read_lone_instructions(reader: Reader) -> None:
    source, own = reader.source, reader.profile.instructions.files
    if source.is_folder:
        paths = [path for path in source.walk(".", 4) if fits(path, own)] or [
            path for path in source.walk(".", 1) if path.endswith((".md", ".mdc"))
        ]
        if not paths:
            source.refuse("holds no instruction file")
    else:
        paths = [source.name]
    for path in paths:
        _read_instruction_file(reader, path, own)


def _read_instruction_file(reader: Reader, path: str, own: Sequence[str]) -> None:
    source, name = reader.source, posixpath.basename(path)
    everyones = [pattern for profile in all_profiles() for pattern in profile.instructions.files]
    exact = {posixpath.basename(pattern) for pattern in everyones if "*" not in pattern}
    location = path if source.is_folder else source.location
    if not (location and fits(location, everyones)):
        # With no place in a project to go by, assume the one that its name calls for.
        telling = [each for each in (*own, *everyones) if not each.endswith("*.md")]
        fitting = (each for each in telling if fnmatchcase(name, posixpath.basename(each)))
        location = next((join(posixpath.dirname(each).removesuffix("/**"), name) for each in fitting), None)
    if name not in exact and name.lower() in (*_NEAR_MISSES, *(each.lower() for each in exact)):
        message = (
            f"{reader.client} looks for {posixpath.basename(own[0])}, not {name}: the name is exact and case-sensitive."
        )
        reader.rejected("instructions-name", Place(path), message, f"Rename it to {posixpath.basename(own[0])}.")
        reader.prose.append(Prose("instructions", path, Place(path), "dropped"))
        return
    if location is None:
        message = f"{reader.client} finds no file by the name {name}; it is measured as if it were installed as a rule or as {own[0]}."
        reader.noted("instructions-name", Place(path), message, f"Install it as {own[0]}, or import it from there.")
    served_by = (each for each in own if "/" not in each and source.real(each) == source.real(path))
    if (any(served_by) or _is_looked_for(reader, "instruction-file", location)) and check_fallback(reader, path):
        if all(source.real(prose.place.path) != source.real(path) for prose in reader.prose):
            read_instructions(reader, path, is_rule=name not in exact)


def _config_file(reader: Reader, usual: Sequence[str]) -> str | None:
    source = reader.source
    if source.is_folder:
        return next((path for path in usual if source.exists(path)), None)
    return source.name if source.name.endswith((".json", ".toml")) else None


def _scope_of(reader: Reader, path: str) -> Scope:
    """A lone configuration file is a plugin's if it speaks of a plugin's root, and else a project's."""
    source = reader.source
    settings = posixpath.basename(path).startswith(("settings", "config"))
    in_project = source.location is not None and source.location.startswith(".") and source.location != "."
    text = source.read(path, head=1 << 20).decode("utf-8", "replace") if source.status(path) == "file" else ""
    has_manifest = source.is_folder and any(map(source.exists, all_manifest_paths()))
    if not settings and not in_project and (has_manifest or _PLUGIN_VARIABLE.search(text)):
        reader.mount = reader.plugin_root = PLUGIN
        return "plugin"
    _install_in_project(reader, ".")
    return "project"


def read_lone_hook(reader: Reader, command: str | None) -> None:
    source, profile = reader.source, reader.profile
    path = None if command else _config_file(reader, [*profile.hooks.files, *HOOK_FILES])
    if path:
        scope = _scope_of(reader, path)
        if _is_looked_for(reader, "hook", source.location) and (config := reader.config(path, f"{scope}-hooks")):
            read_hooks_file(reader, config, scope, shared=posixpath.basename(path).startswith("settings"))
        else:
            reader.lost.add("hook")
    elif command or not source.is_folder:
        reader.mount = reader.plugin_root = PROJECT
        event = next(iter(profile.events.values()))
        command = command or f'"{PROJECT}"/{shlex.quote(source.name)}'
        place = Place("." if source.is_folder else source.name)
        reader.hooks.append(Hook(f"{event.name}:0", event, place, "plugin", command=command, given=True))
        reader.checked.append("the command line")
    else:
        reader.gaps.append(Gap("the hook", "the folder holds no hooks.json; pass --hook-command as it is registered."))


def read_lone_server(reader: Reader, command: str | None) -> None:
    source, profile = reader.source, reader.profile
    path = None if command else _config_file(reader, [*SERVER_FILES, *profile.servers.files])
    if path and path != "server.json":
        scope = _scope_of(reader, path)
        manifest = next((name for each in all_manifest_paths() if (name := peek(source, each).get("name"))), None)
        reader.name = manifest if isinstance(manifest, str) else reader.name
        layout = next(layout for layout in profile.layouts if not layout.schema)
        shared = posixpath.basename(path).startswith(("settings", "config"))
        if _is_looked_for(reader, "mcp-server", source.location) and (
            config := reader.config(path, f"{scope}-servers")
        ):
            loose_map = source.location is None and is_bare_map(config.data)
            read_servers_file(reader, config, "plugin" if loose_map else scope, layout, shared=shared)
        else:
            reader.lost.add("server")
    elif command:
        reader.mount = reader.plugin_root = PROJECT
        place = Place("." if source.is_folder else source.name)
        variables = {name: PROJECT for layout in profile.layouts for name in layout.server_variables}
        reader.servers.append(
            Server("server", "server", place, "project", argv=["/bin/sh", "-c", command], env=variables)
        )
        reader.checked.append("the command line")
    else:
        reason = "no .mcp.json says how to start it; add one, or pass the command as --hook-command."
        reader.gaps.append(Gap("the server", reason))
