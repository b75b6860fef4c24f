"""Finds the plugin manifest that the client would take, and checks whether it accepts it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from context_report._util.files import parse_json
from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.encoding import decode
from context_report.artifacts.known_clients import MANIFEST_PATHS, MANIFEST_SCHEMAS
from context_report.artifacts.source import Source, TooLargeError
from context_report.profiles.profile import Layout, Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_NAME = re.compile(r'"name"\s*:\s*"([\w.-]+)"')
_LONGEST_NAME = 1000
_MISPLACED = (".claude-plugin/manifest.json", "claude-plugin/plugin.json", ".claude/plugin.json")


@dataclass(frozen=True)
class Manifest:
    """The manifest that the client takes, and the layout by which it then looks for the plugin's parts."""

    layout: Layout
    config: Config
    """With no usable manifest its data is empty."""
    native: bool
    """The plugin was laid out for this client, so parts that it cannot load are for other clients."""


def all_manifest_paths(profile: Profile | None = None) -> list[str]:
    """Return where the known clients look for a manifest, and then where the client of `profile` does."""
    paths = list(MANIFEST_PATHS)
    for layout in profile.layouts if profile else ():
        paths += layout.manifests
    return list(dict.fromkeys(paths))


def peek_json(source: Source, path: str) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty one if there is none.

    This is for telling what a file was meant as. It applies no client's rules, and reports nothing.
    """
    if source.status(path) != "file":
        return {}
    try:
        data = parse_json(decode(source.read(path)))
    except (json.JSONDecodeError, TooLargeError):
        return {}
    return data if isinstance(data, dict) else {}


def declared_name(source: Source, profile: Profile) -> str | None:
    """Return the name in the first manifest of any client, even one that does not parse, or None if there is none."""
    path = next((path for path in all_manifest_paths(profile) if source.status(path) == "file"), None)
    if path is None:
        return None
    name = peek_json(source, path).get("name")
    if isinstance(name, str) and name:
        return name[:_LONGEST_NAME]
    match = _NAME.search(decode(source.read(path, head=4096)))
    return match[1] if match else "plugin"


def read_manifest(builder: ArtifactBuilder, entry: Mapping[str, Any]) -> Manifest:
    """Choose and check the plugin's manifest, and set the plugin's name.

    `entry` is the plugin's entry in a marketplace, which can stand in for a manifest.
    """
    source, profile = builder.source, builder.profile
    present = [path for path in all_manifest_paths(profile) if source.exists(path)]
    # An installed plugin's folder is named by the client, so the subject's own folder name is the last resort.
    builder.name = entry.get("name") or declared_name(source, profile) or builder.name
    for layout in profile.layouts:
        for path in layout.manifests:
            if path in present and (not layout.schema or _has_schema(source, path, layout.schema)):
                foreign = path.startswith(".claude-plugin/") and layout.manifests[0] != path
                config = _read_and_check(builder, path)
                builder.name = _outranking_name(source, profile) or builder.name
                return Manifest(layout, config, native=not foreign)
    layout = default_layout(profile)
    _report_no_manifest(builder, layout.manifests[0], present, has_entry=bool(entry))
    return Manifest(layout, Config(layout.manifests[0], {}), native=not present)


def _outranking_name(source: Source, profile: Profile) -> str | None:
    """Return the name in a manifest that names the plugin whichever layout applies, or None if there is none."""
    for layout in profile.layouts:
        for path in layout.manifests if layout.gives_name else ():
            name = peek_json(source, path).get("name")
            if isinstance(name, str) and (not layout.schema or _has_schema(source, path, layout.schema)):
                return name[:_LONGEST_NAME]
    return None


def default_layout(profile: Profile) -> Layout:
    """Return the layout that applies when no manifest's `$schema` chooses another. It is empty if there is none."""
    return next((layout for layout in profile.layouts if not layout.schema), Layout((), {}))


def _report_no_manifest(builder: ArtifactBuilder, wanted: str, present: list[str], *, has_entry: bool) -> None:
    """Report that `wanted` is absent, if the client needs it or it was put elsewhere. `present` are other clients'."""
    source, rules = builder.source, builder.profile.plugins
    is_root_skill = rules.root_skill and source.exists("SKILL.md")
    misplaced = [path for path in ("plugin.json", *_MISPLACED) if source.exists(path)]
    if rules.manifest_required and not is_root_skill and not (has_entry and rules.marketplaces):
        instead = f" ({present[0]} is not a manifest that it reads)" if present else ""
        place = Place(present[0] if present else wanted)
        fix = _add_manifest_fix(builder, wanted, present)
        builder.fatal(FindingId.MANIFEST_MISSING, place, f"There is no {wanted}{instead}.", fix)
    elif misplaced and not _has_known_schema(builder, misplaced[0]):
        message = f"{builder.client} reads {wanted}, not {misplaced[0]}, so it loads only the default folders."
        builder.tolerated(FindingId.MANIFEST_MISPLACED, Place(misplaced[0]), message, f"Move it to {wanted}.")


def _add_manifest_fix(builder: ArtifactBuilder, wanted: str, present: list[str]) -> str:
    """Say what the least manifest holds, with the values of another client's if there is one."""
    known = {"name": builder.name, "version": "1.0.0"} | (peek_json(builder.source, present[0]) if present else {})
    least = {key: short(str(known.get(key, "..."))) for key in builder.profile.plugins.required_keys}
    keep = f" Keep {present[0]} for the clients that read it." if present else ""
    return f"Add {wanted}, holding {json.dumps(least, ensure_ascii=False)}.{keep}"


