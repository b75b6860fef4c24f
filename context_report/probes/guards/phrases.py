"""Finds the words that a hook tests its input for, joins those that it tests together, and ranks them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from context_report.probes.guards.outlines.nodes import Node, Syntax
from context_report.profiles.pattern_examples import glob_examples, regex_examples

Part = Literal["command", "path", "content", "url", "prompt", "tool", "other", "unknown"]

_MOST_PHRASES = 400
_MOST_JOINS = 60
_MOST_WORDS = 5
_MOST_STEPS = 30_000
_DEEPEST = 120

# What makes it surer that a phrase is tested against the input, or that it leads to a refusal.
_LISTED, _PATTERN, _TESTED = 1.0, 3.0, 4.0
_OF_INPUT, _REFUSED, _JOINED, _NEGATED, _LATER = 1.0, 3.0, 0.5, -2.5, -0.12

_PARTS: dict[Part, str] = {
    "tool": r"\btools?\b(?! (?:input|args|response|use|file|path|command|cmd))",
    "url": r"\b(?:url|uri|domain|host|hostname)s?\b",
    "content": r"\b(?:contents?|new (?:string|text)|secrets?|code)\b",
    "path": r"\b(?:file|path|filepath|filename|basename|dir|ext|extension|suffix|suffixe)s?\b",
    "command": r"\b(?:command|cmd|subcommand|program|bash|argv|arg|flag|token)s?\b",
    "prompt": r"\bprompts?\b",
    "other": r"\b(?:event|decision|platform|typeof|environ|mode|status|returncode|kind|type|severity|level|session)\b",
}
_MESSAGE_KEY = re.compile(
    r"(?i)(?:\w*(?:reason|message|description|context|decision)|msg|desc|why|hint|help|fix|advice|suggestion|reminder"
    r"|\w*name|id|title|label|severity|level|category|action|event|type|kind|operator|field|version|encoding|\$schema)"
)
_FIELD_WORDS = re.compile(
    r"\b(?:pattern|regexp?|rule|(?:sub)?command|path|file|block|deny|denied|forbidden|protect|dangerous|(?:sub)?string"
    r"|(?:key)?word|arg|flag|match|domain|host|(?:block|deny|black)?list|branch|condition|prefix|glob|re|rx|cmd|program"
    r"|tool|verb|sub|test|value|ask|enabled|bash)(?:e?s|ed)?\b|^$"
)
_LOOKS_LIKE_REGEX = re.compile(r"\\[sbwdSW.(]|\.[*+]|\(\?|\[\[:|^\^|\w\$$|\][*+{]|\([\w -]+\|[\w |-]+\)")
_PROSE = re.compile(r"^\W*[A-Z][a-z]+:? \S+ |[a-z][.!:,] \w+ \w|\w \w+[.!:]$|\n.*\n|^[A-Z][a-z]+ [a-z]+$|^[A-Z]+: ")
_REFUSES = re.compile(
    r"(?i)exit\W{0,2}[12]\b|deny|block|refus|reject|\bask\b|\bdie\b|abort|return (?:true|2\b|f?[\"'`])|append|\.push\("
)
_LEAVES = re.compile(
    r"(?im)exit\W{0,2}0|exit\(\)|\b(?:continue|allow|next)\b|\breturn\b(?! (?!false|n[oui]|undef|if|unless)[a-z])"
)
_NOT_WORDS = re.compile(
    r"(?i)true|false|null|none|undefined|string|object|number|function|boolean|utf-?8|__main__|allow|deny|block"
    r"|tool_\w+|file_path|command|content|prompt|(?:pre|post)tooluse|(?-i:Bash|Write|Edit|MultiEdit|Read)"
)
_NAME_OR_LITERAL = re.compile(
    r"""(?P<name>(?:\w\[|\]\[|get\()["']\w+["']|"\$[^"]*")|"[^"]*"?|'[^']*'?|/.+/|os\.path|\bre\.\w+"""
)


@dataclass(frozen=True)
class Word:
    """A text that a hook looks for. `subject` is the code that says where it looks."""

    text: str
    part: Part = "unknown"
    subject: str = ""


@dataclass(frozen=True)
class Phrase:
    """Words that a hook looks for together. A higher `score` is more likely to draw a refusal."""

    words: tuple[Word, ...]
    score: float = 0.0


def phrases_in(outlines: Sequence[Node]) -> list[Phrase]:
    """Return the phrases of a hook's files, the most promising first."""
    reader = _Reader(outlines)
    found: list[Phrase] = []
    for index, outline in enumerate(outlines):
        reader.steps_left = _MOST_STEPS // min(len(outlines), 6) // (1 + index // 12)
        found += _scored(reader.tested(outline), _LATER * min(index, 8))
        reader.steps_left = max(reader.steps_left, _MOST_STEPS // 2 // len(outlines))
        found += reader.listed(outline)
    return _varied(_best(found, _MOST_PHRASES * 5))


def _varied(ranked: Sequence[Phrase]) -> list[Phrase]:
    """Rank again, so that phrases with a new word come before further pairings of words that we have had."""
    uses: Counter[str] = Counter()
    varied = []
    for phrase in ranked:
        counts = [uses[word.text] for word in phrase.words]
        varied.append(Phrase(phrase.words, phrase.score + _LATER * (min(*counts, 6) * 4 + len(counts) * 2)))
        uses.update(word.text for word in phrase.words)
    return _best(varied)


def _best(phrases: Iterable[Phrase], most: int = _MOST_PHRASES) -> list[Phrase]:
    """Rank phrases, keeping the best of those with the same texts."""
    best: dict[tuple[str, ...], Phrase] = {}
    for phrase in sorted(phrases, key=lambda phrase: -phrase.score):
        best.setdefault(tuple(word.text for word in phrase.words), phrase)
    return list(best.values())[:most]


def _scored(phrases: Iterable[Phrase], change: float) -> list[Phrase]:
    return [Phrase(phrase.words, phrase.score + change) for phrase in phrases]


def _joined(firsts: Sequence[Phrase], seconds: Sequence[Phrase]) -> list[Phrase]:
    """Pair phrases so that each is in some pair. Where one side has none, the other stands alone."""
    if not firsts or not seconds:
        return [*firsts, *seconds]
    pairs = [(first, seconds[0]) for first in firsts[:_MOST_JOINS]]
    pairs += [(firsts[0], second) for second in seconds[1:_MOST_JOINS]]
    joined = []
    for first, second in pairs:
        words = tuple({word.text: word for word in first.words + second.words}.values())
        score = max(first.score, second.score) + _JOINED * (len(words) == 2) - abs(first.score - second.score) / 10
        if len(words) <= _MOST_WORDS:
            joined.append(Phrase(words, score))
    return joined


def _all_joined(parts: Iterable[Sequence[Phrase]]) -> list[Phrase]:
    joined: list[Phrase] = []
    for part in parts:
        joined = _joined(joined, part)
    return joined


def _words_of(code: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", code).lower()


def _is_field(name: str) -> bool:
    """Return whether a key or a variable names a part of a rule, and so is not itself a word to look for."""
    return re.fullmatch(r"[\w-]{0,100}", name) is not None and _FIELD_WORDS.search(_words_of(name)) is not None


def _part_named_by(code: str) -> Part:
    """Tell which part of the input some code is about, by the words in its names."""
    words = _words_of(code)
    return next((part for part, names in _PARTS.items() if re.search(names, words)), "unknown")


def _about(phrases: Iterable[Phrase], part: Part, subject: str) -> list[Phrase]:
    """Say which part of the input the words are looked for in, where that is not known yet."""

    def placed(word: Word) -> Word:
        if word.part != "unknown" and part == "unknown":
            return word
        return Word(word.text, part, subject)

    return [Phrase(tuple(map(placed, phrase.words)), phrase.score) for phrase in phrases]


def _examples(text: str, syntax: Syntax) -> list[Phrase]:
    """Return a phrase for each text that a literal stands for. A message or a key stands for none."""
    is_regex = syntax == "regex" or (syntax != "glob" and _LOOKS_LIKE_REGEX.search(text[:4000]) is not None)
    if is_regex:
        texts = regex_examples(text)
    elif len(text) > 200 or (syntax == "unknown" and _PROSE.search(text)):
        texts = []
    elif syntax == "glob" or (syntax == "unknown" and "*" in text):
        texts = glob_examples(text)
    else:
        texts = [text]
    kept = [each for each in texts if re.search(r"\w\w|-\w|^ ?[/~]|\S{5}", each) and not _NOT_WORDS.fullmatch(each)]
    return [Phrase((Word(each),), _LATER * min(rank, 12)) for rank, each in enumerate(kept)]


def _descendants(root: Node) -> Iterator[Node]:
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending += reversed(node.children)


class _Reader:
    """Works out the phrases of each node once, within a fixed amount of work."""

    def __init__(self, outlines: Sequence[Node]) -> None:
        self.steps_left = 0
        self.depth = 0
        self.known: dict[tuple[Node, Syntax | None], list[Phrase]] = {}
        self.definitions: dict[Node, Node] = {}
        """For each name, the latest assignment before it, or else the first one in any file."""
        files = [[node for node in _descendants(each) if node.kind in ("assign", "name")] for each in outlines]
        first = {node.text: node for nodes in files[::-1] for node in nodes[::-1] if node.kind == "assign"}
        for nodes in files:
            latest = first | {node.text: node for node in nodes[::-1] if node.kind == "assign"}
            for node in nodes:
                if node.kind == "assign":
                    latest[node.text] = node
                elif node.text in latest:
                    self.definitions[node] = latest[node.text]

    def tested(self, node: Node) -> list[Phrase]:
        """Return the phrases that make a condition hold, or that some code tests for."""
        return self._once(node, None)

    def values(self, node: Node, syntax: Syntax) -> list[Phrase]:
        """Return the phrases that a value stands for when it is matched by `syntax`."""
        return self._once(node, syntax)

    def listed(self, outline: Node) -> list[Phrase]:
        """Return the patterns and collections in a file, for which we may have missed the test."""
        found = []
        if outline.kind in ("list", "table"):
            return _scored(self.values(outline, "unknown"), _TESTED + _OF_INPUT)
        for node in _descendants(outline):
            if node.kind == "literal" and (node.syntax == "regex" or _LOOKS_LIKE_REGEX.search(node.text[:400])):
                found += _scored(self.values(node, "unknown"), _PATTERN)
            elif node.kind == "assign" and node.children[0].kind in ("list", "table"):
                found += _scored(self.values(node, "unknown"), _LISTED + _REFUSED * _is_field(node.text))
            elif node.kind in ("list", "call"):
                literals = (child for child in node.children if child.kind == "literal")
                found += (phrase for each in literals for phrase in self.values(each, "unknown") if _is_telling(phrase))
        return found

    def _once(self, node: Node, syntax: Syntax | None) -> list[Phrase]:
        if syntax is None and node.kind == "literal":
            return []
        if (node, syntax) in self.known:
            return self.known[node, syntax]
        if self.steps_left <= 0 or self.depth > _DEEPEST:
            return []
        self.known[node, syntax] = []  # What a name that refers to itself finds.
        self.depth += 1
        match syntax:
            case None:
                found = self._tested(node)
            case _:
                found = self._values(node, syntax)
        self.depth -= 1
        self.steps_left -= len(found) // 4 + (len(node.text) // 20 + 2) * (node.kind == "literal")
        self.known[node, syntax] = _best(found)
        return self.known[node, syntax]

    def _tested(self, node: Node) -> list[Phrase]:
        match node.kind:
            case "test":
                return self._test(node)
            case "all":
                return _all_joined(map(self.tested, node.children))
            case "not":
                return self._failing(node.children[0])
            case "if":
                return self._branch(node)
            case "block":
                return self._block(node)
            case "name" if node in self.definitions:
                return self.tested(self.definitions[node])
        return [phrase for child in node.children for phrase in self.tested(child)]

    def _failing(self, node: Node) -> list[Phrase]:
        """Return the phrases that make a condition fail."""
        if node.kind == "not":
            return self.tested(node.children[0])
        if node.kind == "any":
            return _all_joined(map(self._failing, node.children))
        if node.kind in ("all", "block"):
            return [phrase for child in node.children for phrase in self._failing(child)]
        return []

    def _test(self, node: Node) -> list[Phrase]:
        names = _NAME_OR_LITERAL.sub(r"\g<name>", node.text)
        sources = (self.definitions[each].source for each in node.children if each in self.definitions)
        part = _part_named_by(names)
        subject = " ".join((names, *sources))
        if part == "other":
            return []
        found = [phrase for operand in node.children for phrase in self.values(operand, node.syntax)]
        return _scored(_about(found, part, subject), _TESTED + _OF_INPUT * (part != "unknown"))

    def _branch(self, node: Node) -> list[Phrase]:
        condition, body, alternative = node.children
        holding, inner = self.tested(condition), self.tested(body)
        otherwise = self.tested(alternative)
        failing = self._failing(condition)
        if otherwise and failing:
            otherwise = _joined(failing, otherwise) + _scored(otherwise, -_JOINED)
        if inner:
            return _joined(holding, inner) + _scored(holding + inner, -_JOINED) + otherwise
        if _REFUSES.search(node.text):
            return [_refused(phrase) for phrase in holding] + otherwise
        return _scored(holding, _NEGATED * bool(_LEAVES.search(node.text))) + otherwise

    def _block(self, node: Node) -> list[Phrase]:
        """Return the phrases of some statements. What gets past an early exit is joined to all that follows it."""
        found: list[Phrase] = []
        required: list[Phrase] = []
        for child in node.children:
            own = self.tested(child)
            if required and own and self.steps_left > 0:
                own = _joined(required, own) + _scored(own, -_JOINED)
                self.steps_left -= len(own) // 4
            found += own
            if child.kind == "if" and _LEAVES.search(child.text) and not _REFUSES.search(child.text):
                passing = self._failing(child.children[0])
                required = _best(_joined(required, passing))
                if passing:
                    found += _scored(required[:_MOST_WORDS], _OF_INPUT)
        return found

    def _values(self, node: Node, syntax: Syntax) -> list[Phrase]:
        if node.syntax != "unknown" and node.kind != "test":
            syntax = node.syntax
        match node.kind:
            case "literal" | "concat":
                return [phrase for text in self._texts(node, 0) for phrase in _examples(text, syntax)] or self._parts(
                    node, syntax
                )
            case "name" if node in self.definitions:
                return self.values(self.definitions[node], syntax)
            case "assign":
                part = _part_named_by(node.text)
                return _about(self.values(node.children[0], syntax), part, node.text)
            case "call":
                return self.values(node.children[0], syntax)
            case "list":
                return [phrase for child in node.children for phrase in self._entry(child, syntax)]
            case "table":
                return self._table(node, syntax)
            case "pair":
                return self._pair(node, syntax)
            case "all":
                return _all_joined(self.values(child, syntax) for child in node.children)
            case "any":
                return self._parts(node, syntax)
        return []

    def _parts(self, node: Node, syntax: Syntax) -> list[Phrase]:
        return [phrase for child in node.children for phrase in self.values(child, syntax)]

    def _entry(self, node: Node, syntax: Syntax) -> list[Phrase]:
        """Return the phrases of a list's entry. A short row is a pattern with its message, or a command's words."""
        if node.kind != "list" or not 1 < len(node.children) <= 4:
            return self.values(node, syntax)
        first, *others = node.children
        patterns = [
            each for each in node.children if each.syntax == "regex" or _LOOKS_LIKE_REGEX.search(each.text[:400])
        ]
        if patterns:
            return _all_joined(self.values(each, syntax) for each in patterns)
        words = [self.values(each, "unknown") for each in others if " " not in each.text]
        return _all_joined([self.values(first, syntax), *words]) + _scored(self.values(node, "unknown"), _NEGATED)

    def _table(self, node: Node, syntax: Syntax) -> list[Phrase]:
        """Return the phrases of a table's pairs. The fields of a rule, such as a program and its verbs, go together."""
        fields = [self.values(pair, syntax) for pair in node.children if _is_field(pair.text)]
        found = self._parts(node, syntax)
        if any(each and len(each) <= 2 for each in fields):
            found += _scored(_all_joined(fields), _JOINED)
        return found

    def _pair(self, node: Node, syntax: Syntax) -> list[Phrase]:
        key, value = node.text[:400], node.children[0]
        if _MESSAGE_KEY.fullmatch(key) or re.match("(?i)allow|safe|exempt|ignore", key):
            return []
        if _is_field(key):
            if re.search("(?i)regex|^r[ex]$", key):
                syntax = "regex"
            return _about(self.values(value, syntax), _part_named_by(key.replace("tool", "")), key)
        keys, values = _examples(key, syntax), self.values(value, "unknown")
        if value.kind in ("literal", "concat"):
            return keys + _scored(values + _joined(keys, values), _NEGATED / 2)
        return _joined(keys, values) + _scored(keys + values, _NEGATED / 2)

    def _texts(self, node: Node, depth: int) -> list[str]:
        """Return the strings that a value may be, with its variables filled in where we know them."""
        self.steps_left -= 1
        if node.kind == "literal":
            return [node.text]
        if depth > 12 or self.steps_left <= 0:
            return []
        if node in self.definitions:
            return self._texts(self.definitions[node].children[0], depth + 1)
        if node.kind == "list":
            return [text for child in node.children[:_MOST_JOINS] for text in self._texts(child, depth + 1)]
        if node.kind != "concat":
            return []
        parts = [self._texts(child, depth + 1) or [""] for child in node.children]
        count = min(max(map(len, parts), default=0), _MOST_JOINS)
        return ["".join(part[index % len(part)] for part in parts)[:4001] for index in range(count)]


def _refused(phrase: Phrase) -> Phrase:
    """Mark a phrase as leading to a refusal. One that a helper function has marked already gains only a little."""
    if phrase.score >= _TESTED + _REFUSED:
        return replace(phrase, score=phrase.score + _JOINED)
    return replace(phrase, score=phrase.score + _REFUSED)


def _is_telling(phrase: Phrase) -> bool:
    """Return whether a stray literal looks like a command or a path, and not like a key."""
    return re.search(r"\w [\w-]|^\.\w|\w/", phrase.words[0].text) is not None
