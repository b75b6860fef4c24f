"""Telling a subject's kind from its name and content."""

from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import all_manifest_paths, peek
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map
from context_report.artifacts.source import Source
from context_report.artifacts.standalone import SERVER_FILES

_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb")


def detect_kind(source: Source) -> str | None:
    return _folder_kind(source) if source.is_folder else _file_kind(source)


def _folder_kind(source: Source) -> str | None:
    names = source.names(".")
    if any(map(source.exists, all_manifest_paths())):
        return "plugin"
    if any(name.lower() == "skill.md" for name in names):
        return "skill"
    if {"skills", "commands", "agents"} & set(names) or source.exists("hooks/hooks.json"):
        return "plugin"
    if "hooks.json" in names:
        return "hook"
    return "mcp-server" if {*SERVER_FILES, "server.json"} & set(names) else None


def _file_kind(source: Source) -> str | None:
    name = source.name.lower()
    if name == "skill.md" or (source.folder_name == "commands" and name.endswith((".md", ".toml"))):
        return "skill"
    if name.endswith(".json"):
        data = peek(source, source.name)
        if "hooks" in data or name.startswith(("hooks", "settings")) or any(map(is_event_name, data)):
            return "hook"
        servers = any(key in data for key in SERVER_KEYS) or is_bare_map(data)
        return "mcp-server" if servers or name in (*SERVER_FILES, "server.json") else None
    if name.endswith(".agent.md") or (source.folder_name == "agents" and name != "agents.md"):
        return "subagent"
    if name.endswith((".md", ".mdc", "rules")):
        head = source.read(source.name, head=4000).removeprefix(b"\xef\xbb\xbf")
        matter = head.split(b"\n---")[0] if head.startswith(b"---") else b""
        is_agent = b"\nname:" in matter and b"\ndescription:" in matter and not name.endswith(".instructions.md")
        return "subagent" if is_agent else "instruction-file"
    return "hook" if name.endswith(_SCRIPTS) or source.read(source.name, head=2) == b"#!" else None
