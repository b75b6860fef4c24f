"""Files that a skill sends the model to. Only links and plain orders count: skills also cite example paths."""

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


def check_citations(reader: ArtifactBuilder, path: str, matter: Frontmatter) -> None:
    cited: dict[str, int] = {}
    for target, line in _citations(reader, posixpath.dirname(path), matter.body):
        if len(cited) < MAX_ENTRIES:
            cited.setdefault(target, line)
    for target, line in cited.items():
        if not reader.source.exists(target):
            message = f"The skill sends the model to {short(target)}, which does not exist (names are case-sensitive)."
            place = Place(path, line + matter.body_line - 1)
            reader.weakened(FindingId.SKILL_FILE_MISSING, place, message, "Ship the file, or mend the reference.")


def _citations(reader: ArtifactBuilder, folder: str, body: str) -> Iterator[tuple[str, int]]:
    """Paths from the subject's folder, each with its line in `body`."""
    shipped = {name.lower() for name in reader.source.names(folder or ".")}
    if "${CLAUDE_SKILL_DIR}" in body:
        for number, line in enumerate(body.split("\n"), 1):
            yield from ((join(folder, path), number) for path in _SKILL_FOLDER.findall(line))
    for line, number in markdown.unfenced_lines(body):
        if "](" in line and not line.startswith(("    [", "\t[")):
            paths = map(_linked_path, _LINK_TARGET.findall(markdown.without_code_spans(line)))
            yield from ((join(folder, path), number) for path in paths if _is_bundled(path, shipped))
        if "/" not in line or _EXAMPLE.search(line):
            continue
        for prefix, path in _ORDER.findall(line):
            top = path.partition("/")[0]
            if prefix.startswith("$"):
                yield from [(join(path), number)] if folder else ()
            # A project has scripts and examples of its own, so those count only if the skill ships some.
            elif top == "references" or (top in _BUNDLE_FOLDERS and top in shipped):
                yield join(folder, path), number


def _linked_path(target: str) -> str:
    return unquote(target.partition("#")[0]).removeprefix("./")


def _is_bundled(path: str, shipped: set[str]) -> bool:
    """Whether a link leads into the skill's own folder."""
    if not re.fullmatch(r"\w[\w ./-]*\.\w+", path):
        return False
    top, nested, _ = path.partition("/")
    return (top in _BUNDLE_FOLDERS or top.lower() in shipped) if nested else path.endswith(".md")
