"""An instruction file that is the whole subject, or a folder or project that holds some."""

import posixpath
import re
from fnmatch import fnmatchcase

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.instructions import read_instructions
from context_report.artifacts.project_locations import everyones_patterns, fits, is_looked_for
from context_report.artifacts.source import join
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_NEAR_MISSES = ("agent.md", "claude.markdown", "agents.markdown", "copilot-instruction.md", "copilot_instructions.md")
_HEAD = 1 << 20


def read_lone_instructions(reader: ArtifactBuilder) -> None:
    source = reader.source
    for path in _files_in_folder(reader) if source.is_folder else [source.name]:
        _read_file(reader, path)
    if not source.is_folder:
        _check_hidden_by_subject(reader)


def _exact_names() -> set[str]:
    return {posixpath.basename(pattern) for pattern in everyones_patterns("instruction-file") if "*" not in pattern}


def _files_in_folder(reader: ArtifactBuilder) -> list[str]:
    """The client's own files and those astray in its rule folders; else what was meant for some client."""
    source, own = reader.source, reader.profile.instructions.files
    paths = [path for path in source.walk(".", 6) if path.endswith((".md", ".mdc", ".markdown", "rules"))]
    found = [path for pattern in own for path in paths if fits(path, [pattern])]
    found += [path for path in paths if posixpath.basename(path) in own and not path.startswith(".")]
    rule_folders = tuple(pattern.partition("**")[0] for pattern in own if "**" in pattern)
    found += [path for path in paths if path.startswith(rule_folders) and not _is_readme(path)]
    spellings = {*_NEAR_MISSES, *map(str.lower, _exact_names())}
    named = [path for path in paths if posixpath.basename(path).lower() in spellings and path.count("/") <= 1]
    named += [path for path in paths if fits(path, everyones_patterns("instruction-file"))]
    loose = [path for path in paths if "/" not in path]
    found = found or named or [path for path in loose if not _is_readme(path)] or loose
    if not found:
        source.refuse("holds no instruction file")
    return list(dict.fromkeys(found))


def _is_readme(path: str) -> bool:
    return posixpath.basename(path).lower() == "readme.md"


def _read_file(reader: ArtifactBuilder, path: str) -> None:
    source, own, name = reader.source, reader.profile.instructions.files, posixpath.basename(path)
    if any(source.real(prose.place.path) == source.real(path) for prose in reader.prose if prose.loads):
        return
    location = join(source.location or ".", path) if source.is_folder else source.location
    if meant := _meant_name(reader, path, location):
        message = f"{reader.client} looks for {meant}, not {name}: the name is exact and case-sensitive."
        reader.rejected(FindingId.INSTRUCTIONS_NAME, Place(path), message, f"Rename it to {meant}.")
        reader.prose.append(TextComponent("instructions", path, Place(path), "dropped"))
        return
    everyones = everyones_patterns("instruction-file")
    in_client_folder = bool(location and location.startswith(".") and "/" in location) and name in _exact_names()
    if not (location and (fits(location, everyones) or in_client_folder)):
        # With no place in a project to go by, assume the one that its name calls for.
        telling = [each for each in (*own, *everyones) if not each.endswith("/*.md")]
        fitting = (each for each in telling if fnmatchcase(name, posixpath.basename(each)))
        location = next((join(posixpath.dirname(each).removesuffix("/**"), name) for each in fitting), None)
    if location is None:
        message = f"{reader.client} finds no file by the name {name}; it is measured as if it were installed."
        reader.noted(
            FindingId.INSTRUCTIONS_NAME, Place(path), message, f"Install it as {own[0]}, or import it from there."
        )
    if (_is_served(reader, path) or is_looked_for(reader, "instruction-file", location, path)) and not _is_outranked(
        reader, path
    ):
        nested = "/" in path and name in own and not fits(path, own)
        read_instructions(reader, path, is_rule=name not in _exact_names(), nested=nested)


def _meant_name(reader: ArtifactBuilder, path: str, location: str | None) -> str | None:
    """The name that the client would have taken, for a file whose own name just misses it."""
    source, rules, name = reader.source, reader.profile.instructions, posixpath.basename(path)
    if name in _exact_names():
        return None
    patterns = [pattern.partition("**/") for pattern in rules.files if "**/" in pattern]
    if any((location or "").startswith(folder) and fnmatchcase(name, form) for folder, _, form in patterns):
        return None
    if name.lower() in (*_NEAR_MISSES, *map(str.lower, _exact_names())):
        return posixpath.basename(
            next((each for each in rules.files if _initials(each) == _initials(name)), rules.files[0])
        )
    head = source.read(path, head=2000).decode("utf-8-sig", "replace") if source.status(path) == "file" else ""
    keys = "|".join(filter(None, (*rules.scope_keys[:1], rules.always_key)))
    is_rule = keys and head.startswith("---") and re.search(rf"^({keys}):", head.partition("\n---")[0], re.MULTILINE)
    for folder, _, form in patterns[:1]:
        if (is_rule or (location or "").startswith(folder)) and not fnmatchcase(name, form):
            return form.replace("*", name.partition(".")[0])
    return None


def _initials(path: str) -> str:
    return posixpath.basename(path).lower()[:5]


def _is_served(reader: ArtifactBuilder, path: str) -> bool:
    """Whether a file that the client does look for is a link to `path`."""
    source = reader.source
    names = [name for name in reader.profile.instructions.files if "/" not in name and name != path]
    return any(source.real(name) == source.real(path) for name in names)


def _brings_in(reader: ArtifactBuilder, winner: str, name: str) -> bool:
    """Whether the file `winner` is, copies or imports the file `name`."""
    source = reader.source
    trial = ArtifactBuilder(source, reader.profile, reader.name)
    read_instructions(trial, winner)
    if any(source.real(prose.place.path) == source.real(name) for prose in trial.prose):
        return True
    return source.status(name) == "file" and source.read(name, head=_HEAD).strip() in source.read(winner, head=_HEAD)


def _shadow_fix(reader: ArtifactBuilder, winner: str, name: str) -> str:
    if not reader.profile.instructions.import_hops:
        return f"Merge them, or remove {winner}."
    return f"Add a line `@{'../' * winner.count('/')}{name}` to {winner}, outside any code block."


def _is_outranked(reader: ArtifactBuilder, name: str) -> bool:
    """True, with a finding, if the client passes over `name` for a file beside it."""
    rivals = [rival for rival in reader.profile.instructions.fallbacks.get(name, ()) if reader.source.size(rival)]
    if not rivals or any(_brings_in(reader, rival, name) for rival in rivals):
        return False
    message = f"{rivals[0]} sits beside {name} and does not import it, so {reader.client} reads only {rivals[0]}."
    reader.unreached(FindingId.INSTRUCTIONS_SHADOWED, Place(name), message, _shadow_fix(reader, rivals[0], name))
    reader.prose.append(TextComponent("instructions", name, Place(name), "shadowed"))
    return True


def _check_hidden_by_subject(reader: ArtifactBuilder) -> None:
    """A subject that only speaks of the file which it outranks keeps that file from the model."""
    source = reader.source
    for name, rivals in reader.profile.instructions.fallbacks.items():
        if source.name not in rivals or not (source.size(name) and any(prose.loads for prose in reader.prose)):
            continue
        if name.encode() in source.read(source.name, head=_HEAD) and not _brings_in(reader, source.name, name):
            message = f"{source.name} names {name} but does not import it, so {reader.client} does not load {name}."
            reader.weakened(
                FindingId.INSTRUCTIONS_SHADOWED, Place(source.name), message, _shadow_fix(reader, source.name, name)
            )
