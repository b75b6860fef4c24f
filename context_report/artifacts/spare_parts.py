"""Lowers the errors on files by which the user loses nothing: partials, and what is there for another client."""

import posixpath
from collections.abc import Callable
from dataclasses import replace

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import Hook
from context_report.artifacts.known_clients import COMMON_TOOL_NAMES
from context_report.artifacts.manifest import Manifest, all_manifest_paths
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Severity

_DOCUMENTS = ("README", "CLAUDE", "AGENTS", "GEMINI", "CHANGELOG", "CONTRIBUTING", "LICENSE")
_MANIFEST_KEYS = {"command": "commands", "subagent": "agents"}
_DIALECT_FAULTS = (FindingId.COMMAND_NOT_CONVERTED, FindingId.FRONTMATTER_MISSING, FindingId.FRONTMATTER_KEY)


def is_partial(builder: ArtifactBuilder, path: str) -> bool:
    """Return whether a file among commands or subagents is a document, or a text for the others to read."""
    name = posixpath.basename(path)
    if any(step.startswith("_") for step in path.split("/")) or name.partition(".")[0] in _DOCUMENTS:
        return True
    if builder.source.status(path) != "file" or b"---" in builder.source.read(path, head=8):
        return False
    ending = "/".join(path.split("/")[-2:])
    return any(ending in each.on_demand for each in builder.prose if each.place.path != path)


def excuse_partials(builder: ArtifactBuilder) -> None:
    """Make a note of the missing frontmatter of a file that was never meant as a command or subagent."""
    paths = {each.place.path for each in builder.prose if each.kind in _MANIFEST_KEYS}

    def is_excused(finding: Finding) -> bool:
        path = finding.place.path
        return finding.id == FindingId.FRONTMATTER_MISSING and path in paths and is_partial(builder, path)

    lower(builder, is_excused, "note", "It is a document or a shared text, so nothing is lost.")


def excuse_other_clients_parts(builder: ArtifactBuilder, manifest: Manifest) -> None:
    """Make notes of the errors on files that are there for another client, in a plugin that works in this one.

    Clients share default folders, so one also comes upon files that its own manifest never offered to it.
    """
    others = [path for path in all_manifest_paths(builder.profile) if path != manifest.config.path]
    works = builder.running_kinds or any(each.loads for each in builder.prose)
    if not (works and manifest.native and any(map(builder.source.exists, others))):
        return
    if manifest.config.path.startswith(".claude-plugin/"):
        return  # The shared folders are Claude Code's own layout, so what they hold is meant for it.
    kinds = [kind for kind, key in _MANIFEST_KEYS.items() if key not in manifest.config.data]
    paths = {each.place.path for each in builder.prose if each.kind in kinds and each.place.path.endswith(".md")}

    def is_excused(finding: Finding) -> bool:
        return finding.severity == "error" and finding.id in _DIALECT_FAULTS and finding.place.path in paths

    reason = f"It is written for another client, and {manifest.config.path} does not name it."
    lowered = lower(builder, is_excused, "note", reason)
    builder.prose[:] = [each.unloaded("other-client") if each.place.path in lowered else each for each in builder.prose]
    if any(each.kind == "instructions" and each.always for each in builder.prose):
        builder.spare_hooks += [hook for hook in builder.dead_hooks if hook.event.role == "SessionStart"]
    if "hooks" not in manifest.config.data:
        builder.spare_hooks += [hook for hook in builder.dead_hooks if _is_for_foreign_tools(builder, hook)]


def _is_for_foreign_tools(builder: ArtifactBuilder, hook: Hook) -> bool:
    """Return whether a hook waits only for other clients' tools, of which this client's hooks see no equivalent."""
    foreign = {name for names in COMMON_TOOL_NAMES.values() for name in names}
    for tool in builder.profile.tools.values():
        foreign -= {tool.name, tool.common, *COMMON_TOOL_NAMES.get(tool.name, ())}
    return hook.event.matches == "tool" and foreign.issuperset((hook.matcher or "").split("|"))


def lower(builder: ArtifactBuilder, applies: Callable[[Finding], bool], severity: Severity, reason: str) -> set[str]:
    """Give the findings that a test picks a lower severity, and return their paths."""
    paths = set()
    for findings in (builder.conformance, builder.reachability):
        for index, finding in enumerate(findings):
            if finding.severity not in (severity, "note") and applies(finding):
                findings[index] = replace(finding, severity=severity, message=f"{finding.message} {reason}")
                paths.add(finding.place.path)
    return paths
