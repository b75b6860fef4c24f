"""Reads the permission rules of a settings file, and those that a command or skill grants in its frontmatter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from context_report._util.nested import dig
from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.components import PermissionRule
from context_report.artifacts.dead_rules import BAD_SYNTAX, Flaw, flaw_of, overruling
from context_report.artifacts.frontmatter import Frontmatter
from context_report.artifacts.source import join
from context_report.profiles.permissions import EFFECTS, Effect, is_affordable, parse_rule
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_GRANT = re.compile(r"(?:[^,\s(]|\((?:[^()]|\([^()]*+\))*+\)|\(.*)++")


@dataclass(frozen=True)
class _Entry:
    """One rule as it was written."""

    effect: Effect
    text: str
    place: Place
    during: str = ""


def read_settings_rules(builder: ArtifactBuilder, config: Config) -> None:
    """Add the `allow`, `ask` and `deny` rules of a project's settings, or name them as unread."""
    syntax = builder.profile.permissions
    _name_unread_rules(builder, config)
    section = value_at(config.data, syntax.settings_key)
    if section is None:
        return
    if not isinstance(section, dict):
        _report_shape(builder, config.place(syntax.settings_key), f'"{syntax.settings_key}" is not an object')
        return
    entries = []
    for effect in EFFECTS:
        texts = section.get(effect, [])
        if not isinstance(texts, list):
            _report_shape(builder, config.place(syntax.settings_key, effect), f'"{effect}" is not a list')
            continue
        builder.enforce_limit(config.path, texts, "permission rules")
        entries += [_Entry(effect, str(text), config.place(syntax.settings_key, effect, text)) for text in texts]
    for key in section:
        if key not in EFFECTS and key.lower() in EFFECTS:
            _report_shape(builder, config.place(syntax.settings_key, key), f'"{key}" is not in lower case')
    _add_rules(builder, entries)


def read_granted_rules(builder: ArtifactBuilder, path: str, name: str, matter: Frontmatter) -> list[PermissionRule]:
    """Add and return the allow rules that hold while the command or skill `name` is in use."""
    syntax = builder.profile.permissions
    for key in syntax.unread_frontmatter:
        if matter.fields.get(key):
            builder.not_read(f"`{key}` in {path}", _unread_reason(builder), adds_no_text=True)
    value = matter.fields.get(syntax.frontmatter_key)
    if not syntax.frontmatter_key or not value:
        return []
    items = value if isinstance(value, list) else [value]
    lists = [item for item in items if isinstance(item, str)]
    texts = list(dict.fromkeys(text for each in lists for text in _GRANT.findall(each)))
    builder.enforce_limit(path, texts, "permission rules")
    place = Place(path, matter.line_of(syntax.frontmatter_key))
    return _add_rules(builder, [_Entry("allow", text, place, name) for text in texts])


def _add_rules(builder: ArtifactBuilder, entries: Sequence[_Entry]) -> list[PermissionRule]:
    """Add the rules that can match, and report the others."""
    profile = builder.profile
    rules, flawed = [], []
    for entry in entries:
        rule = parse_rule(entry.text)
        if rule is None:
            flawed.append((entry, BAD_SYNTAX))
        elif not is_affordable(rule, is_path=rule.tool in profile.permissions.path_tools):
            builder.not_read(
                f"the rule {short(entry.text, 40)}", "it is too long, or has too many wildcards.", adds_no_text=True
            )
        else:
            flaw = flaw_of(rule, entry.effect, profile)
            if flaw:
                flawed.append((entry, flaw))
            else:
                rules.append(PermissionRule(entry.effect, entry.text, rule, entry.place, entry.during))
    _report_flaws(builder, flawed, rules)
    _report_overruled(builder, rules)
    builder.permission_rules += rules
    return rules


def _report_flaws(
    builder: ArtifactBuilder, flawed: Sequence[tuple[_Entry, Flaw]], rules: Sequence[PermissionRule]
) -> None:
    """Report each flaw. It is a note if a working twin does the job, or if all that is lost is a skipped prompt."""
    working = {(each.effect, each.rule) for each in rules}
    for entry, flaw in flawed:
        message = f"The {entry.effect} rule `{short(entry.text)}` matches nothing: {flaw.cause}."
        is_spare = (entry.effect, flaw.meant) in working
        if is_spare or entry.during:
            builder.noted(FindingId.RULE_NEVER_MATCHES, entry.place, message, flaw.fix)
        else:
            builder.tolerated(FindingId.RULE_NEVER_MATCHES, entry.place, message, flaw.fix)


def _report_overruled(builder: ArtifactBuilder, rules: Sequence[PermissionRule]) -> None:
    stopping = [each for each in rules if each.effect != "allow"]
    for each in rules:
        winner = overruling(each, stopping, builder.profile)
        if winner:
            message = (
                f"The {each.effect} rule `{short(each.text)}` never decides a call: the {winner.effect} rule "
                f"`{short(winner.text)}` matches all that it does, and is tried first."
            )
            builder.tolerated(FindingId.RULE_OVERRULED, each.place, message, "Narrow that rule, or remove this one.")


def _report_shape(builder: ArtifactBuilder, place: Place, cause: str) -> None:
    message = f"{cause}, so {builder.client} reads no permission rule from it."
    fix = f'Write "{builder.profile.permissions.settings_key}": {{"deny": ["Tool(pattern)"]}}.'
    builder.tolerated(FindingId.RULE_NEVER_MATCHES, place, message, fix)


def _name_unread_rules(builder: ArtifactBuilder, config: Config) -> None:
    syntax, source = builder.profile.permissions, builder.source
    for key in syntax.unread_keys:
        if value_at(config.data, key):
            builder.not_read(f"`{key}` in {config.path}", _unread_reason(builder), adds_no_text=True)
    for name in syntax.unread_beside:
        path = join(config.path, "..", name)
        if source.status(path) in ("file", "folder"):
            builder.not_read(path, _unread_reason(builder), adds_no_text=True)


def _unread_reason(builder: ArtifactBuilder) -> str:
    return f"we do not interpret the permission rules of {builder.client}."


def value_at(data: Any, dotted_key: str) -> Any:
    """Return the value at a dotted key of parsed settings, or None if there is none."""
    keys = dotted_key.split(".")
    return dig(data, *keys) if all(keys) else None
