"""The nodes of an outline, and the meaning of the calls that most languages share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Syntax = Literal["text", "regex", "glob", "unknown"]
Kind = Literal[
    "literal", "concat", "name", "list", "table", "pair", "assign", "test", "not", "all", "any", "if", "block", "call"
]

LONGEST_EXCERPT = 400

_REGEX_TESTS = {"search", "match", "fullmatch", "findall", "finditer", "test", "exec", "matchall"}
_GLOB_TESTS = {"fnmatch", "fnmatchcase", "minimatch", "ismatch"}
_TEXT_TESTS = {"startswith", "endswith", "includes", "indexof", "find", "has", "count", "intersection", "issubset"}
_CONTAINERS = {
    "set",
    "frozenset",
    "tuple",
    "list",
    "sorted",
    "freeze",
    "entries",
    "keys",
    "enumerate",
    "escape",
    "join",
}
_UNTESTED = re.compile(r"print|log|warn(ing)?|error|info|debug|write\w*|sub|replace(all)?|require|add_argument|dumps")


@dataclass(frozen=True, eq=False)
class Node:
    """A piece of code.

    `text` is a literal's value; the name that a `name` reads or an `assign` sets; a pair's key; the source of a test;
    or the start of an `if`'s body. The children of an `if` are its condition, its body and its alternative.
    """

    kind: Kind
    text: str = ""
    children: Sequence["Node"] = ()
    syntax: Syntax = "unknown"
    """How a literal is matched, or how a test matches its operands."""
    source: str = ""
    """The start of what an `assign` assigns, which may say what part of the input a variable holds."""


NOTHING = Node("block")


def group(kind: Kind, *children: Node) -> Node:
    """Return a node that only holds others."""
    return Node(kind, children=children)


def branch(condition: Node, body: Node, body_source: str, alternative: Node = NOTHING) -> Node:
    """Return an `if`."""
    return Node("if", body_source[:LONGEST_EXCERPT], (condition, body, alternative))


def comparison(source: str, operands: Sequence[Node], syntax: Syntax = "text", *, negated: bool = False) -> Node:
    """Return a test of some operands against each other."""
    test = Node("test", source[:LONGEST_EXCERPT], operands, syntax)
    if negated:
        return group("not", test)
    return test


def call(source: str, function: str, receiver: Node, arguments: Sequence[Node]) -> Node:
    """Return what a call means: a test, a pattern, a collection, or the use of a function that may hold tests."""
    name = function.lower()
    if name in _REGEX_TESTS:
        return comparison(source, [receiver, *arguments[:2]], "regex")
    if name in _GLOB_TESTS:
        return comparison(source, arguments, "glob")
    if name in _TEXT_TESTS:
        return comparison(source, [receiver, *arguments[:1]])
    if name in ("compile", "regexp"):
        return Node("list", children=arguments[:1], syntax="regex")
    if _UNTESTED.fullmatch(name) or name.endswith("error"):
        return group("call", receiver)
    if name in _CONTAINERS or function[:1].isupper():
        return group("list", *arguments)
    return group("call", receiver, Node("name", function), *arguments)
