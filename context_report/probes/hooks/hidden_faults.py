"""Finds the faults that a hook keeps quiet about, each by a small change to the sandbox's copy."""

import posixpath
import re
import shlex
from dataclasses import replace

from context_report._util.text import short
from context_report.artifacts.components import Hook
from context_report.probes.execution.diagnosis import diagnose
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import RunProblem, TriedCommand
from context_report.profiles.hook_inputs import HookInput
from context_report.sandbox import Command
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Place

_SILENCER = re.compile(r"(?<![\w&])2>>?\s*/dev/null|(?<=/dev/null)\s+2>&1|(?<=\s)&(?=>\s*/dev/null)")
_GIVES_UP = re.compile(
    r"^( *except(?: (?:Exception|ImportError|ModuleNotFoundError)(?: as \w+)?)?:.*\n)(?=( +)(?:.*\n\2){0,3}?"
    r"(?:sys\.)?exit\(0\))",
    re.MULTILINE,
)
_CODING_ERROR = re.compile(r"NameError|UnboundLocalError|SyntaxError|is not defined at|syntax error|compile error")
_TESTS_MODE = re.compile(r"\s-x\s|X_OK")
_MOST_PROGRAMS = 40


def silenced_error(
    installation: Installation, tried: TriedCommand, hook: Hook, hook_input: HookInput
) -> RunProblem | None:
    """Find the error of a hook that seems well because it goes to /dev/null, or into an `except` that exits 0."""
    command = installation.command(hook, hook_input)
    unsilenced = replace(command, argv=tuple(_SILENCER.sub("", word) for word in command.argv))
    if unsilenced.argv != command.argv:
        installation.prepare(hook_input)
        problem = diagnose(installation, tried, installation.attempt(unsilenced))
        # A one-liner may well lean on a failure, as `jq .field 2>/dev/null || true` does.
        if problem and problem.finding and (installation.scripts_of(hook) or problem.finding.id != FindingId.CRASH):
            if problem.kind == "broken" or problem.finding.id == FindingId.DEPENDENCY_MISSING:
                return _marked_as_silenced(problem)
            return None
    scripts = _unsilenced_scripts(installation, hook)
    if not scripts:
        return None
    installation.prepare(hook_input)
    for path, text in scripts.items():
        installation.sandbox.write(installation.installed(path), text.encode(), executable=True)
    problem = diagnose(installation, tried, installation.attempt(unsilenced))
    if problem and _is_surely_a_fault(problem):
        return _marked_as_silenced(problem)
    return None


def _unsilenced_scripts(installation: Installation, hook: Hook) -> dict[str, str]:
    """Return, by path, a text that shows its errors for each script that hides some."""
    scripts = {}
    for path, text in installation.scripts_of(hook).items():
        changed = _GIVES_UP.sub(r'\1\2__import__("traceback").print_exc()\n', _SILENCER.sub("", text))
        if changed != text:
            scripts[path] = changed
    return scripts


def _is_surely_a_fault(problem: RunProblem) -> bool:
    """Tell a fault from the many errors that a script silences on purpose, such as a state file not yet there."""
    if not problem.finding or problem.kind != "broken":
        return False
    if problem.finding.id == FindingId.FILE_MISSING:
        return not problem.may_be_state_file
    if problem.finding.id in (FindingId.SHELL_SYNTAX, FindingId.SCRIPT_NOT_EXECUTABLE):
        return True
    return _CODING_ERROR.search(problem.error_line) is not None


def _marked_as_silenced(problem: RunProblem) -> RunProblem:
    assert problem.finding
    message = f"{problem.finding.message.rstrip('.')}. The hook silences that error."
    return replace(problem, finding=replace(problem.finding, message=message))


def skipped_program(installation: Installation, hook: Hook, hook_input: HookInput) -> Finding | None:
    """Find a shipped program that the hook starts if it has the execute bit, and silently does without if not."""
    text = installation.text_of(hook)
    if not _TESTS_MODE.search(text):
        return None
    source = installation.artifact.source
    files = (entry.path for entry in source.tree.entries if source.status(entry.path) == "file")
    plain = (path for path in files if not source.is_executable(path) and "node_modules/" not in path)
    programs = [path for path in plain if _is_program(source.read(path, head=4), path, text)][:_MOST_PROGRAMS]
    if not programs:
        return None
    skipped = _started(installation, hook, hook_input, programs, executable=True)
    if skipped:
        skipped -= _started(installation, hook, hook_input, programs, executable=False)
    if not skipped:
        return None
    path = min(skipped)
    message = f"{hook.id}: {short(path)} is not executable, so the hook silently does without it."
    fix = f"Run `chmod +x {short(path)}` and commit the mode (`git update-index --chmod=+x`)."
    return Finding(FindingId.SCRIPT_NOT_EXECUTABLE, "error", Place(path), message, fix)


def _started(
    installation: Installation, hook: Hook, hook_input: HookInput, programs: list[str], *, executable: bool
) -> set[str]:
    """Run the hook with a stub that logs its start in place of each program, and return those that it starts."""
    installation.prepare(hook_input)
    log = f"{installation.base}/started"
    for number, path in enumerate(programs):
        stub = f"#!/bin/sh\necho {number} >>{shlex.quote(log)}\n"
        installation.sandbox.write(installation.installed(path), stub.encode(), executable=executable)
    installation.attempt(installation.command(hook, hook_input))
    numbers = installation.sandbox.run(Command(("cat", log), installation.sandbox.root)).stdout.split()
    return {path for number, path in enumerate(programs) if str(number) in numbers}


def _is_program(head: bytes, path: str, text: str) -> bool:
    # A script that nothing names may be switched off on purpose, as in a `hooks.d` folder.
    named = re.split(r"[-_.]", posixpath.basename(path))[0] in text
    return head == b"\x7fELF" or (head.startswith(b"#!") and named)
