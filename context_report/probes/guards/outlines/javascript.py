"""Outlines JavaScript and TypeScript, which one grammar reads."""

import functools
import re
from typing import TYPE_CHECKING

from context_report.artifacts.shell import parse_within_budget
from context_report.artifacts.simple_commands import node_text
from context_report.probes.guards.outlines.nodes import LONGEST_EXCERPT, NOTHING, Node, branch, call, comparison, group

if TYPE_CHECKING:
    import tree_sitter

_SKIPPED = {"comment", "import_statement", "throw_statement", "type_annotation", "type_alias_declaration"}
_WRAPPERS = {"parenthesized_expression", "as_expression", "satisfies_expression", "template_substitution"}
_LOOPS = {"some", "every", "find", "findIndex", "filter", "forEach", "map"}


@functools.cache
def _parser() -> "tree_sitter.Parser":
    import tree_sitter
    import tree_sitter_typescript

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_typescript.language_typescript()))


def outline_javascript(text: str) -> Node | None:
    """Return the outline of some JavaScript or TypeScript, or None if it is too costly to parse."""
    root = parse_within_budget(_parser(), text.encode("utf-8", "replace"))
    if root is None:
        return None
    return _outline(root)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), text)


def _outline(node: "tree_sitter.Node | None") -> Node:
    if node is None or node.type in _SKIPPED:
        return NOTHING
    field = node.child_by_field_name
    match node.type:
        case "if_statement" | "ternary_expression":
            body = field("consequence")
            return branch(_outline(field("condition")), _outline(body), node_text(body), _outline(field("alternative")))
        case "switch_case":
            body_nodes = node.children_by_field_name("body")
            subject = node.parent and node.parent.prev_named_sibling
            test = comparison(node_text(subject), [_outline(field("value"))])
            return branch(test, group("block", *map(_outline, body_nodes)), " ".join(map(node_text, body_nodes)))
        case "function_declaration" | "method_definition":
            return Node("assign", node_text(field("name")), [_outline(field("body"))])
        case "variable_declarator":
            return _assignment(field("name"), field("value"))
        case "assignment_expression":
            return _assignment(field("left"), field("right"))
        case "for_in_statement":
            return group("block", _assignment(field("left"), field("right")), _outline(field("body")))
        case "binary_expression":
            return _operation(node)
        case "unary_expression" if node_text(field("operator")) == "!":
            return group("not", _outline(field("argument")))
        case "call_expression" | "new_expression":
            return _call(node)
    return _value(node)


def _value(node: "tree_sitter.Node") -> Node:
    field = node.child_by_field_name
    match node.type:
        case "string":
            return Node("literal", _unescaped(node_text(node)[1:-1]))
        case "string_fragment" | "escape_sequence":
            return Node("literal", _unescaped(node_text(node)))
        case "regex":
            return Node("literal", node_text(field("pattern")), syntax="regex")
        case "template_string":
            return group("concat", *map(_outline, node.named_children))
        case "identifier":
            return Node("name", node_text(node))
        case "member_expression" | "subscript_expression":
            return group("call", _outline(field("object")))
        case "array":
            return group("list", *map(_outline, node.named_children))
        case "object":
            return group("table", *map(_outline, node.named_children))
        case "pair":
            return Node("pair", _unescaped(node_text(field("key")).strip("\"'")), [_outline(field("value"))])
    if node.type in _WRAPPERS and node.named_children:
        return _outline(node.named_children[0])
    return group("block", *map(_outline, node.named_children))


def _assignment(target: "tree_sitter.Node | None", value: "tree_sitter.Node | None") -> Node:
    """Outline an assignment. Each name of a destructuring gets the whole value."""
    outlined, source = [_outline(value)], node_text(value)[:LONGEST_EXCERPT]
    names = re.findall(r"[\w$]+", node_text(target))[-4:]
    return group("block", *(Node("assign", name, outlined, source=source) for name in names))


def _operation(node: "tree_sitter.Node") -> Node:
    operator = node_text(node.child_by_field_name("operator"))
    left, right = (_outline(node.child_by_field_name(side)) for side in ("left", "right"))
    if operator in ("==", "===", "!=", "!==", "in"):
        if left.kind == "test":  # As in `indexOf(word) !== -1`.
            return left
        return comparison(node_text(node), [left, right], negated=operator.startswith("!"))
    if operator == "&&":
        return group("all", left, right)
    if operator == "+":
        return group("concat", left, right)
    return group("any", left, right)


def _call(node: "tree_sitter.Node") -> Node:
    function = node.child_by_field_name("function") or node.child_by_field_name("constructor")
    given = node.child_by_field_name("arguments")
    if function is None or given is None:
        return NOTHING
    if node_text(function) == "String.raw":
        return Node("literal", node_text(given)[1:-1])
    if function.type not in ("identifier", "member_expression"):
        return group("block", _outline(function), _outline(given))
    owner = function.child_by_field_name("object")
    name = node_text(function.child_by_field_name("property") or function)
    arguments = given.named_children
    if name in _LOOPS and arguments and arguments[0].type == "arrow_function":
        field = arguments[0].child_by_field_name
        return group("block", _assignment(field("parameter") or field("parameters"), owner), _outline(field("body")))
    if name == "join":
        return _outline(owner)
    return call(node_text(node), name, _outline(owner), [_outline(each) for each in arguments])
