"""Decides what a set of permission rules does with one tool call, as the client would."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from context_report.artifacts.components import PermissionRule
from context_report.artifacts.simple_commands import CommandLine, SimpleCommand, split_command_line
from context_report.profiles.permissions import (
    PROJECT_FOLDER,
    Effect,
    absolute_path,
    matches_command,
    matches_path,
    matches_wildcards,
)
from context_report.profiles.profile import PermissionSyntax, Profile

_WRAPPER_ARGUMENT = re.compile(r"-.*|\d[\d.]*[smhd]?|\w+=.*|\{\}")
_MOST_WRAPPER_WORDS = 20


@dataclass(frozen=True)
class Ruling:
    """What the rules do with a call, and which of them decide that."""

    effect: Effect
    rules: Sequence[PermissionRule]


@dataclass(frozen=True)
class Permissions:
    """The rules that hold at one time, for one client."""

    profile: Profile
    rules: Sequence[PermissionRule]

    @property
    def _syntax(self) -> PermissionSyntax:
        return self.profile.permissions

    def decide(self, tool: str, fields: Mapping[str, Any]) -> Ruling | None:
        """Return the ruling on a call, or None if the rules leave it to the client's defaults and the user."""
        stopping: tuple[Effect, ...] = ("deny", "ask")
        for effect in stopping:
            matching = [rule for rule in self.rules if rule.effect == effect and self._stops(rule, tool, fields)]
            if matching:
                return Ruling(effect, matching)
        approving = self._approving(tool, fields)
        return Ruling("allow", approving) if approving else None

    def needs_none(self, tool: str, fields: Mapping[str, Any]) -> bool:
        """Return whether a call only reads within the project, which the client does without any permission."""
        syntax = self._syntax
        if tool == syntax.shell_tool:
            line = split_command_line(str(fields.get("command", "")))
            return line.plain and not line.writes and all(map(self.is_read_only, line.commands))
        paths = [str(fields.get(key, "")) for key in syntax.path_fields]
        return tool in syntax.path_tools.get(syntax.input_redirects, ()) and not any(map(_leaves_project, paths))

    def allows_whole(self, tool: str) -> list[PermissionRule]:
        """Return the allow rules that approve every call of a tool."""
        return [each for each in self._allow_rules if each.rule.pattern is None and each.rule.names(tool)]

    def allowing(self, command: SimpleCommand) -> list[PermissionRule]:
        """Return the allow rules whose patterns cover one simple command."""
        if not set(command.variables) <= set(self._syntax.harmless_variables):
            return []
        forms = [command.text, *map(" ".join, _unwrapped(command.words, self._syntax.wrappers))]
        exact_only = self._needs_exact_rule(command)
        matching = []
        for each in self._allow_rules:
            pattern = each.rule.pattern
            if each.rule.tool != self._syntax.shell_tool or pattern is None or (exact_only and "*" in pattern):
                continue
            if any(matches_command(pattern, form) for form in forms):
                matching.append(each)
        return matching

    def is_read_only(self, command: SimpleCommand) -> bool:
        """Return whether the client runs a simple command without asking, whatever the allow rules."""
        words = list(_unwrapped(command.words, (*self._syntax.wrappers, "xargs")))[-1]
        if self._needs_exact_rule(command) or any(map(_leaves_project, words[1:])):
            return False
        return any(matches_command(f"{start}:*", " ".join(words)) for start in self._syntax.read_only)

    def may_be_read_only(self, command: SimpleCommand) -> bool:
        """Return whether the client may take some uses of this command's program for read-only."""
        program = list(_unwrapped(command.words, (*self._syntax.wrappers, "xargs")))[-1][0]
        listed = (*self._syntax.read_only, *self._syntax.partly_read_only)
        return any(matches_command(f"{start}:*", program) for start in listed)

    @property
    def _allow_rules(self) -> list[PermissionRule]:
        return [rule for rule in self.rules if rule.effect == "allow"]

    def _needs_exact_rule(self, command: SimpleCommand) -> bool:
        return any(matches_command(pattern, command.text) for pattern in self._syntax.exact_only)

    def _stops(self, each: PermissionRule, tool: str, fields: Mapping[str, Any]) -> bool:
        rule = each.rule
        if rule.pattern is None:
            return rule.names(tool)
        parameter, colon, value = rule.pattern.partition(":")
        if colon and rule.tool == tool and parameter.strip() in fields:
            return matches_wildcards(value.strip(), str(fields[parameter.strip()]))
        if tool != self._syntax.shell_tool:
            return self._matches_input(each, tool, fields)
        text = str(fields.get("command", ""))
        if rule.tool == tool:
            return any(matches_command(rule.pattern, form) for form in self._forms_to_stop(text))
        files = self._files_of(split_command_line(text), rule.tool)
        return any(matches_path(rule.pattern, path, each.effect) for path in files)

    def _forms_to_stop(self, text: str) -> Iterator[str]:
        """Yield the texts that a deny or ask rule is tried on: the line, and each command without its disguises."""
        yield text.strip()
        wrappers = (*self._syntax.wrappers, *self._syntax.stopping_wrappers)
        for command in split_command_line(text).commands:
            yield command.text
            for words in _unwrapped(command.words, wrappers):
                yield " ".join(words)
                yield " ".join((posixpath.basename(words[0]), *words[1:]))

    def _files_of(self, line: CommandLine, rule_tool: str) -> Iterator[str]:
        """Yield the files in a command line that the client checks against the path rules of `rule_tool`."""
        syntax = self._syntax
        if rule_tool not in syntax.path_tools:
            return
        if rule_tool == syntax.input_redirects:
            yield from line.reads
        if rule_tool == syntax.output_redirects:
            yield from line.writes
        folder = "."
        for command in line.commands:
            words = list(_unwrapped(command.words, (*syntax.wrappers, *syntax.stopping_wrappers)))[-1]
            operands = [word for word in words[1:] if not word.startswith("-")]
            if words[0] == "cd" and operands:
                folder = operands[0]
            elif any(
                matches_command(f"{start}:*", " ".join(words)) for start in syntax.file_commands.get(rule_tool, ())
            ):
                yield from (_from_folder(folder, operand) for operand in operands)

    def _matches_input(self, each: PermissionRule, tool: str, fields: Mapping[str, Any]) -> bool:
        """Return whether a rule's pattern fits the path, host or main argument of a call that is no shell command."""
        rule, syntax = each.rule, self._syntax
        pattern = rule.pattern or "*"
        covered = list(syntax.path_tools.get(rule.tool, ()))
        if each.effect == "deny":
            covered += syntax.also_denied.get(rule.tool, ())
        if tool in covered:
            paths = [fields[key] for key in syntax.path_fields if isinstance(fields.get(key), str)]
            return any(matches_path(pattern, path, each.effect) for path in paths)
        if rule.tool != tool or tool not in self.profile.tools:
            return False
        argument = str(fields.get(self.profile.tools[tool].argument, ""))
        if tool == syntax.domain_tool:
            return matches_wildcards(pattern.lower(), f"domain:{_host(argument)}")
        return matches_command(pattern, argument)

    def _approving(self, tool: str, fields: Mapping[str, Any]) -> list[PermissionRule]:
        syntax = self._syntax
        covering = [name for name, covered in syntax.path_tools.items() if tool in covered]
        if not any(each.rule.names(tool) or each.rule.tool in covering for each in self._allow_rules):
            return []
        if self._edits_protected_file(tool, fields):
            return []
        if tool != syntax.shell_tool:
            by_pattern = [rule for rule in self._allow_rules if self._matches_input(rule, tool, fields)]
            return self.allows_whole(tool) or by_pattern
        text = str(fields.get("command", ""))
        line = split_command_line(text)
        if any(matches_command(pattern, each.text) for each in line.commands for pattern in syntax.always_asks):
            return []
        return self.allows_whole(tool) or self._approving_each(line)

    def _approving_each(self, line: CommandLine) -> list[PermissionRule]:
        """Return the rules that approve a line, in which each command must be covered or read-only."""
        edited = self._files_of(line, self._syntax.output_redirects)
        if not line.plain or line.writes or any(map(_leaves_project, edited)):
            return []
        approving = []
        for command in line.commands:
            rules = self.allowing(command)
            if not rules and not self.is_read_only(command):
                return []
            approving += rules
        return list(dict.fromkeys(approving))

    def _edits_protected_file(self, tool: str, fields: Mapping[str, Any]) -> bool:
        """Return whether a call edits a file for which the client asks in spite of any allow rule."""
        syntax = self._syntax
        paths: list[str] = []
        if tool == syntax.shell_tool:
            paths += self._files_of(split_command_line(str(fields.get("command", ""))), syntax.output_redirects)
        elif tool in syntax.path_tools.get(syntax.output_redirects, ()):
            paths += [str(fields.get(key, "")) for key in syntax.path_fields]
        return any(part in syntax.protected_names for path in paths for part in path.split("/"))


def _unwrapped(words: Sequence[str], wrappers: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield a command, and then what is left of it as each wrapper such as `timeout 5` is taken off."""
    yield words
    in_wrapper = words[0] in wrappers
    for index, word in enumerate(words[1:_MOST_WRAPPER_WORDS], 1):
        if not in_wrapper:
            return
        if not _WRAPPER_ARGUMENT.fullmatch(word):
            yield words[index:]
            in_wrapper = word in wrappers


def _from_folder(folder: str, path: str) -> str:
    if path.startswith(("~", "$")):
        return path
    return posixpath.join(folder, path)


def _leaves_project(path: str) -> bool:
    return not f"{absolute_path(path)}/".startswith(f"{PROJECT_FOLDER}/")


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
