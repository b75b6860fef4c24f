"""What an artifact adds to a client's first request, and how much of each of its parts is in there."""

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
from context_report.llm.gateway.wire_formats import Request, strings_in
from context_report.profiles.normalize import normalize
from context_report.profiles.profile import Profile, TextRules
from context_report.profiles.templates import fill_text

_TOLERANT = TextRules("", yaml="lenient", duplicate_keys=True)
_MOST_BYTES = 8 << 20
_HEAD = 48


def squashed(text: str) -> str:
    """Just the letters and digits, which no client's escaping, indenting or quoting changes."""
    return re.sub(r"[\W_]+", "", html.unescape(text)).casefold()


@dataclass(frozen=True)
class Addition:
    """The lines that a request has and its baseline lacks, and the other way round."""

    added: Sequence[str]
    removed: Sequence[str]
    tools: Sequence[str]
    lost_tools: Sequence[str]
    asides: str

    @classmethod
    def between(cls, baseline: Request, request: Request, asides: str) -> "Addition":
        """Text that fits the pattern `asides` is not counted."""
        before, after = list(_lines(baseline, request)), list(_lines(request, baseline))
        new, lost = (
            sorted(set(one.tools) - set(other.tools)) for one, other in ((request, baseline), (baseline, request))
        )
        return cls(_without(after, before), _without(before, after), new, lost, asides)

    @cached_property
    def text(self) -> str:
        return "\n".join(self.added)

    @cached_property
    def letters(self) -> str:
        return squashed(self.text)

    def tokens(self, count: Callable[[str], int]) -> tuple[int, int]:
        """The tokens of what was added, and of what it displaced."""
        texts = ("\n".join(lines) for lines in (self.added, self.removed))
        added, removed = (count(normalize(re.sub(self.asides, "", text).strip("\n"))) for text in texts)
        return added, removed

    def tools_of(self, profile: Profile, server: Server, others: Iterable[Server] = ()) -> list[str]:
        """The tools of a server that are offered, or named for the model to ask for.

        Clients differ in which signs they keep in a name, and one server's name can start with another's.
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
    """A tool that only one request has counts whole. In one that both have, only its texts can differ."""
    for name, tool in request.tools.items():
        if name not in other.tools:
            yield json.dumps(tool, ensure_ascii=False, separators=(",", ":"))
    shared = [tool for name, tool in request.tools.items() if name in other.tools]
    for text in (*request.texts, *strings_in(shared)):
        yield from text.split("\n")


def _without(lines: Sequence[str], others: Iterable[str]) -> list[str]:
    """Lines are compared with their dates and ids fixed. Blank ones stay where they stand among the new."""
    left = Counter(normalize(line) for line in others if line.strip())
    kept: list[str] = []
    follows_new = False
    for line in lines:
        if line.strip():
            key = normalize(line)
            follows_new = left[key] == 0
            left[key] -= not follows_new
        kept += [line] if follows_new else []
    return kept


def matter_of(artifact: Artifact, prose: TextComponent) -> Frontmatter:
    """A part's file as its author meant it, however a client reads it."""
    source, path = artifact.source, prose.place.path
    data = source.read(path, head=_MOST_BYTES) if source.status(path) == "file" else b""
    return parse_frontmatter(data.decode("utf-8-sig", "replace"), _TOLERANT)


def listing_status(addition: Addition, artifact: Artifact, profile: Profile, prose: TextComponent) -> str:
    """How a skill, command or subagent stands in the listing: listed, cut, name-only or absent."""
    matter = matter_of(artifact, prose)
    description = squashed(matter.string("description"))
    if prose.always and prose.status != "name-only" and squashed(prose.always) in addition.letters:
        return "listed" if prose.status == "cut" and description in addition.letters and description else prose.status
    rules = profile.prose.get((prose.kind, "plugin" if artifact.in_plugin else "project"))
    own = (prose.name, matter.string("name"))
    names = {
        prose.listed_as,
        *(fill_text(rules.qualified, {"plugin": artifact.name, "name": n}) for n in own if rules and n),
    }
    opening = rules.listing.partition("{name}")[0].rpartition("\n")[2].strip() if rules else ""
    for name in filter(None, names):
        entry = rf"^\s*(?:{re.escape(opening)}|-)\s*{re.escape(name)}(?![\w-]|:\S)"
        for found in re.finditer(entry, addition.text, re.MULTILINE):
            after = squashed(addition.text[found.end() : found.end() + 400])
            if description and description[:_HEAD] in after:
                return "listed" if description in addition.letters else "cut"
            # Two parts can go by one name, and then the entry is the other's.
            if not any(_owns(other, name, addition) for other in artifact.prose if other is not prose):
                bare = not addition.text[found.end() :].partition("\n")[0].strip(" ,")
                return "name-only" if bare or prose.status == "name-only" else "listed"
    return "absent"


def _owns(prose: TextComponent, name: str, addition: Addition) -> bool:
    return prose.listed_as == name and bool(prose.always) and squashed(prose.always) in addition.letters


def text_status(addition: Addition, artifact: Artifact, prose: TextComponent) -> str | None:
    """Whether an instruction file is loaded, cut or absent. None if it has no line of its own to tell by."""
    others = {line for other in artifact.prose if other is not prose for line in _telling_lines(artifact, other)}
    lines = [line for line in _telling_lines(artifact, prose) if line not in others]
    if not lines:
        return None
    arrived = {squashed(line) for line in addition.added}
    first, last = (line in arrived or (len(line) > 20 and line in addition.letters) for line in (lines[0], lines[-1]))
    return "loaded" if last else "cut" if first else "absent"


def _telling_lines(artifact: Artifact, prose: TextComponent) -> list[str]:
    if prose.kind not in ("instructions", "import"):
        return []
    lines = markdown.without_comments(matter_of(artifact, prose).body).split("\n")
    return [letters for line in lines if "@" not in line and (letters := squashed(line))]


def body_arrived(prose: TextComponent, texts: Iterable[str]) -> bool | None:
    """Whether the start and the end of a body are among the texts. None if all of it is templates."""
    plain = [line for line in markdown.without_comments(prose.on_demand).split("\n") if not re.search(r"[$!@]", line)]
    lines = [letters for line in plain if (letters := squashed(line))]
    received = squashed("\n".join(texts))
    return lines[0] in received and lines[-1] in received if lines else None
