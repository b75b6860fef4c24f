"""Reads a project's instruction files: those at its top, its rules, and those that apply to one folder."""

import posixpath
from pathlib import PurePosixPath

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import TextComponent
from context_report.artifacts.instructions import read_instructions
from context_report.artifacts.project_locations import files_matching
from context_report.artifacts.source import join
from context_report.artifacts.standalone_instructions import check_hidden_by, report_if_shadowed
from context_report.statement.findings import Place


def read_project_instructions(builder: ArtifactBuilder) -> None:
    """Read each file once, however many links and imports lead to it."""
    patterns = builder.profile.instructions.files
    for pattern in patterns:
        for path in files_matching(builder.source, [pattern]):
            _read_file(builder, path, is_rule="*" in pattern)
    for path in _nested_files(builder):
        _read_file(builder, path, nested=True)


def _nested_files(builder: ArtifactBuilder) -> list[str]:
    """Return the instruction files in subfolders, but for hidden folders and installed packages."""
    names = builder.profile.instructions.files
    found = []
    for entry in builder.source.tree.entries:
        *folders, name = entry.path.split("/")
        if folders and name in names and not any(each.startswith(".") or each == "node_modules" for each in folders):
            found.append(entry.path)
    return sorted(found, key=lambda path: (posixpath.dirname(path), names.index(posixpath.basename(path))))


def _read_file(builder: ArtifactBuilder, path: str, *, is_rule: bool = False, nested: bool = False) -> None:
    source, rules = builder.source, builder.profile.instructions
    if any(each.loads and source.real(each.place.path) == source.real(path) for each in builder.prose):
        return
    folder, name = posixpath.split(path) if nested else ("", path)
    folders = [folder, *map(str, PurePosixPath(folder).parents)] if rules.fallbacks_apply_below else [folder]
    rivals = [join(each, rival) for each in folders for rival in rules.fallbacks.get(name, ())]
    winner = next(filter(source.size, rivals), None)
    if winner is None:
        read_instructions(builder, path, is_rule=is_rule, nested=nested)
    else:
        _pass_over(builder, path, winner)


def _pass_over(builder: ArtifactBuilder, path: str, winner: str) -> None:
    """Record a file in whose place the client reads `winner`. Other clients read it, so that is seldom a fault."""
    if ".local." in winner and "/" not in path and report_if_shadowed(builder, path):
        return
    builder.prose.append(TextComponent("instructions", path, Place(path), "other-client"))
    if posixpath.dirname(path) in ("", posixpath.dirname(winner)):
        check_hidden_by(builder, winner, path)
