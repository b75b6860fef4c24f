"""Runs a hook with something supplied that it normally lacks, to see whether it then does more."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.profiles.hook_inputs import HookInput
from context_report.sandbox import Command

_MOST_WORDS = 60
_QUOTED = re.compile(r"""(?=(["'/])([\w][\w .:=-]{1,40})\1)""")
_IN_PATTERN = re.compile(r"(?<=[(|*])\w(?:[\w-]|\\? ){1,40}(?=[|)*])")
_RESULT_KEYS = ("tool_response", "tool_result", "toolResult", "tool_output")
_FREE_TEXT_KEYS = ("prompt", "message", "last_assistant_message", "error")
_FREE_TEXT_ARGUMENTS = ("command", "content", "new_string", "file_text", "new_str", "query", "prompt")


def effects_of(installation: Installation, hook: Hook, hook_input: HookInput, command: Command) -> set[str]:
    """Run a command of the hook in a fresh copy, and name what it does."""
    installation.prepare(hook_input)
    run = installation.attempt(command)
    answer = installation.answer(hook, run)
    if run.exit_code and not answer.blocks:
        return set()
    seen = {
        "refuses": answer.blocks,
        "answers": bool(answer.context),
        "prints": run.stdout.strip() not in ("", "{}"),
        "writes": not hook_input.file and installation.sandbox.reset(),
    }
    return {effect for effect, happened in seen.items() if happened}


def without_comments(code: str) -> str:
    """Return code without the lines that hold only a comment."""
    return re.sub(r"(?m)^[ \t]*(#|//|/?\* ).*", "", code)


def own_words(code: str) -> str:
    """Return the short literals of some code as one text, which is likely to hold what the code looks for."""
    code = without_comments(code)
    words = [match[2] for match in _QUOTED.finditer(code)]
    words += [word.replace("\\", "") for word in _IN_PATTERN.findall(code)]
    return " ".join(list(dict.fromkeys(words))[:_MOST_WORDS])


def in_own_words(installation: Installation, hook: Hook, hook_input: HookInput) -> HookInput:
    """Return the input with the hook's own literals in each of its free texts, the tool's result included."""
    words = own_words(installation.text_of(hook))
    payload = json.loads(installation.command(hook, hook_input).stdin)
    extra: dict[str, Any] = {key: words for key in _FREE_TEXT_KEYS if isinstance(payload.get(key), str)}
    extra |= {key: _with_text(payload[key], words) for key in _RESULT_KEYS if key in payload}
    arguments = dict(hook_input.tool_input)
    # A hook could run the command that it is shown, so its words go there only behind real isolation.
    if installation.sandbox.isolated:
        arguments |= {key: f": {words}" for key in _FREE_TEXT_ARGUMENTS if key in arguments}
    return replace(hook_input, input=arguments, extra={**hook_input.extra, **extra})


def _with_text(result: Any, text: str) -> Any:
    """Return a tool's result with `text` wherever the ordinary one has an empty text."""
    if isinstance(result, Mapping):
        return {key: _with_text(value, text) for key, value in result.items()}
    if result == "":
        return text
    return result
