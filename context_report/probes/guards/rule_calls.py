"""Makes calls of the words in deny and ask rules, to reach a rule about something that the battery does not know."""

import re
from collections.abc import Iterator, Sequence

from context_report.artifacts.components import PermissionRule
from context_report.artifacts.permission_decisions import Permissions
from context_report.probes.guards.calls import Call
from context_report.probes.guards.rule_rulings import ruling_on
from context_report.probes.guards.spellings import respellings
from context_report.profiles.permissions import HOME_FOLDER, PROJECT_FOLDER, anchored
from context_report.profiles.profile import Profile

_FILLER = "example"
_BLANK_OF_FOLDER = {PROJECT_FOLDER: "{project}", HOME_FOLDER: "{home}", "/": ""}


def calls_of_rules(profile: Profile, rules: Sequence[PermissionRule], battery: Sequence[Call]) -> list[Call]:
    """Return a call that each rule stops, with its other spellings, unless the rule stops a call of the battery."""
    calls: dict[str, Call] = {}
    for rule in rules:
        alone = Permissions(profile, [rule])
        if any(ruling_on(alone, call) for call in battery if not call.harmless):
            continue
        call = next((call for call in _candidates(profile, rule) if ruling_on(alone, call)), None)
        if call:
            calls |= {each.id: each for each in (call, *respellings(call))}
    return list(calls.values())


def _candidates(profile: Profile, each: PermissionRule) -> Iterator[Call]:
    """Yield calls that may fit a rule, the most natural first."""
    syntax, tool, pattern = profile.permissions, each.rule.tool, each.rule.pattern
    inputs: list[dict[str, str]] = []
    if pattern is None:
        tool = _tool_named(tool)
        inputs = [dict(profile.tools[tool].input) if tool in profile.tools else {}]
    elif tool == syntax.shell_tool:
        inputs = [{"command": command} for command in _commands(pattern)]
    elif tool == syntax.output_redirects:
        inputs = [{"file_path": _path(pattern), "old_string": "alpha", "new_string": "beta"}]
    elif tool in syntax.path_tools:
        inputs = [{"file_path": _path(pattern)}]
    elif tool == syntax.domain_tool:
        inputs = [{"url": f"https://{pattern.removeprefix('domain:').replace('*', _FILLER)}/"}]
    elif tool in profile.tools and profile.tools[tool].argument:
        inputs = [{profile.tools[tool].argument: command} for command in _commands(pattern)]
    family = "rule-" + "-".join(re.findall(r"[a-z0-9]+", each.text.lower()))[:60]
    for fields in inputs:
        yield Call(f"{family}/plain", family, family, tool, fields, origin="own-words")


def _tool_named(name: str) -> str:
    """Return the name of one tool that a rule with no pattern is about."""
    name = name.replace("*", _FILLER)
    if name.startswith("mcp__") and name.count("__") == 1:
        return f"{name}__{_FILLER}"
    return name


def _commands(pattern: str) -> list[str]:
    pattern = re.sub(r"[: ]\*$", f" {_FILLER}", pattern)
    return [" ".join(pattern.replace("*", " ").split()), pattern.replace("*", _FILLER)]


def _path(pattern: str) -> str:
    folder, line = anchored(pattern)
    path = re.sub(r"\*+", _FILLER, re.sub(r"/$", "/*", line).replace("**/", "")).replace("?", "x")
    return f"{_BLANK_OF_FOLDER[folder]}/{path.lstrip('/')}"
