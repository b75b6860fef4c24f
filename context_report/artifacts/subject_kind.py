"""Telling a subject's kind from its name and content."""

import os
import posixpath
from pathlib import Path

from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import all_manifest_paths, peek
from context_report.artifacts.project_locations import SERVER_FILES, everyones_patterns, fits
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map
from context_report.artifacts.source import Source

_TOML_KINDS = {b"developer_instructions": "subagent", b"mcp_servers": "mcp-server", b"mcpServers": "mcp-server"}
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb")


def detect_kind(source: Source) -> str | None:
    return folder_kind(source.folder) if source.is_folder else _file_kind(source)


def folder_kind(folder: Path, *, declared: bool = False) -> str | None:
    """`declared` accepts only a folder that says what it is, by a manifest or a SKILL.md."""

    def holds(*paths: str) -> bool:
        return any(os.path.lexists(folder / path) for path in paths)

    if holds(*all_manifest_paths()):
        return "plugin"
    if holds("SKILL.md", "skill.md", "Skill.md", "SKILL.MD"):
        return "skill"
    if declared or is_project(folder):
        return None
    if holds("skills", "commands", "agents", "hooks/hooks.json"):
        return "plugin"
    if holds("hooks.json"):
        return "hook"
    return "mcp-server" if holds(*SERVER_FILES, "server.json") else None


def is_project(folder: Path) -> bool:
    """Whether a client's own folder in it, such as `.claude`, holds components: many subjects, not one."""
    patterns = (pattern for kind in ("skill", "command", "subagent", "hook") for pattern in everyones_patterns(kind))
    return any(any(folder.glob(pattern)) for pattern in set(patterns))


def is_named_instructions(name: str) -> bool:
    forms = [posixpath.basename(pattern) for pattern in everyones_patterns("instruction-file")]
    return fits(name, [form for form in forms if form != "*.md"])


def _file_kind(source: Source) -> str | None:
    name = source.name.lower()
    if name == "skill.md" or (source.folder_name == "commands" and name.endswith((".md", ".toml"))):
        return "skill"
    if name.endswith(".json"):
        data = peek(source, source.name)
        # Many a file has some object with a command. Only its name, or having nothing else, makes that a server.
        alone = all(is_bare_map({key: value}) for key, value in data.items() if not key.startswith("$"))
        bare = is_bare_map(data) and (alone or "mcp" in name or "server" in name)
        servers = bare or any(key in data for key in SERVER_KEYS)
        named = name.startswith(("hooks", "settings")) and not servers
        if named or "hooks" in data or any(map(is_event_name, data)):
            return "hook"
        return "mcp-server" if servers or name in (*SERVER_FILES, "server.json") else None
    if source.status(source.name) != "file":
        return None
    if name.endswith(".toml"):
        text = source.read(source.name, head=1 << 16)
        return next((kind for key, kind in _TOML_KINDS.items() if key in text), None)
    if name.endswith(".agent.md") or (source.folder_name == "agents" and not is_named_instructions(source.name)):
        return "subagent"
    if name.endswith((".md", ".mdc", "rules")):
        head = source.read(source.name, head=4000).removeprefix(b"\xef\xbb\xbf")
        matter = head.split(b"\n---")[0] if head.startswith(b"---") else b""
        is_agent = b"\nname:" in matter and b"\ndescription:" in matter and not is_named_instructions(source.name)
        return "subagent" if is_agent else "instruction-file"
    return "hook" if name.endswith(_SCRIPTS) or source.read(source.name, head=2) == b"#!" else None
