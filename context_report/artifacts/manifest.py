"""A plugin's manifest: which one the client takes, and whether it accepts it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from context_report._util.files import parse_json
from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.source import Source, TooLargeError
from context_report.profiles.profile import Layout
from context_report.profiles.registry import all_profiles
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_NAME = re.compile(r'"name"\s*:\s*"([\w.-]+)"')
_LONGEST_NAME = 1000
_MISPLACED = (".claude-plugin/manifest.json", "claude-plugin/plugin.json", ".claude/plugin.json")


@dataclass(frozen=True)
class Manifest:
    layout: Layout
    config: Config
    """With no usable manifest its data is empty."""
    native: bool
    """The plugin was laid out for this client, so parts that it cannot load are for other clients."""


def all_manifest_paths() -> list[str]:
    """Those of all the profiles, written out so that measuring for one target need not load the others."""
    return [
        ".claude-plugin/plugin.json",
        ".codex-plugin/plugin.json",
        ".cursor-plugin/plugin.json",
        "plugin.json",
        ".plugin/plugin.json",
        ".github/plugin/plugin.json",
        "gemini-extension.json",
    ]


def peek(source: Source, path: str) -> dict[str, Any]:
    """A JSON object's content as a person would read it, or nothing. It decides no finding."""
    try:
        data = parse_json(source.read(path).decode("utf-8-sig", "replace")) if source.status(path) == "file" else {}
    except (json.JSONDecodeError, TooLargeError):
        return {}
    return data if isinstance(data, dict) else {}


def declared_name(source: Source) -> str | None:
    """The name in any client's manifest, even one that does not parse."""
    for path in (path for path in all_manifest_paths() if source.status(path) == "file"):
        name = peek(source, path).get("name")
        if isinstance(name, str) and name:
            return name[:_LONGEST_NAME]
        match = _NAME.search(source.read(path, head=4096).decode("utf-8", "replace"))
        return match[1] if match else "plugin"
    return None


def read_manifest(reader: ArtifactBuilder, entry: Mapping[str, Any]) -> Manifest:
    """`entry` is the plugin's entry in a marketplace, which can stand in for a manifest."""
    source, profile = reader.source, reader.profile
    present = [path for path in all_manifest_paths() if source.exists(path)]
    # An installed plugin's folder is named by the client, so the subject's own folder name is the last resort.
    reader.name = entry.get("name") or declared_name(source) or reader.name
    for layout in profile.layouts:
        for path in (path for path in layout.manifests if path in present):
            if not layout.schema or _has_schema(source, path, layout):
                foreign = path.startswith(".claude-plugin/") and layout.manifests[0] != path
                return Manifest(layout, _checked(reader, path), native=not foreign)
    layout = next(layout for layout in profile.layouts if not layout.schema)
    wanted = layout.manifests[0]
    root_skill = profile.plugins.root_skill and source.exists("SKILL.md")
    instead = f" ({present[0]} is not a manifest that it reads)" if present else ""
    misplaced = [path for path in ("plugin.json", *_MISPLACED) if source.exists(path)]
    if profile.plugins.manifest_required and not root_skill and not (entry and profile.plugins.marketplaces):
        message = f"There is no {wanted}{instead}."
        reader.fatal(FindingId.MANIFEST_MISSING, Place(present[0] if present else wanted), message, f"Add {wanted}.")
    elif misplaced and not any(_has_schema(source, misplaced[0], each) for each in _schema_layouts()):
        message = f"{reader.client} reads {wanted}, not {misplaced[0]}, so it loads only the default folders."
        reader.tolerated(FindingId.MANIFEST_MISPLACED, Place(misplaced[0]), message, f"Move it to {wanted}.")
    return Manifest(layout, Config(wanted, {}), native=not present)


def _schema_layouts() -> list[Layout]:
    return [layout for profile in all_profiles() for layout in profile.layouts if layout.schema]


def _has_schema(source: Source, path: str, layout: Layout) -> bool:
    schema = peek(source, path).get("$schema")
    return isinstance(schema, str) and layout.schema in schema


def _checked(reader: ArtifactBuilder, path: str) -> Config:
    rules = reader.profile.plugins
    gaps = len(reader.gaps)
    config = reader.config(path, "manifest")
    if config is None:
        if len(reader.gaps) == gaps and not rules.survives_bad_manifest:
            reader.fatal(FindingId.MANIFEST_INVALID, Place(path), f"{path} cannot be read.", "Mend the manifest.")
        return Config(path, {})
    data = config.data
    if not isinstance(data, dict):
        reader.fatal(FindingId.MANIFEST_INVALID, Place(path), f"{path} is not a JSON object.", 'Write {"name": "..."}.')
        return Config(path, {})
    for key in (*rules.required_keys, *(key for key in rules.string_keys if data.get(key) is not None)):
        if not (isinstance(data.get(key), str) and data[key]):
            cause = "is not a string" if key in data else "is missing"
            reader.fatal(
                FindingId.MANIFEST_INVALID, config.place(key), f'"{key}" {cause}.', f'Give "{key}" a quoted value.'
            )
    for key, needed in rules.entry_keys.items():
        entries = data[key] if isinstance(data.get(key), dict) else {}
        reader.limit(path, entries, f"entries under {key}")
        for label, entry in entries.items():
            if lacking := [
                each for each in needed if not (isinstance(entry, dict) and isinstance(entry.get(each), str))
            ]:
                message = f'The "{key}" entry {short(label, 40)} lacks {some(lacking)}.'
                reader.fatal(FindingId.MANIFEST_INVALID, config.place(key, label), message, f"Give it {some(needed)}.")
    if isinstance(name := data.get("name"), str) and name:
        if len(name) > _LONGEST_NAME:
            reader.source.refuse(f"{path} has a name longer than the limit of {_LONGEST_NAME:,} characters")
        reader.name = name
        if not re.fullmatch(rules.name_pattern, name):
            reader.fatal(FindingId.MANIFEST_INVALID, config.place("name"), "The name holds spaces.", "Use kebab-case.")
    return config
