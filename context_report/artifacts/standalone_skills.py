"""Reads a skill, command or subagent that is the whole subject, or those in a folder or project."""

import posixpath
from collections.abc import Sequence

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
    check_location,
    client_folders,
    everyones_patterns,
    folder_names,
    install_in_project,
    report_undiscovered,
)
from context_report.artifacts.source import Source, join
from context_report.artifacts.text_components import read_text_component
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place


def read_standalone_skill(builder: ArtifactBuilder) -> None:
    """Read the subject as a skill, a folder of skills, a project that has skills, or a command's file."""
    source, rules = builder.source, builder.profile.prose["skill", "project"]
    if _is_command_file(source, builder.profile):
        _read_files(builder, "command", [source.name])
        return
    builder.name = source.folder_name
    install_in_project(builder, f"{rules.folders[0]}/{builder.name}")
    is_skills_folder = source.is_folder and source.name == "skills" and not source.exists(SKILL_FILE)
    if is_skills_folder and _read_folders(builder, ["."]):
        return
    main = SKILL_FILE if source.is_folder else source.name
    if not check_location(builder, "skill", source.location, main) or _report_if_too_deep(builder):
        return
    if main != SKILL_FILE:
        report_misnamed(builder, main, builder.name)
    elif not read_skill(builder, "project", ".", builder.name) and not _read_project_skills(builder):
        _report_no_skill_file(builder)


def read_project_parts(builder: ArtifactBuilder) -> None:
    """Read the skills, commands and subagents in the folders of a project where the client looks for them."""
    source, prose = builder.source, builder.profile.prose
    _read_skill_folders(builder, [folder for folder in prose["skill", "project"].folders if source.exists(folder)])
    for kind in ("command", "subagent"):
        rules = prose.get((kind, "project"))
        for folder in rules.folders if rules else ():
            for path in source.walk(folder):
                if path.endswith((".md", ".toml")) and posixpath.basename(path).lower() != "readme.md":
                    _read_file(builder, kind, path, path)
    resolve_duplicates(builder)


def _is_command_file(source: Source, profile: Profile) -> bool:
    folders_above = [source.folder_name, *(source.location or "").split("/")[:-1]]
    is_among_commands = not folder_names("command", profile).isdisjoint(folders_above)
    return not source.is_folder and source.name != SKILL_FILE and is_among_commands


def _report_no_skill_file(builder: ArtifactBuilder) -> None:
    deeper = [path for path in builder.source.walk(".", 3) if path.endswith(f"/{SKILL_FILE}")]
    hint = f" There is one in {posixpath.dirname(deeper[0])}, nested too deep." if deeper else ""
    message = f"The folder holds no {SKILL_FILE}, so {builder.client} finds no skill.{hint}"
    fix = f"Put {SKILL_FILE} directly in the skill's folder."
    builder.rejected(FindingId.SKILL_FILE_NAME, Place(SKILL_FILE), message, fix)


def _report_if_too_deep(builder: ArtifactBuilder) -> bool:
    """Return whether the skill sits deeper in a folder of skills than the client looks, and report it if so."""
    rules = builder.profile.prose["skill", "project"]
    home = (builder.source.location or "").removesuffix(f"/{SKILL_FILE}")
    for folder in rules.folders:
        if home.startswith(f"{folder}/") and home.count("/") - folder.count("/") > rules.depth:
            _report_unseen_skill(builder, SKILL_FILE, folder)
            return True
    return False


def _report_unseen_skill(builder: ArtifactBuilder, path: str, folder: str) -> None:
    cause = "nested too deep" if posixpath.basename(path) == SKILL_FILE else f"not named {SKILL_FILE} in its own folder"
    message = f"{builder.client} does not find this skill in {folder}: it is {cause}."
    report_undiscovered(builder, "skill", path, message, f"Lay it out as {folder}/NAME/{SKILL_FILE}.")


