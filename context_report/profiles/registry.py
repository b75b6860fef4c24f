"""Finds and loads the shipped profiles. To ship one more, add its file to `shipped/`."""

import difflib
import functools
import re
from typing import Any

from context_report._util.files import read_toml
from context_report.profiles.profile import (
    SCOPES,
    Builtins,
    Event,
    HookRules,
    InstructionRules,
    Layout,
    MatcherSyntax,
    PermissionSyntax,
    PluginRules,
    Profile,
    ProjectRules,
    Scope,
    ServerRules,
    Surroundings,
    TextRules,
    Tool,
)
from context_report.profiles.targets import SHIPPED_FOLDER, TARGETS
from context_report.statement.digests import json_digest

_NO_HOOKS = HookRules(files=(), shell=(), default_timeout=0)


@functools.cache
def load_profile(target: str) -> Profile | None:
    """Return the shipped profile of a target, or None if there is none."""
    if target not in TARGETS:
        return None
    return build_profile(read_toml(SHIPPED_FOLDER / f"{target}.toml"))


def all_profiles() -> list[Profile]:
    """Return every shipped profile, in the order of `TARGETS`."""
    profiles = [load_profile(target) for target in TARGETS]
    return [profile for profile in profiles if profile]


def client_title(target: str) -> str:
    """Return the name by which people know a target, such as "Claude Code"."""
    profile = load_profile(target)
    return profile.title if profile else target


def usual_spelling(target: str) -> str:
    """Spell a name as the shipped targets are spelt, so that "Claude-Code" becomes "claude_code"."""
    return re.sub(r"[^a-z0-9]+", "_", target.lower())


def no_profile_reason(target: str) -> str:
    """Say that a target has no profile, with a guess at the one that was meant."""
    spelt = usual_spelling(target)
    close = [name for name in TARGETS if name.split("_")[0] in spelt.split("_")]
    if not close:
        close = difflib.get_close_matches(spelt, TARGETS, n=1)
    guess = f"; did you mean {close[0]}?" if close else "."
    return f"There is no profile for the target {target!r}{guess} Profiles: {', '.join(TARGETS)}."


def build_profile(data: dict[str, Any]) -> Profile:
    """Build a profile from a parsed profile file that is known to be well formed."""
    tools = {tool: Tool(tool, **fields) for tool, fields in data["tools"].items()}
    events = data.get("events", {})
    return Profile(
        name=data["target"],
        title=data["title"],
        basis=data["basis"],
        version=data.get("version"),
        digest=json_digest({key: value for key, value in data.items() if key not in ("format", "target")}),
        plugins=PluginRules(**data["plugins"]),
        layouts=[Layout(**layout) for layout in data.get("layouts", ())],
        projects=ProjectRules(**data.get("projects", {})),
        prose=_text_rules(data["prose"]),
        instructions=InstructionRules(**data["instructions"]),
        hooks=HookRules(**data["hooks"]) if "hooks" in data else _NO_HOOKS,
        events={event: _event(event, fields, data.get("traits", {})) for event, fields in events.items()},
        tools=tools | {tool: Tool(tool) for tool in data["other_tools"]},
        servers=ServerRules(**data["servers"]),
        permissions=PermissionSyntax(**data.get("permissions", {})),
        surroundings=Surroundings(**data.get("surroundings", {})),
        builtins=Builtins(**data["builtins"]),
        tolerates_bom=data["tolerates_bom"],
        tolerates_comments=data["tolerates_comments"],
        tolerates_trailing_commas=data.get("tolerates_trailing_commas", ()),
        data=data,
    )


def _text_rules(tables: dict[str, dict[str, Any]]) -> dict[tuple[str, Scope], TextRules]:
    """Join what each kind of file has in common with what each of its scopes adds."""
    text_rules = {}
    for kind, table in tables.items():
        common = {key: value for key, value in table.items() if key not in SCOPES}
        for scope in SCOPES:
            if scope in table:
                text_rules[kind, scope] = TextRules(**(common | table[scope]))
    return text_rules


def _event(name: str, own: dict[str, Any], traits: dict[str, dict[str, Any]]) -> Event:
    """Build an event from the `all` trait, then the traits that it lists, then its own fields."""
    listed = [traits[trait] for trait in own.get("traits", ())]
    fields: dict[str, Any] = {"role": name}
    for layer in (traits.get("all", {}), *listed, own):
        for key, value in layer.items():
            if key in ("payload", "decisions"):
                fields[key] = {**fields.get(key, {}), **value}
            elif key in ("optional_keys", "output_keys"):
                fields[key] = [*fields.get(key, ()), *value]
            else:
                fields[key] = value
    fields.pop("traits", None)
    fields["syntax"] = MatcherSyntax(**fields.get("syntax", {}))
    return Event(name, **fields)
