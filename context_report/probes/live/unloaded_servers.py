"""Names the MCP servers that an artifact declares and the profile rejects, so that they can be looked for."""

import re

from context_report.artifacts.components import Artifact, Server
from context_report.artifacts.manifest import peek_json
from context_report.artifacts.servers import SERVER_KEYS, is_bare_map
from context_report.profiles.profile import Profile, Scope
from context_report.profiles.templates import fill_text
from context_report.statement.findings import Place


def unloaded_servers(artifact: Artifact, profile: Profile) -> dict[str, list[Server]]:
    """Return the servers that are expected not to load, by the JSON file that declares them and has an error."""
    loaded = {server.name for server in artifact.servers}
    paths = {finding.path for finding in artifact.reachability if finding.severity == "error"}
    found = {}
    for path in sorted(path for path in paths if path.endswith(".json")):
        names = [name for name in _declared_names(artifact, path) if name not in loaded]
        if names:
            found[path] = [_as_listed(artifact, profile, name, path) for name in names]
    return found


def _declared_names(artifact: Artifact, path: str) -> list[str]:
    document = peek_json(artifact.source, path)
    for key in (*SERVER_KEYS, "servers"):
        if isinstance(document.get(key), dict):
            return list(document[key])
    return list(document) if is_bare_map(document) else []


def _as_listed(artifact: Artifact, profile: Profile, name: str, path: str) -> Server:
    scope: Scope = "plugin" if artifact.in_plugin else "project"
    qualified = fill_text(profile.servers.qualified, {"plugin": artifact.name, "name": name})
    return Server(name, re.sub(r"[^\w-]", "_", qualified if artifact.in_plugin else name), Place(path), scope)
