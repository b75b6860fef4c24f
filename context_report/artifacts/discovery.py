"""Finds the skills, commands and subagents in a folder, and reports those that the client would pass over."""

import posixpath

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.source import join
from context_report.artifacts.text_components import is_hidden, read_text_component
from context_report.profiles.profile import Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

SKILL_FILE = "SKILL.md"
_MISNAMED = ("skill.md", "skills.md", "skill.markdown", "skill.txt", "skill.md.txt")


def read_skill(builder: ArtifactBuilder, scope: Scope, folder: str, name: str) -> bool:
    """Read the skill in `folder`. Return False if nothing there was meant as a skill's file."""
    names = builder.source.names(folder)
    if SKILL_FILE in names:
        read_text_component(builder, "skill", scope, join(folder, SKILL_FILE), name)
        return True
    misnamed = next((each for each in names if each.lower() in _MISNAMED), None)
    if misnamed:
        report_misnamed(builder, join(folder, misnamed), name)
    return misnamed is not None


def report_misnamed(builder: ArtifactBuilder, path: str, name: str) -> None:
    """Report a skill whose file at `path` is not named exactly SKILL.md, and record it as dropped."""
    message = (
        f"The file is named {posixpath.basename(path)}; {builder.client} looks only for {SKILL_FILE} "
        "(case-sensitive on Linux), so the skill does not exist."
    )
    builder.rejected(FindingId.SKILL_FILE_NAME, Place(path), message, f"Rename it to {SKILL_FILE}.")
    builder.prose.append(TextComponent("skill", name or builder.name, Place(path), "dropped"))


def read_skills(builder: ArtifactBuilder, scope: Scope, folder: str) -> None:
    """Read a skill's folder, or a folder of skills."""
    source = builder.source
    if source.status(folder) == "outside":
        builder.report_outside(folder)
    if SKILL_FILE in source.names(folder) and scope == "plugin":
        read_skill(builder, scope, folder, "" if folder in (".", "skills") else posixpath.basename(folder))
        return
    pending = [(join(folder, name), 1) for name in source.names(folder)]
    seen = {source.real(folder)}
    while pending:
        path, depth = pending.pop(0)
        status = source.status(path)
        if status == "outside":
            builder.report_outside(path)
        elif status == "missing" and depth == 1:
            builder.read_bytes(path)
        elif status == "folder" and source.real(path) not in seen:
            seen.add(source.real(path))
            is_skill = read_skill(builder, scope, path, posixpath.basename(path))
            if not is_skill and depth < builder.profile.prose["skill", scope].depth:
                pending += [(join(path, name), depth + 1) for name in source.names(path)]


def read_files(builder: ArtifactBuilder, kind: str, place: str) -> None:
    """Read a plugin's command or subagent file, or its folder of them."""
    source, rules = builder.source, builder.profile.prose[kind, "plugin"]
    paths = list(source.files_at(place, rules.depth))
    skill_folders = tuple(posixpath.dirname(path) + "/" for path in paths if path.endswith(f"/{SKILL_FILE}"))
    first_component, first_finding = len(builder.prose), len(builder.reachability)
    for path in paths:
        relative = posixpath.basename(path) if path == place else path.removeprefix(f"{place}/")
        _read_file(builder, kind, path, relative, in_skill_folder=path.startswith(skill_folders))
    if rules.invalid_utf8_drops_all:
        _drop_all_if_undecodable(builder, kind, first_component, first_finding)


def _read_file(builder: ArtifactBuilder, kind: str, path: str, relative: str, *, in_skill_folder: bool) -> None:
    """Read one file among a plugin's commands or subagents. `relative` is its path within their folder."""
    rules = builder.profile.prose[kind, "plugin"]
    *folders, name = relative.split("/")
    suffix = next((suffix for suffix in rules.suffixes if name.endswith(suffix)), None)
    if name == SKILL_FILE and folders and kind == "command":
        read_text_component(builder, kind, "plugin", path, folders[-1], tuple(folders[:-1]))
    elif _is_documentation(name) and (kind == "subagent" or rules.needs_frontmatter):
        message = f"{path} is in a folder of {kind}s, so {builder.client} tries to load it as one."
        builder.noted(FindingId.STRAY_README, Place(path), message, "Move it out of that folder.")
    elif suffix and not (kind == "command" and in_skill_folder):
        read_text_component(builder, kind, "plugin", path, name.removesuffix(suffix), tuple(folders))
    elif builder.source.status(path) == "outside":
        builder.report_outside(path)


