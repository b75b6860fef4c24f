"""The rules in an artifact's prose, found as v0.1 finds them."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from context_report._util.errors import InputError
from context_report._util.files import decode_text
from context_report.artifacts.source import Source, TooLargeError
from context_report.probes.v01_tokens import v01_files

_OPENERS = frozenset(
    "add always avoid check commit do don't dont enforce ensure format keep name never no only prefer put run skip "  # noqa: SIM905
    "start stop target treat use validate write".split()
)
_DIRECTIVE = re.compile(
    r"\b(must|should|shall|required|forbidden|do not|don't|never|always|prefer|avoid|instead of|make sure|be sure"
    r"|not allowed)\b"
)
_BREAK = re.compile(r"$|#{1,6}\s|\||<!--|>|\[!")
_BULLET = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_SHORTEST, _LONGEST = 12, 400


@dataclass(frozen=True)
class Rule:
    """A block of text, from `line` to `last_line` of a file."""

    id: str
    text: str
    path: str = ""
    line: int = 0
    last_line: int = 0

    @property
    def is_directive(self) -> bool:
        """Whether the block has the length and the wording of an instruction."""
        text = self.text.lower()
        worded = text.split()[0].strip(":,.") in _OPENERS or _DIRECTIVE.search(text)
        return _SHORTEST <= len(text) <= _LONGEST and bool(worded)


def rule_id(text: str) -> str:
    """Make a rule's id from its first words."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:6])[:48].rstrip("-") or "rule"


def prose_of(source: Source, kind: str) -> dict[str, str]:
    """The text of each file that may hold rules."""
    texts = {}
    for path in (path for path in v01_files(source, kind) if not (source.is_folder and path.endswith(".json"))):
        try:
            texts[path] = decode_text(source.read(path), "replace")
        except TooLargeError as error:
            raise InputError(f"{source.folder / path}: {error}") from None
    return texts


def rules_in(texts: Mapping[str, str], named: Container[str] = ()) -> list[Rule]:
    """Every rule, under an id that no other has. A block that reads like no rule is one if its id is `named`."""
    blocks = [block for path, text in texts.items() for block in blocks_in(path, text)]
    own = {block.id for block in blocks if block.is_directive}
    rules: dict[str, Rule] = {}
    numbers: dict[str, int] = {}
    for block in blocks:
        if block.is_directive or (block.id in named and block.id not in own and block.id not in rules):
            free = block.id
            while free in rules or (free != block.id and free in own):
                numbers[block.id] = numbers.get(block.id, 1) + 1
                free = f"{block.id}-{numbers[block.id]}"
            rules[free] = replace(block, id=free)
    return list(rules.values())


def blocks_in(path: str, text: str) -> Iterator[Rule]:
    """Yield each block of a Markdown text, whether or not it reads like a rule."""
    for lines in _blocks(enumerate(text.splitlines(), 1)):
        joined = re.sub(r"[*_`]", "", " ".join(line for _, line in lines)).strip()
        if joined:
            yield Rule(rule_id(joined), joined, path, lines[0][0], lines[-1][0])


def _blocks(lines: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    block: list[tuple[int, str]] = []
    fenced = False
    for number, line in ((number, line.strip()) for number, line in lines):
        fence, bullet = line.startswith("```"), _BULLET.match(line)
        dropped = fence or fenced or _BREAK.match(line)
        fenced ^= fence
        if block and (dropped or bullet):
            yield block
            block = []
        if not dropped:
            block.append((number, line[bullet.end() :] if bullet else line))
    if block:
        yield block


def whole_text(texts: Mapping[str, str], without: Rule | None = None) -> str:
    """All the prose, or all but one rule's lines."""
    kept = []
    for path, text in texts.items():
        lines = text.splitlines()
        if without and without.path == path:
            del lines[without.line - 1 : without.last_line]
        kept.append("\n".join(lines).strip())
    return "\n\n".join(kept)
