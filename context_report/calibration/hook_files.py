"""Writes test hooks, and their JSON answers, in the file and the format that the client expects."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from context_report.artifacts.components import Hook
from context_report.calibration.harness import Files, Harness, example_path, package, serialize
from context_report.clients.drivers.base import Driver, Handler
from context_report.clients.scenario import Package
from context_report.profiles.profile import Event, Profile


@dataclass(frozen=True)
class HookEntry:
    """One hook to register, with any further `keys` that a driver's `Handler` lacks."""

    event: Event
    command: str
    matcher: str | None = None
    timeout: float | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)


def is_claude_format(harness: Harness, event: Event) -> bool:
    """Return whether the event is of Claude Code's format, in a client that has its own for the same moment."""
    return event != harness.events(event.role)[0]


def id_prefix(harness: Harness, group: str, event: Event) -> str:
    """Return the start of the ids of an event's behaviours. For its own events it is the same on every client."""
    return f"{group}.claude-format" if is_claude_format(harness, event) else group


def hooks_document(harness: Harness, entries: Sequence[HookEntry]) -> dict[str, Any]:
    """Return the content of a hooks file that registers these entries, each in its event's format."""
    driver, whole = harness.client.driver, dict[str, Any](hooks={})
    for entry in entries:
        handlers = [Handler(entry.event.name, entry.command, entry.matcher, entry.timeout)]
        if is_claude_format(harness, entry.event):
            one = Driver.hooks_file(driver, handlers)  # The base class writes Claude Code's format.
        else:
            one = driver.hooks_file(handlers)
        (group,) = one.pop("hooks")[entry.event.name]
        group.get("hooks", [group])[0].update(entry.keys)
        whole["hooks"].setdefault(entry.event.name, []).append(group)
        whole |= one
    return whole


class Registration:
    """A project's file of hooks, for the client to run and for a profile to read."""

    def __init__(self, harness: Harness, entries: Sequence[HookEntry], beside: Files = ()) -> None:
        self._harness = harness
        places = harness.reference.hooks.files
        claude_format = [
            each for each in places if each.startswith(".claude/") and is_claude_format(harness, entries[0].event)
        ]
        self._path = example_path((claude_format or places)[0])
        self._files = ((self._path, serialize(self._path, hooks_document(harness, entries))), *beside)
        self.commands = [entry.command for entry in entries]

    @property
    def package(self) -> Package:
        """The package that installs the file, and the files beside it."""
        return package(self._files, self.commands)

    def hook(self, profile: Profile, command: str) -> Hook | None:
        """Return the hook with this command as the profile reads it, or None if it would not be registered."""
        hooks = self._harness.read(profile, self._files, self._path, "hook", placed=False).hooks
        return next((hook for hook in hooks if hook.command == command), None)


def answer(event: Event, path: str, value: Any) -> str:
    """Return a hook's JSON output with `value` at a dotted path, and the fields that must go with it."""
    *outer, key = path.split(".")
    reason = {"permissionDecision": "permissionDecisionReason", "decision": "reason"}.get(key)
    output = {key: value, **({reason: "Not now."} if reason else {})}
    for step in reversed(outer):
        if step == "hookSpecificOutput":
            output = {"hookEventName": event.name, **output}
        output = {step: output}
    return json.dumps(output)


def own_answer(event: Event, meaning: str) -> str:
    """Return a hook's JSON output with a decision where the client's own documentation puts it."""
    path = min(event.decisions, key=lambda each: (meaning not in event.decisions[each], -len(each)))
    return answer(event, path, meaning)


def print_command(text: str) -> str:
    """Return a shell command that prints a line of text."""
    return f"printf '%s\\n' {shlex.quote(text)}"
