"""Checks the `@path` imports of a command or skill, which the client resolves against the user's project."""

import posixpath
import re

from context_report._util.text import short
from context_report.artifacts import markdown
from context_report.artifacts.builder import MAX_ENTRIES, ArtifactBuilder
from context_report.artifacts.cited_files import FILE, NOT_MEANT
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.project_files import project_around
from context_report.artifacts.source import join
from context_report.profiles.profile import Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_IMPORT = re.compile(rf"(?P<root>\$\{{CLAUDE_PLUGIN_ROOT\}}/)?(?P<path>(?:\.\.?/)*{FILE})")
_POSSIBLE_IMPORT = re.compile(f"@{_IMPORT.pattern}")
_TEXT_SUFFIXES = (".md", ".mdx", ".txt")


def check_imports(builder: ArtifactBuilder, path: str, scope: Scope, matter: Frontmatter) -> None:
    """Report each import of the file at `path` that brings in nothing."""
    if not _POSSIBLE_IMPORT.search(matter.body):
        return  # Parsing the Markdown costs far more than this search.
    lines = matter.body.split("\n")
    for written, line in list(markdown.imports(matter.body).items())[:MAX_ENTRIES]:
        match = _IMPORT.fullmatch(written)
        if not match or NOT_MEANT.search("".join(lines[line - 1 : line])):
            continue
        if scope == "plugin":
            cause = _fault_in_plugin(builder, path, match["path"], from_root=bool(match["root"]))
            fix = "Ship the file, and write the import as @${CLAUDE_PLUGIN_ROOT}/PATH."
        else:
            cause = None if match["root"] else _fault_in_project(builder, path, match["path"])
            fix = "Write the path from the project's root, or put it in backticks if it is no import."
        if cause:
            message = f"The import @{short(written)} {cause}, so the model gets the name and not the text."
            builder.weakened(FindingId.IMPORT_MISSING, Place(path, line + matter.body_line - 1), message, fix)


def _fault_in_plugin(builder: ArtifactBuilder, path: str, target: str, *, from_root: bool) -> str | None:
    source = builder.source
    if from_root:
        return None if source.exists(join(target)) else "does not exist"
    # A file such as README.md or src/index.ts may well be the user's, even if the plugin has one too.
    beside = source.status(join(posixpath.dirname(path), target)) == "file" and "/" in path
    at_root = source.status(join(target)) == "file" and "/" in target and target.endswith(_TEXT_SUFFIXES)
    if (beside and posixpath.basename(target) != "README.md") or at_root:
        return "is looked for in the user's project, and not in the plugin"
    return None


def _fault_in_project(builder: ArtifactBuilder, path: str, target: str) -> str | None:
    project = project_around(builder.source)
    if project is None or project.has(target):
        return None
    if builder.source.status(join(posixpath.dirname(path), target)) == "file":
        return "is looked for from the project's root, and not from this file"
    top, nested, _ = target.partition("/")
    meant_as_file = target.endswith(_TEXT_SUFFIXES) or (nested and project.has(top))
    return "does not exist in the project" if meant_as_file else None
