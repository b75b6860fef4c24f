"""Records the hooks and servers that are declared and do not load, so that they count among the parts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from context_report.artifacts.builder import MAX_ENTRIES, ArtifactBuilder
from context_report.artifacts.components import DroppedPart, Hook
from context_report.artifacts.manifest import peek_json

_SERVER_KEYS = ("mcpServers", "mcp_servers", "servers", "mcp")


def drop_declared(builder: ArtifactBuilder, kind: str, path: str, data: object = None) -> None:
    """Record as lost each "hook" or "server" in a file's `data`. If none can be made out, the file counts as one."""
    names = _events_of_handlers(data) if kind == "hook" else _server_names(data)
    builder.lost.add(kind)
    builder.dropped += [DroppedPart(kind, name, path) for name in names[:MAX_ENTRIES] or [path]]


def drop_unparsed(builder: ArtifactBuilder, kind: str, path: str) -> None:
    """Record as lost what a file holds that the client does not find or cannot parse. A file is recorded once."""
    is_unread = any(gap.part == path for gap in builder.gaps)
    if is_unread or any((part.kind, part.path) == (kind, path) for part in builder.dropped):
        builder.lost.add(kind)
    else:
        drop_declared(builder, kind, path, peek_json(builder.source, path))


def drop_hooks(builder: ArtifactBuilder, hooks: Iterable[Hook]) -> None:
    """Record as lost some hooks that were read."""
    for hook in hooks:
        builder.lost.add("hook")
        builder.dropped.append(DroppedPart("hook", hook.event.name, hook.place.path))


def count_handlers(groups: object) -> int:
    """Return how many handlers an event's entries were meant to register, however they are malformed."""
    total = 0
    for group in groups if isinstance(groups, list) else [groups]:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        total += len(handlers) if isinstance(handlers, list) else 1
    return total


def numbered(builder: ArtifactBuilder) -> Sequence[DroppedPart]:
    """Return the dropped parts. Each hook gets the first number under its event that no other hook has."""
    taken = {hook.id for hook in builder.hooks}
    numbers = {part.name: count() for part in builder.dropped}
    parts = []
    for part in builder.dropped:
        if part.kind == "hook" and part.name != part.path:
            names = (f"{part.name}:{number}" for number in numbers[part.name])
            parts.append(replace(part, name=next(name for name in names if name not in taken)))
        else:
            parts.append(part)
    return parts


def _events_of_handlers(data: object) -> list[str]:
    events = data.get("hooks", data) if isinstance(data, dict) else None
    names = []
    for name, groups in events.items() if isinstance(events, dict) else ():
        if isinstance(groups, list | dict):
            names += [str(name)] * count_handlers(groups)
    return names


def _server_names(data: object) -> list[str]:
    if not isinstance(data, dict):
        return []
    servers = next((data[key] for key in _SERVER_KEYS if isinstance(data.get(key), dict)), data)
    return [str(name) for name, entry in servers.items() if isinstance(entry, dict)]
