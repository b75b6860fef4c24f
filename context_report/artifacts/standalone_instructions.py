"""Reads an instruction file that is the whole subject, or those in a folder or project."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.encoding import decode
from context_report.artifacts.instructions import read_instructions
from context_report.artifacts.project_locations import check_location, everyones_patterns, fits
from context_report.artifacts.source import join
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_NEAR_MISSES = ("agent.md", "claude.markdown", "agents.markdown", "copilot-instruction.md", "copilot_instructions.md")
_HEAD = 1 << 20


def read_standalone_instructions(builder: ArtifactBuilder) -> None:
    """Read the subject's instruction files, and report those that the client would not find or would pass over."""
    source = builder.source
    for path in _files_in_folder(builder) if source.is_folder else [source.name]:
        _read_file(builder, path)
    if not source.is_folder:
        _check_hidden_by_subject(builder)


def _exact_names(profile: Profile) -> set[str]:
    """Return the file names, such as AGENTS.md, that some client looks for exactly."""
    patterns = everyones_patterns("instruction-file", profile)
    return {posixpath.basename(pattern) for pattern in patterns if "*" not in pattern}


def _recognised_names(profile: Profile) -> set[str]:
    """Return in lower case the exact names and their usual misspellings."""
    return {*_NEAR_MISSES, *map(str.lower, _exact_names(profile))}


def _files_in_folder(builder: ArtifactBuilder) -> list[str]:
    """Choose the files to read: this client's, or else those meant for some client, or else those at the top."""
    source, profile = builder.source, builder.profile
    paths = [path for path in source.walk(".", 6) if path.endswith((".md", ".mdc", ".markdown", "rules"))]
    top_level = [path for path in paths if "/" not in path]
    found = _own_files(paths, profile.instructions.files) or _files_for_any_client(paths, profile)
    found = found or [path for path in top_level if not _is_readme(path)] or top_level
    if not found:
        source.refuse("holds no instruction file")
    return list(dict.fromkeys(found))


