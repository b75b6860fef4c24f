"""Repairs of a whole file. Each returns the file as it should be, or as it is if it has no answer."""

import codecs
import io
import json
import posixpath
import re
from dataclasses import replace

from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import default_layout
from context_report.repository.fixing import json_text
from context_report.repository.fixing.changes import FileState
from context_report.repository.fixing.fault import Fault

_PLAIN_VALUE_WITH_COLON = re.compile(rb"([\w-]+:[ \t]+)([^\s\"'\[{|>&*!#].*?:(?:[ \t].*?)?)([ \t]*\r?\n)")


def executable(fault: Fault) -> FileState:
    """Let whoever may read a script run it. A finding at the file that registers it does not name the script."""
    file = fault.file
    return file if file.path.endswith((".json", ".toml")) else replace(file, mode=file.mode | (file.mode & 0o444) >> 2)


def line_feeds(fault: Fault) -> FileState:
    """End each line with LF."""
    return fault.with_content(fault.file.content.replace(b"\r\n", b"\n"))


def without_bom(fault: Fault) -> FileState:
    """Drop the byte order mark."""
    return fault.with_content(fault.file.content.removeprefix(codecs.BOM_UTF8))


def skill_name(fault: Fault) -> FileState:
    """Write the name of a skill's file in the right case."""
    return _in_case_of(fault.file, ["SKILL.md"])


def instructions_name(fault: Fault) -> FileState:
    """Write the name of an instruction file in the right case."""
    return _in_case_of(fault.file, [posixpath.basename(path) for path in fault.profile.instructions.files])


def _in_case_of(file: FileState, names: list[str]) -> FileState:
    folder, name = posixpath.split(file.path)
    right = next((each for each in names if each.lower() == name.lower()), name)
    return replace(file, path=posixpath.join(folder, right))


def manifest_place(fault: Fault) -> FileState:
    """Move a manifest to where the client reads it."""
    place = posixpath.join(fault.folder, default_layout(fault.profile).manifests[0])
    return replace(fault.file, path=posixpath.normpath(place))


def part_place(fault: Fault) -> FileState:
    """Move a plugin's file of hooks or servers to its default place."""
    if not fault.in_plugin:
        return fault.file
    layout, within = default_layout(fault.profile), posixpath.relpath(fault.file.path, fault.folder)
    defaults = [places[0] for places in layout.defaults.values() if places]
    name = posixpath.basename(within).lstrip(".")
    place = next((each for each in defaults if posixpath.basename(each).lstrip(".") == name), None)
    if place is None or posixpath.dirname(within) not in ("", *map(posixpath.dirname, layout.manifests)):
        return fault.file
    return replace(fault.file, path=posixpath.normpath(posixpath.join(fault.folder, place)))


def hooks_wrapper(fault: Fault) -> FileState:
    """Put the events of a file under a `hooks` key."""
    top = json_text.parse(fault.file.content)
    keys = list(top.members) if top else []
    events = [key for key in keys if is_event_name(key, fault.profile)]
    if not (top and events) or "hooks" in keys or keys[keys.index(events[0]) :][: len(events)] != events:
        return fault.file
    return fault.with_content(json_text.wrapped(top, "hooks", events))


def servers_wrapper(fault: Fault) -> FileState:
    """Put a bare map of servers under the client's key."""
    top = json_text.parse(fault.file.content)
    servers = top.members if top else {}
    if not (top and servers) or any({"command", "url"}.isdisjoint(each.members) for each in servers.values()):
        return fault.file
    return fault.with_content(json_text.wrapped(top, fault.profile.servers.key, servers))


def hooks_declared_once(fault: Fault) -> FileState:
    """Drop a manifest's `hooks` key where it names one file, which the client loads anyway."""
    top = json_text.parse(fault.file.content)
    hooks = top.members.get("hooks") if top else None
    if hooks is None or not (isinstance(hooks.data, str) or len(hooks.items) == 1):
        return fault.file
    return fault.with_content(json_text.spliced(fault.file.content, [hooks.removed()]))


def quoted_frontmatter(fault: Fault) -> FileState:
    """Quote each one-line value of the frontmatter that holds a colon, which YAML would take for a key."""
    lines = io.BytesIO(fault.file.content).readlines()
    end = next((index for index, line in enumerate(lines) if index and line.rstrip() == b"---"), 0)
    for index in range(1, end):
        match = _PLAIN_VALUE_WITH_COLON.fullmatch(lines[index])
        if match and not lines[index + 1].startswith((b" ", b"\t")):
            value = json.dumps(match[2].decode(errors="surrogateescape"), ensure_ascii=False)
            lines[index] = match[1] + value.encode(errors="surrogateescape") + match[3]
    return fault.with_content(b"".join(lines))
