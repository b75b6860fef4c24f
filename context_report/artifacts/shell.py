"""Parses a shell command line or script, without running it, to find the calls that it makes."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from context_report.artifacts.encoding import decode

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

UNKNOWN = "\ue000"
"""Stands in a word for text that is only known when the command runs."""

MAX_SOURCE_CHARACTERS = 200_000

_MOST_PIPES = 3000
_MOST_SCANNED_BYTES = 20_000_000
_CHUNK_BYTES = 1024

_VARIABLE = re.compile(r"\$\{?(\w+)(?:\[0\])?(?:(:?[-=?])(.*?))?\}?", re.DOTALL)
_OWN_FOLDER = re.compile(r"""dirname\s+(?:--\s+)?"?\$\{?(?:0|BASH_SOURCE)[^)]*\)"?((?:/\.\.)*)""")
_EXPANSIONS = ("simple_expansion", "expansion")
_LOOKUPS = {"which", "type", "hash", "test", "["}
_BRANCHES = {"if_statement", "case_statement", "function_definition", "while_statement", "for_statement"}


@dataclass(frozen=True)
class Call:
    """A simple command with its words expanded. `conditional` calls may never run."""

    words: tuple[str, ...]
    line: int
    conditional: bool


@dataclass
class ShellSummary:
    """What some shell text calls, tests and reads, as far as that can be told without running it."""

    calls: list[Call] = field(default_factory=list)
    unset: set[str] = field(default_factory=set)
    """Variables that are read but that neither the text nor the given environment sets."""
    tested: set[str] = field(default_factory=set)
    """Programs and files whose presence the text checks."""
    unquoted: set[str] = field(default_factory=set)
    """Words in which an expansion stands outside quotes, and so would be split at a space."""
    functions: set[str] = field(default_factory=set)


@functools.cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def read_shell(source: str, variables: Mapping[str, str], project: str) -> ShellSummary:
    """Summarise `source` as if it ran with `variables` set, in a git repository at `project`.

    A variable `0` lets a script find its own folder. Text that is too costly to parse gives an empty summary.
    """
    visitor = _Visitor(dict(variables), project)
    root = parse_shell(source)
    if root is not None:
        for node, conditional in _walk(root):
            visitor.visit(node, conditional)
    visitor.summary.unset -= set(visitor.variables)
    return visitor.summary


def simple_command(source: str) -> list[str]:
    """Return the words of `source` as they are written, if it is one command with no redirection or assignment."""
    root = parse_shell(source)
    if root is None or root.has_error or [child.type for child in root.children] != ["command"]:
        return []
    parts = root.children[0].children
    if any(part.type == "variable_assignment" or part.type.endswith("redirect") for part in parts):
        return []
    return [_text(part) for part in parts]


def parse_shell(source: str) -> "Node | None":
    """Return the syntax tree of `source`, or None if it is too costly to parse."""
    data = source.encode("utf-8", "replace")
    has_many_pipes = data.replace(b"||", b"").count(b"|") > _MOST_PIPES and len(data) ** 2 > _MOST_SCANNED_BYTES
    if len(source) > MAX_SOURCE_CHARACTERS or has_many_pipes:
        return None
    return parse_within_budget(_parser(), data)


def syntax_nodes(source: str) -> list["Node"]:
    """Return the named nodes of the text's syntax tree, the root first, or none if it is too costly to parse."""
    root = parse_shell(source)
    if root is None:
        return []
    return [node for node, _ in _walk(root)]


def parse_within_budget(parser: "Parser", data: bytes) -> "Node | None":
    """Return the syntax tree of `data`, or None unless the parser gets through it within a fixed amount of work.

    Some broken scripts take it quadratic time or memory. A limit on time would make a row depend on the machine.
    """
    left = _MOST_SCANNED_BYTES

    def chunk(offset: int, _point: object) -> bytes:
        nonlocal left
        left -= _CHUNK_BYTES
        return data[offset : offset + _CHUNK_BYTES] if left > 0 else b""

    if len(data) ** 2 > _MOST_SCANNED_BYTES:
        parser.parse(chunk)
    if left <= 0:
        return None
    return parser.parse(data).root_node


def _walk(root: "Node") -> Iterator[tuple["Node", bool]]:
    """Yield each node in the order of the text, with whether it runs only on some branch."""
    pending = [(root, False)]
    while pending:
        node, conditional = pending.pop()
        yield node, conditional
        conditional = conditional or node.type in _BRANCHES
        fallback = node.type == "list" and (any(child.type == "||" for child in node.children) or _is_tested(node))
        children = [(child, conditional or (fallback and index > 0)) for index, child in enumerate(node.named_children)]
        pending += reversed(children)


def _is_tested(chain: "Node") -> bool:
    """Return whether the last command of an `&&` chain follows a test."""
    return re.match(r"(!\s*)?(\[|test\s)|[^\n]*\bgrep\s", _text(chain.named_children[0])[:500]) is not None


