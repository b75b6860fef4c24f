"""Edits a JSON file in place, so that its spacing, order, comments and line endings stay as they are."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_BOM = b"\xef\xbb\xbf"
_OPENING = b"_=("
"""It makes the file a TypeScript expression, whose grammar also takes the comments that some clients allow."""


class Splice(NamedTuple):
    """The bytes that replace a range of a text."""

    start: int
    end: int
    text: bytes


def spliced(content: bytes, splices: Iterable[Splice]) -> bytes:
    """Apply splices that do not overlap."""
    for start, end, text in sorted(splices, reverse=True):
        content = content[:start] + text + content[end:]
    return content


@dataclass(frozen=True)
class Value:
    """A JSON value that knows where it stands in its file."""

    content: bytes
    node: "Node"

    @property
    def start(self) -> int:
        """The offset of its first byte in the file."""
        return self.node.start_byte - len(_OPENING)

    @property
    def end(self) -> int:
        """The offset just past its last byte."""
        return self.node.end_byte - len(_OPENING)

    @property
    def data(self) -> Any:
        """What it parses to, or None if it is not strict JSON."""
        try:
            return json.loads(self.content[self.start : self.end])
        except (ValueError, RecursionError):
            return None

    @property
    def items(self) -> list["Value"]:
        """The items of a list. Any other value has none."""
        return self._children if self.node.type == "array" else []

    @property
    def members(self) -> dict[str, "Value"]:
        """The values of an object, by key. Any other value has none."""
        pairs = [each._children for each in self._children if each.node.type == "pair"]
        return {str(pair[0].data): pair[-1] for pair in pairs}

    @property
    def key(self) -> "Value":
        """The key of a value that stands in an object."""
        return self._parent._children[0]

    def replaced_by(self, data: object) -> Splice:
        """Return the splice that puts another value in its place."""
        return Splice(self.start, self.end, _dumped(data))

    def followed_by(self, key: str, data: object) -> Splice:
        """Return the splice that adds a member after this one, spaced as this one is."""
        before = self.content[: self.key.start]
        line_break = re.search(rb"\r?\n[ \t]*\Z", before)
        colon = self.content[self.key.end : self.start]
        space = line_break[0] if line_break else b" " * colon.endswith(b" ")
        return Splice(self.end, self.end, b"," + space + _dumped(key) + colon + _dumped(data))

    def removed(self) -> Splice:
        """Return the splice that takes this member, with its key and its comma, out of its object."""
        pair = self._parent
        pairs = pair._parent._children
        index = pairs.index(pair)
        if index + 1 < len(pairs):
            return Splice(pair.start, pairs[index + 1].start, b"")
        return Splice(pairs[index - 1].end if index else pair.start, pair.end, b"")

    @property
    def _children(self) -> list["Value"]:
        return [Value(self.content, each) for each in self.node.named_children if each.type != "comment"]

    @property
    def _parent(self) -> "Value":
        return Value(self.content, self.node.parent or self.node)


def parse(content: bytes) -> Value | None:
    """Return the object that a file holds, or None if it holds anything else."""
    import tree_sitter_typescript
    from tree_sitter import Language, Parser

    source = b"   " + content[len(_BOM) :] if content.startswith(_BOM) else content
    root = Parser(Language(tree_sitter_typescript.language_typescript())).parse(_OPENING + source + b"\n)").root_node
    brackets = root.descendant_for_byte_range(len(_OPENING) - 1, len(_OPENING) + 1)
    if root.has_error or brackets is None:
        return None
    inner = [each for each in brackets.named_children if each.type != "comment"]
    return Value(content, inner[0]) if [each.type for each in inner] == ["object"] else None


def wrapped(top: Value, key: str, names: Iterable[str]) -> bytes:
    """Return the file with some members of its object, which must stand together, moved under a new key."""
    content, members = top.content, [top.members[name] for name in names]
    start, end = members[0].key.start, members[-1].end
    line_break = re.search(rb"\r?\n([ \t]*)\Z", content[:start])
    inner = content[start:end]
    if line_break:
        indent = line_break[1]
        inner = line_break[0] + indent + re.sub(rb"\n(?![\r\n])", b"\n" + indent, inner) + line_break[0]
    return spliced(content, [Splice(start, end, _dumped(key) + b": {" + inner + b"}")])


def _dumped(data: object) -> bytes:
    return json.dumps(data, ensure_ascii=False).encode(errors="backslashreplace")
