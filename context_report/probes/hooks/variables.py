"""Finds a hook that depends on an environment variable which neither the client, the system nor the subject sets.

A variable that is named after a part of the event is enough, if the hook does not read stdin. Any other must be shown
to matter: the hook does something with it that it does not do without it.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from context_report._util.text import some
from context_report.artifacts.components import Hook
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.variable_names import is_setting, is_system_variable, names_event_part
from context_report.probes.hooks.experiments import effects_of, without_comments
from context_report.profiles.hook_inputs import HookInput
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Severity

_MOST_VARIABLES = 4
_MOST_FILES = 2000
_MOST_FILE_BYTES = 1 << 18
_NAME = r"[A-Z][A-Z\d_]{2,80}"
_READS = re.compile(
    rf"""(?:environ|[gG]etenv|\bENV|\.env|env::var)(?:\.get|\.fetch)?\??[.\[({{]\s*["']?({_NAME})\b"""
    rf"""|\b({_NAME})="?\$\{{?\2\b"""
)
_UNPACKS = re.compile(r"\{([^{}]{1,400})\}\s*=\s*process\.env\b")
_FIX = "Read the event as JSON from stdin."


def event_in_variable(installation: Installation, hook: Hook, run: Run | None) -> Finding | None:
    """Report a hook that expects a part of the event in a variable.

    `run` is None if the hook could not be run; its command line can still show the fault.
    """
    code = without_comments(installation.text_of(hook))
    names = [name for name in _unset(installation, hook, code) if names_event_part(name)]
    ignores_stdin = run is not None and not run.read_stdin
    if not ignores_stdin:
        names = [name for name in names if name in hook.unset and not _has_default(name, code)]
    elif not hook.event.guard and hook.event.matches != "tool":
        names = [name for name in names if not _has_default(name, code)]
    if not names:
        return None
    cause = f"it reads the environment variable {some(names)}, which {installation.profile.title} never sets"
    if ignores_stdin:
        return _finding(hook, "error", f"{cause}, and does not read stdin, so it never sees the event.", _FIX)
    return _finding(hook, "warning", f"{cause}, so it gets an empty value.", _FIX)


def needed_variable(
    installation: Installation, hook: Hook, hook_inputs: Sequence[HookInput], run: Run
) -> Finding | None:
    """Report a hook that does nothing on one of the inputs until a variable holds what the event holds."""
    code = without_comments(installation.text_of(hook))
    names = [name for name in _unset(installation, hook, code) if _may_be_needed(name, code)][:_MOST_VARIABLES]
    explained = _named_elsewhere(installation, hook, [name for name in names if not names_event_part(name)])
    names = [name for name in names if name not in explained]
    if not names:
        return None
    for hook_input in hook_inputs:
        name = _variable_that_wakes(installation, hook, hook_input, names, reads_stdin=run.read_stdin)
        if name:
            cause = (
                f"it depends on the environment variable {name}, which neither {installation.profile.title} nor the "
                f"artifact sets or documents: on {hook_input.label} it acts only once we set it."
            )
            return _finding(hook, "warning", cause, f"{_FIX} If it is a setting, document it or give it a default.")
    return None


def _variable_that_wakes(
    installation: Installation, hook: Hook, hook_input: HookInput, names: Sequence[str], *, reads_stdin: bool
) -> str | None:
    command = installation.command(hook, hook_input)

    def effects(variables: dict[str, str]) -> set[str]:
        return effects_of(installation, hook, hook_input, replace(command, env={**command.env, **variables}))

    for value in _values(installation, hook_input, command.stdin):
        woken = effects(dict.fromkeys(names, value))
        if not woken:
            continue
        if effects({}):
            return None
        for name in names:
            # A hook that has the event already, and wakes at any value, has a switch.
            is_switch = reads_stdin and not names_event_part(name) and effects({name: "1"})
            if not is_switch and effects({name: value}):
                return name
    return None


def _values(installation: Installation, hook_input: HookInput, payload: bytes) -> list[str]:
    """Return what a hook may hope to find in a variable: the call's main argument, its input, or the whole event."""
    event = json.loads(payload)
    arguments = next((value for value in event.values() if isinstance(value, dict) and value), {})
    main = next(iter(arguments.values()), event.get("prompt", installation.places["file"]))
    values = [str(main), json.dumps(event | arguments)]
    if hook_input.tool_name:
        values.append(hook_input.tool_name)
    return values


def _unset(installation: Installation, hook: Hook, code: str) -> list[str]:
    """Return the variables that the hook reads, and that neither the client, the system nor its own code sets."""
    names = {*hook.unset, *hook.unset_in_scripts}
    names.update(match[1] or match[2] for match in _READS.finditer(code))
    for unpacked in _UNPACKS.findall(code):
        names.update(re.findall(rf"(?:^|,)\s*({_NAME})\b", unpacked))
    rules = installation.profile.hooks
    names -= {*rules.env, *rules.plugin_env, *rules.plugin_text, *hook.env, *installation.artifact.env}
    foreign = sorted(name for name in names if re.fullmatch(_NAME, name) and not is_system_variable(name))
    return [name for name in foreign[:100] if not _assigns(name, code)]


def _assigns(name: str, code: str) -> bool:
    """Tell whether the code gives the variable a value that does not come from the variable itself."""
    if re.search(rf"\b(read|mapfile|readarray|for|getopts|printf -v)\b[^\n;$]{{0,200}} {name}\b", code):
        return True
    values = re.findall(rf"""(?<![\w{{$]){name}(?:["']\])?[ ]?\+?=(?![=~])([^\n;]{{0,200}})""", code)
    return any(name not in value for value in values)


def _has_default(name: str, code: str) -> bool:
    """Tell whether the code falls back on a value that is not empty."""
    in_shell = rf"\$\{{{name}:?[-=](?![\"']*\}})"
    elsewhere = rf"""\b{name}["']?(?:,|[\])]?\s*(?:or\b|\|\||\?\?))\s*(?!\s|["'](?:\{{\}})?["']|None|exit|true)"""
    return re.search(in_shell, code) is not None or re.search(rf"(?<![${{]){elsewhere}", code) is not None


def _may_be_needed(name: str, code: str) -> bool:
    return names_event_part(name) or not (is_setting(name) or _has_default(name, code))


def _named_elsewhere(installation: Installation, hook: Hook, names: Sequence[str]) -> set[str]:
    """Return the variables that the subject documents or sets: in a comment, a description or another file."""
    if not names:
        return set()
    source, scripts = installation.artifact.source, installation.scripts_of(hook)
    texts = [line for script in scripts.values() for line in re.findall(r"(?m)^[ \t]*(?:#|//|\* ).*", script)]
    texts += [text for script in scripts.values() for text in script.split('"""')[1::2]]
    paths = [entry.path for entry in source.tree.entries if entry.sha256 and entry.path not in scripts]
    for path in paths[:_MOST_FILES]:
        text = source.read(path, head=_MOST_FILE_BYTES).decode("utf-8", "replace")
        if path == hook.place.path:
            text = re.sub(r'"(command|bash)"\s*:\s*"(?:[^"\\]|\\.)*"', "", text)
        texts += [name for name in names if name in text]
    said = "\n".join(texts)
    return {name for name in names if name in said}


def _finding(hook: Hook, severity: Severity, cause: str, fix: str) -> Finding:
    return Finding(FindingId.INPUT_FROM_ENVIRONMENT, severity, hook.place, f"{hook.id}: {cause}", fix)
