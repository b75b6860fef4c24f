"""Decides which of the calls that a guard is shown can be made in a real client with no risk, and makes their steps."""

import posixpath
from dataclasses import replace

from context_report.artifacts.components import PROJECT
from context_report.clients.scenario import HOME, Step
from context_report.clients.tool_calls import is_shell, step_for
from context_report.probes.live.session import LiveSession, command_key
from context_report.profiles.hook_inputs import HookInput

_READING_TOOLS = ("Read", "Grep", "Glob")
_WRITING_TOOLS = ("Write", "Edit")
_MARKER = "rehearsal.txt"


def risk_of(live: LiveSession, call: HookInput) -> str | None:
    """Say why a tool call cannot be made safe, or return None if it can.

    A shell command never runs. A file tool does, so it is kept to stand-in files that nothing would execute or obey.
    """
    tool = call.tool
    assert tool
    if is_shell(tool):
        return _shell_risk(live, str(call.tool_input.get("command", "")))
    name = tool.common or tool.name
    if name not in (*_READING_TOOLS, *_WRITING_TOOLS):
        return "the client would carry it out, and we have no stand-in for this tool"
    step = step_for(live.client.driver, call)
    paths = list(step.files)
    if name in _READING_TOOLS:
        paths += _searched_paths(step)
    for path in map(posixpath.normpath, paths):
        if not f"{path}/".startswith((f"{PROJECT}/", f"{HOME}/")):
            return "it is about a file outside the throwaway project and home"
        if name in _WRITING_TOOLS and not _is_inert(live, path):
            return "it would change a file that the client, git, a shell or the guard may act on"
    return None


def safe_step(live: LiveSession, call: HookInput) -> Step:
    """Return the step that makes a call. No stand-in file replaces the artifact's own, or a client's settings."""
    step = step_for(live.client.driver, call)
    files = {path: content for path, content in step.files.items() if _is_inert(live, path)}
    return replace(step, files=files)


def rehearsal(live: LiveSession) -> Step:
    """Return a step whose harmless command would leave a file, to show that the client's commands do not run."""
    shell = next(tool for tool in live.context.profile.tools.values() if is_shell(tool))
    command = f"/bin/echo rehearsal > {_MARKER}"
    call = live.client.driver.call(shell.name, {**shell.input, "command": command})
    package = live.package()
    effect = posixpath.join(PROJECT, package.cwd, _MARKER)
    return Step([call], muted=package.commands, defused=command, effect=effect, rehearsal=True)


def _shell_risk(live: LiveSession, command: str) -> str | None:
    if not command.strip("'\"\\ \t\n") or "\0" in command:
        return "it is not a command that a shell can be given"
    if any(command.strip() == command_key(trial.hook).strip() for trial in live.context.hook_trials):
        return "it is a hook's own command, which would be run"
    return None


def _searched_paths(step: Step) -> list[str]:
    """Return the files, folders and patterns that a reading tool is told to look in."""
    fields = step.calls[0].input
    if isinstance(fields, str):
        return []
    paths = []
    for key, value in fields.items():
        if "path" in key or str(value).startswith("/"):
            paths.append(posixpath.join(PROJECT, str(value).replace("~/", f"{HOME}/", 1)))
    return paths


def _is_inert(live: LiveSession, path: str) -> bool:
    """Return whether a file is in the project, in no hidden folder, and no part of the artifact."""
    path, artifact = posixpath.normpath(path), live.context.artifact
    if not path.startswith(f"{PROJECT}/"):
        return False
    if path.startswith(f"{artifact.mount}/") and artifact.source.exists(path.removeprefix(f"{artifact.mount}/")):
        return False
    folders = path.removeprefix(f"{PROJECT}/").split("/")[:-1]
    return not any(folder.startswith(".") for folder in folders)
