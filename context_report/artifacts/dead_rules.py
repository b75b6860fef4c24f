"""Finds the permission rules that can match nothing, and says why."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from context_report.artifacts.components import PermissionRule
from context_report.profiles.permissions import EFFECTS, Effect, Rule, matches_command
from context_report.profiles.profile import Profile

_SYSTEM_PATH = re.compile(r"/(Users|home|root|etc|tmp|private|var|usr|opt|mnt)/")


@dataclass(frozen=True)
class Flaw:
    """Why a rule matches nothing, and how to mend it. `meant` is the rule that its author must have had in mind."""

    cause: str
    fix: str
    meant: Rule | None = None


BAD_SYNTAX = Flaw("it is not of the form `Tool` or `Tool(pattern)`", "Write one rule to an entry, and close its `(`.")


def flaw_of(rule: Rule, effect: Effect, profile: Profile) -> Flaw | None:
    """Return what keeps a well-formed rule from matching any call, or None if nothing does."""
    syntax = profile.permissions
    if rule.tool in syntax.other_tools:
        return None
    if "*" in rule.tool:
        if effect == "allow" and not re.match(r"mcp__[^*]+__", rule.tool):
            return Flaw("an allow rule may have a wildcard only after `mcp__SERVER__`", "Name each tool or server.")
        return None
    if rule.tool.startswith("mcp__"):
        return None
    known = [name for tool in profile.tools.values() for name in (tool.name, *tool.aliases)]
    if rule.tool not in known:
        return _unknown_tool(rule, known, profile)
    if rule.pattern is None:
        return None
    if rule.tool == syntax.shell_tool:
        return _command_flaw(rule.tool, rule.pattern, effect)
    if rule.tool == syntax.domain_tool:
        return _domain_flaw(rule.tool, rule.pattern)
    return _path_flaw(rule.tool, rule.pattern, profile)


def _unknown_tool(rule: Rule, known: Sequence[str], profile: Profile) -> Flaw:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(rule.tool.lower(), by_lower_case, n=1, cutoff=0.85)
    cause = f"{profile.title} has no tool of that name"
    if not close:
        return Flaw(cause, "Name a tool as the client does, or remove the rule.")
    name = by_lower_case[close[0]]
    return Flaw(cause, f"Write `{name}`; names are case-sensitive.", Rule(name, rule.pattern))


def _command_flaw(tool: str, pattern: str, effect: Effect) -> Flaw | None:
    if effect != "allow" and re.fullmatch(r"""[^"'>]*>[^"']*""", pattern):
        return Flaw("redirections are taken off a command before rules are tried", "Write a rule on the file's path.")
    if pattern.startswith("command:") and pattern != "command:*":
        meant = Rule(tool, pattern.removeprefix("command:").strip())
        return Flaw("a rule cannot name the `command` field", "Remove `command:`.", meant)
    if re.search(r":\*\s*,\s*\w", pattern):
        return Flaw("a rule holds one pattern, not a list", f"Write a `{tool}(...)` for each command.")
    meant = Rule(tool, re.sub(r"\*?:\*", "*", pattern))
    if re.match(r"[\w.-]+:\*.", pattern):
        return Flaw("`:*` is a wildcard only at the end, so this colon is part of the name", "Use ` *`.", meant)
    if pattern.endswith(":*") and re.search(r"^\*|\*$|\s\*\s|\*\|", pattern.removesuffix(":*")):
        return Flaw("before a final `:*`, a `*` is no wildcard", "End the pattern with `*` in place of `:*`.", meant)
    return None


def _domain_flaw(tool: str, pattern: str) -> Flaw | None:
    if re.fullmatch(r"domain:[^/]+|prompt\s*:.*", pattern):
        return None
    return Flaw(f"{tool} is matched by host name only", f"Write `{tool}(domain:HOST)`.")


def _path_flaw(tool: str, pattern: str, profile: Profile) -> Flaw | None:
    path_tools = profile.permissions.path_tools
    if tool not in path_tools:
        owner = next((name for name, covered in path_tools.items() if tool in covered), None)
        if owner is None or tool not in profile.permissions.unmatched_path_tools:
            return None
        cause = f"{profile.title} checks paths only against {' and '.join(path_tools)} rules"
        return Flaw(cause, f"Write `{owner}(...)`, which covers {tool} too.", Rule(owner, pattern))
    if pattern.startswith("$HOME/"):
        return Flaw("variables are not expanded in a path", "Write `~/`.", Rule(tool, "~" + pattern[5:]))
    if _SYSTEM_PATH.match(pattern) and not re.fullmatch(r"/(tmp|private|var)/\*+", pattern):
        cause = "one leading `/` means the project's root, and this looks like an absolute path"
        return Flaw(cause, "Start an absolute path with `//`.", Rule(tool, f"/{pattern}"))
    if re.search(r"\{[^{}]*,[^{}]*\}", pattern):
        return Flaw("a path is a gitignore pattern, in which `{a,b}` is no choice", "Write a rule for each choice.")
    return None


def overruling(each: PermissionRule, rules: Sequence[PermissionRule], profile: Profile) -> PermissionRule | None:
    """Return a rule that is tried before `each` and matches every call that it does, if there is one."""
    earlier = EFFECTS[: EFFECTS.index(each.effect)]
    for other in rules:
        if other.effect in earlier and _includes(other.rule, each.rule, profile):
            return other
    return None


def _includes(wide: Rule, narrow: Rule, profile: Profile) -> bool:
    if not wide.names(narrow.tool):
        return False
    if wide.pattern is None or wide.pattern == narrow.pattern:
        return True
    if narrow.pattern is None or narrow.tool != profile.permissions.shell_tool:
        return False
    # A star of the narrow pattern can only be matched by a star of the wide one, which then takes any text there.
    return matches_command(wide.pattern, re.sub(r":\*$", " *", narrow.pattern))
