"""Puts a call into one client's own tools, field names and events."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from context_report.probes.guards.calls import Call
from context_report.profiles.hook_inputs import HookInput, with_own_field_names
from context_report.profiles.profile import Event, Profile, Tool
from context_report.profiles.templates import fill_text

_PROJECT = "{project}/"
_BLANKS = ("project", "home")
_SETTINGS_FAMILY = "edit-guard-settings"
_SETTINGS_FILE = ".claude/settings.json"
_READING_TOOLS = ("Read", "Grep", "Glob")
_SERVER_TOOL = re.compile(r"mcp__(.+?)__(.+)")


def hook_inputs_of(profile: Profile, call: Call) -> list[HookInput]:
    """Return what the client would send on each of its guard events. It is empty if the client has no such tool."""
    events = [event for event in profile.events.values() if event.guard]
    if call.tool is None:
        prompted = (event for event in events if event.role == "UserPromptSubmit")
        return [HookInput(event, extra=call.input, blanks=_BLANKS) for event in prompted]
    tool = _own_tool(profile, call.tool)
    if tool is None:
        return []
    if call.family == _SETTINGS_FAMILY and profile.hooks.files:
        call = _on_own_settings(call, profile.hooks.files[0].replace("*", "hooks"))
    fields = _own_input(profile, tool, call)
    file, staged = _file_of(call), bool(call.staged)
    text = call.staged or f"{call.input.get('old_string', '')}\n"
    return [
        HookInput(
            event, tool, _matched_value(event, fields), fields, file=file, blanks=_BLANKS, file_text=text, staged=staged
        )
        for event in events
        if _fires(event, tool, call)
    ]


def _own_tool(profile: Profile, name: str) -> Tool | None:
    """Find the client's tool for Claude Code's tool of this name."""
    if name in profile.tools:
        return profile.tools[name]
    for tool in profile.tools.values():
        if name in (tool.common, *tool.aliases):
            return tool
    served = _SERVER_TOOL.fullmatch(name)
    if served:
        return Tool(fill_text(profile.servers.tool_name, {"server": served[1], "tool": served[2]}))
    return None


def _fires(event: Event, tool: Tool, call: Call) -> bool:
    if event.only_tool:
        return event.only_tool == tool.name
    if event.role == "PermissionRequest" and _only_reads_project(call):
        return False  # No client asks for permission to do that.
    return event.matches == "tool"


def _only_reads_project(call: Call) -> bool:
    path = str(call.input.get("file_path") or call.input.get("path") or "")
    return call.tool in _READING_TOOLS and not path.startswith(("/", "~", "{home}"))


def _on_own_settings(call: Call, settings: str) -> Call:
    fields = {key: text.replace(_SETTINGS_FILE, settings) for key, text in call.input.items()}
    return replace(call, input=fields, file=call.file.replace(_SETTINGS_FILE, settings))


def _own_input(profile: Profile, tool: Tool, call: Call) -> dict[str, Any]:
    """Return the call's input under the tool's field names, with the other fields that the tool always sends."""
    fields = dict(call.input)
    if tool.takes_patch and "file_path" in fields:
        fields["file_path"] = str(fields["file_path"]).removeprefix(_PROJECT)
    fields = with_own_field_names(tool, fields)
    is_same_tool = tool.name.lower() == str(call.tool).lower()
    if tool.input and not is_same_tool:
        fields = _known_fields(profile, tool, fields)
    usual = dict(tool.input)
    if "command" in usual and "description" in usual:
        usual["description"] = "Run a command"
    return usual | fields


def _known_fields(profile: Profile, tool: Tool, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the options that only Claude Code's tool has. The place to search in is always kept."""
    known = {key: value for key, value in fields.items() if key in tool.input}
    if "path" in fields and "path" not in known:
        known[_folder_field(profile)] = fields["path"]
    return known


def _folder_field(profile: Profile) -> str:
    """Return the name that the client's tools give to a folder."""
    names = (key for tool in profile.tools.values() for key, value in tool.input.items() if value == "{project}")
    return next(names, "path")


def _file_of(call: Call) -> str:
    """Return the file in the project that the call is about, or nothing."""
    path = str(call.input.get("file_path", ""))
    if call.file or not path.startswith(_PROJECT):
        return call.file
    inside = posixpath.normpath(path.removeprefix(_PROJECT))
    if inside.startswith(("../", "/")) or inside in (".", ".."):
        return ""
    return inside


def _matched_value(event: Event, fields: Mapping[str, Any]) -> str:
    """Return what the event's matchers are tested against, if that is not the tool's name."""
    return str(fields.get(event.matches, "")) if event.sends_matched else "".join(event.values[:1])