def _own_files(paths: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Return the files that fit the client's patterns, those so named in subfolders, and any in its rule folders."""
    found = []
    for pattern in patterns:
        found += [path for path in paths if fits(path, [pattern])]
    found += [path for path in paths if posixpath.basename(path) in patterns and not path.startswith(".")]
    rule_folders = tuple(pattern.partition("**")[0] for pattern in patterns if "**" in pattern)
    return found + [path for path in paths if path.startswith(rule_folders) and not _is_readme(path)]


def _files_for_any_client(paths: Sequence[str], profile: Profile) -> list[str]:
    names, patterns = _recognised_names(profile), everyones_patterns("instruction-file", profile)
    named = [path for path in paths if posixpath.basename(path).lower() in names and path.count("/") <= 1]
    return named + [path for path in paths if fits(path, patterns)]


def _is_readme(path: str) -> bool:
    return posixpath.basename(path).lower() == "readme.md"


def _read_file(builder: ArtifactBuilder, path: str) -> None:
    source, own, name = builder.source, builder.profile.instructions.files, posixpath.basename(path)
    loaded = [component.place.path for component in builder.prose if component.loads]
    if any(source.real(each) == source.real(path) for each in loaded):
        return
    intended = _intended_name(builder, path)
    if intended:
        message = f"{builder.client} looks for {intended}, not {name}: the name is exact and case-sensitive."
        builder.rejected(FindingId.INSTRUCTIONS_NAME, Place(path), message, f"Rename it to {intended}.")
        builder.prose.append(TextComponent("instructions", path, Place(path), "dropped"))
        return
    location = _assumed_location(builder, path)
    if location is None:
        message = f"{builder.client} finds no file by the name {name}; it is measured as if it were installed."
        fix = f"Install it as {own[0]}, or import it from there."
        builder.noted(FindingId.INSTRUCTIONS_NAME, Place(path), message, fix)
    found = _is_linked_to(builder, path) or check_location(builder, "instruction-file", location, path)
    if found and not report_if_shadowed(builder, path):
        nested = "/" in path and name in own and not fits(path, own)
        read_instructions(builder, path, is_rule=name not in _exact_names(builder.profile), nested=nested)


def _assumed_location(builder: ArtifactBuilder, path: str) -> str | None:
    """Return the file's place in its project. If that means nothing to a client, return the one its name calls for."""
    profile, name = builder.profile, posixpath.basename(path)
    location = builder.source.location_of(path)
    patterns = everyones_patterns("instruction-file", profile)
    if location:
        in_client_folder = location.startswith(".") and "/" in location and name in _exact_names(profile)
        if in_client_folder or fits(location, patterns):
            return location
    for pattern in (*profile.instructions.files, *patterns):
        if not pattern.endswith("/*.md") and fnmatchcase(name, posixpath.basename(pattern)):
            return join(posixpath.dirname(pattern).removesuffix("/**"), name)
    return None


def _intended_name(builder: ArtifactBuilder, path: str) -> str | None:
    """Return the name that the client would have taken, for a file whose own name just misses it."""
    profile, name = builder.profile, posixpath.basename(path)
    if name in _exact_names(profile):
        return None
    files, location = profile.instructions.files, builder.source.location_of(path) or ""
    rule_patterns = [pattern.split("**/", 1) for pattern in files if "**/" in pattern]
    if any(location.startswith(folder) and fnmatchcase(name, form) for folder, form in rule_patterns):
        return None
    if name.lower() in _recognised_names(profile):
        alike = (each for each in files if _name_prefix(each) == _name_prefix(name))
        return posixpath.basename(next(alike, files[0]))
    is_rule = _has_rule_frontmatter(builder, path)
    if not rule_patterns:
        return None
    folder, form = rule_patterns[0]
    if (is_rule or location.startswith(folder)) and not fnmatchcase(name, form):
        return form.replace("*", name.partition(".")[0])
    return None


def _has_rule_frontmatter(builder: ArtifactBuilder, path: str) -> bool:
    """Return whether a file's frontmatter has a key by which this client decides when a rule applies."""
    source, rules = builder.source, builder.profile.instructions
    head = decode(source.read(path, head=2000)) if source.status(path) == "file" else ""
    keys = "|".join(filter(None, (*rules.scope_keys[:1], rules.always_key)))
    if not keys or not head.startswith("---"):
        return False
    return re.search(rf"^({keys}):", head.partition("\n---")[0], re.MULTILINE) is not None


def _name_prefix(path: str) -> str:
    return posixpath.basename(path).lower()[:5]


def _is_linked_to(builder: ArtifactBuilder, path: str) -> bool:
    """Return whether a file that the client does look for is a link to `path`."""
    source = builder.source
    names = [name for name in builder.profile.instructions.files if "/" not in name and name != path]
    return any(source.real(name) == source.real(path) for name in names)


def _brings_in(builder: ArtifactBuilder, winner: str, name: str) -> bool:
    """Return whether the file `winner` is, copies or imports the file `name`."""
    source = builder.source
    trial = ArtifactBuilder(source, builder.profile, builder.name)
    read_instructions(trial, winner)
    if any(source.real(component.place.path) == source.real(name) for component in trial.prose):
        return True
    return source.status(name) == "file" and source.read(name, head=_HEAD).strip() in source.read(winner, head=_HEAD)


def _shadow_fix(builder: ArtifactBuilder, winner: str, name: str) -> str:
    if not builder.profile.instructions.import_hops:
        return f"Merge them, or remove {winner}."
    written = posixpath.relpath(name, posixpath.dirname(winner) or ".")
    return f"Add a line `@{written}` to {winner}, outside any code block."


def report_if_shadowed(builder: ArtifactBuilder, name: str) -> bool:
    """Return whether the client passes over `name` for a file beside it, and report it if so."""
    rivals = [rival for rival in builder.profile.instructions.fallbacks.get(name, ()) if builder.source.size(rival)]
    if not rivals or any(_brings_in(builder, rival, name) for rival in rivals):
        return False
    message = f"{rivals[0]} sits beside {name} and does not import it, so {builder.client} reads only {rivals[0]}."
    builder.unreached(FindingId.INSTRUCTIONS_SHADOWED, Place(name), message, _shadow_fix(builder, rivals[0], name))
    builder.prose.append(TextComponent("instructions", name, Place(name), "shadowed"))
    return True


def _check_hidden_by_subject(builder: ArtifactBuilder) -> None:
    source = builder.source
    for name, rivals in builder.profile.instructions.fallbacks.items():
        if source.name in rivals and source.size(name) and any(component.loads for component in builder.prose):
            check_hidden_by(builder, source.name, name)


def check_hidden_by(builder: ArtifactBuilder, winner: str, hidden: str) -> None:
    """Report a file that is read in place of another, and mentions it without importing it."""
    name = posixpath.basename(hidden)
    if name.encode() in builder.source.read(winner, head=_HEAD) and not _brings_in(builder, winner, hidden):
        message = f"{winner} names {name} but does not import it, so {builder.client} does not load {hidden}."
        builder.weakened(FindingId.INSTRUCTIONS_SHADOWED, Place(winner), message, _shadow_fix(builder, winner, hidden))
