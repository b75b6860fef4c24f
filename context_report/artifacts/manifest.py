"""A plugin's manifest: which one the client takes, and whether it accepts it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from context_report.artifacts.reader import Config, Reader
from context_report.artifacts.source import Source, TooLargeError
from context_report.files import parse_json
from context_report.statement.rows import Place
from context_report.targets.profile import Layout
from context_report.targets.registry import all_profiles


@dataclass(frozen=True)
class Manifest:
    layout: Layout
    config: Config
    """With no usable manifest its data is empty."""
    native: bool
    """The plugin was laid out for this client, so parts that it cannot load are for other clients."""


def all_manifest_paths() -> list[str]:
    paths = (path for profile in all_profiles() for layout in profile.layouts for path in layout.manifests)
    return list(dict.fromkeys(paths))


def peek(source: Source, path: str) -> dict[str, Any]:
    """A JSON object's content as a person would read it, or nothing. It decides no finding."""
    try:
        data = parse_json(source.read(path).decode("utf-8-sig", "replace")) if source.status(path) == "file" else {}
    except (json.JSONDecodeError, TooLargeError):
        return {}
    return data if isinstance(data, dict) else {}


def read_manifest(reader: Reader, entry: Mapping[str, Any]) -> Manifest:
    """`entry` is the plugin's entry in a marketplace, which can stand in for a manifest."""
    source, profile = reader.source, reader.profile
    present = [path for path in all_manifest_paths() if source.exists(path)]
    for layout in profile.layouts:
        for path in (path for path in layout.manifests if path in present):
            if not layout.schema or layout.schema in str(peek(source, path).get("$schema")):
                foreign = path.startswith(".claude-plugin/") and layout.manifests[0] != path
                return Manifest(layout, _checked(reader, path), native=not foreign)
    layout = next(layout for layout in profile.layouts if not layout.schema)
    wanted = layout.manifests[0]
    root_skill = profile.plugins.root_skill and source.exists("SKILL.md")
    instead = f" ({present[0]} is not a manifest that it reads)" if present else ""
    if profile.plugins.manifest_required and not root_skill and not (entry and profile.plugins.marketplaces):
        message = f"There is no {wanted}{instead}."
        reader.fatal("manifest-missing", Place(present[0] if present else wanted), message, f"Add {wanted}.")
    elif "plugin.json" in present and "$schema" not in peek(source, "plugin.json"):
        message = f"{reader.client} ignores plugin.json at the root: it loads only the default folders, under the folder's name."
        reader.tolerated("manifest-misplaced", Place("plugin.json"), message, f"Move it to {wanted}.")
    return Manifest(layout, Config(wanted, {}), native=not present)


def _checked(reader: Reader, path: str) -> Config:
    rules = reader.profile.plugins
    gaps = len(reader.gaps)
    config = reader.config(path, "manifest")
    if config is None:
        if len(reader.gaps) == gaps and not rules.survives_bad_manifest:
            reader.fatal("manifest-invalid", Place(path), f"{path} cannot be read.", "Mend the manifest.")
        return Config(path, {})
    data = config.data
    if not isinstance(data, dict):
        reader.fatal("manifest-invalid", Place(path), f"{path} is not a JSON object.", 'Write {"name": "..."}.')
        return Config(path, {})
    for key in (*rules.required_keys, *(key for key in rules.string_keys if data.get(key) is not None)):
        if not (isinstance(data.get(key), str) and data[key]):
            cause = "is not a string" if key in data else "is missing"
            reader.fatal("manifest-invalid", config.place(key), f'"{key}" {cause}.', f'Give "{key}" a quoted value.')
    if isinstance(name := data.get("name"), str) and name:
        reader.name = name
        if not re.fullmatch(rules.name_pattern, name):
            reader.fatal("manifest-invalid", config.place("name"), "The name holds spaces.", "Use kebab-case.")
    return config
