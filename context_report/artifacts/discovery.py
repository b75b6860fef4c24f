"""Finding skills, commands and subagents in folders, and those that the client would walk past."""

import posixpath
from dataclasses import replace

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.source import join
from context_report.artifacts.text_components import read_prose
from context_report.profiles.profile import Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

SKILL_FILE = "SKILL.md"
_MISNAMED = ("skill.md", "skills.md", "skill.markdown", "skill.txt", "skill.md.txt")


def read_skill(reader: ArtifactBuilder, scope: Scope, folder: str, name: str) -> bool:
    """Read the skill in `folder`. False if the folder does not try to be one."""
    names = reader.source.names(folder)
    if SKILL_FILE in names:
        read_prose(reader, "skill", scope, join(folder, SKILL_FILE), name)
        return True
    misnamed = next((each for each in names if each.lower() in _MISNAMED), None)
    if misnamed:
        report_misnamed(reader, join(folder, misnamed), name)
    return misnamed is not None


def report_misnamed(reader: ArtifactBuilder, path: str, name: str) -> None:
    message = (
        f"The file is named {posixpath.basename(path)}; {reader.client} looks only for {SKILL_FILE} "
        "(case-sensitive on Linux), so the skill does not exist."
    )
    reader.rejected(FindingId.SKILL_FILE_NAME, Place(path), message, f"Rename it to {SKILL_FILE}.")
    reader.prose.append(TextComponent("skill", name or reader.name, Place(path), "dropped"))


def read_skills(reader: ArtifactBuilder, scope: Scope, folder: str) -> None:
    """Read a skill's folder, or a folder of skills."""
    source = reader.source
    if source.status(folder) == "outside":
        reader.outside(folder)
    if SKILL_FILE in source.names(folder) and scope == "plugin":
        read_skill(reader, scope, folder, "" if folder in (".", "skills") else posixpath.basename(folder))
        return
    pending = [(join(folder, name), 1) for name in source.names(folder)]
    seen = {source.real(folder)}
    while pending:
        path, depth = pending.pop(0)
        status = source.status(path)
        if status == "outside":
            reader.outside(path)
        elif status == "missing" and depth == 1:
            reader.data(path)
        elif status == "folder" and source.real(path) not in seen:
            seen.add(source.real(path))
            if not read_skill(reader, scope, path, posixpath.basename(path)):
                deeper = depth < reader.profile.prose["skill", scope].depth
                children = (join(path, name) for name in source.names(path)) if deeper else ()
                pending += [(child, depth + 1) for child in children]


def read_files(reader: ArtifactBuilder, kind: str, place: str) -> None:
    """Read a plugin's command or subagent file, or its folder of them."""
    source, rules = reader.source, reader.profile.prose[kind, "plugin"]
    paths = list(source.walk(place, rules.depth)) if source.status(place) == "folder" else [place]
    skill_folders = [posixpath.dirname(path) + "/" for path in paths if path.endswith(f"/{SKILL_FILE}")]
    before = len(reader.prose), len(reader.reachability)
    for path in paths:
        *folders, name = path.removeprefix(f"{place}/").split("/") if path != place else [posixpath.basename(path)]
        suffix = next((suffix for suffix in rules.suffixes if name.endswith(suffix)), None)
        if name == SKILL_FILE and folders and kind == "command":
            read_prose(reader, kind, "plugin", path, folders[-1], tuple(folders[:-1]))
        elif _is_documentation(name) and (kind == "subagent" or rules.needs_frontmatter):
            message = f"{path} is in a folder of {kind}s, so {reader.client} tries to load it as one."
            reader.noted(FindingId.STRAY_README, Place(path), message, "Move it out of that folder.")
        elif suffix and not (kind == "command" and path.startswith(tuple(skill_folders))):
            read_prose(reader, kind, "plugin", path, name.removesuffix(suffix), tuple(folders))
        elif source.status(path) == "outside":
            reader.outside(path)
    undecodable = [
        finding.place for finding in reader.reachability[before[1] :] if finding.id == FindingId.BAD_ENCODING
    ]
    if rules.invalid_utf8_drops_all and undecodable and any(prose.loads for prose in reader.prose[before[0] :]):
        lost = reader.prose[before[0] :]
        reader.prose[before[0] :] = [replace(prose, status="dropped", always="", on_demand="") for prose in lost]
        message = f"Because {undecodable[0].path} is not UTF-8, {reader.client} skips every other {kind} too."
        reader.unreached(FindingId.BAD_ENCODING, undecodable[0], message, "Save it as UTF-8.")


def _is_documentation(name: str) -> bool:
    return name.lower() == "readme.md" or (name.startswith("_") and name.endswith(".md"))


def resolve_duplicates(reader: ArtifactBuilder) -> None:
    """Of two parts that the client would call by one name, it keeps the first."""
    first: dict[tuple[bool, str], TextComponent] = {}
    for index, prose in enumerate(reader.prose):
        if not (prose.loads and prose.listed_as):
            continue
        winner = first.setdefault((prose.kind == "subagent", prose.listed_as), prose)
        if winner is prose:
            continue
        reader.prose[index] = replace(prose, status="shadowed", always="", on_demand="")
        if reader.source.real(winner.place.path) != reader.source.real(prose.place.path):
            message = (
                f"This {prose.kind} and the {winner.kind} in {winner.place.path} share the name "
                f"{prose.listed_as}, so the model is offered only one of them."
            )
            reader.unreached(FindingId.NAME_SHADOWED, prose.place, message, "Rename one of them.")
