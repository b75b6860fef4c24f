"""Outlines code in any language by its quoted strings, line by line, and data files by their values."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from itertools import islice

from context_report.probes.guards.outlines.nodes import NOTHING, Node, branch, comparison, group

_MOST_ITEMS = 3000
_LONGEST_LINE = 2000
_LONGEST_YAML = 100_000
_LITERAL = re.compile(
    r"""(?:(?:[=~(,!\[&|]|\b(?:if|when|unless|return|m|qr)|^) {0,20}+"""
    r"""/(?P<regex>(?:\\.|[^/\\\n]){2,400}+)/(?=[a-z]{0,4}\b|\W|$))"""
    r"""|(?:%r|\bm|\bqr)\{(?P<braced>[^{}\n]{2,400})\}|(?:%w|\bqw)[\[(](?P<words>[^\])\n]{1,400})"""
    r"""|"(?P<double>(?:\\.|[^"\\\n])*+)"|'(?P<single>(?:\\.|[^'\\\n])*+)'|`(?P<raw>[^`\n]*+)`"""
)
_TESTS = re.compile(
    r"=~|==|!=|!~|\b(?:if|elsif|elseif|unless|when|case|eq)\b|match|contain|include|test\(|prefix|suffix|s?_?with|-like",
    re.IGNORECASE,
)
_PRINTS = re.compile(r"\s*+(?:[\w$:.]{0,20}(?:print|puts|echo|warn|write|log|die|abort|raise|import|require))", re.I)
_KEY = re.compile(r"""[\[{]["']\w+["'][\]}]|(?:dig|fetch|get)\([^()]{0,80}\)|["']\w+["'] ?(?::|=>) ?["'][^"']*["']""")


@dataclass
class _Line:
    """A line of code, with the lines that are indented under it."""

    text: str
    indent: int
    body: list["_Line"] = field(default_factory=list)


def outline_plain(text: str, most_lines: int = 1000) -> Node:
    """Return an outline from quotes, slashes and indentation alone. Of a long text, the lines that test come first."""
    lines = [line for line in _statements(text) if line.strip()]
    if len(lines) > most_lines:
        tests = islice(filter(_is_literal_test, lines), most_lines)
        lines = [*tests, *lines[:most_lines]][:most_lines]
    open_lines = [_Line("", -1)]
    for written in lines:
        line = _Line(written, min(len(written) - len(written.lstrip()), 40))
        while open_lines[-1].indent >= line.indent:
            open_lines.pop()
        open_lines[-1].body.append(line)
        open_lines.append(line)
    return group("block", *map(_of_line, open_lines[0].body))


def _is_literal_test(line: str) -> bool:
    return re.search(r"[(=]|\w ", line) is not None and all(each.search(line) for each in (_TESTS, _LITERAL))


def _statements(text: str) -> list[str]:
    """Split a text into lines, and the lines of a minified file into statements."""
    statements = []
    for line in text.split("\n"):
        if len(line) > _LONGEST_LINE:
            statements += [part[:_LONGEST_LINE] for part in line.split(";")]
        else:
            statements.append(line)
    return statements


def _of_line(line: _Line) -> Node:
    body = group("block", *map(_of_line, line.body))
    text = _KEY.sub("", line.text)
    trailing_condition = re.search(r"""["')] (?:if|unless) .*""", text)
    if trailing_condition:
        text = trailing_condition[0][1:]
    elif _PRINTS.match(text):
        return NOTHING
    if not _TESTS.search(text):
        name = re.match(r"\s*+(?:(?:my|our|local|var|let|const) )?[$@%]?(\w+) ?:?= ", text)
        values = group("list", *_literals(text), *body.children)
        return Node("assign", name[1], [values], source=line.text[:200]) if name else group("block", values)
    parts = re.split(r" (?:&&|-?and) ", text)
    tests = [comparison(part, _literals(part) + _constants(part), "unknown") for part in parts]
    condition = group("all", *tests)
    if re.search(r"\bunless\b|\bif \(?(?:!|not )|!=|!~", text) and len(tests) == 1:
        condition = group("not", condition)
    return branch(condition, body, "\n".join(each.text for each in line.body[:8]) or line.text)


def _constants(text: str) -> list[Node]:
    return [Node("name", name) for name in re.findall(r"\b[A-Z][A-Z_]{2,}\b", text)]


def _literals(text: str) -> list[Node]:
    found = []
    for match in _LITERAL.finditer(text):
        written = match[match.lastgroup or 0]
        if match.lastgroup in ("regex", "braced"):
            found.append(Node("literal", written, syntax="regex"))
        elif match.lastgroup == "words":
            found += [Node("literal", word) for word in written.split()]
        else:
            found.append(Node("literal", re.sub(r"""\\([\\"'])""", r"\1", written)))
    return found


def outline_data(path: str, text: str) -> Node:
    """Return the outline of JSON, TOML, YAML, frontmatter or a list with one entry to a line."""
    data = _loaded(path, text)
    if not isinstance(data, dict | list):
        lines = (line.strip() for line in text.split("\n", _MOST_ITEMS)[:_MOST_ITEMS])
        entries = (re.split(r"\t| +# | :: ", line)[0] for line in lines if not line.startswith("#"))
        data = [re.sub(r"^- |^\w+ ?[=:] ", "", entry).strip("\"',") for entry in entries]
    return _of_data(data, [_MOST_ITEMS])


def _loaded(path: str, text: str) -> object:
    import yaml

    if path.endswith(".md"):
        frontmatter = re.match(r"---\n(.*?)\n---", text, re.DOTALL)
        if not frontmatter:
            return []
        text = frontmatter[1]
    try:
        if path.endswith(".json"):
            return json.loads(text)
        if path.endswith(".toml"):
            return tomllib.loads(text)
        if path.endswith((".yaml", ".yml", ".md")) and len(text) <= _LONGEST_YAML:
            # This loader makes only strings, lists and mappings, and does not expand merge keys.
            return yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError):
        pass
    return None


def _of_data(data: object, items_left: list[int]) -> Node:
    """Outline a value. The count of items is bounded, since YAML's aliases can repeat one without end."""
    items_left[0] -= 1
    if items_left[0] < 0:
        return NOTHING
    if isinstance(data, dict):
        return group("table", *(Node("pair", str(key), [_of_data(data[key], items_left)]) for key in data))
    if isinstance(data, list):
        return group("list", *(_of_data(each, items_left) for each in data[:_MOST_ITEMS]))
    if isinstance(data, str):
        return Node("literal", data)
    return NOTHING
