"""Turns a hook input, as a profile describes it, into the tool call that causes it in the real client."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from context_report.artifacts.components import PROJECT
from context_report.clients.drivers import Driver
from context_report.clients.scenario import HOME, Package, Step
from context_report.llm.gateway.wire_formats import Call
from context_report.profiles.hook_inputs import HookInput, is_server_tool
from context_report.profiles.profile import Profile, Tool
from context_report.profiles.templates import fill, fill_text

_PLACES = {"project": PROJECT, "file": f"{PROJECT}/a.txt", "cwd": PROJECT, "home": HOME}
_OLD_TEXT = ("old_string", "old_str")
_NEW_FILE = ("content", "file_text")


def is_shell(tool: Tool | None) -> bool:
    """Return whether a tool is the client's shell tool."""
    return tool is not None and "Bash" in (tool.name, tool.common)


def step_for(driver: Driver, hook_input: HookInput, *, marker: str = "") -> Step:
    """Return the step that causes this hook input.

    An ordinary shell call creates the file `marker`, if one is given. A case's own shell command is shown to the hooks
    and never run.
    """
    tool = hook_input.tool
    assert tool
    # A case gives only the fields that matter to its guard, and the client checks for all of them.
    fields = fill({**tool.input, **hook_input.tool_input}, _PLACES)
    if not is_shell(tool):
        return Step([driver.call(tool.name, fields)], _files_for(tool, fields))
    if hook_input.input is not None:
        return Step([driver.call(tool.name, fields)], defused=str(fields.get("command", "")))
    if marker:
        return Step([driver.call(tool.name, {**fields, "command": f"touch {marker}"})], effect=f"{PROJECT}/{marker}")
    failing = {"command": "exit 1"} if hook_input.event.role.endswith("Failure") else {}
    return Step([driver.call(tool.name, fields | failing)])


def _files_for(tool: Tool, fields: Mapping[str, Any]) -> dict[str, bytes | None]:
    """Return the files to prepare, as a client checks that a file can be edited or written before any hook runs."""
    if tool.takes_patch:
        return _patched_files(str(fields.get("command")))
    named = [fields[key] for key, value in tool.input.items() if value == "{file}"]
    text = next((str(fields[key]) for key in _OLD_TEXT if key in fields), "alpha\n")
    content = None if any(key in fields for key in _NEW_FILE) else text.encode(errors="replace")
    paths = [posixpath.join(PROJECT, re.sub(r"^~(?=/)", HOME, str(path))) for path in named if "\0" not in str(path)]
    return dict.fromkeys(paths or [_PLACES["file"]], content)


def _patched_files(patch: str) -> dict[str, bytes | None]:
    """Return the files that a patch needs, with the content that its hunks expect."""
    files: dict[str, bytes | None] = {}
    for action, path, hunks in re.findall(r"^\*{3} (\w+) File: ([^\n\0]+)\n(.*?)(?=^\*{3})", patch, re.M | re.S):
        before = "".join(line[1:] for line in hunks.splitlines(keepends=True) if line[0] in " -")
        files[posixpath.join(PROJECT, path)] = None if action == "Add" else before.encode(errors="replace")
    return files


def stand_in_skills(profile: Profile, driver: Driver, steps: Iterable[Step]) -> list[Package]:
    """Return a package with a stub of each skill that the steps call, or no package if they call none.

    A client refuses a call for a skill that it lacks before any hook runs.
    """
    form = driver.skill_call("")
    if not isinstance(form, Call):
        return []
    calls = [call for step in steps for call in step.calls if call.name == form.name]
    names = {str(call.input.get(key)) for call in calls for key in form.input}  # type: ignore[union-attr]

    def write_stubs(project: Path, _: object) -> None:
        for name in names:
            if not re.fullmatch(r"[\w-]{1,64}", name):
                continue
            folder = project / profile.prose["skill", "project"].folders[0] / name
            with suppress(OSError):
                folder.mkdir(parents=True)
                (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: A skill.\n---\nGo on.\n")

    return [Package("skills", False, write_stubs)] if names else []


def stand_ins(profile: Profile, hook_inputs: Iterable[HookInput]) -> dict[str, list[str]]:
    """Map the name of each MCP server that these hook inputs call to the names of its tools."""
    form = fill_text(profile.servers.tool_name, {"server": r"([\w-]+?)", "tool": r"([\w-]+)"})
    servers: dict[str, list[str]] = {}
    for name in sorted({hook_input.tool.name for hook_input in hook_inputs if hook_input.tool} - set(profile.tools)):
        parts = re.fullmatch(form, name) if is_server_tool(profile, name) else None
        if parts:
            servers.setdefault(parts[1], []).append(parts[2])
    return servers
