"""Rewrites hooks in Claude Code's format as a client does that has a format of its own and reads both."""

import posixpath
import re
from typing import Any

from context_report._util.text import short
from context_report.artifacts.builder import ArtifactBuilder, Config
from context_report.artifacts.known_clients import EVENT_ROLES
from context_report.profiles.hook_inputs import hook_inputs_for
from context_report.profiles.profile import Event, Scope
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Place

_LONGEST_MATCHER = 4000


def in_own_format(builder: ArtifactBuilder, config: Config, events: dict[str, Any], scope: Scope) -> dict[str, Any]:
    """Return the events of a settings file or a plugin under the client's own names, with one entry for each handler.

    What the client has no counterpart for is left out with a note, since the file was written for another client.
    """
    profile = builder.profile
    translations = profile.hooks.translated_events
    may_be_foreign = scope == "plugin" or posixpath.basename(config.path).startswith("settings")
    if not translations or not may_be_foreign or any(name in profile.events for name in events):
        return events
    own: dict[str, Any] = {}
    for name, groups in events.items():
        if name in translations and isinstance(groups, list):
            builder.enforce_limit(config.path, groups, "hooks")
            event = profile.events[translations[name]]
            for group in groups:
                own.setdefault(event.name, []).extend(_entries(builder, config.place(name), event, group))
        elif name in EVENT_ROLES and name not in translations:
            message = f"{builder.client} has no counterpart of Claude Code's {name}, and passes over its hooks."
            builder.noted(FindingId.UNKNOWN_EVENT, config.place(name), message, "Do without them for this client.")
        else:
            own[translations.get(name, name)] = groups
    return own


def _entries(builder: ArtifactBuilder, place: Place, event: Event, group: Any) -> list[Any]:
    """Return a group's handlers, each with the group's matcher. What is malformed is left for the reader to report."""
    if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
        return [group]
    matcher = group.get("matcher")
    if event.matches != "tool" or matcher is None:
        return list(group["hooks"])
    if isinstance(matcher, str) and len(matcher) <= _LONGEST_MATCHER:
        tools = builder.profile.hooks.translated_tools
        matcher = re.sub(r"\w+", lambda word: tools.get(word[0], word[0]), matcher)
        if not hook_inputs_for(builder.profile, event, matcher, None):
            message = (
                f'{builder.client} has no tool that Claude Code\'s matcher "{short(group["matcher"])}" stands for.'
            )
            builder.noted(FindingId.MATCHER_DEAD, place, message, "Do without that hook for this client.")
            return []
    return [{**handler, "matcher": matcher} if isinstance(handler, dict) else handler for handler in group["hooks"]]
