"""Validates a parsed profile file, so that no probe meets a value that it cannot use.

The keys and their types are read from the dataclasses in `profile.py`, so a new field needs no line here.
"""

import dataclasses
import difflib
import functools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from context_report._util.text import short
from context_report.profiles.profile import (
    SCOPES,
    Builtins,
    Event,
    HookRules,
    InstructionRules,
    Layout,
    PermissionSyntax,
    PluginRules,
    Profile,
    ProjectRules,
    ServerRules,
    Surroundings,
    TextRules,
    Tool,
)
from context_report.profiles.registry import build_profile, usual_spelling
from context_report.profiles.targets import TARGETS

FORMAT = 1

_Table = Mapping[str, Any]
_KIND_OF_PART = {"skills": "skill", "commands": "command", "agents": "subagent", "workflows": "workflow"}
_PARTS = (*_KIND_OF_PART, "rules", "contextFileName", "outputStyles", "hooks", "mcpServers", "lspServers")
_JSON_FILES = ("manifest", *(f"{scope}-{part}" for scope in SCOPES for part in ("hooks", "servers")))
_TYPE_NAMES = {str: "text in quotes", bool: "true or false", int: "a whole number", float: "a number"}
_TARGET_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_LARGEST = 1 << 30
_DEEPEST = 32


class ProfileError(ValueError):
    """A key of a profile file has a value that cannot be used."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"`{short(key.lstrip('.'), 120)}` {cause}")


@dataclasses.dataclass(frozen=True)
class _TopLevel:
    """The top level of a profile file. The tables that are put together from layers are checked layer by layer."""

    format: int
    target: str
    title: str
    basis: Literal["observed", "documented"]
    tolerates_bom: Sequence[str]
    tolerates_comments: Sequence[str]
    other_tools: Sequence[str]
    plugins: PluginRules
    prose: Mapping[str, _Table]
    instructions: InstructionRules
    servers: ServerRules
    builtins: Builtins
    tools: Mapping[str, _Table]
    tolerates_trailing_commas: Sequence[str] = ()
    layouts: Sequence[Layout] = ()
    projects: ProjectRules | None = None
    hooks: HookRules | None = None
    traits: Mapping[str, _Table] | None = None
    events: Mapping[str, _Table] | None = None
    version: str | None = None
    permissions: PermissionSyntax | None = None
    surroundings: Surroundings | None = None


def check_profile(data: dict[str, Any]) -> Profile:
    """Return the profile that `data` describes, or raise `ProfileError`."""
    _check("", data, _TopLevel)
    _check_target(data["target"])
    for kind, rules in data["prose"].items():
        _one_of(f"prose.{kind}", kind, _KIND_OF_PART.values())
        _check_fields(f"prose.{kind}", rules, TextRules, dict.fromkeys(SCOPES, _Table))
        for scope in SCOPES:
            if scope not in rules:
                continue
            _check_fields(f"prose.{kind}.{scope}", rules[scope], TextRules)
            _need(f"prose.{kind}.listing", "listing" in {**rules, **rules[scope]})
    for name, fields in data["tools"].items():
        _check_fields(f"tools.{name}", fields, Tool)
    for name, fields in data.get("traits", {}).items():
        _check_fields(f"traits.{name}", fields, Event)
    for name, fields in data.get("events", {}).items():
        _check_fields(f"events.{name}", fields, Event, {"traits": Sequence[str]})
        for trait in fields.get("traits", ()):
            _one_of(f"events.{name}.traits", trait, data.get("traits", {}))
    profile = build_profile(data)
    _check_needs(profile)
    _check_vocabulary(profile)
    _check_patterns(profile)
    _check_paths(profile)
    return profile


def _check_target(target: str) -> None:
    """Accept the name of any client. It becomes a folder's name in a store, so it has to be plain."""
    if usual_spelling(target) in TARGETS:
        _one_of("target", target, TARGETS)  # Another spelling of a shipped target is a slip, and not a new client.
    wanted = 'up to 64 small letters, digits, "_" and "-", starting with a letter'
    _expect("target", target, bool(_TARGET_NAME.fullmatch(target)), wanted)


@functools.cache
def _hints(kind: Any) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if name != "name"}


def _check_fields(key: str, table: _Table, kind: Any, extra: _Table | None = None) -> None:
    hints = {**_hints(kind), **(extra or {})}
    for name, value in table.items():
        if name not in hints:
            raise ProfileError(f"{key}.{name}", f"is not a key of a profile; {_guess(name, hints)}")
        _check(f"{key}.{name}", value, hints[name])


