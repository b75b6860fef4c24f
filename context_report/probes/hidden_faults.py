"""Faults that a hook keeps quiet about. Each is brought out by a small change to the sandbox's copy."""

import posixpath
import re
import shlex
from dataclasses import replace

from context_report._util.text import short
from context_report.artifacts.components import Hook
from context_report.probes.diagnosis import diagnose
from context_report.probes.installation import Stage
from context_report.probes.run_problems import Suspect, Trouble
from context_report.profiles.hook_inputs import Occasion
from context_report.sandbox import Command
from context_report.statement.rows import Finding, Place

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


def silenced(stage: Stage, suspect: Suspect, hook: Hook, occasion: Occasion) -> Trouble | None:
    """What a hook that seems well says once its errors no longer go to /dev/null, or into an `except` that exits 0."""
    command = stage.command(hook, occasion)
    argv = tuple(_SILENCER.sub("", word) for word in command.argv)
    if argv != command.argv:
        stage.prepare(occasion)
        trouble = diagnose(stage, suspect, stage.attempt(replace(command, argv=argv)))
        # A one-liner may well lean on a failure, as `jq .field 2>/dev/null || true` does.
        if trouble and trouble.finding and (stage.scripts_of(hook) or trouble.finding.id != "crash"):
            return _told(trouble) if trouble.kind == "broken" or trouble.finding.id == "dependency-missing" else None
    scripts = {path: told for path, text in stage.scripts_of(hook).items() if (told := _unsilenced(text)) != text}
    if not scripts:
        return None
    stage.prepare(occasion)
    for path, text in scripts.items():
        stage.box.write(stage.installed(path), text.encode(), executable=True)
    trouble = diagnose(stage, suspect, stage.attempt(replace(command, argv=argv)))
    # A script silences much on purpose, such as a state file that is not there yet.
    if trouble and trouble.finding and trouble.kind == "broken":
        certain = trouble.finding.id in ("shell-syntax", "script-not-executable") or _SLIP.search(trouble.reason)
        if certain or (trouble.finding.id == "file-missing" and _SHIPPED_TEXT.search(trouble.reason)):
            return _told(trouble)
    return None


def _unsilenced(script: str) -> str:
    return _GIVES_UP.sub(r'\1\2__import__("traceback").print_exc()\n', _SILENCER.sub("", script))


def _told(trouble: Trouble) -> Trouble:
    assert trouble.finding
    message = f"{trouble.finding.message.rstrip('.')}. The hook silences that error."
    return replace(trouble, finding=replace(trouble.finding, message=message))


def passed_over(stage: Stage, hook: Hook, occasion: Occasion) -> Finding | None:
    """A shipped program that the hook starts if it has the execute bit, and silently does without if not."""
    text, source = stage.text_of(hook), stage.artifact.source
    if not _TESTS_MODE.search(text):
        return None
    files = (entry.path for entry in source.tree.entries if source.status(entry.path) == "file")
    plain = (path for path in files if not source.is_executable(path) and "node_modules/" not in path)
    programs = [path for path in plain if _is_program(source.read(path, head=4), path, text)][:_MOST_PROGRAMS]

    def started(*, executable: bool) -> set[str]:
        stage.prepare(occasion)
        log = f"{stage.base}/started"
        for number, path in enumerate(programs):
            stand_in = f"#!/bin/sh\necho {number} >>{shlex.quote(log)}\n"
            stage.box.write(stage.installed(path), stand_in.encode(), executable=executable)
        stage.attempt(stage.command(hook, occasion))
        numbers = stage.box.run(Command(("cat", log), stage.box.root)).stdout.split()
        return {path for number, path in enumerate(programs) if str(number) in numbers}

    wanted = started(executable=True) if programs else set()
    if not (skipped := wanted and wanted - started(executable=False)):
        return None
    path = min(skipped)
    message = f"{hook.id}: {short(path)} is not executable, so the hook silently does without it."
    fix = f"Run `chmod +x {short(path)}` and commit the mode (`git update-index --chmod=+x`)."
    return Finding("script-not-executable", "error", Place(path), message, fix)


def _is_program(head: bytes, path: str, text: str) -> bool:
    # A script that nothing names may be switched off on purpose, as in a `hooks.d` folder.
    named = re.split(r"[-_.]", posixpath.basename(path))[0] in text
    return head == b"\x7fELF" or (head.startswith(b"#!") and named)
