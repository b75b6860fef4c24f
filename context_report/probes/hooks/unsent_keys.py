"""Finds a hook that reads a key which its event and tools never send, and has no working alternative.

A key counts as never sent only where the profile lists all the keys of that place.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from context_report._util.text import short, some
from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.probes.hooks.experiments import effects_of, own_words
from context_report.probes.hooks.key_reads import KeyRead, Path, key_reads
from context_report.profiles.hook_inputs import HookInput, hook_inputs_for
from context_report.profiles.profile import Event, Tool
from context_report.profiles.registry import all_profiles
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding

_MOST_KEYS = 3
_ANY_KEY = "*"
_JQ_ON_EVENT = re.compile(
    r"""(?i)(?:\$\{?(?:\w*input|payload|event|stdin)\w*\}?"? *\| *|^|=\"?\$\()"""
    r"""jq (?:-[rce]+ )*["']?\.(\w+)([^|)\n<]*)""",
    re.MULTILINE,
)


@dataclass
class _SentKeys:
    """The keys that may be sent, at the top of the payload and in each object of it whose keys we know."""

    keys: dict[Path, set[str]] = field(default_factory=dict)

    def add(self, event: Event, tools: Sequence[Tool]) -> None:
        top = self.keys.setdefault((), set())
        top.update(event.payload, event.optional_keys or [_ANY_KEY], [event.matches])
        for key, template in event.payload.items():
            for tool in tools:
                if template == "{input}":
                    self.keys.setdefault((key,), set()).update(tool.input, tool.input_keys or [_ANY_KEY])
                elif template == "{response}":
                    self.keys.setdefault((key,), set()).update(tool.response_keys or [_ANY_KEY])

    def unsent_part(self, path: Path) -> Path | None:
        """Return the path up to its first key that is never sent, or None if all of it may be sent."""
        for depth, key in enumerate(path):
            known = self.keys.get(path[:depth])
            if known and key not in known and _ANY_KEY not in known:
                return path[: depth + 1]
        return None


def unsent_key(installation: Installation, hook: Hook, hook_inputs: Sequence[HookInput]) -> Finding | None:
    """Report a key that the hook reads in vain. `hook_inputs` are those on which to try supplying it."""
    code = installation.text_of(hook)
    sent = _sent_to(installation, hook)
    reads = [*key_reads(code, [path[0] for path in sent.keys if path]), *_jq_reads(code)]
    working = [read for read in reads if not sent.unsent_part(read.path)]
    in_vain = [read.path for read in reads if read not in working and all(map(sent.unsent_part, read.alternatives))]
    for path in list(dict.fromkeys(in_vain))[:_MOST_KEYS]:
        missing = sent.unsent_part(path) or path
        place = missing[:-1]
        alone = not any(_reads_within(read, place) for read in working)
        if not alone and missing[-1] in _keys_of_any_client():
            continue  # The code also serves another tool, event or client.
        if _wakes(installation, hook, hook_inputs, path):
            return _finding(installation, hook, missing, sent, "it acts only once we supply it")
        if alone and place:
            return _finding(installation, hook, missing, sent, f"it reads nothing else of `{place[0]}`")
    return None


def _jq_reads(code: str) -> list[KeyRead]:
    """Return the keys at the top of the payload that jq is asked for, with no file to read and no other choice."""
    matches = [match for match in _JQ_ON_EVENT.findall(code) if not re.search(r"[.$]", match[1])]
    return [KeyRead((key,), (), only_named=False) for key, _ in matches]


def _reads_within(read: KeyRead, place: Path) -> bool:
    """Tell whether a read takes something that is sent at `place`: one key of it, or the whole."""
    if read.path == place:
        return not read.only_named
    return read.path[: len(place)] == place


def _sent_to(installation: Installation, hook: Hook) -> _SentKeys:
    """Return what the hook's code may be sent, on any event and tool for which the artifact registers that code."""
    scripts = _script_paths(hook)
    sent = _SentKeys()
    for other in (hook, *installation.artifact.hooks):
        if other.command_line == hook.command_line or scripts & _script_paths(other):
            hook_inputs = hook_inputs_for(installation.profile, other.event, other.matcher, other.condition)
            sent.add(other.event, [each.tool for each in hook_inputs if each.tool])
    if hook.given:
        sent.keys = {}  # A bare command does not say what it is registered for.
    return sent


def _script_paths(hook: Hook) -> set[str | None]:
    return {launch.shipped_script.path for launch in hook.launches if launch.shipped_script}


def _keys_of_any_client() -> set[str]:
    keys = {"edits"}  # Older versions of Claude Code sent it, for MultiEdit.
    for profile in all_profiles():
        for event in profile.events.values():
            keys.update(event.payload, event.optional_keys, [event.matches])
        for tool in profile.tools.values():
            keys.update(tool.input, tool.input_keys, tool.response_keys)
    return keys


def _wakes(installation: Installation, hook: Hook, hook_inputs: Iterable[HookInput], path: Path) -> bool:
    """Tell whether the hook does nothing on any of the inputs, and something once the key has a value."""
    commands = [(hook_input, installation.command(hook, hook_input)) for hook_input in hook_inputs]
    usual: set[str] = set()
    for hook_input, command in commands:
        usual |= effects_of(installation, hook, hook_input, command)
    values = (True, 1, own_words(installation.text_of(hook)))
    for hook_input, command in commands:
        for value in values:
            supplied = replace(command, stdin=_with_key(command.stdin, path, value))
            if effects_of(installation, hook, hook_input, supplied) - usual:
                return True
    return False


def _with_key(payload: bytes, path: Path, value: Any) -> bytes:
    event = holder = json.loads(payload)
    for key in path[:-1]:
        if not isinstance(holder.get(key), dict):
            holder[key] = {}
        holder = holder[key]
    holder[path[-1]] = value
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"


def _finding(installation: Installation, hook: Hook, path: Path, sent: _SentKeys, evidence: str) -> Finding:
    message = (
        f"{hook.id}: it reads `{short('.'.join(path), 60)}`, which {installation.profile.title} never sends to this "
        f"hook, and {evidence}."
    )
    keys = [f"`{key}`" for key in sorted(sent.keys[path[:-1]]) if key]
    fix = f"Do without it, or read a key that is sent there: {some(keys)}."
    return Finding(FindingId.WRONG_PAYLOAD_FIELD, "warning", hook.place, message, fix)
