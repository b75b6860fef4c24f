"""Checks that a command or skill has permission for the shell lines that the client runs as it loads the text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from context_report._util.text import counted, short
from context_report.artifacts.builder import MAX_ENTRIES, ArtifactBuilder
from context_report.artifacts.components import PermissionRule
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.manifest import peek_json
from context_report.artifacts.permission_decisions import Permissions
from context_report.artifacts.simple_commands import SimpleCommand, split_command_line
from context_report.artifacts.source import join
from context_report.profiles.permissions import parse_rule
from context_report.profiles.profile import Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_ARGUMENT = re.compile(r"\$(?:ARGUMENTS(?:\[\d+\])?|\d+)")


def check_inline_shell(
    builder: ArtifactBuilder, path: str, scope: Scope, matter: Frontmatter, granted: Sequence[PermissionRule]
) -> None:
    """Report the first inline shell line of a file that needs a permission which nothing grants."""
    syntax = builder.profile.permissions
    lines = _inline_lines(syntax.inline_shell, matter)
    if not lines or matter.string("shell").lower() not in ("", syntax.shell_tool.lower()):
        return
    builder.enforce_limit(path, lines, "inline shell lines")
    rules = list(granted)
    if scope == "project":
        rules += _project_allow_rules(builder, path)
    permissions = Permissions(builder.profile, rules)
    if permissions.allows_whole(syntax.shell_tool):
        return
    refused, doubtful = [], []
    for offset, text in lines:
        unsettled = _unsettled_commands(permissions, text)
        lacking = [command for command in unsettled if _surely_asks(permissions, command)]
        line = split_command_line(text)
        if lacking:
            refused.append((offset, lacking[0]))
        elif unsettled or line.writes or not line.plain:
            doubtful.append(text)
    if refused:
        offset, command = refused[0]
        place = Place(path, matter.body_line + matter.body.count("\n", 0, offset))
        _report(builder, place, scope, command, len(refused) - 1)
    elif doubtful:
        reason = f"we cannot tell whether {builder.client} asks permission for it."
        builder.not_read(f"the inline shell line `{short(doubtful[0], 40)}` in {path}", reason)


def _inline_lines(patterns: Sequence[str], matter: Frontmatter) -> list[tuple[int, str]]:
    """Return each inline shell line with its offset in the body, in order."""
    found = [match for pattern in patterns for match in re.finditer(pattern, matter.body)]
    return sorted((match.start(), match[1].strip()) for match in found if (match[1] or "").strip())


def _unsettled_commands(permissions: Permissions, text: str) -> list[SimpleCommand]:
    """Return the commands of a line that no rule covers and that are not known to be read-only."""
    unsettled = []
    for command in split_command_line(text).commands:
        without_arguments = replace(command, text=_ARGUMENT.sub("", command.text).strip())
        if not (permissions.allowing(command) or permissions.allowing(without_arguments)):
            unsettled.append(command)
    if any(each.rule.pattern == text for each in permissions.rules):
        return []
    return [command for command in unsettled if not permissions.is_read_only(command)]


def _surely_asks(permissions: Permissions, command: SimpleCommand) -> bool:
    """Return whether an uncovered command needs permission, whatever the user's arguments turn it into."""
    if permissions.may_be_read_only(command):
        return False
    argument = _ARGUMENT.search(command.text)
    if argument is None:
        return True
    known_part = command.text[: argument.start()]
    return bool(known_part) and not any((each.rule.pattern or "").startswith(known_part) for each in permissions.rules)


def _project_allow_rules(builder: ArtifactBuilder, path: str) -> Iterator[PermissionRule]:
    """Yield the allow rules in the settings of the project that the file lies in, as far as they are in reach."""
    source, profile = builder.source, builder.profile
    location = source.location_of(path)
    if not location:
        return
    for name in profile.hooks.files:
        settings = join(path, "../" * (location.count("/") + 1), name)
        if source.status(settings) != "file":
            continue
        source.bind(settings)
        section = peek_json(source, settings).get(profile.permissions.settings_key)
        if not isinstance(section, dict) or not isinstance(section.get("allow"), list):
            continue
        for text in map(str, section["allow"][:MAX_ENTRIES]):
            rule = parse_rule(text)
            if rule:
                yield PermissionRule("allow", text, rule, Place(settings))


def _report(builder: ArtifactBuilder, place: Place, scope: Scope, command: SimpleCommand, others: int) -> None:
    """Report a line as an error in a plugin, and as a warning in a project, whose users keep settings of their own."""
    syntax = builder.profile.permissions
    message = (
        f"An inline shell line runs `{short(command.text)}`, which needs a permission that `{syntax.frontmatter_key}` "
        f"does not give. Unless the user's own settings or permission mode allow it, {builder.client} aborts before "
        "the model sees any of the text."
    )
    if others:
        message += f" The same holds for {counted(others, 'more line')}."
    fix = (
        f"Add `{syntax.shell_tool}({short(command.words[0])} *)` or a narrower rule to `{syntax.frontmatter_key}`. "
        "If the line is only an example, reword it: it is run even in a code block."
    )
    if scope == "plugin":
        builder.unreached(FindingId.INLINE_SHELL_NOT_ALLOWED, place, message, fix)
    else:
        builder.weakened(FindingId.INLINE_SHELL_NOT_ALLOWED, place, message, fix)
