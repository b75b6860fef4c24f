"""Splits a shell command line into the simple commands that permission rules are matched against."""

import functools
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from context_report.artifacts.shell import syntax_nodes

if TYPE_CHECKING:
    from tree_sitter import Node

_PLAIN_NODES = {
    *("program", "list", "pipeline", "command", "command_name", "redirected_statement", "negated_command", "comment"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation", "variable_assignment"),
    *("variable_name", "simple_expansion", "expansion", "file_redirect", "file_descriptor"),
    *("test_command", "test_operator", "unary_expression", "binary_expression"),
}


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments. `text` is as written, and `words` have lost their quotes."""

    text: str
    words: tuple[str, ...]
    variables: tuple[str, ...]
    """The names in the `NAME=value` assignments before it."""


@dataclass(frozen=True)
class CommandLine:
    """The simple commands of a line, at any depth, and the files that its redirections read and write."""

    commands: tuple[SimpleCommand, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    plain: bool
    """It parses, and has no substitution, loop, subshell or here-document."""


@functools.lru_cache(maxsize=4096)
def split_command_line(line: str) -> CommandLine:
    """Parse a command line without running it."""
    nodes = syntax_nodes(line)
    reads, writes = [], []
    for node in nodes:
        if node.type != "file_redirect":
            continue
        operator = "".join(child.type for child in node.children if not child.is_named)
        target = _word(node.child_by_field_name("destination"))
        if operator == "<":
            reads.append(target)
        elif target != "/dev/null" and "&" not in operator[1:]:
            writes.append(target)
    commands = tuple(_simple_command(node) for node in nodes if node.type == "command")
    plain = bool(nodes) and not nodes[0].has_error and all(node.type in _PLAIN_NODES for node in nodes)
    return CommandLine(commands, tuple(reads), tuple(writes), plain)


def _simple_command(node: "Node") -> SimpleCommand:
    parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
    assignments = [child for child in node.named_children if child.type == "variable_assignment"]
    variables = tuple(node_text(each.child_by_field_name("name")) for each in assignments)
    return SimpleCommand(" ".join(map(node_text, parts)), tuple(map(_word, parts)), variables)


def node_text(node: "Node | None") -> str:
    """Return the source text of a tree-sitter node, or "" if there is no node."""
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def _word(node: "Node | None") -> str:
    text = node_text(node)
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text
