"""The folders in which the client surely looks for each kind of prose, and the plugins that hold such folders."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from context_report.calibration.samples import Exhibit
from context_report.calibration.harness import Lab, document, mark
from context_report.calibration.sample_components import prose, prose_path
from context_report.profiles.profile import Layout, Profile, Scope

KINDS = {"skill": "skills", "command": "commands", "subagent": "agents"}
"""Each kind, and the part of a plugin that holds it."""

PLUGIN_NAME = mark("plugin")


def usual_layout(profile: Profile) -> Layout:
    return next(layout for layout in profile.layouts if not layout.schema)


def manifest(path: str, name: str, keys: Mapping[str, Any] | None = None) -> tuple[str, str]:
    return path, document(".json", {"name": name, "version": "1.0.0", **(keys or {})})


@dataclass(frozen=True)
class ComponentFolder:
    kind: str
    scope: Scope
    folder: str
    suffix: str

    def exhibit(self, name: str, text: str = "", below: str = "") -> Exhibit:
        path = prose_path(self.kind, f"{self.folder}/{below}".rstrip("/"), name, self.suffix)
        subject = posixpath.dirname(path) if self.kind == "skill" else path
        return Exhibit(self.kind, subject, ((path, text or prose(path, name, kind=self.kind)),))

    def installed(self, lab: Lab, parts: Sequence[Exhibit], name: str = PLUGIN_NAME) -> list[Exhibit]:
        """The parts as they are for a project, or else one plugin that holds them."""
        if self.scope == "project":
            return list(parts)
        own = manifest(usual_layout(lab.reference).manifests[0], name)
        return [Exhibit("plugin", name, (own, *(file for part in parts for file in part.files)))]


def shelves(lab: Lab, scope: Scope) -> list[ComponentFolder]:
    """Those whose contents the model is told of. No request shows the others."""
    defaults = usual_layout(lab.reference).defaults
    return [
        ComponentFolder(kind, scope, (rules.folders if scope == "project" else defaults[part])[0], rules.suffixes[0])
        for kind, part in KINDS.items()
        if (rules := lab.reference.prose.get((kind, scope))) and rules.listing
    ]
