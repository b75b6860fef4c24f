"""Reports the files in a client's own folder of a project that were meant to load, and that no client reads."""

import re

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import peek_json
from context_report.artifacts.project_locations import (
    everyones_patterns,
    fits,
    project_patterns,
    report_undiscovered,
)
from context_report.artifacts.servers import SERVER_KEYS
from context_report.profiles.profile import Profile

_SPECIMEN = re.compile(r"example|sample|template|schema|backup|\b(bak|old|orig|dist|disabled)\b", re.IGNORECASE)


def report_strays(builder: ArtifactBuilder) -> None:
    """Report the hooks and servers that sit in the client's folder, in a file that it does not read them from."""
    for folder in own_folders(builder.profile):
        for path in builder.source.walk(folder, 2):
            if path.endswith(".json") and not _SPECIMEN.search(path):
                _check_config(builder, path)


def own_folders(profile: Profile) -> list[str]:
    """Return the folders in which the client looks first. It may also read those of other clients."""
    firsts = [pattern for kind in ("hook", "skill", "subagent") for pattern in project_patterns(profile, kind)[:1]]
    return sorted({pattern.partition("/")[0] for pattern in firsts if "/" in pattern})


def _check_config(builder: ArtifactBuilder, path: str) -> None:
    profile, data = builder.profile, peek_json(builder.source, path)
    events = data.get("hooks", data)
    if isinstance(events, dict) and any(is_event_name(name, profile) and events[name] for name in events):
        _report(builder, "hook", "hooks", path)
    if any(data.get(key) for key in SERVER_KEYS):
        _report(builder, "mcp-server", "MCP servers", path)


def _report(builder: ArtifactBuilder, kind: str, what: str, path: str) -> None:
    homes = project_patterns(builder.profile, kind)
    if homes and not fits(path, everyones_patterns(kind, builder.profile)):
        message = f"{builder.client} does not read {what} from {path}."
        report_undiscovered(builder, kind, path, message, f"Move them to {homes[0]}.")
