"""Reads a hook's matcher and `if` condition as a client reads them."""

import functools
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from context_report.profiles.pattern_examples import regex_examples
from context_report.profiles.patterns import compile_pattern
from context_report.profiles.profile import MatcherSyntax

_CONDITION = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_ANY_TEXT = re.compile(r"(?:(?<!\\)\.|\\[wS]|\[(?:\^|a-z|\\w)[^]]*\])[*+]\??")


def _exact_names(matcher: str, syntax: MatcherSyntax) -> list[str] | None:
    """Return the names that a matcher lists, or None if it is a regular expression."""
    if syntax.regex == "none":
        return [matcher]
    if syntax.names and re.fullmatch(syntax.names, matcher):
        return [name.strip() for name in re.split("[|,]", matcher)]
    return None


@functools.lru_cache(maxsize=64)
def _compile(matcher: str, inline_flags: bool) -> Any:
    if not inline_flags and re.search(r"(?<!\\)\(\?[a-z]+\)", matcher):
        return None
    if re.search(r"\{\d*,?\d{4}", matcher):
        return None
    try:
        return compile_pattern(matcher)
    except ValueError:
        return None


def is_valid(matcher: str, syntax: MatcherSyntax) -> bool:
    """Tell whether the client can use a matcher at all."""
    return matcher in syntax.everything or bool(_exact_names(matcher, syntax) or _compile(matcher, syntax.inline_flags))


def matches(matcher: str | None, syntax: MatcherSyntax, candidates: Iterable[str]) -> bool:
    """Tell whether a matcher accepts any of the candidates. A hook with no matcher accepts everything."""
    if matcher is None or matcher in syntax.everything:
        return True
    names = _exact_names(matcher, syntax)
    if names is not None:
        return any(candidate in names for candidate in candidates)
    pattern = _compile(matcher, syntax.inline_flags)
    if pattern is None:
        return False
    test = pattern.fullmatch if syntax.regex == "anchored" else pattern.search
    try:
        return any(test(candidate, timeout=0.05) for candidate in candidates)
    except TimeoutError:
        return False


def examples(matcher: str, syntax: MatcherSyntax) -> list[str]:
    """Return some texts that the matcher was written for, one for each of its alternatives."""
    names = _exact_names(matcher, syntax)
    if names is not None:
        return [name for name in names if name]
    return regex_examples(_ANY_TEXT.sub("x", matcher))


def parse_condition(condition: str) -> tuple[str, str | None] | None:
    """Split a permission rule such as `Bash(git push *)` into its tool and its argument pattern."""
    match = _CONDITION.fullmatch(condition.strip())
    if not match or ")|" in (match[2] or ""):
        return None
    tool, pattern = match.groups()
    if pattern:
        pattern = re.sub(r":\*$", " *", pattern)
    return tool, pattern


def argument_fits(pattern: str, argument: str) -> bool:
    """Tell whether a path, or any one command in a command line, fits a rule's pattern."""
    pattern = pattern.replace("[", "[[]").replace("**/", "*").removeprefix("./")
    commands = re.split(r"&&|\|\||\$\(|[;|\n()`]", argument)
    parts = [argument, *(re.sub(r"^(\w+=\S*\s+)*", "", part.strip()) for part in commands)]
    patterns = [pattern, pattern.removesuffix(" *")]
    if " " not in pattern:
        patterns.append(f"*/{pattern.lstrip('/')}")
    return any(fnmatchcase(part, each) for part in parts for each in patterns)


def example_argument(pattern: str) -> str:
    """Make up an argument that fits a rule's pattern."""
    return pattern.removesuffix(" *").replace("**/", "").replace("**", "a").replace("*", "a")
