"""Checks that the files which a skill, command or subagent sends the model to exist.

Such texts also cite paths as examples. So links and plain orders such as "see FILE" count, and a path that is merely
listed or stands in a shell block counts only in a text whose other such paths mostly exist.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from context_report._util.text import short
from context_report.artifacts import markdown
from context_report.artifacts.builder import MAX_ENTRIES, ArtifactBuilder
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.project_files import is_built_by_release, is_ignored
from context_report.artifacts.source import join
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

FILE = r"\.?\w[\w./-]{0,200}\.[A-Za-z]\w{0,7}(?![\w*<{$/-]|\.\w)"
"""A pattern for a file's path that holds no wildcard or placeholder."""
NOT_MEANT = re.compile(
    r"\b(?:for example|e\.g\.|such as|examples?\W{0,3}:|if (?:\S+ ){0,3}(?:exists?|present|available)|optional)",
    re.IGNORECASE,
)
"""Words by which a line says that what it names is an example, or need not be there."""

_PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}/"
_LINK_TARGET = re.compile(r"\]\(<?([^()\s<>]{1,300})")
_SKILL_FOLDER = re.compile(rf"\$\{{CLAUDE_SKILL_DIR\}}/({FILE})")
_PATH = rf"(?P<prefix>\$\{{CLAUDE_PLUGIN_ROOT\}}/|\./)?(?P<path>{FILE})"
_VERB = r"\b(?i:see|read|load|consult|follow|run|execute|refer to)"
_RUNNER = r"(?:python3?|bash|sh|node|uv run) \"?"
_ORDER = re.compile(rf"{_VERB}[: ]+[`*\"]{{0,3}}(?:{_RUNNER})?{_PATH}")
_FURTHER = re.compile(rf"(?:,|\band|\bor|\bthen) [`*]{{1,3}}{_PATH}")
_LISTED = re.compile(rf"\s*+(?:(?:[-*|]|\d+\.) [`*]{{1,3}}|(?:{_RUNNER})|\"?(?=\$\{{)){_PATH}")
_BUNDLE_FOLDERS = ("references", "reference", "scripts", "assets", "resources", "templates", "examples")


@dataclass(frozen=True)
class _Citation:
    """A cited file. `path` is relative to the subject's folder."""

    path: str
    line: int
    found: bool


def check_citations(builder: ArtifactBuilder, kind: str, path: str, matter: Frontmatter) -> None:
    """Report each file that the skill, command or subagent at `path` cites and does not ship."""
    reader = _CitationReader(builder, posixpath.dirname(path), is_skill=kind == "skill")
    citations = list(islice(reader.meant(matter.body), MAX_ENTRIES))
    listed = list(islice(reader.listed(matter.body), MAX_ENTRIES))
    everything = {citation.path: citation.found for citation in (*citations, *listed)}
    if 2 * sum(everything.values()) >= len(everything):
        citations += listed
    missing: dict[str, int] = {}
    for citation in citations:
        if not citation.found:
            missing.setdefault(citation.path, citation.line)
    for target, line in missing.items():
        place = Place(path, line + matter.body_line - 1)
        is_left_out = builder.source.is_left_out(target)
        cause = "git ignores, so users lack it" if is_left_out else "does not exist"
        message = f"The {kind} sends the model to {short(target, 200)}, which {cause}"
        if is_built_by_release(builder.source, target):
            fix = "Measure the built release."
            builder.noted(FindingId.SKILL_FILE_MISSING, place, f"{message} until a release builds it.", fix)
        else:
            fix = "Ship the file, or mend the reference."
            hint = "" if is_left_out else " (names are case-sensitive)"
            builder.weakened(FindingId.SKILL_FILE_MISSING, place, f"{message}{hint}.", fix)


def check_links(builder: ArtifactBuilder, path: str, text: str) -> None:
    """Report the links of an instruction file that lead into a folder of the project, and to no file there."""
    source, folder = builder.source, posixpath.dirname(path)
    for line, number in islice(markdown.unfenced_lines(text), 10 * MAX_ENTRIES):
        for written in _linked_paths(line):
            top, nested, _ = written.partition("/")
            target = join(folder, written)
            if not nested or source.status(join(folder, top)) != "folder" or source.exists(target):
                continue
            if not (NOT_MEANT.search(line) or is_ignored(source, target)):
                message = f"It sends the model to {short(target, 200)}, which does not exist."
                builder.weakened(FindingId.LINK_DEAD, Place(path, number), message, "Mend the link, or remove it.")


def _linked_paths(line: str) -> list[str]:
    """Return the relative paths of the files that a line links to."""
    if "](" not in line or line.startswith(("    [", "\t[")):
        return []
    targets = _LINK_TARGET.findall(markdown.without_code_spans(line))
    paths = [unquote(target.partition("#")[0]).removeprefix("./") for target in targets]
    return [path for path in paths if re.fullmatch(r"\w[\w ./-]*\.\w+", path)]


@dataclass
class _CitationReader:
    """Finds the citations in the body of a file in `folder`. Only a skill has a folder of its own to cite from."""

    builder: ArtifactBuilder
    folder: str
    is_skill: bool

    def __post_init__(self) -> None:
        self.shipped = {name.lower() for name in self.builder.source.names(self.folder or ".") if self.is_skill}

    def meant(self, body: str) -> Iterator[_Citation]:
        """Yield the files that the text links to, or tells the model to read or run."""
        if self.is_skill and "${CLAUDE_SKILL_DIR}" in body:
            for number, line in enumerate(body.split("\n"), 1):
                for path in _SKILL_FOLDER.findall(line):
                    yield self._citation(join(self.folder, path), number)
        for line, number in markdown.unfenced_lines(body):
            for path in _linked_paths(line):
                if self._is_own_link(path):
                    yield self._citation(join(self.folder, path), number)
            order = _ORDER.search(line) if "/" in line else None
            if order and not NOT_MEANT.search(line):
                for match in (*_ORDER.finditer(line), *_FURTHER.finditer(line, order.end())):
                    yield from self._bundled(match, number)

    def listed(self, body: str) -> Iterator[_Citation]:
        """Yield the files that start an item of a list or table, or a command line, in a folder that is shipped."""
        for number, line in enumerate(body.split("\n"), 1):
            match = _LISTED.match(line) if "/" in line else None
            if not match or NOT_MEANT.search(line):
                continue
            for citation in self._bundled(match, number):
                if self.builder.source.exists(posixpath.dirname(citation.path) or "."):
                    yield citation

    def _is_own_link(self, path: str) -> bool:
        top, nested, _ = path.partition("/")
        if nested:
            return self.is_skill and (top in _BUNDLE_FOLDERS or top.lower() in self.shipped)
        return self.is_skill and path.endswith(".md")

    def _bundled(self, match: re.Match[str], line: int) -> Iterator[_Citation]:
        """Yield the matched path, if it is one that the artifact would have to ship."""
        path = match["path"]
        top = path.partition("/")[0]
        if match["prefix"] == _PLUGIN_ROOT:
            if self.folder:
                yield self._citation(join(path), line)
        # A project has scripts and examples of its own, so those count only if the skill ships some.
        elif self.is_skill and (top == "references" or (top in _BUNDLE_FOLDERS and top in self.shipped)):
            # Skills that share files keep them at the plugin's root, where the model finds them too.
            shared = self.builder.source.exists(join(path))
            yield self._citation(join(path) if shared else join(self.folder, path), line)

    def _citation(self, path: str, line: int) -> _Citation:
        return _Citation(path, line, self.builder.source.exists(path))