def _is_unquoted(word: "Node") -> bool:
    """Return whether a word has an expansion outside double quotes."""
    return word.type != "string" and any(each.type in _EXPANSIONS for each in (word, *word.named_children))


def _text(node: "Node | None") -> str:
    return decode(node.text or b"", keep_bom=True) if node else ""


@dataclass
class _Visitor:
    """Builds a summary node by node, and keeps track of the variables that the text assigns."""

    variables: dict[str, str]
    project: str
    summary: ShellSummary = field(default_factory=ShellSummary)
    unread_until: int = 0
    """Where the last fallback ends that the shell never reads, because its variable is set."""

    def visit(self, node: "Node", conditional: bool) -> None:
        if node.type == "variable_assignment":
            self._visit_assignment(node, conditional)
        elif node.type == "function_definition":
            self.summary.functions.add(_text(node.child_by_field_name("name")))
        elif node.type == "for_statement":
            self.variables[_text(node.child_by_field_name("variable"))] = UNKNOWN
            self.summary.tested.update(self.expand(value) for value in node.children_by_field_name("value"))
        elif node.type in _EXPANSIONS:
            self._visit_expansion(node)
        elif node.type == "unary_expression" and node.named_children:
            self.summary.tested.add(self.expand(node.named_children[-1]))
        elif node.type == "command":
            self._visit_command(node, conditional)

    def _visit_expansion(self, node: "Node") -> None:
        """Note a variable that is not set, unless it is one choice of `${A:-$B}` and the other is set."""
        match = re.match(r"""\s*\$\{?(\w+)(?:(:?[-=])"?(?:\$\{?(\w+))?)?""", _text(node))
        if not match or node.start_byte < self.unread_until:
            return
        name, operator, fallback = match.groups()
        if name not in self.variables and fallback not in self.variables:
            self.summary.unset.add(name)
        elif operator and self.variables.get(name, UNKNOWN) not in ("", UNKNOWN):
            self.unread_until = node.end_byte

    def _visit_assignment(self, node: "Node", conditional: bool) -> None:
        name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
        word = self.expand(value) if value else ""
        settled = not conditional or self.variables.get(name, word) == word
        self.variables[name] = word[:4096] if settled else UNKNOWN

    def _visit_command(self, node: "Node", conditional: bool) -> None:
        program = node.child_by_field_name("name")
        if not program:
            return
        parts = [*program.named_children, *node.children_by_field_name("argument")]
        words = tuple(self.expand(part) for part in parts)
        if not words:
            return
        self.summary.unquoted.update(word for part, word in zip(parts, words, strict=True) if _is_unquoted(part))
        if words[0] in self.summary.functions:
            self.summary.tested.update(words[1:])  # As in `has prettier || exit 0`.
        if words[0] == "read":
            self.variables.update(dict.fromkeys(words[1:], UNKNOWN))
        if words[:2] in (("command", "-v"), ("command", "-V")) or words[0] in _LOOKUPS:
            self.summary.tested.update(words[1:])
        else:
            self.summary.calls.append(Call(words, node.start_point[0] + 1, conditional))

    def expand(self, node: "Node") -> str:
        """Return the word that a node expands to, with `UNKNOWN` for what only a run could tell."""
        text = _text(node)
        match node.type:
            case "word" | "number" | "string_content":
                return re.sub(r"\\(.)" if node.type == "word" else r'\\(["$`\\])', r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "string" | "concatenation":
                return "".join(self.expand(child) for child in node.named_children)
            case "simple_expansion" | "expansion":
                return self._variable(text)
            case "command_substitution":
                return self._substitution(text)
        return UNKNOWN

    def _variable(self, text: str) -> str:
        # The grammar counts blanks ahead of an expansion in a string as part of it.
        blanks, text = text[: len(text) - len(text.lstrip())], text.lstrip()
        match = _VARIABLE.fullmatch(text)
        if not match:
            return UNKNOWN
        name, operator, default = match.groups()
        if self.variables.get(name) or (name in self.variables and operator not in (":-", ":=")):
            return blanks + self.variables[name]
        if operator and not operator.endswith("?"):
            default = default.strip("\"'")
            if "$" not in default:
                return blanks + default
            if default.startswith("$(") and default.endswith(")"):
                return blanks + self._substitution(default)
            if len(default) < 200 and default.startswith("$"):
                return blanks + self._variable(default)
        return UNKNOWN

    def _substitution(self, text: str) -> str:
        """Expand the two command substitutions that we know: the repository's root and the script's own folder."""
        if "rev-parse --show-toplevel" in text:
            return self.project
        own = _OWN_FOLDER.search(text)
        if not own or "0" not in self.variables:
            return UNKNOWN
        if text.count("dirname") == 1 and text.count("/") == own[1].count("/"):
            return self.variables["0"].rpartition("/")[0] + own[1]
        return UNKNOWN
