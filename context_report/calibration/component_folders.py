"""The usual folder of each kind of text component, in a project or in a plugin, and samples to put there."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from context_report.artifacts.manifest import default_layout
from context_report.calibration.harness import Harness, serialize, unique_name
from context_report.calibration.sample_components import component_path, component_text
from context_report.calibration.samples import Sample
from context_report.profiles.profile import Scope

KINDS = {"skill": "skills", "command": "commands", "subagent": "agents"}
"""Each kind, and the part of a plugin that holds it."""

PLUGIN_NAME = unique_name("plugin")


def manifest(path: str, name: str, keys: Mapping[str, Any] | None = None) -> tuple[str, str]:
    """Return the path and text of a plugin's manifest, with any further `keys`."""
    return path, serialize(".json", {"name": name, "version": "1.0.0", **(keys or {})})


@dataclass(frozen=True)
class ComponentFolder:
    """A folder in which a client may look for skills, commands or subagents."""

    kind: str
    scope: Scope
    folder: str
    suffix: str

    def sample(self, name: str, text: str = "", below: str = "") -> Sample:
        """Return a sample of one component in this folder, or in its subfolder `below`. It is valid by default."""
        path = component_path(self.kind, f"{self.folder}/{below}".rstrip("/"), name, self.suffix)
        subject = posixpath.dirname(path) if self.kind == "skill" else path
        return Sample(self.kind, subject, ((path, text or component_text(path, name, kind=self.kind)),))

    def installed(self, harness: Harness, parts: Sequence[Sample], name: str = PLUGIN_NAME) -> list[Sample]:
        """Return the parts as they are for a project, or else one plugin that holds them."""
        if self.scope == "project":
            return list(parts)
        own = manifest(default_layout(harness.reference).manifests[0], name)
        return [Sample("plugin", name, (own, *(file for part in parts for file in part.files)))]


def listed_folders(harness: Harness, scope: Scope) -> list[ComponentFolder]:
    """Return the usual folder of each kind that is listed to the model. No request shows the other kinds."""
    defaults = default_layout(harness.reference).defaults
    locations = []
    for kind, part in KINDS.items():
        rules = harness.reference.prose.get((kind, scope))
        if rules and rules.listing:
            folders = rules.folders if scope == "project" else defaults[part]
            locations.append(ComponentFolder(kind, scope, folders[0], rules.suffixes[0]))
    return locations
