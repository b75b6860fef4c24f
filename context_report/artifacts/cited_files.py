"""Checks that the files which a skill sends the model to exist.

Only links and plain orders such as "see FILE" count, because skills also cite paths as examples.
"""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from context_report._util.text import short
from context_report.artifacts import markdown
from context_report.artifacts.builder import MAX_ENTRIES, ArtifactBuilder
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.source import join
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_FILE = r"\w[\w./-]{0,200}\.[A-Za-z]\w{0,7}(?![\w*<{$/-]|\.\w)"
_LINK_TARGET = re.compile(r"\]\(<?([^()\s<>]{1,300})")
_SKILL_FOLDER = re.compile(rf"\$\{{CLAUDE_SKILL_DIR\}}/({_FILE})")
_ORDER = re.compile(
    r"\b(?i:see|read|load|consult|follow|run|execute|refer to)[: ]+[`*\"]{0,3}(?:(?:python3?|bash|sh|node) \"?)?"
    rf"(\$\{{CLAUDE_PLUGIN_ROOT\}}/|\./)?({_FILE})"
)
_EXAMPLE = re.compile(r"\b(?:for example|e\.g\.|such as|example:|if (?:it |one )?exists|if present)", re.IGNORECASE)
_BUNDLE_FOLDERS = ("references", "reference", "scripts", "assets", "resources", "templates", "examples")


def check_citations(builder: ArtifactBuilder, path: str, matter: Frontmatter) -> None:
    """Report each file that the skill at `path` cites and does not ship."""
    cited: dict[str, int] = {}
    for target, line in _citations(builder, posixpath.dirname(path), matter.body):
        if len(cited) < MAX_ENTRIES:
            cited.setdefault(target, line)
    for target, line in cited.items():
        if not builder.source.exists(target):
            message = f"The skill sends the model to {short(target)}, which does not exist (names are case-sensitive)."
            place = Place(path, line + matter.body_line - 1)
            builder.weakened(FindingId.SKILL_FILE_MISSING, place, message, "Ship the file, or mend the reference.")


def _citations(builder: ArtifactBuilder, folder: str, body: str) -> Iterator[tuple[str, int]]:
    """Yield each cited path, relative to the subject's folder, with its line in `body`."""
    shipped = {name.lower() for name in builder.source.names(folder or ".")}
    if "${CLAUDE_SKILL_DIR}" in body:
        for number, line in enumerate(body.split("\n"), 1):
            for path in _SKILL_FOLDER.findall(line):
                yield join(folder, path), number
    for line, number in markdown.unfenced_lines(body):
        for path in (*_linked_files(line, folder, shipped), *_ordered_files(line, folder, shipped)):
            yield path, number


def _linked_files(line: str, folder: str, shipped: set[str]) -> list[str]:
    """Return the files in the skill's own folder that a line links to."""
    if "](" not in line or line.startswith(("    [", "\t[")):
        return []
    paths = map(_linked_path, _LINK_TARGET.findall(markdown.without_code_spans(line)))
    return [join(folder, path) for path in paths if _is_bundled(path, shipped)]


def _ordered_files(line: str, folder: str, shipped: set[str]) -> Iterator[str]:
    """Yield the bundled files that a line tells the model to read or run."""
    if "/" not in line or _EXAMPLE.search(line):
        return
    for prefix, path in _ORDER.findall(line):
        top = path.partition("/")[0]
        if prefix.startswith("$"):
            if folder:
                yield join(path)
        # A project has scripts and examples of its own, so those count only if the skill ships some.
        elif top == "references" or (top in _BUNDLE_FOLDERS and top in shipped):
            yield join(folder, path)


def _linked_path(target: str) -> str:
    return unquote(target.partition("#")[0]).removeprefix("./")


def _is_bundled(path: str, shipped: set[str]) -> bool:
    """Return whether a link leads into the skill's own folder."""
    if not re.fullmatch(r"\w[\w ./-]*\.\w+", path):
        return False
    top, nested, _ = path.partition("/")
    if nested:
        return top in _BUNDLE_FOLDERS or top.lower() in shipped
    return path.endswith(".md")