def _check(key: str, value: Any, hint: Any) -> None:
    """Check a value against a type annotation. `key` is its dotted path, for the message."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        _check_json(key, value, _DEEPEST)
    elif origin in (Union, UnionType):
        options = [each for each in arguments if each is not NoneType]
        _check(key, value, type(value) if type(value) in options else options[0])
    elif origin is Literal:
        _one_of(key, value, arguments)
    elif origin is Sequence:
        _expect(key, value, isinstance(value, list), "a list in [ ]")
        for index, item in enumerate(value):
            _check(f"{key}[{index}]", item, arguments[0])
    elif origin is Mapping:
        _expect(key, value, isinstance(value, dict), "a table")
        for name, item in value.items():
            _check(f"{key}.{name}", item, arguments[1])
    elif dataclasses.is_dataclass(hint):
        _check_section(key, value, hint)
    else:
        _check_scalar(key, value, hint)


def _check_section(key: str, value: Any, section: Any) -> None:
    _expect(key, value, isinstance(value, dict), "a table")
    _check_fields(key, value, section)
    for field in dataclasses.fields(section):
        optional = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
        _need(f"{key}.{field.name}", optional or field.name in value)


def _check_scalar(key: str, value: Any, hint: type) -> None:
    _expect(key, value, type(value) is hint or (hint is float and type(value) is int), _TYPE_NAMES[hint])
    if hint in (int, float):
        _expect(key, value, 0 <= value <= _LARGEST, f"between 0 and {_LARGEST:,}")
    elif hint is str:
        _expect(key, value, "\0" not in value, "text with no NUL in it")


def _check_json(key: str, value: Any, depth: int) -> None:
    if not depth:
        raise ProfileError(key, "is nested too deeply")
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for name, item in items:
            _check_json(f"{key}.{name}", item, depth - 1)
    else:
        plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
        _expect(key, value, plain, "a value that JSON has; put it in quotes")


def _expect(key: str, value: Any, holds: bool, wanted: str) -> None:
    if not holds:
        raise ProfileError(key, f"is {short(repr(value), 40)}, and must be {wanted}")


def _need(key: str, present: object) -> None:
    if not present:
        raise ProfileError(key, "is missing or empty; copy it from the shipped profile")


def _one_of(key: str, value: Any, known: Collection[str]) -> None:
    if value not in known:
        raise ProfileError(key, f"cannot be {short(repr(value), 40)}; {_guess(str(value), known)}")


def _guess(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word[:100].lower(), known, n=1)
    if close:
        return f'did you mean "{close[0]}"?'
    return "use one of " + ", ".join(f'"{each}"' for each in known)


def _check_needs(profile: Profile) -> None:
    """Check what the readers and the probes take for granted."""
    for kind in ("skill", "subagent"):
        _need(f"prose.{kind}.project", (kind, "project") in profile.prose)
    for (kind, scope), rules in profile.prose.items():
        _need(f"prose.{kind}.project.folders", scope == "plugin" or rules.folders)
        _need(f"prose.{kind}.suffixes", rules.suffixes)
        _expect(f"prose.{kind}.depth", rules.depth, rules.depth > 0, "1 or more")
        _expect(f"prose.{kind}.escapes", rules.escapes, set(rules.escapes) <= set("&<>"), "some of &, < and >")
    if "layouts" in profile.data or any(scope == "plugin" for _, scope in profile.prose):
        _check_layouts(profile)
    if "hooks" in profile.data or "events" in profile.data:
        _check_hooks(profile)
    _need("title", profile.title)
    _need("instructions.files", profile.instructions.files)
    _need("servers.files", profile.servers.files)
    _need("tools", profile.data["tools"])


def _check_hooks(profile: Profile) -> None:
    for name in ("files", "shell", "default_timeout", "shapes", "types", "command_keys", "timeout_keys"):
        _need(f"hooks.{name}", getattr(profile.hooks, name))
    for name in SCOPES:
        _need(f"hooks.cwd.{name}", name in profile.hooks.cwd)
    _need("events", profile.events)


def _check_layouts(profile: Profile) -> None:
    _need("prose.skill.plugin", ("skill", "plugin") in profile.prose)
    if all(layout.schema for layout in profile.layouts):
        raise ProfileError("layouts", "needs one layout with no `schema`")
    for index, layout in enumerate(profile.layouts):
        _need(f"layouts[{index}].manifests", layout.manifests)
        for part in (*layout.defaults, *layout.keys):
            table = "keys" if part in layout.keys else "defaults"
            _one_of(f"layouts[{index}].{table}.{part}", part, _PARTS)
            if part in _KIND_OF_PART:
                kind = _KIND_OF_PART[part]
                _need(f"prose.{kind}.plugin", (kind, "plugin") in profile.prose)


def _check_vocabulary(profile: Profile) -> None:
    for key in ("tolerates_bom", "tolerates_comments", "tolerates_trailing_commas"):
        for role in getattr(profile, key):
            _one_of(key, role, _JSON_FILES)
    for name, own in profile.hooks.translated_events.items():
        _one_of(f"hooks.translated_events.{name}", own, profile.events)
    for event in profile.events.values():
        if event.only_tool:
            _one_of(f"events.{event.name}.only_tool", event.only_tool, profile.tools)
        for path, meanings in event.decisions.items():
            key = f"events.{event.name}.decisions.{path}"
            for meaning in meanings.values():
                _one_of(key, meaning, ("deny", "ask", "allow"))
            _expect(key, meanings, "deny" in meanings.values(), 'a table in which some value means "deny"')
    form = profile.servers.tool_name
    plain = bool(re.fullmatch(r"(\{server\}|\{tool\}|[\w:./-])+", form))
    _expect("servers.tool_name", form, plain and "{tool}" in form, "a name with {tool}, and perhaps {server}, in it")


def _check_patterns(profile: Profile) -> None:
    patterns = [("plugins.name_pattern", profile.plugins.name_pattern)]
    patterns.append(("plugins.reserved_names", profile.plugins.reserved_names))
    patterns += [(f"events.{name}.syntax.names", event.syntax.names) for name, event in profile.events.items()]
    patterns += [(f"events.{name}.excused_errors", event.excused_errors) for name, event in profile.events.items()]
    patterns += [("permissions.inline_shell", pattern) for pattern in profile.permissions.inline_shell]
    for (kind, _), rules in profile.prose.items():
        patterns += [(f"prose.{kind}.{name}", getattr(rules, name)) for name in ("name_pattern", "model_pattern")]
        patterns += [(f"prose.{kind}.unconvertible", pattern) for pattern in rules.unconvertible.values()]
        patterns += [(f"prose.{kind}.value_patterns", pattern) for pattern in rules.value_patterns.values()]
        patterns += [(f"prose.{kind}.unescaped_tags", tag) for tag in rules.unescaped_tags]
    for key, pattern in patterns:
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise ProfileError(key, f"is not a regular expression: {short(error)}") from None
    for pattern in profile.permissions.inline_shell:
        _expect("permissions.inline_shell", pattern, re.compile(pattern).groups == 1, "a pattern with one group")


def _path_lists(profile: Profile) -> dict[str, Sequence[str]]:
    """Return, by key, the paths at which files are looked for, and in a calibration written."""
    lists = {f"{name}.files": getattr(profile, name).files for name in ("instructions", "hooks", "servers")}
    lists["plugins.marketplaces"] = profile.plugins.marketplaces
    lists["plugins.code_manifest"] = [profile.plugins.code_manifest] if profile.plugins.code_manifest else []
    lists |= {f"projects.{name}": getattr(profile.projects, name) for name in ("code", "other_parts")}
    for name, rivals in profile.instructions.fallbacks.items():
        lists[f"instructions.fallbacks.{name}"] = [name, *rivals]
    lists |= {f"prose.{kind}.{scope}.folders": rules.folders for (kind, scope), rules in profile.prose.items()}
    for index, layout in enumerate(profile.layouts):
        lists[f"layouts[{index}].manifests"] = layout.manifests
        lists |= {f"layouts[{index}].defaults.{part}": paths for part, paths in layout.defaults.items()}
    return lists


def _check_paths(profile: Profile) -> None:
    for key, paths in _path_lists(profile).items():
        for path in paths:
            steps = path.split("/")
            plain_steps = all(step not in ("", ".", "..", ".git") and len(step) < 100 for step in steps)
            _expect(
                key,
                path,
                plain_steps and len(steps) < 12,
                'a short relative path, with no "." or ".." and no "/" at either end',
            )
    for (kind, _), rules in profile.prose.items():
        for suffix in rules.suffixes:
            _expect(f"prose.{kind}.suffixes", suffix, bool(re.fullmatch(r"[\w.-]{1,40}", suffix)), "a file's ending")
