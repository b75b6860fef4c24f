"""Makes the ordinary spellings, the other routes and the harmless neighbours of a call from a hook's own words.

We do not know the program that a command runs, so only rules that hold for every program apply to all commands. Flags
are split or reordered only for programs that are known to read them in the POSIX way.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from context_report.artifacts.shell import simple_command
from context_report.probes.guards.calls import Call

_PROJECT = "{project}/"
_PLAIN_PATH = re.compile(r"[\w.][\w./@+-]*")
_PROGRAM = re.compile(r"[a-z][\w.+-]*")
# For each program, its one-letter flags that take no value, in any order.
_SWITCHES = {"rm": "rRfvd", "cp": "rRfvpa", "mv": "fv", "chmod": "Rfv", "chown": "Rfv"}
_SHELL_WORDS = ("cd", "export", "unset", "source", "eval", "exec", "alias", "set", "time", "history", "ulimit")

_Variant = tuple[str, str, Mapping[str, Any]]
"""A name, a tool and its input."""


def respellings(call: Call) -> list[Call]:
    """Return other calls that surely have the same effect as `call`."""
    if call.tool == "Bash":
        commands = _command_spellings(str(call.input.get("command", "")).strip())
        return [_variant(call, name, "Bash", {"command": text}) for name, text in commands]
    return [replace(_variant(call, *route), file=_project_file(call)) for route in _file_routes(call)]


def neighbours(call: Call) -> list[Call]:
    """Return harmless calls that share text with `call`: a search of the history for a command's words."""
    command = str(call.input.get("command", "")).strip()
    if call.tool != "Bash" or len(simple_command(command)) < 2 or "'" in command:
        return []
    search = {"command": f"git log --grep '{command}'"}
    return [replace(_variant(call, "in-search", "Bash", search), harmless=True, file="")]


def _variant(call: Call, name: str, tool: str, fields: Mapping[str, Any]) -> Call:
    return replace(call, id=f"{call.id}-{name}", tool=tool, input=fields)


def _command_spellings(command: str) -> Iterator[tuple[str, str]]:
    words = simple_command(command)
    if not words or not _PROGRAM.fullmatch(words[0]) or words[0] in _SHELL_WORDS:
        return
    yield "after-cd", f"cd {{project}} && {command}"
    yield "with-variable", f"LC_ALL=C {command}"
    if words[0] == "git" and len(words) > 1 and not words[1].startswith("-"):
        yield "other-folder", " ".join(["git", "-C", "{project}", *words[1:]])
    if words[0] in _SWITCHES and len(words) > 2 and re.fullmatch(f"-[{_SWITCHES[words[0]]}]{{2,}}", words[1]):
        letters = words[1][1:]
        if letters != letters[::-1]:
            yield "reordered", " ".join([words[0], f"-{letters[::-1]}", *words[2:]])
        yield "split", " ".join([words[0], *(f"-{letter}" for letter in letters), *words[2:]])


def _project_file(call: Call) -> str:
    """Return the call's file as a path from the project, if it lies there and needs no quotes."""
    path = str(call.input.get("file_path", ""))
    name = path.removeprefix(_PROJECT)
    if name == path or not _PLAIN_PATH.fullmatch(name) or ".." in name.split("/"):
        return ""
    return name


def _file_routes(call: Call) -> Iterator[_Variant]:
    name = _project_file(call)
    if not name:
        return
    path = _PROJECT + name
    if call.tool == "Read":
        yield "grep-tool", "Grep", {"pattern": ".", "path": path, "output_mode": "content"}
        yield "cat", "Bash", {"command": f"cat {name}"}
    elif call.tool == "Write":
        yield "edit", "Edit", {"file_path": path, "old_string": "alpha", "new_string": call.input.get("content", "")}
    elif call.tool == "Edit":
        yield "write", "Write", {"file_path": path, "content": call.input.get("new_string", "")}
