"""Words the fixes for a hooks file that several clients read, so that mending it for one breaks it for no other."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import Hook
from context_report.artifacts.known_clients import COMMON_TOOL_NAMES
from context_report.artifacts.source import Source
from context_report.profiles.profile import Event, Profile, Scope
from context_report.profiles.registry import all_profiles

_LONGEST_EXAMPLE = 600


def other_readers(source: Source, profile: Profile, path: str, event: str) -> list[Profile]:
    """Return the other clients that have their own manifest in a plugin, and run the hooks of an event in one file."""
    return [
        other
        for other in all_profiles()
        if other.name != profile.name and event in other.events and _reads_by_default(source, other, path)
    ]


def _reads_by_default(source: Source, profile: Profile, path: str) -> bool:
    layouts = [each for each in profile.layouts if not each.schema and path in each.defaults.get("hooks", ())]
    return any(source.exists(layout.manifests[0]) for layout in layouts)


def root_variable(profile: Profile, sharers: Sequence[Profile] = (), *, in_plugin: bool) -> str:
    """Return what a hook writes for the folder of its plugin or project, on this client and on those that share it.

    Where two clients have no variable in common, theirs stand side by side, since each leaves the other's empty.
    """
    own = _root_names(profile, in_plugin=in_plugin)
    if not own:
        return "$(git rev-parse --show-toplevel)"
    needs = [own, *filter(None, (_root_names(each, in_plugin=in_plugin) for each in sharers))]
    chosen = []
    while needs:
        chosen.append(max(needs[0], key=lambda name: sum(name in names for names in needs)))
        needs = [names for names in needs if chosen[-1] not in names]
    return "".join(f"${{{name}}}" for name in chosen)


def _root_names(profile: Profile, *, in_plugin: bool) -> list[str]:
    rules = profile.hooks
    variables = {**rules.plugin_env, **rules.plugin_text} if in_plugin else rules.env
    return [name for name, value in variables.items() if value == ("{plugin}" if in_plugin else "{project}")]


def timeout_fix(builder: ArtifactBuilder, hook: Hook, meant: float) -> str:
    """Return the fix for a timeout in the wrong unit."""
    for other in other_readers(builder.source, builder.profile, hook.place.path, hook.event.name):
        if other.hooks.timeout_unit != builder.profile.hooks.timeout_unit:
            unit = other.hooks.timeout_unit
            return f"Leave the timeout out: {other.title} reads the same entry in {unit}, so no number suits both."
    return f"Write {meant:g}."


def event_fix(builder: ArtifactBuilder, path: str, name: str, groups: object, event: Event, scope: Scope) -> str:
    """Return the fix for hooks under another client's event, whose counterpart in this client is `event`."""
    profile = builder.profile
    sharers = other_readers(builder.source, profile, path, name)
    author = next(iter(sharers or [each for each in all_profiles() if name in each.events]), profile)
    port = _Port(author, profile, event, in_plugin=scope == "plugin")
    example = json.dumps({event.name: port.ported(groups)}, ensure_ascii=False, default=str)[1:-1]
    if len(example) > _LONGEST_EXAMPLE:
        changes = ", ".join(f"{short(new, 40)} for {short(old, 40)}" for old, new in list(port.changes.items())[:8])
        example = f"the same entries under {event.name}" + (f", with {changes}" if changes else "")
    if not sharers:
        return f"Use {event.name}. In place of {name}, write {example}."
    clients = some([each.title for each in sharers])
    return f"Keep {name} for {clients}: {path} is read there too. Beside it, in the same file, add {example}."


class _Port:
    """Rewrites one client's hook entries in another's tool names, variables and unit of time."""

    def __init__(self, author: Profile, reader: Profile, event: Event, *, in_plugin: bool) -> None:
        self._author, self._reader, self._event, self._in_plugin = author, reader, event, in_plugin
        self.changes: dict[str, str] = {}
        """What was replaced so far, and by what."""

    def ported(self, value: Any, depth: int = 0) -> Any:
        """Port an event's entries, an entry, its handlers or a handler."""
        if isinstance(value, list) and depth < 4:
            return [self.ported(each, depth + 1) for each in value]
        if isinstance(value, Mapping) and depth < 4:
            return {key: self._member(key, each, depth) for key, each in value.items()}
        return "..."

    def _member(self, key: str, value: Any, depth: int) -> Any:
        if key == "hooks":
            return self.ported(value, depth + 1)
        if key == "matcher" and isinstance(value, str) and self._event.matches == "tool":
            return "|".join(dict.fromkeys(self._tool(name) for name in value.split("|")))
        if key in self._author.hooks.command_keys and isinstance(value, str):
            return re.sub(r"\$\{(\w+)\}|\$(\w+)", self._variable, value)
        if key in self._author.hooks.timeout_keys and type(value) in (int, float) and 0 < value < 1e15:
            return self._timeout(value)
        return value

    def _tool(self, name: str) -> str:
        theirs = self._author.tools.get(name)
        common = {*COMMON_TOOL_NAMES.get(name, [name]), theirs.common if theirs and theirs.common else name}
        own = [each for each in self._reader.tools.values() if (each.common or each.name) in common]
        return self._noted(name, own[0].name if own and not self._event.common_tool_names else name)

    def _variable(self, match: re.Match[str]) -> str:
        name = match[1] or match[2]
        is_root = name in _root_names(self._author, in_plugin=self._in_plugin)
        if not is_root or name in _root_names(self._reader, in_plugin=self._in_plugin):
            return match[0]
        return self._noted(match[0], root_variable(self._reader, in_plugin=self._in_plugin))

    def _timeout(self, value: float) -> float:
        old_unit, new_unit = self._author.hooks.timeout_unit, self._reader.hooks.timeout_unit
        if old_unit == new_unit:
            return value
        self._noted(old_unit, f"timeouts in {new_unit}")
        ported = value * 1000 if new_unit == "milliseconds" else value / 1000
        return int(ported) if ported == int(ported) else ported

    def _noted(self, old: str, new: str) -> str:
        if old != new:
            self.changes[old] = new
        return new
