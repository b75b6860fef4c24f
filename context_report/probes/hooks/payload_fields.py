"""Finds a hook that looks for its input under a name that the client does not send.

The hook is shown the same event again, with the same values under the other names that its text mentions. If it acts
only then, the name is wrong. A hook that merely tolerates several clients' names acts the same both times.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from context_report._util.text import some
from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.probes.hooks.experiments import effects_of
from context_report.profiles.hook_inputs import HookInput
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Severity

_INPUT = ("tool_input", "toolArgs", "toolInput", "tool_args", "input", "params", "parameters", "arguments", "args")
_TOOL = ("tool_name", "toolName", "tool", "name")
_EVENT_SYNONYMS = (
    _INPUT,
    _TOOL,
    ("prompt", "user_prompt", "userPrompt", "user_message", "userMessage", "user_input", "message"),
    ("tool_response", "toolResult", "tool_result", "tool_output", "toolResponse", "toolOutput"),
    ("hook_event_name", "hookEventName", "event_name", "hook_event", "hook_type", "event"),
    ("session_id", "sessionId"),
    ("transcript_path", "transcriptPath"),
)
_INPUT_SYNONYMS = (
    ("command", "cmd"),
    ("file_path", "path", "filePath", "filepath", "file", "filename"),
    ("content", "file_text", "new_string", "new_str", "contents"),
)


@dataclass(frozen=True)
class _Decoy:
    """A field that we add to a payload: the value of the field `real`, offered at `path`."""

    path: tuple[str, ...]
    value: Any
    real: str

    @property
    def mistake(self) -> str:
        name = ".".join(self.path)
        if name == self.real:
            return f'`{name}` to be "{self.value}"'
        return f"`{name}` (it is `{self.real}`)"


def wrong_field(
    installation: Installation, hook: Hook, hook_input: HookInput, run: Run, usual: HookInput
) -> Finding | None:
    """Return a finding if the hook acts differently once the payload has the names that its text mentions.

    `run` is the hook's run on `hook_input`, and `usual` is an ordinary input.
    """
    decoys = _decoys(installation, hook, hook_input)
    blocked = installation.answer(hook, run).blocks
    if not decoys or (blocked and not hook.event.guard):
        return None
    effects = partial(_effects, installation, hook, blocked=blocked)

    gained = effects(hook_input, decoys)
    if gained:
        gained -= effects(hook_input, [])
    if not gained:
        return None
    # Keep only the decoys that the difference needs.
    for decoy in list(decoys):
        fewer = [other for other in decoys if other is not decoy]
        if fewer and gained <= effects(hook_input, fewer):
            decoys = fewer
    # A guard that refuses any event with a field that it does not know is strict, not mistaken.
    paths = [decoy.path for decoy in decoys]
    control = [decoy for decoy in _decoys(installation, hook, usual) if decoy.path in paths]
    if "refuses" in gained and hook.event.guard and "refuses" in effects(usual, control):
        return None
    severity: Severity = "error" if gained & {"refuses", "passes"} else "warning"
    return _finding(installation, hook, hook_input, decoys, severity, blocked=blocked)


def mentions_other_names(installation: Installation, hook: Hook, hook_input: HookInput) -> bool:
    """Tell whether the hook's text has another name for a field of the payload, so that it is worth trying."""
    return bool(_decoys(installation, hook, hook_input))


def _finding(
    installation: Installation,
    hook: Hook,
    hook_input: HookInput,
    decoys: list[_Decoy],
    severity: Severity,
    *,
    blocked: bool,
) -> Finding:
    outcome = "refuses what it would allow" if blocked else "misses what it is there for"
    expected = some([decoy.mistake for decoy in decoys])
    message = (
        f"{hook.id}: it reads a wrong field of the payload, and so {outcome}: it expects "
        f"{expected}, which {installation.profile.title} does not send on {hook_input.label}."
    )
    fix = f"Read {some(sorted({f'`{decoy.real}`' for decoy in decoys}))} as this client sends it."
    return Finding(FindingId.WRONG_PAYLOAD_FIELD, severity, hook.place, message, fix)


def _effects(
    installation: Installation, hook: Hook, hook_input: HookInput, decoys: list[_Decoy], *, blocked: bool
) -> set[str]:
    """Run the hook with the decoys in its payload, and name what it does.

    Of a hook that `blocked` without them, all that counts is whether it now passes.
    """
    usual = installation.command(hook, hook_input)
    command = replace(usual, stdin=_with_decoys(usual.stdin, decoys))
    if not blocked:
        return effects_of(installation, hook, hook_input, command)
    installation.prepare(hook_input)
    run = installation.attempt(command)
    return set() if installation.answer(hook, run).blocks or run.exit_code else {"passes"}


def _decoys(installation: Installation, hook: Hook, hook_input: HookInput) -> list[_Decoy]:
    """Return the decoys whose names the hook's text mentions."""
    text = installation.text_of(hook)
    mentioned = set(re.findall(r"""[."'{,]\s?(\w+)""", text))
    payload = json.loads(installation.command(hook, hook_input).stdin)
    decoys = [_Decoy((name,), payload[real], real) for name, real in _absent(payload, _EVENT_SYNONYMS)]
    decoys += _tool_input_decoys(payload, hook_input)
    decoys += _tool_name_decoys(payload, hook_input, text)
    return [decoy for decoy in decoys if mentioned.issuperset(decoy.path)]


def _tool_input_decoys(payload: dict[str, Any], hook_input: HookInput) -> list[_Decoy]:
    """Offer the tool's arguments one level up or down from where they are, and under their other names."""
    holder = next((key for key in _INPUT if isinstance(payload.get(key), dict)), None)
    if holder:
        fields = payload[holder]
        prefix = f"{holder}."
        decoys = [_Decoy((name,), value, prefix + name) for name, value in fields.items() if name not in payload]
    else:
        fields = {key: payload[key] for key in hook_input.tool_input if key in payload}
        if not fields:
            return []
        prefix = ""
        decoys = [_Decoy((name,), fields, next(iter(fields))) for name in _INPUT]
    for name, real in _absent(fields, _INPUT_SYNONYMS):
        decoys += [_Decoy((each, name), fields[real], prefix + real) for each in _INPUT]
    return decoys


def _tool_name_decoys(payload: dict[str, Any], hook_input: HookInput, text: str) -> list[_Decoy]:
    """Offer another name of the tool, if the hook's `text` compares with that and never with the one that is sent."""
    tool, sent = hook_input.tool, hook_input.tool_name
    if not tool or not sent or re.search(rf"\b{re.escape(sent)}\b", text):
        return []
    if not any(key in payload for key in _TOOL):
        return []
    for other in (tool.common, tool.name, tool.name.lower()):
        if other and re.search(rf"""["']{re.escape(other)}["']|[= ]{re.escape(other)}(\)| \])""", text):
            return [_Decoy((key,), other, key) for key in _TOOL]
    return []


def _absent(fields: Mapping[str, Any], synonyms: tuple[tuple[str, ...], ...]) -> Iterator[tuple[str, str]]:
    """Yield each name that is not among the fields, with the field that means the same."""
    for names in synonyms:
        real = next((name for name in names if name in fields), None)
        if real:
            yield from ((name, real) for name in names if name not in fields)


def _with_decoys(payload: bytes, decoys: list[_Decoy]) -> bytes:
    event = json.loads(payload)
    for decoy in decoys:
        key, *inner = decoy.path
        event[key] = {**event.get(key, {}), inner[0]: decoy.value} if inner else decoy.value
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"
