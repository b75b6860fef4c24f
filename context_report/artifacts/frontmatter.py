"""Parses YAML frontmatter exactly as forgivingly as one client does."""

import functools
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from context_report._util.text import short
from context_report.profiles.profile import TextRules

MAX_NESTING = 50
MAX_CHARACTERS = 100_000

_LONGEST_INTEGER = 100
_OPENING = re.compile(r"---[ \t]*\r?\n")
_LATE_OPENING = re.compile(r"(?:\s|<!--.*?-->|```(?:ya?ml|markdown|md)\b)++---[ \t]*\r?\n", re.DOTALL)
_CLOSING = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
_TOP_LEVEL = re.compile(r"^([A-Za-z_-]+):[ \t]+(\S.*?)\r?$", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")
_BLOCK_MARK = re.compile(r"[|>][+\-\d]{0,2}\s*")


@dataclass(frozen=True)
class Frontmatter:
    """A Markdown file, split into its frontmatter and its body.

    `text` is the YAML and `fields` is what it parses to. A `rescued` frontmatter is invalid YAML that this client
    repairs, by quoting the values of `rescued_keys`, and a `too-long` one is more than we parse. `ended_early` says
    that the client took a `---` inside a value for the end.
    """

    state: Literal["absent", "valid", "rescued", "broken", "too-long"]
    body: str
    fields: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    problem: str = ""
    problem_line: int = 1
    rescued_keys: tuple[str, ...] = ()
    ended_early: bool = False
    body_line: int = 1

    def line_of(self, key: str) -> int:
        """Return the line of the file on which a top-level key stands, or 1 if it is absent."""
        match = re.search(rf"^{re.escape(key)}\s*:", self.text, re.MULTILINE)
        return 2 + self.text.count("\n", 0, match.start()) if match else 1

    def string(self, key: str) -> str:
        """Return a key's value as text. It is empty if the key is absent, or holds a list or a map."""
        value = self.fields.get(key)
        if isinstance(value, bool):
            return str(value).lower()
        return str(value).strip() if isinstance(value, str | int | float) else ""


class _InvalidError(Exception):
    """The YAML does not parse. `line` is counted in the whole file."""

    def __init__(self, problem: str, line: int = 2) -> None:
        self.problem, self.line = problem, line


def parse_frontmatter(text: str, rules: TextRules) -> Frontmatter:
    """Split a file's text into frontmatter and body, as a client with these rules does."""
    opening = _OPENING.match(text)
    if not opening:
        late = _LATE_OPENING.match(text[:2000])
        return Frontmatter("absent", text, problem="its `---` is not on the first line" if late else "")
    rest = text[opening.end() :]
    closing = _CLOSING.search(rest)
    dashes = rest.find("---") if rules.ends_at_any_dashes else -1
    if not closing and dashes < 0:
        return Frontmatter("absent", text, problem="its opening `---` is never closed")
    end = dashes if dashes >= 0 or not closing else closing.start()
    early = closing is not None and end < closing.start()
    block, body = rest[:end], rest[end + 3 :].lstrip("\r\n")
    body_line = 1 + text.count("\n", 0, len(text) - len(body))
    if len(block) > MAX_CHARACTERS:
        return Frontmatter("too-long", body, body_line=body_line)
    try:
        return Frontmatter("valid", body, _load(block, rules), block, ended_early=early, body_line=body_line)
    except _InvalidError as error:
        problem, line = error.problem, error.line
    fields, keys = _rescue(block, rules)
    state: Literal["broken", "rescued"] = "broken" if fields is None else "rescued"
    return Frontmatter(state, body, fields or {}, block, problem, line, keys, early, body_line)


def _rescue(block: str, rules: TextRules) -> tuple[dict[str, Any] | None, tuple[str, ...]]:
    """Repair invalid YAML as the client does. Return its fields, or None, and the keys that needed quotes."""
    if rules.yaml == "strict":
        return None, ()

    def quote(match: re.Match[str]) -> str:
        key, value = match[1], match[2].rstrip()
        if value[:1] in "\"'" or _BLOCK_MARK.fullmatch(value) or not _NEEDS_QUOTES.search(value):
            return match[0]
        if not _is_valid(match[0], rules):
            invalid.append(key)
        elif value.startswith("["):
            return match[0]
        return "{}: '{}'".format(key, value.replace("'", "''"))

    invalid: list[str] = []
    mended = re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), _TOP_LEVEL.sub(quote, block), flags=re.MULTILINE)
    try:
        return _load(mended, rules), tuple(invalid)
    except _InvalidError:
        if rules.yaml == "lenient":
            return dict(_TOP_LEVEL.findall(block)), ()
        return None, ()


def parse_yaml(text: str) -> Frontmatter:
    """Parse a file that is all YAML, within the limits that hold for frontmatter."""
    if len(text) > MAX_CHARACTERS:
        return Frontmatter("too-long", "")
    try:
        return Frontmatter("valid", "", _load(text, TextRules("")), text)
    except _InvalidError as error:
        return Frontmatter("broken", "", problem=error.problem, problem_line=error.line - 1)


def _is_valid(block: str, rules: TextRules) -> bool:
    try:
        _load(block, rules)
    except _InvalidError:
        return False
    return True


def _load(block: str, rules: TextRules) -> dict[str, Any]:
    import yaml

    loader = _loader()
    try:
        if len(block) > 2000:
            _check_nesting(block)
        fields = yaml.load(block, loader)
    except yaml.MarkedYAMLError as error:
        problem = re.sub(r"(tag|alias|found) '.{2,}", r"\1", error.problem or "")  # The rest is the subject's text.
        raise _InvalidError(short(problem), error.problem_mark.line + 2 if error.problem_mark else 2) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, RecursionError):
        raise _InvalidError("it holds a character or value that YAML does not allow") from None
    if fields is not None and not isinstance(fields, dict):
        raise _InvalidError("it is not a mapping of keys to values")
    keys = re.findall(r"^([\w-]+):(?:\s|$)", block, re.MULTILINE)
    if not rules.duplicate_keys and len(set(keys)) < len(keys):
        raise _InvalidError("a key is given twice")
    return {key: value for key, value in (fields or {}).items() if isinstance(key, str)}


def _check_nesting(block: str) -> None:
    """Refuse deeply nested YAML. The C composer recurses without a check, and could overflow the stack."""
    import yaml

    depth = 0
    for event in yaml.parse(block, _loader()):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_NESTING:
            raise _InvalidError(f"nested deeper than {MAX_NESTING}")


@functools.cache
def _loader() -> Any:
    """Return a safe loader with the scalars of YAML 1.2, as the clients have it: `no` and dates stay text."""
    import yaml

    # Merge keys copy what an alias only shares, so a few lines of them could fill the memory.
    overrides = {"yaml_implicit_resolvers": {}, "flatten_mapping": lambda self, node: None}
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), overrides)
    for tag, pattern in {
        "bool": "true|True|TRUE|false|False|FALSE",
        "null": "~|null|Null|NULL|",
        "int": "-?(?:0|[1-9][0-9]{0,17})",
        "float": r"-?[0-9]{1,17}\.[0-9]+",
    }.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    loader.add_constructor("tag:yaml.org,2002:int", _integer)
    return loader


def _integer(loader: Any, node: Any) -> int | str:
    """Leave a very long `!!int` as text, because Python refuses to print such a number."""
    text: str = loader.construct_scalar(node)
    return text if len(text) > _LONGEST_INTEGER else int(loader.construct_yaml_int(node))
