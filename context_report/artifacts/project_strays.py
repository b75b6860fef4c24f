"""Reports the files in a client's own folder of a project that were meant to load, and that no client reads."""

import posixpath
import re

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.manifest import all_manifest_paths, peek_json
from context_report.artifacts.misplaced_parts import skill_files
from context_report.artifacts.project_files import Project
from context_report.artifacts.project_locations import (
    everyones_patterns,
    fits,
    project_patterns,
    report_undiscovered,
)
from context_report.artifacts.servers import SERVER_KEYS
from context_report.artifacts.source import join
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Place

_SPECIMEN = re.compile(r"example|sample|template|schema|backup|\b(bak|old|orig|dist|disabled)\b", re.IGNORECASE)
_MISNAMED_FOLDERS = {"skill": "skill", "agent": "subagent", "subagents": "subagent", "command": "command"}
_SCRIPTS = (".github/workflows", "scripts", "bin")
_TASK_FILES = ("package.json", "Makefile", "justfile", "Justfile", "Taskfile.yml")


def report_strays(builder: ArtifactBuilder) -> None:
    """Report the parts that sit in the client's folder, in a place that it does not read them from."""
    source = builder.source
    for folder in own_folders(builder.profile):
        if any(source.exists(join(folder, path)) for path in all_manifest_paths(builder.profile)):
            continue  # The folder is a plugin too, and those are laid out otherwise.
        for path in [*source.walk(folder, 1), *source.walk(join(folder, "hooks"), 1)]:
            if path.endswith(".json") and not is_specimen(path):
                _check_config(builder, path)
        for name, kind in _MISNAMED_FOLDERS.items():
            _check_folder(builder, kind, join(folder, name))
    _check_instruction_names(builder)


def is_specimen(path: str) -> bool:
    """Return whether a file is named like an example or a backup, which nobody expects a client to read."""
    return _SPECIMEN.search(path) is not None


def own_folders(profile: Profile) -> list[str]:
    """Return the folders in which the client looks first. It may also read those of other clients."""
    firsts = [pattern for kind in ("hook", "skill", "subagent") for pattern in project_patterns(profile, kind)[:1]]
    return sorted({pattern.partition("/")[0] for pattern in firsts if "/" in pattern})


def _check_config(builder: ArtifactBuilder, path: str) -> None:
    profile, data = builder.profile, peek_json(builder.source, path)
    events = data.get("hooks", data)
    if isinstance(events, dict) and any(is_event_name(name, profile) and events[name] for name in events):
        _report(builder, "hook", "hooks", path)
    if any(data.get(key) for key in SERVER_KEYS):
        _report(builder, "mcp-server", "MCP servers", path)


def _check_folder(builder: ArtifactBuilder, kind: str, folder: str) -> None:
    """Report the parts in a folder whose name just misses the right one. Only frontmatter marks a subagent."""
    source = builder.source
    loaded = {source.real(component.place.path) for component in builder.prose}
    for path in skill_files(source, folder) if kind == "skill" else source.walk(folder):
        if not path.endswith(".md") or source.status(path) != "file" or source.real(path) in loaded:
            continue
        is_part = kind != "subagent" or source.read(path, head=3) == b"---"
        if is_part and posixpath.basename(path).lower() != "readme.md":
            _report(builder, kind, f"{kind}s", path)


def _check_instruction_names(builder: ArtifactBuilder) -> None:
    """Report a file that is the client's first instruction file in all but the case of its name."""
    source, wanted = builder.source, builder.profile.instructions.files[0]
    names = source.names(".")
    if wanted in names or any(component.kind == "instructions" and component.loads for component in builder.prose):
        return
    for name in names:
        if name.lower() == wanted.lower():
            message = f"{builder.client} looks for {wanted}, not {name}: the name is case-sensitive on Linux."
            report_undiscovered(builder, "instruction-file", name, message, f"Rename it to {wanted}.")


def _report(builder: ArtifactBuilder, kind: str, what: str, path: str) -> None:
    homes = project_patterns(builder.profile, kind)
    if not homes or fits(path, everyones_patterns(kind, builder.profile)):
        return
    message = f"{builder.client} does not read {what} from {path}."
    usual = next((home for home in homes if _is_alternative(builder, path, home)), None)
    if usual:
        message += f" It looks like an alternative to {usual}, for users to choose."
        fix = f"If they are meant for everyone, move them to {usual}."
        builder.reachability.append(Finding(FindingId.NOT_DISCOVERED, "note", Place(path), message, fix))
    elif path in builder.checked or not _is_handed_over(builder, path):
        report_undiscovered(builder, kind, path, message, f"Move them to {homes[0].removesuffix('/*')}.")


def _is_alternative(builder: ArtifactBuilder, path: str, usual: str) -> bool:
    """Return whether a file is a whole other version of the `usual` one, as `settings-ci.json` may be.

    It is named after that file, and sets several of the same keys.
    """
    if not path.startswith(posixpath.splitext(usual)[0]):
        return False
    shared = peek_json(builder.source, path).keys() & peek_json(builder.source, usual).keys()
    return len(shared - {"$schema", "description", "version"}) > 1


def _is_handed_over(builder: ArtifactBuilder, path: str) -> bool:
    """Return whether a script, a task or a manifest names the file, and so may give it to the client as an option."""
    source = builder.source
    project = Project(source, ".")
    files = [name for name in (*_TASK_FILES, *all_manifest_paths(builder.profile)) if source.status(name) == "file"]
    named = any(path.encode() in source.read(name, head=1 << 18) for name in files)
    return named or any(project.mentions(folder, path) for folder in _SCRIPTS)