def _drop_all_if_undecodable(builder: ArtifactBuilder, kind: str, first_component: int, first_finding: int) -> None:
    """Drop the components from `first_component` on, if a finding from `first_finding` on says one is not UTF-8."""
    findings, components = builder.reachability[first_finding:], builder.prose[first_component:]
    undecodable = [finding.place for finding in findings if finding.id == FindingId.BAD_ENCODING]
    if undecodable and any(component.loads for component in components):
        builder.prose[first_component:] = [component.unloaded("dropped") for component in components]
        message = f"Because {undecodable[0].path} is not UTF-8, {builder.client} skips every other {kind} too."
        builder.unreached(FindingId.BAD_ENCODING, undecodable[0], message, "Save it as UTF-8.")


def _is_documentation(name: str) -> bool:
    return name.lower() == "readme.md" or (name.startswith("_") and name.endswith(".md"))


def _namespace(builder: ArtifactBuilder, component: TextComponent) -> str:
    """Return the kind within which a name must be unique. Commands that the model is told of count as skills."""
    listed = [rules.listing for (kind, _), rules in builder.profile.prose.items() if kind == component.kind]
    return component.kind if component.kind == "subagent" or not any(listed) else "skill"


def resolve_duplicates(builder: ArtifactBuilder) -> None:
    """Mark as shadowed each component that the client would call by the same name as an earlier one."""
    first: dict[tuple[str, str], TextComponent] = {}
    for index, component in enumerate(builder.prose):
        if not (component.loads and component.listed_as):
            continue
        key = (_namespace(builder, component), component.listed_as)
        winner = first.setdefault(key, component)
        if winner is component:
            continue
        if _is_listed_instead(builder, winner, component):
            first[key] = component
            _report_split_name(builder, winner, component)
            continue
        builder.prose[index] = component.unloaded("shadowed")
        if builder.source.real(winner.place.path) != builder.source.real(component.place.path):
            message = (
                f"This {component.kind} and the {winner.kind} in {winner.place.path} share the name "
                f"{component.listed_as}, so the model is offered only one of them."
            )
            report = builder.unreached
            if (component.always, component.on_demand) == (winner.always, winner.on_demand):
                report, message = builder.noted, f"{message} They hold the same text."
            elif _work_together(winner, component):
                report, message = builder.weakened, f"{message} One of them leads to the other's file."
            report(FindingId.NAME_SHADOWED, component.place, message, "Rename one of them.")


def _is_listed_instead(builder: ArtifactBuilder, earlier: TextComponent, later: TextComponent) -> bool:
    """Return whether the client lists a skill although a command, which it does not list, has the same name."""
    rules = builder.profile.prose.get((earlier.kind, "plugin" if builder.is_plugin else "project"))
    leaves_name = rules is not None and rules.unlisted_leaves_name and earlier.status == "unlisted"
    return leaves_name and later.kind == "skill" and bool(later.always)


def _report_split_name(builder: ArtifactBuilder, command: TextComponent, skill: TextComponent) -> None:
    """Report a listed skill and an unlisted command of one name, by whose text the model gets when it calls that."""
    rules = builder.profile.prose[command.kind, "plugin" if builder.is_plugin else "project"]
    message = f"This skill and the {command.kind} in {command.place.path} share the name {skill.listed_as}."
    if is_hidden(rules, builder.frontmatter[command.place.path]):
        report, message = builder.noted, f"{message} The model gets the skill, and a user who types it the command."
    elif command.on_demand.strip() == skill.on_demand.strip():
        report, message = builder.noted, f"{message} They hold the same text."
    else:
        report = builder.unreached
        message = f"{message} The model is offered the skill, but gets the command's text when it invokes it."
        if _work_together(command, skill):
            report, message = builder.weakened, f"{message} That text leads to the skill's file."
    report(FindingId.NAME_SHADOWED, skill.place, message, "Rename one of them.")


def _work_together(winner: TextComponent, shadowed: TextComponent) -> bool:
    """Return whether the listed part sends the model to the other's file, or is a workflow that the other starts."""
    starts_workflow = winner.kind == "workflow" and winner.place.path in shadowed.on_demand
    return starts_workflow or shadowed.place.path in winner.on_demand
