"""A hook's matcher and `if` condition, read as a client reads them."""

import functools
import re
import warnings
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from context_report.profiles.patterns import compile_pattern
from context_report.profiles.profile import MatcherSyntax

_CONDITION = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_MOST_EXAMPLES = 32


def _names(matcher: str, syntax: MatcherSyntax) -> list[str] | None:
    if syntax.regex == "none":
        return [matcher]
    if syntax.names and re.fullmatch(syntax.names, matcher):
        return [name.strip() for name in re.split("[|,]", matcher)]
    return None


@functools.lru_cache(maxsize=64)
def _compile(matcher: str, inline_flags: bool) -> Any:
    if not inline_flags and re.search(r"(?<!\\)\(\?[a-z]+\)", matcher):
        return None
    try:
        return compile_pattern(matcher) if not re.search(r"\{\d*,?\d{4}", matcher) else None
    except ValueError:
        return None


def is_valid(matcher: str, syntax: MatcherSyntax) -> bool:
    return matcher in syntax.everything or bool(_names(matcher, syntax) or _compile(matcher, syntax.inline_flags))


def matches(matcher: str | None, syntax: MatcherSyntax, candidates: Iterable[str]) -> bool:
    if matcher is None or matcher in syntax.everything:
        return True
    if (names := _names(matcher, syntax)) is not None:
        return any(candidate in names for candidate in candidates)
    if (pattern := _compile(matcher, syntax.inline_flags)) is None:
        return False
    test = pattern.fullmatch if syntax.regex == "anchored" else pattern.search
    try:
        return any(test(candidate, timeout=0.05) for candidate in candidates)
    except TimeoutError:
        return False


def examples(matcher: str, syntax: MatcherSyntax) -> list[str]:
    """Some texts that the matcher was written for, one for each of its alternatives."""
    if (names := _names(matcher, syntax)) is not None:
        return [name for name in names if name]
    try:
        with warnings.catch_warnings(action="ignore"):
            # The standard library's parser is not public, but no other gives a pattern's structure.
            parser = __import__("re._parser", fromlist=["parse"])
            return [text for text in _spell(parser.parse(re.sub(r"\(\?<(?=\w)", "(?P<", matcher))) if text]
    except (re.error, RecursionError, OverflowError):
        return []


def _spell(pattern: Iterable[tuple[Any, Any]]) -> list[str]:
    texts = [""]
    for operation, argument in pattern:
        options = _spell_one(str(operation), argument)
        texts = [(text + option)[:200] for text in texts for option in options][:_MOST_EXAMPLES]
    return texts


def _spell_one(operation: str, argument: Any) -> list[str]:
    match operation:
        case "LITERAL":
            return [chr(argument)]
        case "RANGE":
            return [chr(argument[0])]
        case "CATEGORY":
            return [{"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " "}.get(str(argument), "x")]
        case "IN":
            return _spell(argument[:1])
        case "ANY" | "NOT_LITERAL" | "NEGATE":
            return ["x"]
        case "BRANCH":
            return [text for branch in argument[1] for text in _spell(branch)][:_MOST_EXAMPLES]
        case "SUBPATTERN":
            return _spell(argument[3])
        case "MAX_REPEAT" | "MIN_REPEAT":
            return [text * min(max(argument[0], 1), 64) for text in _spell(argument[2])]
    return [""]


def parse_condition(condition: str) -> tuple[str, str | None] | None:
    """A permission rule such as `Bash(git push *)`, as its tool and its argument pattern."""
    match = _CONDITION.fullmatch(condition.strip())
    if not match or ")|" in (match[2] or ""):
        return None
    return match[1], match[2] and re.sub(r":\*$", " *", match[2])


def argument_fits(pattern: str, argument: str) -> bool:
    """Whether a path, or any one command in a command line, fits a rule's pattern."""
    pattern = pattern.replace("[", "[[]").replace("**/", "*").removeprefix("./")
    commands = re.split(r"&&|\|\||\$\(|[;|\n()`]", argument)
    parts = [argument, *(re.sub(r"^(\w+=\S*\s+)*", "", part.strip()) for part in commands)]
    patterns = [
        pattern,
        pattern.removesuffix(" *"),
        *([] if " " in pattern else [f"*/{pattern.lstrip('/')}"]),
    ]
    return any(fnmatchcase(part, each) for part in parts for each in patterns)


def example_argument(pattern: str) -> str:
    return pattern.removesuffix(" *").replace("**/", "").replace("**", "a").replace("*", "a")