def _read_project_skills(builder: ArtifactBuilder) -> bool:
    """Read the subject as a project that holds folders of skills. Return False if it holds none."""
    source = builder.source
    for folders in (builder.profile.prose["skill", "project"].folders, ["skills"]):
        if _read_folders(builder, [folder for folder in folders if source.exists(folder)]):
            return True
    for folder in _in_client_folders(builder, ("skills", "skill")):
        for path in skill_files(source, folder):
            check_location(builder, "skill", f"{folder}/{posixpath.basename(posixpath.dirname(path))}", path)
    return bool(builder.prose)


def _read_folders(builder: ArtifactBuilder, folders: list[str]) -> bool:
    """Read folders of skills. Return False if nothing in them was meant as a skill."""
    _read_skill_folders(builder, folders)
    resolve_duplicates(builder)
    found = bool(builder.prose or builder.gaps)
    if found:
        usual = builder.profile.prose["skill", "project"].folders[0]
        install_in_project(builder, usual if folders == ["."] else ".")
    return found


def _read_skill_folders(builder: ArtifactBuilder, folders: list[str]) -> None:
    source, usual = builder.source, builder.profile.prose["skill", "project"].folders[0]
    for folder in folders:
        read_skills(builder, "project", folder)
    seen = {source.real(component.place.path) for component in builder.prose}
    for folder in folders:
        for path in skill_files(source, folder):
            if source.real(path) not in seen:
                _report_unseen_skill(builder, path, usual if folder == "." else folder)


def _in_client_folders(builder: ArtifactBuilder, names: Sequence[str]) -> list[str]:
    """Return the path that each of `names` would have in each client's folder."""
    return [join(folder, name) for folder in client_folders(builder.profile) for name in names]


def read_standalone_subagent(builder: ArtifactBuilder) -> None:
    """Read the subject as a subagent's file, or read the subagents in the first likely folders that have any."""
    source, rules = builder.source, builder.profile.prose["subagent", "project"]
    if not source.is_folder:
        _read_files(builder, "subagent", [source.name])
        return
    known = [pattern.removesuffix("/*") for pattern in everyones_patterns("subagent", builder.profile)]
    misnamed = _in_client_folders(builder, ("agent", "subagents"))
    for folders in (rules.folders, ["agents"], [*known, *misnamed], ["."]):
        paths = []
        for folder in folders:
            paths += [path for path in source.walk(folder) if path.endswith((".md", ".toml"))]
        paths = [path for path in paths if posixpath.basename(path).lower() != "readme.md"]
        if paths:
            _read_files(builder, "subagent", paths)
            return
    source.refuse("holds no subagent file")


def _read_files(builder: ArtifactBuilder, kind: str, paths: list[str]) -> None:
    """Read the files of a project's commands or subagents."""
    rules = builder.profile.prose.get((kind, "project"))
    install_in_project(builder, rules.folders[0] if rules and not paths[0].startswith(".") else ".")
    for path in paths:
        if check_location(builder, kind, builder.source.location_of(path), path):
            _read_file(builder, kind, path, builder.source.location_of(path) or "")
    resolve_duplicates(builder)


def _read_file(builder: ArtifactBuilder, kind: str, path: str, location: str) -> None:
    rules = builder.profile.prose.get((kind, "project"))
    format_fix = "Write it in that client's format."
    if rules is None:
        message = f"{builder.client} reads a project's {kind}s from no file."
        report_undiscovered(builder, kind, path, message, format_fix)
        return
    home = next((folder for folder in rules.folders if location.startswith(f"{folder}/")), None)
    subfolders = tuple(location.removeprefix(f"{home}/").split("/")[:-1]) if home else ()
    suffix = next((suffix for suffix in rules.suffixes if path.endswith(suffix)), None)
    if len(subfolders) >= rules.depth:
        message = f"{builder.client} does not look for a {kind} in subfolders of {home}."
        report_undiscovered(builder, kind, path, message, f"Move it up into {home}.")
    elif suffix:
        read_text_component(builder, kind, "project", path, posixpath.basename(path).removesuffix(suffix), subfolders)
    else:
        message = f"{builder.client} reads a project's {kind}s only from {' and '.join(rules.suffixes)} files."
        report_undiscovered(builder, kind, path, message, format_fix)
