"""Completes a plugin whose manifest lists parts that its repository's build copies in.

Such a manifest has lists of paths under `extensions`, and the files lie at those paths from a folder above the
plugin, where several plugins share them. No build script is run, and nothing is written.
"""

from collections.abc import Iterator

from context_report._util.text import short, some
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.source import Source, join
from context_report.statement.finding_ids import FindingId


def add_listed_parts(builder: ArtifactBuilder, manifest: Config) -> set[str]:
    """Make each absent part appear where the manifest lists it, and return the dotted keys of those lists."""
    source = builder.source
    keys, added, absent = set(), [], []
    for key, paths in _lists_of_paths(manifest):
        builder.enforce_limit(manifest.path, paths, "parts")
        for path in paths:
            if source.exists(path) and path not in source.grafts:
                continue
            keys.add(key)
            origin = _find_above(source, path)
            if origin:
                source.graft(path, origin)
                added.append(short(path))
            else:
                absent.append(short(path))
    if added:
        message = f"It is measured as it would be built, with {some(added)} copied in from the repository."
        fix = "Have users install the built plugin, since this folder lacks those parts."
        builder.noted(FindingId.PARTS_COPIED_IN, manifest.place("extensions"), message, fix)
    if absent:
        reason = (
            f"it lists {some(absent)} for a build to copy in, and no such part is within the root. "
            "Pass the repository as --root, or measure the built plugin."
        )
        builder.not_read(manifest.path, reason)
    return keys


def _lists_of_paths(manifest: Config) -> Iterator[tuple[str, list[str]]]:
    """Yield the dotted key of each list under `extensions`, and its paths that stay within the plugin."""
    extensions = manifest.data.get("extensions")
    if not isinstance(extensions, dict):
        return
    for namespace, fields in extensions.items():
        for name, value in fields.items() if isinstance(fields, dict) else ():
            if isinstance(value, list):
                paths = [join(item) for item in value if isinstance(item, str) and item.startswith("./")]
                yield f"extensions.{namespace}.{name}", [path for path in paths if not path.startswith(".")]


def _find_above(source: Source, path: str) -> str | None:
    """Return the nearest file or folder that has this path from a folder above the plugin, within the root."""
    spellings = [path]
    if path.endswith(".md"):
        spellings.append(path.removesuffix(".md") + ".agent.md")
    for height in range(1, len(source.folder.relative_to(source.root).parts) + 1):
        for spelling in spellings:
            origin = "../" * height + spelling
            if source.status(origin) in ("file", "folder"):
                return origin
    return None
