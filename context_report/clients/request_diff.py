"""Finds what an artifact adds to a client's first request, and how much of each of its parts is there."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from context_report.artifacts import markdown
from context_report.artifacts.components import Artifact, Server, TextComponent
from context_report.artifacts.frontmatter import Frontmatter, parse_frontmatter
from context_report.artifacts.text_components import commented_out
from context_report.llm.gateway.wire_formats import Request, strings_in
from context_report.profiles.normalize import normalize
from context_report.profiles.profile import Profile, TextRules
from context_report.profiles.templates import fill_text

_TOLERANT = TextRules("", yaml="lenient", duplicate_keys=True)
_MOST_BYTES = 8 << 20
_DESCRIPTION_START = 48


def letters_only(text: str) -> str:
    """Reduce a text to its letters and digits, which no client's escaping, indenting or quoting changes."""
    return re.sub(r"[\W_]+", "", html.unescape(text)).casefold()


@dataclass(frozen=True)
class Addition:
    """The lines and tools that a request has and its baseline lacks, and those that it has lost."""

    added: Sequence[str]
    removed: Sequence[str]
    tools: Sequence[str]
    lost_tools: Sequence[str]
    asides: str

    @classmethod
    def between(cls, baseline: Request, request: Request, asides: str) -> "Addition":
        """Compare a request with its baseline. Text that matches the pattern `asides` will not count as tokens."""
        before, after = list(_lines(baseline, request)), list(_lines(request, baseline))
        new = sorted(set(request.tools) - set(baseline.tools))
        lost = sorted(set(baseline.tools) - set(request.tools))
        return cls(_without(after, before), _without(before, after), new, lost, asides)

    @cached_property
    def text(self) -> str:
        """The added lines as one text."""
        return "\n".join(self.added)

    @cached_property
    def letters(self) -> str:
        """The letters and digits of the added text."""
        return letters_only(self.text)

    def tokens(self, count: Callable[[str], int]) -> tuple[int, int]:
        """Count the tokens of what was added, and of what it displaced."""
        texts = ("\n".join(lines) for lines in (self.added, self.removed))
        added, removed = (count(normalize(re.sub(self.asides, "", text).strip("\n"))) for text in texts)
        return added, removed

    def tools_of(self, profile: Profile, server: Server, others: Iterable[Server] = ()) -> list[str]:
        """Return the tools of a server that are offered, or named for the model to ask for.

        Clients differ in which signs they keep in a name, and one server's name can start with that of one of the
        `others`.
        """

        def prefix(each: Server) -> str:
            return re.sub(r"\W", "_", fill_text(profile.servers.tool_name, {"server": each.listed_as, "tool": ""}))

        own = prefix(server)
        longer = tuple(other for other in map(prefix, others) if len(other) > len(own))
        names = {
            name: re.sub(r"\W", "_", name) for name in (*self.tools, *self.added) if re.fullmatch(r"[\w.-]+", name)
        }
        mine = (name for name, plain in names.items() if plain.startswith(own) and not plain.startswith(longer))
        return sorted(filter(None, (name[len(own) :] for name in mine)))


def _lines(request: Request, other: Request) -> Iterator[str]:
    """Yield a request's lines. A tool that `other` lacks counts whole; in a shared one, only texts can differ."""
    for name, tool in request.tools.items():
        if name not in other.tools:
            yield json.dumps(tool, ensure_ascii=False, separators=(",", ":"))
    shared = [tool for name, tool in request.tools.items() if name in other.tools]
    for text in (*request.texts, *strings_in(shared)):
        yield from text.split("\n")


def _without(lines: Sequence[str], others: Iterable[str]) -> list[str]:
    """Return the lines that are not in `others`, ignoring dates and ids. Blank lines after a new one are kept."""
    left = Counter(normalize(line) for line in others if line.strip())
    kept: list[str] = []
    follows_new = False
    for line in lines:
        if line.strip():
            key = normalize(line)
            follows_new = left[key] == 0
            if not follows_new:
                left[key] -= 1
        if follows_new:
            kept.append(line)
    return kept


