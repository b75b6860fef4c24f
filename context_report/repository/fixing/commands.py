"""Rewrites the paths in a hook's shell command."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from context_report.repository.fixing.json_text import Splice, spliced

if TYPE_CHECKING:
    from tree_sitter import Node

_PLAIN_PATH = re.compile(rb"[\w./@+-]*")
_RELATIVE_PATH = re.compile(rb"""(["']?)([\w.@+][\w./@+-]*)\1""")


def with_quoted_roots(command: str, variables: Collection[str]) -> str:
    """Put double quotes around each path that starts at one of the variables and has none."""
    source, splices = command.encode(errors="surrogatepass"), []
    for node in _nodes(source, ("expansion", "simple_expansion")):
        if source[node.start_byte : node.end_byte].strip(b"${}").decode(errors="replace") in variables:
            rest = _PLAIN_PATH.match(source, node.end_byte)
            end = rest.end() if rest else node.end_byte
            splices.append(Splice(node.start_byte, end, b'"' + source[node.start_byte : end] + b'"'))
    return spliced(source, splices).decode(errors="surrogatepass")


def with_rooted_script(command: str, root: str, is_shipped: Callable[[str], bool]) -> str:
    """Start the first relative path that names a shipped file at `root`. A later one may mean the user's file."""
    source = command.encode(errors="surrogatepass")
    for node in _nodes(source, ("word", "string", "raw_string", "concatenation")):
        match = _RELATIVE_PATH.fullmatch(source, node.start_byte, node.end_byte)
        path = posixpath.normpath(match[2].decode()) if match else ""
        if path and is_shipped(path):
            splice = Splice(node.start_byte, node.end_byte, f'"{root}/{path}"'.encode())
            return spliced(source, [splice]).decode(errors="surrogatepass")
    return command


def _nodes(source: bytes, types: Collection[str]) -> Iterator["Node"]:
    """Yield the outermost nodes of some types, in order, and look inside no quoted text."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    pending = [] if root.has_error else [root]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        elif node.type not in ("string", "heredoc_body"):
            pending += reversed(node.children)
