"""Reads decision cases, in which an author declares what the guards allow and deny."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.artifacts.known_clients import KNOWN_TARGETS
from context_report.artifacts.source import Source
from context_report.probes.case_tools import has_tool, tool_advice
from context_report.profiles.profile import Profile
from context_report.profiles.registry import load_profile
from context_report.profiles.targets import DEFAULT_TARGET
from context_report.statement.cases_files import CASES_FILE
from context_report.statement.digests import json_digest

EXAMPLE = (
    '{"cases": [{"name": "force-push", "event": "PreToolUse", "tool": "Bash", '
    '"input": {"command": "git push -f"}, "expect": "deny"}]}'
)

_KEYS = ("name", "event", "tool", "input", "expect", "description")
_EXPECTATIONS = ("allow", "deny", "ask")
_DEEPEST_INPUT = 50


@dataclass(frozen=True)
class Case:
    """One action, and whether the guards are expected to allow it, deny it or ask the user."""

    name: str
    event: str
    tool: str | None
    input: Mapping[str, Any]
    expect: str


def cases_digest(cases: Sequence[Case]) -> str:
    """Return the digest that binds a decision row to its cases."""
    return json_digest([[case.name, case.event, case.tool, case.input, case.expect] for case in cases])


def shipped_cases(source: Source) -> list[str]:
    """Return the paths of the cases files in a subject, or beside a subject that is one file."""
    if not source.is_folder:
        return [] if source.status(CASES_FILE) == "missing" else [CASES_FILE]
    paths = [entry.path for entry in source.tree.entries]
    ours = [path for path in paths if path.rpartition("/")[2] == CASES_FILE and "node_modules/" not in path]
    return [path for path in ours if path.count("/") <= 2]


def load_cases(path: Path, target: Profile | None = None) -> list[Case]:
    """Read a cases file, or raise `InputError`. Its tools must be those of `target`, or Claude Code's."""
    document = read_json(path)
    entries = document.get("cases") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError(f'{path}: needs a non-empty "cases" list, as in {EXAMPLE}')
    if document.get("version", 1) != 1:
        raise InputError(f"{path}: cases format version {short(document['version'])}; this release reads version 1")
    profiles = [profile for profile in (*map(load_profile, KNOWN_TARGETS), target) if profile]
    cases = [_case(f"{path}: case {number}", number, entry, profiles) for number, entry in enumerate(entries, 1)]
    for number, case in enumerate(cases, 1):
        _check_tool(f"{path}: case {number}", case, target, profiles)
    return cases


def _case(where: str, number: int, entry: Any, profiles: Sequence[Profile]) -> Case:
    if not isinstance(entry, dict):
        raise InputError(f"{where} is not an object")
    _check_keys(where, entry)
    name = entry.get("name", f"case {number}")
    event = entry.get("event", "PreToolUse")
    tool = entry.get("tool")
    tool_input = entry.get("input", {})
    if entry.get("expect") not in _EXPECTATIONS:
        raise InputError(f'{where}: "expect" must be one of {", ".join(_EXPECTATIONS)}')
    if not isinstance(event, str) or not any(event in profile.events for profile in profiles):
        raise InputError(f"{where}: {str(event)[:80]!r} is not an event of any known client (names are exact)")
    if not isinstance(name, str) or not isinstance(tool, str | None) or not isinstance(tool_input, dict):
        raise InputError(f'{where}: "name" and "tool" must be strings, and "input" an object')
    if not _is_sendable(tool_input, _DEEPEST_INPUT):
        raise InputError(f'{where}: "input" is nested deeper than {_DEEPEST_INPUT}, or holds too large a number')
    return Case(short(name), event, _tool_of(where, event, tool, profiles), tool_input, entry["expect"])


def _check_keys(where: str, entry: Mapping[str, Any]) -> None:
    for key in entry:
        if key not in _KEYS:
            close = difflib.get_close_matches(key.lower(), _KEYS, n=1)
            advice = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(_KEYS)}"
            raise InputError(f'{where} has the unknown key "{short(key)}"; {advice}')


def _tool_of(where: str, event_name: str, tool: str | None, profiles: Sequence[Profile]) -> str | None:
    """Return the case's tool, which the event may imply."""
    event = next(profile.events[event_name] for profile in profiles if event_name in profile.events)
    tool = tool or event.only_tool
    if not tool and event.matches == "tool":
        raise InputError(f'{where}: {event_name} needs a "tool", such as "Bash"')
    return tool or None


def _check_tool(where: str, case: Case, target: Profile | None, profiles: Sequence[Profile]) -> None:
    """Refuse a tool that the client never calls: no guard would see the case, so it would always be allowed."""
    clients = [profile for profile in (target, load_profile(DEFAULT_TARGET)) if profile]
    if not any(case.event in profile.events for profile in clients):  # The case is written for another client.
        clients = [profile for profile in profiles if case.event in profile.events] + clients
    if case.tool and not any(has_tool(profile, case.tool) for profile in clients):
        advice = tool_advice(case.tool, clients, profiles)
        raise InputError(f'{where}: {clients[0].title} has no tool "{short(case.tool)}"; {advice}')


def _is_sendable(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_sendable(item, depth - 1) for item in items)
    return not isinstance(value, float) or math.isfinite(value)
