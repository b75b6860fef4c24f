"""A skill, command or subagent that is the whole subject, or a folder or project that holds some."""

import posixpath

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.discovery import (
    SKILL_FILE,
    read_skill,
    read_skills,
    report_misnamed,
    resolve_duplicates,
)
from context_report.artifacts.misplaced_parts import skill_files
from context_report.artifacts.project_locations import (
    client_folders,
    everyones_patterns,
    install_in_project,
    is_looked_for,
    report_undiscovered,
)
from context_report.artifacts.source import join
from context_report.artifacts.text_components import read_prose
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place


def read_lone_skill(reader: ArtifactBuilder) -> None:
    source, rules = reader.source, reader.profile.prose["skill", "project"]
    above = [source.folder_name, *(source.location or "").split("/")[:-1]]
    if not source.is_folder and source.name != SKILL_FILE and "commands" in above:
        _read_files(reader, "command", [source.name])
        return
    reader.name = source.folder_name
    install_in_project(reader, f"{rules.folders[0]}/{reader.name}")
    if source.is_folder and source.name == "skills" and not source.exists(SKILL_FILE) and _read_folders(reader, ["."]):
        return
    main = SKILL_FILE if source.is_folder else source.name
    if not is_looked_for(reader, "skill", source.location, main) or _is_too_deep(reader):
        return
    if main != SKILL_FILE:
        report_misnamed(reader, main, reader.name)
    elif not read_skill(reader, "project", ".", reader.name) and not _read_project_skills(reader):
        deeper = [path for path in source.walk(".", 3) if path.endswith(f"/{SKILL_FILE}")]
        hint = f" There is one in {posixpath.dirname(deeper[0])}, nested too deep." if deeper else ""
        message = f"The folder holds no {SKILL_FILE}, so {reader.client} finds no skill.{hint}"
        fix = f"Put {SKILL_FILE} directly in the skill's folder."
        reader.rejected(FindingId.SKILL_FILE_NAME, Place(SKILL_FILE), message, fix)


def _is_too_deep(reader: ArtifactBuilder) -> bool:
    rules = reader.profile.prose["skill", "project"]
    home = (reader.source.location or "").removesuffix(f"/{SKILL_FILE}")
    for folder in rules.folders:
        if home.startswith(f"{folder}/") and home.count("/") - folder.count("/") > rules.depth:
            _report_unseen_skill(reader, SKILL_FILE, folder)
            return True
    return False


def _report_unseen_skill(reader: ArtifactBuilder, path: str, folder: str) -> None:
    cause = "nested too deep" if posixpath.basename(path) == SKILL_FILE else f"not named {SKILL_FILE} in its own folder"
    message = f"{reader.client} does not find this skill in {folder}: it is {cause}."
    report_undiscovered(reader, "skill", path, message, f"Lay it out as {folder}/NAME/{SKILL_FILE}.")


def _read_project_skills(reader: ArtifactBuilder) -> bool:
    """Read the subject as a project that holds folders of skills. False if it is none."""
    source = reader.source
    for folders in (reader.profile.prose["skill", "project"].folders, ["skills"]):
        if _read_folders(reader, [folder for folder in folders if source.exists(folder)]):
            return True
    for folder in (join(top, name) for top in client_folders() for name in ("skills", "skill")):
        for path in skill_files(source, folder):
            is_looked_for(reader, "skill", f"{folder}/{posixpath.basename(posixpath.dirname(path))}", path)
    return bool(reader.prose)


def _read_folders(reader: ArtifactBuilder, folders: list[str]) -> bool:
    """Read folders of skills. False if nothing in them was meant as a skill."""
    source, usual = reader.source, reader.profile.prose["skill", "project"].folders[0]
    for folder in folders:
        read_skills(reader, "project", folder)
    seen = {source.real(prose.place.path) for prose in reader.prose}
    for folder in folders:
        for path in (path for path in skill_files(source, folder) if source.real(path) not in seen):
            _report_unseen_skill(reader, path, usual if folder == "." else folder)
    resolve_duplicates(reader)
    if found := bool(reader.prose or reader.gaps):
        install_in_project(reader, usual if folders == ["."] else ".")
    return found


def read_lone_subagent(reader: ArtifactBuilder) -> None:
    source, rules = reader.source, reader.profile.prose["subagent", "project"]
    if not source.is_folder:
        _read_files(reader, "subagent", [source.name])
        return
    others = [pattern.removesuffix("/*") for pattern in everyones_patterns("subagent")]
    astray = [join(top, name) for top in client_folders() for name in ("agent", "subagents")]
    for folders in (rules.folders, ["agents"], [*dict.fromkeys(others), *astray], ["."]):
        paths = [path for folder in folders for path in source.walk(folder) if path.endswith((".md", ".toml"))]
        if paths := [path for path in paths if posixpath.basename(path).lower() != "readme.md"]:
            _read_files(reader, "subagent", paths)
            return
    source.refuse("holds no subagent file")


def _read_files(reader: ArtifactBuilder, kind: str, paths: list[str]) -> None:
    source, rules = reader.source, reader.profile.prose.get((kind, "project"))
    install_in_project(reader, rules.folders[0] if rules and not paths[0].startswith(".") else ".")
    for path in paths:
        location = join(source.location or ".", path) if source.is_folder else source.location
        if not is_looked_for(reader, kind, location, path):
            continue
        inside = [each for each in (rules.folders if rules else ()) if (location or "").startswith(f"{each}/")]
        folders = tuple((location or "").removeprefix(f"{inside[0]}/").split("/")[:-1]) if inside else ()
        suffix = next((suffix for suffix in rules.suffixes if path.endswith(suffix)), None) if rules else None
        if rules and len(folders) >= rules.depth:
            message = f"{reader.client} does not look for a {kind} in subfolders of {inside[0]}."
            report_undiscovered(reader, kind, path, message, f"Move it up into {inside[0]}.")
        elif suffix:
            read_prose(reader, kind, "project", path, posixpath.basename(path).removesuffix(suffix), folders)
        else:
            forms = f"only from {' and '.join(rules.suffixes)} files" if rules else "from no file"
            message = f"{reader.client} reads a project's {kind}s {forms}."
            report_undiscovered(reader, kind, path, message, "Write it in that client's format.")
    resolve_duplicates(reader)