def _read_frontmatter(artifact: Artifact, component: TextComponent) -> Frontmatter:
    """Parse a component's file as its author meant it, however a client reads it."""
    source, path = artifact.source, component.place.path
    data = source.read(path, head=_MOST_BYTES) if source.status(path) == "file" else b""
    return parse_frontmatter(data.decode("utf-8-sig", "replace"), _TOLERANT)


def listing_status(addition: Addition, artifact: Artifact, profile: Profile, component: TextComponent) -> str:
    """Return how a skill, command or subagent appears in the request: listed, cut, name-only or absent."""
    frontmatter = _read_frontmatter(artifact, component)
    written = frontmatter.string("description") + commented_out(frontmatter)
    description = letters_only(written)
    # A client may turn the two characters of an escaped line break into the line break.
    spellings = (description, letters_only(written.replace("\\n", "\n")))
    is_whole = bool(description) and any(spelling in addition.letters for spelling in spellings)
    if component.always and component.status != "name-only" and letters_only(component.always) in addition.letters:
        if component.status == "cut" and is_whole:
            return "listed"
        return component.status
    for name, rest in _listing_entries(addition, artifact, profile, component, frontmatter.string("name")):
        # Two parts can go by one name, and then the entry is the other's, even if their descriptions start alike.
        is_taken = any(_owns(other, name, addition) for other in artifact.prose if other is not component)
        starts_alike = bool(description) and description[:_DESCRIPTION_START] in letters_only(rest[:400])
        if starts_alike and (is_whole or not is_taken):
            return "listed" if is_whole else "cut"
        if not is_taken:
            bare = not rest.partition("\n")[0].strip(" ,")
            return "name-only" if bare or component.status == "name-only" else "listed"
    return "absent"


def _listing_entries(
    addition: Addition, artifact: Artifact, profile: Profile, component: TextComponent, declared_name: str
) -> Iterator[tuple[str, str]]:
    """Yield each entry of the listing under a name that the component may go by: that name, and the text after it."""
    rules = profile.prose.get((component.kind, "plugin" if artifact.in_plugin else "project"))
    names, bullet = {component.listed_as}, ""
    if rules:
        for name in filter(None, (component.name, declared_name)):
            names.add(fill_text(rules.qualified, {"plugin": artifact.name, "name": name}))
        bullet = rules.listing.partition("{name}")[0].rpartition("\n")[2].strip()
    for name in filter(None, names):
        entry = rf"^\s*(?:{re.escape(bullet)}|-)\s*{re.escape(name)}(?![\w-]|:\S)"
        for found in re.finditer(entry, addition.text, re.MULTILINE):
            yield name, addition.text[found.end() :]


def _owns(component: TextComponent, name: str, addition: Addition) -> bool:
    return component.listed_as == name and bool(component.always) and letters_only(component.always) in addition.letters


def text_status(addition: Addition, artifact: Artifact, component: TextComponent) -> str | None:
    """Return whether an instruction file is loaded, cut or absent, or None if no line is its alone."""
    other_files = (other for other in artifact.prose if other.place.path != component.place.path)
    others = {line for other in other_files for line in _identifying_lines(artifact, other)}
    lines = [line for line in _identifying_lines(artifact, component) if line not in others]
    if not lines:
        return None
    arrived = {letters_only(line) for line in addition.added}
    first, last = (line in arrived or (len(line) > 20 and line in addition.letters) for line in (lines[0], lines[-1]))
    if last:
        return "loaded"
    return "cut" if first else "absent"


def _identifying_lines(artifact: Artifact, component: TextComponent) -> list[str]:
    if not component.is_sent_whole:
        return []
    lines = markdown.without_comments(_read_frontmatter(artifact, component).body).split("\n")
    return _letters_of_each(line for line in lines if "@" not in line)


def _letters_of_each(lines: Iterable[str]) -> list[str]:
    return [letters for letters in map(letters_only, lines) if letters]


def body_arrived(component: TextComponent, texts: Iterable[str]) -> bool | None:
    """Return whether the first and last lines of a body are among the texts, or None if it is all templates."""
    plain = [
        line
        for line in markdown.without_comments(component.on_demand).split("\n")
        if not re.search(r"[$!@]|\{\{", line)
    ]
    lines = _letters_of_each(plain)
    if not lines:
        return None
    received = letters_only("\n".join(texts))
    return lines[0] in received and lines[-1] in received
