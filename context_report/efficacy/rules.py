"""The rules in an artifact's prose, under the ids that v0.1 gives them."""

import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from context_report._util.errors import InputError
from context_report._util.files import decode_text
from context_report._util.text import counted, short
from context_report.artifacts.markdown import unfenced_lines
from context_report.artifacts.source import Source, TooLargeError
from context_report.probes.v01_tokens import v01_files

log = logging.getLogger("context_report")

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
_ASIDE = re.compile(r"\s*[>|]")
_ONLY_IMPORTS = re.compile(r"(?:@\S++\s*+)+")
_APOSTROPHES = re.compile("[\u2018\u2019\u02bc\u00b4]")
_SHORTEST, _LONGEST = 12, 400


@dataclass(frozen=True)
class Rule:
    """A block of text, from `line` to `last_line` of a file."""

    id: str
    text: str
    path: str = ""
    line: int = 0
    last_line: int = 0


@dataclass(frozen=True)
class Skipped:
    """Text that is not taken for a rule, and why. If it has an id, a task that names the id makes it one."""

    block: Rule
    reason: str

    def __str__(self) -> str:
        block = self.block
        return f"{block.path}:{block.line} {block.id or '(no id)'}, as {self.reason}: {short(block.text, 60)}"


def without_markup(text: str) -> str:
    """Return a text as v0.1 reads it, with no `*`, `_` or backtick."""
    return re.sub(r"[*_`]", "", text).strip()


def plain_words(text: str) -> str:
    """Return a text without markup and with straight apostrophes, for matching its words."""
    return _APOSTROPHES.sub("'", without_markup(text))


def _why_no_rule(words: str) -> str:
    """Return why a block does not read like an instruction, or nothing if it does."""
    text = words.lower()
    if len(text) < _SHORTEST:
        return f"it has under {_SHORTEST} characters"
    if len(text) > _LONGEST:
        return f"it has over {_LONGEST} characters"
    if text.split()[0].strip(":,.") in _OPENERS or _DIRECTIVE.search(text):
        return ""
    return "it has none of the English words that mark an instruction"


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


def rules_in(texts: Mapping[str, str], named: Container[str] = (), *, as_v01: bool = False) -> list[Rule]:
    """Return every rule as it is written. A block that reads like no rule is one if its id is `named`.

    With `as_v01`, a rule loses its markup, and a curly apostrophe is not taken for a straight one.
    """
    blocks = _named_blocks(texts)
    if as_v01:
        blocks = [replace(block, text=without_markup(block.text)) for block in blocks]
    return [b for b in blocks if b.id in named or not _why_no_rule(b.text if as_v01 else plain_words(b.text))]


def skipped_in(texts: Mapping[str, str], rules: Sequence[Rule]) -> list[Skipped]:
    """Return each block that is none of the `rules`, and each instruction in a quotation or a table."""
    taken = {rule.id for rule in rules}
    others = [block for block in _named_blocks(texts) if block.id not in taken]
    skipped = [
        Skipped(block, _why_no_rule(plain_words(block.text)) or "this run began without it")
        for block in others
        if not _ONLY_IMPORTS.fullmatch(block.text)
    ]
    for path, text in texts.items():
        for line, number in unfenced_lines(text):
            words = line.strip(" \t\r>|")
            if _ASIDE.match(line) and not _why_no_rule(plain_words(words)):
                skipped.append(Skipped(Rule("", words, path, number, number), "it is in a quotation or a table"))
    return skipped


def warn_of_skipped(subject: str, skipped: Sequence[Skipped], most: int = 5) -> None:
    """Say how much of a subject is not taken for a rule, with the first few cases."""
    if skipped:
        count = counted(len(skipped), "passage")
        log.warning("%s: %s skipped. --dry-run lists all, and naming an id makes it a rule.", subject, count)
    for each in skipped[:most]:
        log.warning("  %s", each)


def _named_blocks(texts: Mapping[str, str]) -> list[Rule]:
    """Return every block under an id that no other has. The rules that v0.1 finds have the first choice."""
    blocks = [block for path, text in texts.items() for block in _blocks_in(path, text)]
    first = [block for block in blocks if not _why_no_rule(without_markup(block.text))]
    ids: dict[Rule, str] = {}
    taken: set[str] = set()
    numbers: dict[str, int] = {}
    for group in (first, blocks):
        own = {block.id for block in group}
        for block in (block for block in group if block not in ids):
            free = block.id
            while free in taken or (free != block.id and free in own):
                numbers[block.id] = numbers.get(block.id, 1) + 1
                free = f"{block.id}-{numbers[block.id]}"
            ids[block] = free
            taken.add(free)
    return [replace(block, id=ids[block]) for block in blocks]


def _blocks_in(path: str, text: str) -> Iterator[Rule]:
    for lines in _blocks(enumerate(text.splitlines(), 1)):
        written = " ".join(line for _, line in lines).strip()
        if words := without_markup(written):
            yield Rule(rule_id(words), written, path, lines[0][0], lines[-1][0])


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
