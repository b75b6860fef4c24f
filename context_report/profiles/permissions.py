"""Reads one permission rule, such as `Bash(git push *)` or `Read(./.env)`, as a client reads it."""

import fnmatch
import functools
import posixpath
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Effect = Literal["deny", "ask", "allow"]
EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")
"""In the order in which they are tried. The first that matches decides, however narrow a later rule is."""

PROJECT_FOLDER = "/home/user/project"
HOME_FOLDER = "/home/user"
"""Where the project and the home folder are taken to be when paths are matched."""

_RULE = re.compile(r"([\w*.:-]+)(?:\((.*)\))?", re.DOTALL)
_LONGEST_RULE = 2000
_MOST_PATH_WILDCARDS = 6


@dataclass(frozen=True)
class Rule:
    """A tool's name, and a pattern for its input. With no pattern, the rule is about every call of the tool."""

    tool: str
    pattern: str | None = None

    def names(self, tool: str) -> bool:
        """Return whether the rule is about a tool, by its name, a wildcard, or the name of its MCP server."""
        return tool.startswith(f"{self.tool}__") or matches_wildcards(self.tool, tool)


def parse_rule(text: str) -> Rule | None:
    """Split a rule into its tool and its pattern, or return None if it has neither form, `Tool` or `Tool(pattern)`."""
    match = _RULE.fullmatch(text.strip())
    if not match:
        return None
    tool, pattern = match.groups()
    if pattern in (None, "", "*"):
        return Rule(tool)
    return Rule(tool, re.sub(r"\\([()])", r"\1", pattern))


def is_affordable(rule: Rule, *, is_path: bool) -> bool:
    """Return whether matching the rule takes little work. A path with many wildcards can backtrack for hours."""
    pattern = rule.pattern or ""
    if is_path and len(re.findall(r"\*+", pattern)) > _MOST_PATH_WILDCARDS:
        return False
    return len(rule.tool) + len(pattern) <= _LONGEST_RULE


def matches_wildcards(pattern: str, text: str) -> bool:
    """Return whether the whole text fits a pattern in which only `*` is special."""
    if not text.startswith(pattern.partition("*")[0]):
        return False
    if "*" not in pattern:
        return text == pattern
    return fnmatch.fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def matches_command(pattern: str, command: str) -> bool:
    """Return whether one shell command fits a pattern.

    A final `:*` or ` *` stands for any further arguments, or none. Before `:*`, a star is only a star.
    """
    if pattern.endswith(":*"):
        prefix = pattern.removesuffix(":*")
        return command == prefix or command.startswith(f"{prefix} ")
    if pattern.count("*") == 1 and command == pattern.removesuffix(" *"):
        return True
    return matches_wildcards(pattern, command)


def anchored(pattern: str) -> tuple[str, str]:
    """Return the folder at which a path pattern starts, and the rest of it as a line of a gitignore file."""
    if pattern.startswith("//"):
        return "/", pattern[1:]
    if pattern.startswith("~/"):
        return HOME_FOLDER, pattern[1:]
    return PROJECT_FOLDER, pattern.removeprefix("./")


def matches_path(pattern: str, path: str, effect: Effect) -> bool:
    """Return whether a path, which may be relative to the project or start with `~`, fits a rule's pattern."""
    folder, line = anchored(pattern)
    if effect != "allow":
        line = line.removesuffix("/**") or "**"  # So `secrets/**` is denied at any depth, as `secrets` would be.
    absolute = absolute_path(path)
    inside = folder.rstrip("/") + "/"
    spec = gitignore_spec(line)
    return spec is not None and absolute.startswith(inside) and spec.match_file(absolute.removeprefix(inside))


def absolute_path(path: str) -> str:
    """Return where a path leads from the project."""
    path = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", HOME_FOLDER, path)
    return posixpath.normpath(posixpath.join(PROJECT_FOLDER, path))


@functools.lru_cache(maxsize=4096)
def gitignore_spec(line: str) -> "GitIgnoreSpec | None":
    """Return the matcher of one line in the syntax of `.gitignore`, or None if the line is invalid."""
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return None
