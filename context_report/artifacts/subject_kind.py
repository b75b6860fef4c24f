"""Tells a subject's kind from its name and content.

Each function recognises the places of the known clients, and those of the client whose `profile` it is given.
"""

import codecs
import os
import posixpath
from pathlib import Path
from typing import Any

from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.ignored_files import IgnoredFiles
from context_report.artifacts.manifest import all_manifest_paths, peek_json
from context_report.artifacts.project_locations import SERVER_FILES, everyones_patterns, fits, folder_names
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map
from context_report.artifacts.source import Source
from context_report.profiles.profile import Profile

_TOML_KINDS = {b"developer_instructions": "subagent", b"mcp_servers": "mcp-server", b"mcpServers": "mcp-server"}
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb")


def open_subject(subject: Path, root: Path | None, kind: str | None, ignored: IgnoredFiles) -> Source:
    """Open a subject without its ignored files. Its kind decides whether local settings are among them."""
    if ignored.local_settings and subject.is_dir():
        ignored = ignored.for_kind(kind or folder_kind(subject))
    return Source(subject, root, ignored)


def detect_kind(source: Source, profile: Profile | None = None) -> str | None:
    """Return the kind of a file or folder, or None if it cannot be told."""
    if source.is_folder:
        kind = folder_kind(source.folder, profile)
        return "project" if kind is None and _configures_a_client(source.folder, profile) else kind
    return _file_kind(source, profile)


def folder_kind(folder: Path, profile: Profile | None = None, *, declared: bool = False) -> str | None:
    """Return a folder's kind. With `declared`, only a manifest or a SKILL.md counts as a sign of one."""

    def holds(*paths: str) -> bool:
        return any(os.path.lexists(folder / path) for path in paths)

    if holds(*all_manifest_paths(profile)):
        return "plugin"
    if holds("SKILL.md", "skill.md", "Skill.md", "SKILL.MD"):
        return "skill"
    if declared or is_project(folder, profile) or is_library(folder):
        return None
    if holds("skills", "commands", "agents", "hooks/hooks.json"):
        return "plugin"
    if holds("hooks.json"):
        return "hook"
    return "mcp-server" if holds(*SERVER_FILES, "server.json") else None


def is_project(folder: Path, profile: Profile | None = None) -> bool:
    """Return whether a client's folder in it, such as `.claude`, holds components. If so it is many subjects."""
    for kind in ("skill", "command", "subagent", "hook"):
        for pattern in everyones_patterns(kind, profile):
            if any(folder.glob(pattern)):
                return True
    return False


def _configures_a_client(folder: Path, profile: Profile | None) -> bool:
    patterns = [*everyones_patterns("instruction-file", profile), *everyones_patterns("mcp-server", profile)]
    patterns += profile.projects.code if profile else ()
    has_file = any(any(folder.glob(pattern)) for pattern in patterns)
    return is_project(folder, profile) or (has_file and not is_library(folder))


def is_library(folder: Path) -> bool:
    """Return whether a folder sorts skills or hooks into categories, for users to pick from. If so it is many subjects.

    A plugin has its skills directly in `skills`, and its hooks in one file.
    """
    if any(folder.glob("skills/*/SKILL.md")) and not any(folder.glob("hooks/*/*.json")):
        return False
    if (folder / "hooks" / "hooks.json").exists():
        return False
    members = [*folder.glob("skills/*/*/SKILL.md"), *folder.glob("hooks/*/*.json")]
    categories = {member.relative_to(folder).parts[:2] for member in members}
    return len(categories) > 1


def is_named_instructions(name: str, profile: Profile | None = None) -> bool:
    """Return whether a file's name alone marks it as instructions, as AGENTS.md does."""
    forms = [posixpath.basename(pattern) for pattern in everyones_patterns("instruction-file", profile)]
    return fits(name, [form for form in forms if form != "*.md"])


def _file_kind(source: Source, profile: Profile | None) -> str | None:
    name = source.name.lower()
    if name == "skill.md" or (
        source.folder_name in folder_names("command", profile) and name.endswith((".md", ".toml"))
    ):
        return "skill"
    if profile and profile.servers.in_settings and source.name in profile.servers.files:
        return "mcp-server"
    if name.endswith(".json"):
        return _json_kind(name, peek_json(source, source.name), profile)
    if source.status(source.name) != "file":
        return None
    if name.endswith(".toml"):
        text = source.read(source.name, head=1 << 16)
        return next((kind for key, kind in _TOML_KINDS.items() if key in text), None)
    return _text_kind(source, profile)


def _json_kind(name: str, data: dict[str, Any], profile: Profile | None) -> str | None:
    has_servers = _holds_servers(name, data)
    if name.startswith(("hooks", "settings")) and not has_servers:
        return "hook"
    if "hooks" in data or any(is_event_name(key, profile) for key in data):
        return "hook"
    if has_servers or name in (*SERVER_FILES, "server.json"):
        return "mcp-server"
    permissions = data.get("permissions")
    if isinstance(permissions, dict) and not permissions.keys().isdisjoint(("allow", "ask", "deny")):
        return "hook"
    return None


def _holds_servers(name: str, data: dict[str, Any]) -> bool:
    if any(key in data for key in SERVER_KEYS):
        return True
    # Many a file has some object with a command. Only its name, or having nothing else, makes that a server.
    only_servers = all(is_bare_map({key: value}) for key, value in data.items() if not key.startswith("$"))
    return is_bare_map(data) and (only_servers or "mcp" in name or "server" in name)


def _text_kind(source: Source, profile: Profile | None) -> str | None:
    """Tell a subagent from an instruction file, and either from a hook's script."""
    name = source.name.lower()
    named_instructions = is_named_instructions(source.name, profile)
    if name.endswith(".agent.md") or (
        source.folder_name in folder_names("subagent", profile) and not named_instructions
    ):
        return "subagent"
    if name.endswith((".md", ".mdc", "rules")):
        head = source.read(source.name, head=4000).removeprefix(codecs.BOM_UTF8)
        matter = head.split(b"\n---")[0] if head.startswith(b"---") else b""
        is_subagent = b"\nname:" in matter and b"\ndescription:" in matter and not named_instructions
        return "subagent" if is_subagent else "instruction-file"
    if name.endswith(_SCRIPTS) or source.read(source.name, head=2) == b"#!":
        return "hook"
    return None
