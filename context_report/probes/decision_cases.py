"""Decision cases: what an author declares that the guards allow and deny."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.text import short
from context_report.artifacts.hooks import is_event_name
from context_report.artifacts.source import Source
from context_report.profiles.registry import all_profiles
from context_report.statement.digests import json_digest

CASES_FILE = "decision-cases.json"
EXAMPLE = (
    '{"cases": [{"name": "force-push", "event": "PreToolUse", "tool": "Bash", '
    '"input": {"command": "git push -f"}, "expect": "deny"}]}'
)

_KEYS = ("name", "event", "tool", "input", "expect", "description")
_EXPECTATIONS = ("allow", "deny", "ask")
_DEEPEST_INPUT = 50


@dataclass(frozen=True)
class Case:
    name: str
    event: str
    tool: str | None
    input: Mapping[str, Any]
    expect: str


def cases_digest(cases: Sequence[Case]) -> str:
    return json_digest([[case.name, case.event, case.tool, case.input, case.expect] for case in cases])


def shipped_cases(source: Source) -> list[str]:
    """The cases files in a subject, or beside a subject that is one file."""
    paths = [entry.path for entry in source.tree.entries] if source.is_folder else [CASES_FILE]
    ours = [path for path in paths if path.rpartition("/")[2] == CASES_FILE and "node_modules/" not in path]
    return [path for path in ours if path.count("/") <= 2 and source.status(path) == "file"]


def load_cases(path: Path) -> list[Case]:
    document = read_json(path)
    entries = document.get("cases") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError(f'{path}: needs a non-empty "cases" list, as in {EXAMPLE}')
    if document.get("version", 1) != 1:
        raise InputError(f"{path}: cases format version {short(document['version'])}; this release reads version 1")
    return [_case(f"{path}: case {number}", number, entry) for number, entry in enumerate(entries, 1)]


def _case(where: str, number: int, entry: Any) -> Case:
    if not isinstance(entry, dict):
        raise InputError(f"{where} is not an object")
    for key in (key for key in entry if key not in _KEYS):
        close = difflib.get_close_matches(key.lower(), _KEYS, n=1)
        raise InputError(
            f'{where} has the unknown key "{short(key)}"; '
            + (f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(_KEYS)}")
        )
    name, event, tool = (
        entry.get("name", f"case {number}"),
        entry.get("event", "PreToolUse"),
        entry.get("tool"),
    )
    if entry.get("expect") not in _EXPECTATIONS:
        raise InputError(f'{where}: "expect" must be one of {", ".join(_EXPECTATIONS)}')
    if not isinstance(event, str) or not is_event_name(event):
        raise InputError(f"{where}: {str(event)[:80]!r} is not an event of any known client (names are exact)")
    if not isinstance(name, str) or not isinstance(tool, str | None) or not isinstance(entry.get("input", {}), dict):
        raise InputError(f'{where}: "name" and "tool" must be strings, and "input" an object')
    if not _is_sendable(entry.get("input", {}), _DEEPEST_INPUT):
        raise InputError(f'{where}: "input" is nested deeper than {_DEEPEST_INPUT}, or holds too large a number')
    known = [profile.events[event] for profile in all_profiles() if event in profile.events]
    tool = tool or known[0].only_tool or None
    if not tool and known[0].matches == "tool":
        raise InputError(f'{where}: {event} needs a "tool", such as "Bash"')
    tools = {name.lower(): name for profile in all_profiles() for name in profile.tools}
    if tool and tool.lower() in tools and not any(tool in profile.tools for profile in all_profiles()):
        raise InputError(f'{where}: no client has a tool "{short(tool)}"; names are case-sensitive')
    return Case(short(name), event, tool, entry.get("input", {}), entry["expect"])


def _is_sendable(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_sendable(item, depth - 1) for item in items)
    return not isinstance(value, float) or math.isfinite(value)
