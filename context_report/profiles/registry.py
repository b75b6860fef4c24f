"""Loading the shipped profiles."""

import difflib
import functools
import re
import tomllib
from pathlib import Path
from typing import Any

from context_report.profiles.profile import (
    Builtins,
    Event,
    HookRules,
    InstructionRules,
    Layout,
    MatcherSyntax,
    PluginRules,
    Profile,
    Scope,
    ServerRules,
    TextRules,
    Tool,
)
from context_report.statement.digests import json_digest

DEFAULT_TARGET = "claude_code"
TARGETS = ("claude_code", "codex_cli", "copilot", "gemini_cli", "cursor")


@functools.cache
def load_profile(target: str) -> Profile | None:
    if target not in TARGETS:
        return None
    text = (Path(__file__).parent / "shipped" / f"{target}.toml").read_text(encoding="utf-8")
    return build_profile(tomllib.loads(text))


def all_profiles() -> list[Profile]:
    return [profile for target in TARGETS if (profile := load_profile(target))]


def no_profile_reason(target: str) -> str:
    spelt = re.sub(r"[^a-z0-9]+", "_", target.lower())
    close = [name for name in TARGETS if name.split("_")[0] in spelt.split("_")]
    close = close or difflib.get_close_matches(spelt, TARGETS, n=1)
    guess = f"; did you mean {close[0]}?" if close else "."
    return f"There is no profile for the target {target!r}{guess} Profiles: {', '.join(TARGETS)}."


def build_profile(data: dict[str, Any]) -> Profile:
    """`data` is a parsed profile file that is known to be well formed."""
    prose: dict[tuple[str, Scope], TextRules] = {}
    for kind, rules in data["prose"].items():
        common = {key: value for key, value in rules.items() if key not in ("plugin", "project")}
        scope: Scope
        for scope in ("plugin", "project"):
            if scope in rules:
                prose[kind, scope] = TextRules(**{**common, **rules[scope]})
    tools = {tool: Tool(tool, **fields) for tool, fields in data["tools"].items()}
    return Profile(
        name=data["target"],
        title=data["title"],
        basis=data["basis"],
        version=data.get("version"),
        digest=json_digest({key: value for key, value in data.items() if key not in ("format", "target")}),
        plugins=PluginRules(**data["plugins"]),
        layouts=[Layout(**layout) for layout in data["layouts"]],
        prose=prose,
        instructions=InstructionRules(**data["instructions"]),
        hooks=HookRules(**data["hooks"]),
        events={event: _event(event, fields, data["traits"]) for event, fields in data["events"].items()},
        tools=tools | {tool: Tool(tool) for tool in data["other_tools"]},
        servers=ServerRules(**data["servers"]),
        builtins=Builtins(**data["builtins"]),
        tolerates_bom=data["tolerates_bom"],
        tolerates_comments=data["tolerates_comments"],
        data=data,
    )


def _event(name: str, own: dict[str, Any], traits: dict[str, dict[str, Any]]) -> Event:
    """An event is the `all` trait, then the traits that it lists, then its own fields."""
    fields: dict[str, Any] = {"role": name}
    for layer in (traits.get("all", {}), *(traits[trait] for trait in own.get("traits", ())), own):
        for key, value in layer.items():
            fields[key] = {**fields.get(key, {}), **value} if key in ("payload", "decisions") else value
    fields.pop("traits", None)
    return Event(name, **{**fields, "syntax": MatcherSyntax(**fields.get("syntax", {}))})
