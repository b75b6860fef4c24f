"""Outlines shell, with the code that it hands to Python, Node, jq and the like."""

import posixpath
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from context_report.artifacts.shell import parse_shell
from context_report.artifacts.simple_commands import node_text
from context_report.probes.guards.hook_code import Language, language_of_program
from context_report.probes.guards.outlines.javascript import outline_javascript
from context_report.probes.guards.outlines.nodes import (
    LONGEST_EXCERPT,
    NOTHING,
    Node,
    Syntax,
    branch,
    comparison,
    group,
)
from context_report.probes.guards.outlines.plain import outline_plain
from context_report.probes.guards.outlines.python import outline_python
from context_report.profiles.pattern_examples import extended

if TYPE_CHECKING:
    import tree_sitter

_VARIABLE = r"\$\{?(?P<name>[A-Za-z_]\w*)(?:\[[^\]]{0,20}\])?(?::?[-=](?P<default>[^{}]{0,400})(?=\}))?\}?"
_PIECE = re.compile(rf"""\$?'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*+)"|{_VARIABLE}|\\?.""", re.DOTALL)
_QUOTED_PIECE = re.compile(rf"""\\(?P<escaped>["$`\\])|{_VARIABLE}|[^\\$]+|.""", re.DOTALL)
_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|bun|deno|ruby|perl|php|jq|g?awk")
_ACTS = re.compile(r"[{(]|(?:exit|return|continue|echo|printf|\w*(?:deny|block|die|fail|ask)\w*)\b|\w+=")


def outline_code(text: str, language: Language) -> Node:
    """Return the outline of code in any language. What no parser gets through is read by its quoted strings."""
    outline = None
    if language == "python":
        outline = outline_python(textwrap.dedent(text))
    elif language in ("javascript", "typescript"):
        outline = outline_javascript(text)
    elif language == "shell":
        outline = _outline_shell(text)
    return outline or outline_plain(text)


def _outline_shell(text: str) -> Node | None:
    root = parse_shell(text)
    if root is None:
        return None
    if root.has_error:
        return group("block", _outline(root), outline_plain(text))
    return _outline(root)


def _block(nodes: list["tree_sitter.Node"]) -> Node:
    return group("block", *map(_outline, nodes))


def _outline(node: "tree_sitter.Node | None") -> Node:
    if node is None:
        return NOTHING
    field = node.child_by_field_name
    match node.type:
        case "if_statement" | "elif_clause":
            return _if(node)
        case "case_item":
            return _case(node)
        case "list":
            return _chain(node)
        case "negated_command":
            return group("not", _block(node.named_children))
        case "binary_expression" | "unary_expression":
            return _comparison(node)
        case "command":
            return _command(node)
        case "heredoc_body":
            return _here_document(node)
        case "function_definition":
            return Node("assign", node_text(field("name")), [_outline(field("body"))])
        case "variable_assignment":
            value = field("value")
            return Node("assign", node_text(field("name")), [_value(value)], source=node_text(value)[:LONGEST_EXCERPT])
        case "for_statement":
            values = group("list", *map(_value, node.children_by_field_name("value")))
            return group("block", Node("assign", node_text(field("variable")), [values]), _outline(field("body")))
    return _block(node.named_children)


def _value(node: "tree_sitter.Node | None") -> Node:
    if node is None or node.type == "comment":
        return NOTHING
    if node.type == "array":
        return group("list", *map(_value, node.named_children))
    if node.type != "raw_string" and "$(" in node_text(node):
        return _outline(node)
    return _word(node_text(node))


def _word(written: str, syntax: Syntax = "unknown") -> Node:
    """Outline a word. In a pattern of the shell's own, given by `syntax`, quoted text stands for itself."""
    parts: list[Node] = []
    for piece in _PIECE.finditer(written):
        if piece["double"] is not None:
            parts += [_piece(inner, syntax) for inner in _QUOTED_PIECE.finditer(piece["double"])]
        elif piece["name"] or piece["single"] is not None:
            parts.append(_piece(piece, syntax))
        elif syntax == "unknown":
            parts.append(Node("literal", piece[0][-1]))
        else:
            parts.append(Node("literal", piece[0]))
    if all(part.kind == "literal" for part in parts):
        return Node("literal", "".join(part.text for part in parts))
    if len(parts) == 1:
        return parts[0]
    return group("concat", *parts)


def _piece(piece: re.Match[str], syntax: Syntax) -> Node:
    if piece["default"]:
        return group("list", Node("name", piece["name"]), Node("literal", piece["default"]))
    if piece["name"]:
        return Node("name", piece["name"])
    text = piece[piece.lastgroup or 0]
    if syntax != "unknown":
        text = re.escape(text)
    return Node("literal", text)


def _if(node: "tree_sitter.Node") -> Node:
    then = next((child.start_byte for child in node.children if child.type == "then"), node.end_byte)
    others = [child for child in node.named_children if child.type in ("elif_clause", "else_clause")]
    condition = [child for child in node.named_children if child.start_byte < then]
    body = [child for child in node.named_children[len(condition) :] if child not in others]
    return branch(_block(condition), _block(body), "\n".join(map(node_text, body)), _block(others))


