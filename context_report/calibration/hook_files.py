"""Hooks of ours, in the file and the format that the client takes them in."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from context_report.artifacts.components import Hook
from context_report.calibration.harness import Files, Lab, document, example_path, package
from context_report.clients.drivers.base import Driver, Handler
from context_report.clients.scenario import Package
from context_report.profiles.profile import Event, Profile


@dataclass(frozen=True)
class Entry:
    """A handler, with the further `keys` that a driver has no words for."""

    event: Event
    command: str
    matcher: str | None = None
    timeout: float | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)


def is_borrowed(lab: Lab, event: Event) -> bool:
    """Whether the event is of Claude Code's format, in a client that has one of its own for the same moment."""
    return event != lab.events(event.role)[0]


def prefix(lab: Lab, group: str, event: Event) -> str:
    """How the ids of an event's behaviours start. Those of a client's own events are the same on every client."""
    return f"{group}.claude-format" if is_borrowed(lab, event) else group


def hooks_document(lab: Lab, entries: Sequence[Entry]) -> dict[str, Any]:
    driver, whole = lab.client.driver, dict[str, Any](hooks={})
    for entry in entries:
        handlers = [Handler(entry.event.name, entry.command, entry.matcher, entry.timeout)]
        one = Driver.hooks_file(driver, handlers) if is_borrowed(lab, entry.event) else driver.hooks_file(handlers)
        (group,) = one.pop("hooks")[entry.event.name]
        group.get("hooks", [group])[0].update(entry.keys)
        whole["hooks"].setdefault(entry.event.name, []).append(group)
        whole |= one
    return whole


class Registration:
    """A project's file of hooks, for the client to run and for a profile to read."""

    def __init__(self, lab: Lab, entries: Sequence[Entry], beside: Files = ()) -> None:
        self._lab = lab
        places = lab.reference.hooks.files
        borrowed = [each for each in places if each.startswith(".claude/") and is_borrowed(lab, entries[0].event)]
        self._path = example_path((borrowed or places)[0])
        self._files = ((self._path, document(self._path, hooks_document(lab, entries))), *beside)
        self.commands = [entry.command for entry in entries]

    @property
    def package(self) -> Package:
        return package(self._files, self.commands)

    def hook(self, profile: Profile, command: str) -> Hook | None:
        """None if by this profile the client would not register it."""
        hooks = self._lab.read(profile, self._files, self._path, "hook", placed=False).hooks
        return next((hook for hook in hooks if hook.command == command), None)


def answer(event: Event, path: str, value: Any) -> str:
    """A hook's JSON with `value` at a dotted path, and what must stand beside it."""
    *outer, key = path.split(".")
    reason = {"permissionDecision": "permissionDecisionReason", "decision": "reason"}.get(key)
    output = {key: value, **({reason: "Not now."} if reason else {})}
    for step in reversed(outer):
        output = {step: {"hookEventName": event.name, **output} if step == "hookSpecificOutput" else output}
    return json.dumps(output)


def own_answer(event: Event, meaning: str) -> str:
    """A decision where the client's own documentation puts it."""
    path = min(event.decisions, key=lambda each: (meaning not in event.decisions[each], -len(each)))
    return answer(event, path, meaning)


def printing(text: str) -> str:
    return f"printf '%s\\n' {shlex.quote(text)}"
