"""Files that a skill sends the model to. Only real links count: skills also cite example paths."""

import posixpath
import re
from urllib.parse import unquote

from context_report.artifacts import markdown
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.reader import Reader
from context_report.artifacts.source import join
from context_report.statement.rows import Place, short

_LINK_TARGET = re.compile(r"\]\(<?([^()\s<>]{1,300})")
_SKILL_FOLDER = re.compile(r"\$\{CLAUDE_SKILL_DIR\}/([\w./-]+\.\w+)(?![\w*<{$-])")
_BUNDLE_FOLDERS = ("references", "reference", "scripts", "assets", "resources", "templates", "examples")


def check_citations(reader: Reader, path: str, matter: Frontmatter) -> None:
    folder = posixpath.dirname(path)
    body = matter.body
    cited = [(match[1], 1 + body.count("\n", 0, match.start())) for match in _SKILL_FOLDER.finditer(body)]
    # Parsing is slow, and only needed to rule out code blocks once something looks missing.
    if any(_is_missing(reader, folder, _bundled(target)) for target in _LINK_TARGET.findall(body)):
        cited += [(_bundled(target), line) for target, line in markdown.links(body)]
    reported = set()
    for target, line in cited:
        if target not in reported and _is_missing(reader, folder, target):
            reported.add(target)
            message = f"The skill sends the model to {short(target)}, which does not exist in the skill's folder."
            place = Place(path, line + matter.body_line - 1)
            reader.weakened("skill-file-missing", place, message, "Ship the file, or remove the reference.")


def _bundled(target: str) -> str:
    """The path of a link into the skill's own folder, or nothing for any other link."""
    path = unquote(target.partition("#")[0]).removeprefix("./")
    plain = re.fullmatch(r"[\w][\w ./-]*\.\w+", path)
    return path if plain and (path.split("/")[0] in _BUNDLE_FOLDERS or re.fullmatch(r"[^/]+\.md", path)) else ""


def _is_missing(reader: Reader, folder: str, target: str) -> bool:
    return bool(target) and not reader.source.exists(join(folder, target))
