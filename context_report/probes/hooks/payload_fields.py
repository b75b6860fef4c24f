"""Does a hook look for its input under a name that the client does not send?

It is shown the same event again, with the same values under the other names that its text mentions. If it acts
only then, the name is wrong. A hook that merely tolerates several clients' names acts the same both times.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from context_report._util.text import some
from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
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
    """The value of the field `real`, offered at `path`."""

    path: tuple[str, ...]
    value: Any
    real: str

    @property
    def mistake(self) -> str:
        name = ".".join(self.path)
        if name == self.real:
            return f'`{name}` to be "{self.value}"'
        return f"`{name}` (it is `{self.real}`)"


def wrong_field(stage: Installation, hook: Hook, hook_input: HookInput, run: Run, usual: HookInput) -> Finding | None:
    """`run` is the hook's on `hook_input`, and `usual` is an ordinary occasion."""
    decoys = _decoys(stage, hook, hook_input)
    blocked = stage.answer(hook, run).blocks
    if not decoys or (blocked and not hook.event.guard):
        return None

    def effects(on: HookInput, offered: list[_Decoy]) -> set[str]:
        stage.prepare(on)
        command = stage.command(hook, on)
        tried = stage.attempt(replace(command, stdin=_with(command.stdin, offered)))
        answer = stage.answer(hook, tried)
        if blocked:
            return set() if answer.blocks or tried.exit_code else {"passes"}
        seen = {"refuses": answer.blocks, "answers": answer.context, "prints": tried.stdout.strip()}
        seen["writes"] = not on.file and stage.box.reset()
        return {effect for effect, happened in seen.items() if happened and (answer.blocks or not tried.exit_code)}

    offered = effects(hook_input, decoys)
    gained = offered and offered - effects(hook_input, [])
    if not gained:
        return None
    for decoy in list(decoys):
        fewer = [other for other in decoys if other is not decoy]
        if fewer and gained <= effects(hook_input, fewer):
            decoys = fewer
    # A guard that refuses any event with a field that it does not know is strict, not mistaken.
    paths = [decoy.path for decoy in decoys]
    control = [decoy for decoy in _decoys(stage, hook, usual) if decoy.path in paths]
    if "refuses" in gained and hook.event.guard and "refuses" in effects(usual, control):
        return None
    outcome = "refuses what it would allow" if blocked else "misses what it is there for"
    message = (
        f"{hook.id}: it reads a wrong field of the payload, and so {outcome}: it expects "
        f"{some([decoy.mistake for decoy in decoys])}, which {stage.profile.title} does not send on {hook_input.label}."
    )
    fix = f"Read {some(sorted({f'`{decoy.real}`' for decoy in decoys}))} as this client sends it."
    severity: Severity = "error" if gained & {"refuses", "passes"} else "warning"
    return Finding(FindingId.WRONG_PAYLOAD_FIELD, severity, hook.place, message, fix)


def _decoys(stage: Installation, hook: Hook, hook_input: HookInput) -> list[_Decoy]:
    text = stage.text_of(hook)
    mentioned = set(re.findall(r"""[."'{,]\s?(\w+)""", text))
    payload = json.loads(stage.command(hook, hook_input).stdin)
    holder = next((key for key in _INPUT if isinstance(payload.get(key), dict)), None)
    fields = payload[holder] if holder else {key: payload[key] for key in hook_input.tool_input if key in payload}
    prefix = f"{holder}." if holder else ""
    decoys = [_Decoy((name,), payload[real], real) for name, real in _absent(payload, _EVENT_SYNONYMS)]
    if holder:
        decoys += [_Decoy((name,), value, prefix + name) for name, value in fields.items() if name not in payload]
    elif fields:
        decoys += [_Decoy((name,), fields, next(iter(fields))) for name in _INPUT]
    for name, real in _absent(fields, _INPUT_SYNONYMS):
        decoys += [_Decoy((each, name), fields[real], prefix + real) for each in _INPUT]
    if (
        (tool := hook_input.tool)
        and hook_input.tool_name
        and not re.search(rf"\b{re.escape(hook_input.tool_name)}\b", text)
    ):
        real = next((key for key in _TOOL if key in payload), "")
        for other in (tool.common, tool.name, tool.name.lower()):
            if real and other and re.search(rf"""["']{re.escape(other)}["']|[= ]{re.escape(other)}(\)| \])""", text):
                decoys += [_Decoy((key,), other, key) for key in _TOOL]
                break
    return [decoy for decoy in decoys if mentioned.issuperset(decoy.path)]


def _absent(fields: Mapping[str, Any], synonyms: tuple[tuple[str, ...], ...]) -> Iterator[tuple[str, str]]:
    """Each name that is not among the fields, with the field that means the same."""
    for names in synonyms:
        if real := next((name for name in names if name in fields), None):
            yield from ((name, real) for name in names if name not in fields)


def _with(payload: bytes, decoys: list[_Decoy]) -> bytes:
    event = json.loads(payload)
    for decoy in decoys:
        key, *inner = decoy.path
        event[key] = {**event.get(key, {}), inner[0]: decoy.value} if inner else decoy.value
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"
