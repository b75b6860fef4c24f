"""Names what a plugin declares or ships and no reader took, so that nothing passes without being looked at."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.source import Source, join

_EMPTY: tuple[object, ...] = (None, "", [], {})


def report_unread_files(builder: ArtifactBuilder, visited: Collection[str]) -> None:
    """Record a gap for each file or folder that the client loads, unless a reader took it or a file in it."""
    taken = {*visited, *builder.checked}
    rules = builder.profile.plugins
    for pattern in rules.other_parts:
        for path in _matches(builder.source, pattern):
            if not any(f"{each}/".startswith(f"{path}/") for each in taken):
                builder.not_read(short(path), _not_measured(builder), adds_no_text=pattern in rules.textless)


def report_unread_keys(builder: ArtifactBuilder, config: Config, read: Collection[str]) -> None:
    """Record a gap for each key of a manifest that is neither among those `read` nor only a description."""
    rules = builder.profile.plugins
    builder.enforce_limit(config.path, config.data, "keys")
    named = {gap.part for gap in builder.gaps}
    for key, value in _declarations(config.data):
        last_name = key.rpartition(".")[2]
        if key in read or last_name in rules.metadata_keys or value in _EMPTY:
            continue
        if isinstance(value, str) and join(value) in named:
            continue
        unknown = f"we do not know what {builder.client} does with this key, if anything."
        reason = _not_measured(builder) if key in rules.other_keys else unknown
        builder.not_read(f'"{short(key, 80)}" in {config.path}', reason, adds_no_text=key in rules.textless)


def report_entry_keys(builder: ArtifactBuilder, keys: Iterable[str]) -> None:
    """Record a gap for each of these keys of a marketplace entry. We read no more of an entry than its parts."""
    reason = "we read only a plugin's parts from its entry."
    for key in keys:
        is_textless = key in builder.profile.plugins.textless
        builder.not_read(f'"{short(key, 80)}" in the marketplace entry', reason, adds_no_text=is_textless)


def _not_measured(builder: ArtifactBuilder) -> str:
    return f"{builder.client} uses this, and we do not measure it."


def _matches(source: Source, pattern: str) -> list[str]:
    """Return the paths that fit a pattern, of which only the last part may hold a wildcard."""
    folder, name = posixpath.split(pattern)
    return [join(folder, each) for each in source.names(folder or ".") if fnmatchcase(each, name)]


def _declarations(manifest: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield each key with its value. The keys in a namespace of `extensions` come one by one, with dotted names."""
    for key, value in manifest.items():
        if key != "extensions" or not isinstance(value, dict):
            yield key, value
            continue
        for namespace, fields in value.items():
            if isinstance(fields, dict):
                yield from ((f"{key}.{namespace}.{name}", each) for name, each in fields.items())
            else:
                yield f"{key}.{namespace}", fields