def _has_known_schema(builder: ArtifactBuilder, path: str) -> bool:
    own = [layout.schema for layout in builder.profile.layouts if layout.schema]
    return any(_has_schema(builder.source, path, schema) for schema in (*MANIFEST_SCHEMAS, *own))


def _has_schema(source: Source, path: str, schema: str) -> bool:
    declared = peek_json(source, path).get("$schema")
    return isinstance(declared, str) and schema in declared


def _read_and_check(builder: ArtifactBuilder, path: str) -> Config:
    """Parse the manifest and report what the client would refuse. If it is unusable, its data is empty."""
    gaps_before = len(builder.gaps)
    config = builder.config(path, "manifest")
    if config is None:
        is_our_limit = len(builder.gaps) > gaps_before
        if not is_our_limit and not builder.profile.plugins.survives_bad_manifest:
            builder.fatal(FindingId.MANIFEST_INVALID, Place(path), f"{path} cannot be read.", "Mend the manifest.")
        return Config(path, {})
    if not isinstance(config.data, dict):
        message = f"{path} is not a JSON object."
        builder.fatal(FindingId.MANIFEST_INVALID, Place(path), message, 'Write {"name": "..."}.')
        return Config(path, {})
    _check_string_keys(builder, config)
    _check_named_entries(builder, config)
    _check_strict_entries(builder, config)
    _take_name(builder, config)
    return config


def _check_string_keys(builder: ArtifactBuilder, config: Config) -> None:
    rules, data = builder.profile.plugins, config.data
    given = [key for key in rules.string_keys if data.get(key) is not None]
    for key in (*rules.required_keys, *given):
        if not (isinstance(data.get(key), str) and data[key]):
            cause = "is not a string" if key in data else "is missing"
            fix = f'Give "{key}" a quoted value.'
            builder.fatal(FindingId.MANIFEST_INVALID, config.place(key), f'"{key}" {cause}.', fix)


def _check_named_entries(builder: ArtifactBuilder, config: Config) -> None:
    """Under each key that holds named entries, report those that lack a string which the client needs."""
    for key, needed in builder.profile.plugins.entry_keys.items():
        entries = config.data.get(key)
        if not isinstance(entries, dict):
            continue
        builder.enforce_limit(config.path, entries, f"entries under {key}")
        for label, entry in entries.items():
            fields = entry if isinstance(entry, dict) else {}
            lacking = [each for each in needed if not isinstance(fields.get(each), str)]
            if lacking:
                message = f'The "{key}" entry {short(label, 40)} lacks {some(lacking)}.'
                builder.fatal(FindingId.MANIFEST_INVALID, config.place(key, label), message, f"Give it {some(needed)}.")


def _check_strict_entries(builder: ArtifactBuilder, config: Config) -> None:
    """Report each entry that has a key which the client does not allow in it."""
    for key, allowed in builder.profile.plugins.strict_entries.items():
        entries = _entries_at(config.data, key)
        if key == "lspServers.*" and isinstance(config.data.get("lspServers"), list):
            entries = _entries_at(config.data, "lspServers.*.*")  # Each item of a list maps names to servers.
        builder.enforce_limit(config.path, entries, f"entries under {key}")
        for entry in entries:
            unknown = [each for each in entry if each not in allowed]
            if unknown:
                place = config.place(key.partition(".")[0], unknown[0])
                names = some([short(each, 40) for each in unknown])
                message = f'An entry of "{key.removesuffix(".*")}" has unknown keys ({names}).'
                builder.fatal(FindingId.MANIFEST_INVALID, place, message, f"Keep to {', '.join(allowed)}.")


def _entries_at(data: object, dotted_key: str) -> list[dict[str, Any]]:
    """Return the objects at a dotted key. A `*` in the key stands for each item of a list or an object."""
    values = [data]
    for step in dotted_key.split("."):
        inner: list[object] = []
        for value in values:
            if isinstance(value, dict):
                inner += value.values() if step == "*" else [value.get(step)]
            elif isinstance(value, list) and step == "*":
                inner += value
        values = inner
    return [value for value in values if isinstance(value, dict)]


def _take_name(builder: ArtifactBuilder, config: Config) -> None:
    """Name the plugin as its manifest does, and report a name that the client refuses."""
    name = config.data.get("name")
    if not isinstance(name, str) or not name:
        return
    if len(name) > _LONGEST_NAME:
        builder.source.refuse(f"{config.path} has a name longer than the limit of {_LONGEST_NAME:,} characters")
    builder.name = name
    if not re.fullmatch(builder.profile.plugins.name_pattern, name):
        builder.fatal(FindingId.MANIFEST_INVALID, config.place("name"), "The name holds spaces.", "Use kebab-case.")
    elif re.fullmatch(builder.profile.plugins.reserved_names, name):
        message = (
            f"The name {short(name, 60)} is reserved for the maker of {builder.client}. The plugin loads, but anyone "
            "else's fails the client's validation."
        )
        report = builder.noted if _author(config) == builder.profile.plugins.maker else builder.tolerated
        report(FindingId.NAME_RESERVED, config.place("name"), message, "Rename the plugin.")


def _author(config: Config) -> object:
    author = config.data.get("author")
    return author.get("name") if isinstance(author, dict) else author