def _case(node: "tree_sitter.Node") -> Node:
    patterns = node.children_by_field_name("value")
    body = node.named_children[len(patterns) :]
    subject = node_text(node.parent and node.parent.child_by_field_name("value"))
    test = comparison(subject, [_word(node_text(pattern), "glob") for pattern in patterns], "glob")
    return branch(test, _block(body), "\n".join(map(node_text, body)))


def _chain(node: "tree_sitter.Node") -> Node:
    """Outline `A && B` or `A || B`. It is an `if` where B acts, and one condition where B tests too."""
    left, right = _outline(node.named_children[0]), _outline(node.named_children[-1])
    source = node_text(node.named_children[-1])
    both = any(child.type == "&&" for child in node.children)
    if _ACTS.match(source) and both:
        return branch(left, right, source)
    if _ACTS.match(source):
        return branch(group("not", left), right, source)
    if both:
        return group("all", left, right)
    return group("any", left, right)


def _comparison(node: "tree_sitter.Node") -> Node:
    """Outline the inside of `[[ ]]`. The grammar nests its operators without their precedence, so we regroup them."""
    choices: list[list[list[tree_sitter.Node]]] = [[[]]]
    for token in _tokens(node):
        if node_text(token) in ("||", "-o"):
            choices.append([[]])
        elif node_text(token) in ("&&", "-a"):
            choices[-1].append([])
        else:
            choices[-1][-1].append(token)
    return group("any", *(group("all", *map(_one_test, tests)) for tests in choices))


def _tokens(node: "tree_sitter.Node") -> Iterator["tree_sitter.Node"]:
    if node.type not in ("binary_expression", "unary_expression"):
        yield node
        return
    for child in node.children:
        yield from _tokens(child)


def _one_test(tokens: list["tree_sitter.Node"]) -> Node:
    words = [node_text(token) for token in tokens]
    if words[:1] == ["!"]:
        return group("not", _one_test(tokens[1:]))
    if len(words) < 3 or words[1] not in ("=~", "==", "=", "!="):
        return _block(tokens)
    syntax: Syntax = "glob"
    if words[1] == "=~":
        syntax = "regex"
    return comparison(words[0], [_word("".join(words[2:]), syntax)], syntax, negated=words[1] == "!=")


def _command(node: "tree_sitter.Node") -> Node:
    program = posixpath.basename(node_text(node.child_by_field_name("name")))
    arguments = node.children_by_field_name("argument")
    if re.fullmatch("[ef]?grep|rg", program):
        return _grep(node, program, [node_text(each) for each in arguments])
    if program in ("echo", "printf", "sed", "tr"):
        return _block(node.named_children)
    words = [program, *map(node_text, arguments)]
    interpreter = next((word for word in words if _INTERPRETER.fullmatch(word)), None)
    if interpreter:
        return group(
            "block", *(_inline_code(interpreter, word) for word in words if word[-1:] in "'\"" and " " in word)
        )
    return group("call", NOTHING, Node("name", program), *map(_value, arguments))


def _inline_code(interpreter: str, written: str) -> Node:
    word = _word(written)
    code = "".join(part.text for part in word.children or [word])
    if interpreter == "jq":
        code = re.sub(r"\b(then|else)\b", r"\n \1", code)
    return outline_code(code, language_of_program(interpreter))


def _here_document(node: "tree_sitter.Node") -> Node:
    """Outline a here-document as code if an interpreter reads it, and as a list if a loop or a variable does."""
    statement = node.parent and node.parent.parent
    opening = node_text(statement).partition("\n")[0]
    interpreter = next((word for word in re.findall(r"[\w.]+", opening) if _INTERPRETER.fullmatch(word)), None)
    if interpreter:
        return outline_code(node_text(node), language_of_program(interpreter))
    if opening.startswith("cat") and not (statement and statement.parent and "subst" in statement.parent.type):
        return NOTHING
    if re.search(r"^(?:import|from) \w", node_text(node), re.MULTILINE):
        return outline_code(node_text(node), "python")
    return group("list", *(Node("literal", line.strip()) for line in node_text(node).splitlines()))


def _grep(node: "tree_sitter.Node", program: str, words: list[str]) -> Node:
    flags = "".join(word for word in words if re.fullmatch(r"-[a-zA-Z]+", word))
    flags += "".join(word[2].upper() for word in words if re.match("--(extended|perl|fixed)", word))
    written = [word for before, word in pairwise(words) if re.fullmatch(r"-[a-zA-Z]*e", before)]
    patterns = [_word(word) for word in written or [word for word in words if not word.startswith("-")][:1]]
    around = node.parent if node.parent and node.parent.type in ("pipeline", "redirected_statement") else node
    subject = " ".join(re.findall(r"\$\{?\w+|tool_input\.\w+", node_text(around)))
    if "F" in flags or program == "fgrep":
        return comparison(subject, patterns, negated="v" in flags)
    if program == "grep" and not set("EP") & set(flags):
        patterns = [replace(each, text=extended(each.text)) for each in patterns]
    return comparison(subject, patterns, "regex", negated="v" in flags)
