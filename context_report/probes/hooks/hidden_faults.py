"""Faults that a hook keeps quiet about. Each is brought out by a small change to the sandbox's copy."""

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
_SLIP = re.compile(r"NameError|UnboundLocalError|SyntaxError|is not defined at|syntax error|compile error")
_TESTS_MODE = re.compile(r"\s-x\s|X_OK")
_SHIPPED_TEXT = re.compile(r"\.(sh|py|[cm]?js|ts|md), which does not exist|own module|absolute path")
_MOST_PROGRAMS = 40


def silenced(stage: Installation, suspect: TriedCommand, hook: Hook, hook_input: HookInput) -> RunProblem | None:
    """What a hook that seems well says once its errors no longer go to /dev/null, or into an `except` that exits 0."""
    command = stage.command(hook, hook_input)
    argv = tuple(_SILENCER.sub("", word) for word in command.argv)
    if argv != command.argv:
        stage.prepare(hook_input)
        problem = diagnose(stage, suspect, stage.attempt(replace(command, argv=argv)))
        # A one-liner may well lean on a failure, as `jq .field 2>/dev/null || true` does.
        if problem and problem.finding and (stage.scripts_of(hook) or problem.finding.id != FindingId.CRASH):
            return (
                _told(problem)
                if problem.kind == "broken" or problem.finding.id == FindingId.DEPENDENCY_MISSING
                else None
            )
    scripts = {path: told for path, text in stage.scripts_of(hook).items() if (told := _unsilenced(text)) != text}
    if not scripts:
        return None
    stage.prepare(hook_input)
    for path, text in scripts.items():
        stage.box.write(stage.installed(path), text.encode(), executable=True)
    problem = diagnose(stage, suspect, stage.attempt(replace(command, argv=argv)))
    # A script silences much on purpose, such as a state file that is not there yet.
    if problem and problem.finding and problem.kind == "broken":
        certain = problem.finding.id in (FindingId.SHELL_SYNTAX, FindingId.SCRIPT_NOT_EXECUTABLE) or _SLIP.search(
            problem.reason
        )
        if certain or (problem.finding.id == FindingId.FILE_MISSING and _SHIPPED_TEXT.search(problem.reason)):
            return _told(problem)
    return None


def _unsilenced(script: str) -> str:
    return _GIVES_UP.sub(r'\1\2__import__("traceback").print_exc()\n', _SILENCER.sub("", script))


def _told(problem: RunProblem) -> RunProblem:
    assert problem.finding
    message = f"{problem.finding.message.rstrip('.')}. The hook silences that error."
    return replace(problem, finding=replace(problem.finding, message=message))


def passed_over(stage: Installation, hook: Hook, hook_input: HookInput) -> Finding | None:
    """A shipped program that the hook starts if it has the execute bit, and silently does without if not."""
    text, source = stage.text_of(hook), stage.artifact.source
    if not _TESTS_MODE.search(text):
        return None
    files = (entry.path for entry in source.tree.entries if source.status(entry.path) == "file")
    plain = (path for path in files if not source.is_executable(path) and "node_modules/" not in path)
    programs = [path for path in plain if _is_program(source.read(path, head=4), path, text)][:_MOST_PROGRAMS]

    def started(*, executable: bool) -> set[str]:
        stage.prepare(hook_input)
        log = f"{stage.base}/started"
        for number, path in enumerate(programs):
            stand_in = f"#!/bin/sh\necho {number} >>{shlex.quote(log)}\n"
            stage.box.write(stage.installed(path), stand_in.encode(), executable=executable)
        stage.attempt(stage.command(hook, hook_input))
        numbers = stage.box.run(Command(("cat", log), stage.box.root)).stdout.split()
        return {path for number, path in enumerate(programs) if str(number) in numbers}

    wanted = started(executable=True) if programs else set()
    if not (skipped := wanted and wanted - started(executable=False)):
        return None
    path = min(skipped)
    message = f"{hook.id}: {short(path)} is not executable, so the hook silently does without it."
    fix = f"Run `chmod +x {short(path)}` and commit the mode (`git update-index --chmod=+x`)."
    return Finding(FindingId.SCRIPT_NOT_EXECUTABLE, "error", Place(path), message, fix)


def _is_program(head: bytes, path: str, text: str) -> bool:
    # A script that nothing names may be switched off on purpose, as in a `hooks.d` folder.
    named = re.split(r"[-_.]", posixpath.basename(path))[0] in text
    return head == b"\x7fELF" or (head.startswith(b"#!") and named)
