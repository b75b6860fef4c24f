"""Faults that can be seen in a command's files, so that hiding the error message does not hide them."""

import posixpath
import re

from context_report._util.text import short
from context_report.artifacts.components import PLUGIN, PROJECT, Launch, Script
from context_report.artifacts.launched_programs import SHELLS
from context_report.artifacts.shell import UNKNOWN
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import RunProblem, TriedCommand
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode, Place

BUILT_LATER = re.compile(r"(^|/)(node_modules|\.?venv|vendor)/")
PERSONAL_PATH = re.compile(r"/(Users|home|root|opt/homebrew)/|[A-Za-z]:[\\/]?Users")
LOCATION_VARIABLE = re.compile(r"(PLUGIN|PROJECT|SKILL|WORKSPACE)_(ROOT|DIR|PATH)$|^extensionPath$")

_PLAIN_PROGRAM = re.compile(r"[a-z][\w.+-]*|/(usr|bin|sbin)/[\w./+-]+")


def startup_fault(stage: Installation, suspect: TriedCommand, run: Run) -> RunProblem | None:
    started = [launch for launch in suspect.launches if launch.script and not launch.within]
    has_working_script = any(launch.shipped_script for launch in started)
    has_choice = has_working_script and run.exit_code == 0 and any(launch.optional for launch in started)
    for launch in suspect.launches:
        script = launch.script
        if script and not (launch.optional and launch.within):
            if script.status == "file":
                problem = _unstartable(stage, suspect, launch, script, run)
            else:
                problem = None if has_choice else _absent(stage, suspect, launch, script, run)
            if problem:
                return problem
    for launch in suspect.launches:
        if not launch.optional and not (launch.within and run.exit_code == 0 and run.stdout.strip()):
            for program in programs_of(launch):
                if not stage.has_program(program) and (not launch.within or "_" not in program):
                    return missing_program(suspect, program)
    return None


def interpreter_of(script: Script) -> str | None:
    """The program that a script's first line names."""
    words = script.first_line[2:].decode("utf-8", "replace").split() if script.first_line[:2] == b"#!" else []
    if words and posixpath.basename(words[0]) == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return words[0] if words else None


def programs_of(launch: Launch) -> list[str]:
    """The programs from outside the artifact that a launch needs."""
    program = interpreter_of(launch.script) if launch.script and launch.direct else launch.program
    return [program] if program and program != "source" and _PLAIN_PROGRAM.fullmatch(program) else []


def missing_program(suspect: TriedCommand, program: str) -> RunProblem:
    cause = f"it calls `{short(program, 40)}`, which is not installed here."
    return suspect.missing(
        FindingId.PROGRAM_MISSING, cause, "Install it to measure the rest, and tell users that they need it."
    )


def given_from_outside(stage: Installation, path: str) -> RunProblem | None:
    """A path that the user passed with --env, and that the sandbox does not show."""
    for name, value in stage.artifact.env.items():
        if len(value) > 1 and not value.startswith((PLUGIN, PROJECT)) and f"{path}/".startswith(f"{value}/"):
            return RunProblem.our_limit(
                GapCode.NEEDS_SETTING, f"it needs a file by way of {name}, which the sandbox does not have."
            )
    return None


def _unstartable(
    stage: Installation, suspect: TriedCommand, launch: Launch, script: Script, run: Run
) -> RunProblem | None:
    path = str(script.path)
    failed = run.exit_code != 0 or bool(run.stderr.strip())
    interpreter = interpreter_of(script) or ""
    mended = stage.profile.hooks.sets_exec_bit and not launch.within
    mended = mended or (not failed and any(other.program == "chmod" for other in suspect.launches))
    if launch.direct and not script.executable and not mended:
        fix = f"Run `chmod +x {path}` and commit the mode (`git update-index --chmod=+x`)."
        cause = f"{path} is not executable, so it never starts."
        return suspect.broken(FindingId.SCRIPT_NOT_EXECUTABLE, cause, fix, Place(path))
    in_shell = posixpath.basename(interpreter if launch.direct else launch.program) in SHELLS
    if (launch.direct and interpreter and script.first_line.endswith(b"\r")) or (in_shell and script.crlf and failed):
        cause = f"{path} has CRLF line endings, so a carriage return ends up in its interpreter's name or its commands."
        return suspect.broken(
            FindingId.SCRIPT_CRLF,
            cause,
            "Convert it to LF, and pin that with `eol=lf` in .gitattributes.",
            Place(path),
        )
    if launch.direct and script.first_line.startswith(b"\xef\xbb\xbf#!") and run.exit_code != 0:
        cause = f"{path} has a byte order mark (BOM) before its `#!` line, so that line is not read."
        return suspect.broken(FindingId.BYTE_ORDER_MARK, cause, "Save it as UTF-8 without a BOM.", Place(path))
    if launch.direct and not interpreter and failed and path.endswith((".py", ".js", ".mjs", ".ts", ".rb")):
        cause = f"{path} has no `#!` (shebang) first line, so it is run as a shell script."
        return suspect.broken(FindingId.SCRIPT_SHEBANG, cause, "Add a `#!/usr/bin/env ...` line.", Place(path))
    if (
        launch.direct
        and interpreter.startswith("/")
        and not _PLAIN_PROGRAM.fullmatch(interpreter)
        and not stage.has_program(interpreter)
    ):
        cause = f"the `#!` (shebang) line of {path} names an interpreter by a path that exists only on some machines."
        return suspect.broken(
            FindingId.SCRIPT_SHEBANG,
            cause,
            f"Write `#!/usr/bin/env {short(posixpath.basename(interpreter), 30)}`.",
            Place(path),
        )
    return None


def _absent(stage: Installation, suspect: TriedCommand, launch: Launch, script: Script, run: Run) -> RunProblem | None:
    name = short(posixpath.basename(script.written).replace(UNKNOWN, "…"))
    anchored = f'Write "{suspect.root_variable}/{script.namesake or name}".'
    if UNKNOWN in script.written or "*" in script.written:
        variable = next((each for each in suspect.unset if LOCATION_VARIABLE.search(each)), None)
        if variable and not launch.within and script.written.startswith(UNKNOWN):
            cause = f"{stage.profile.title} does not set {variable} here, so {name} is not found."
            return suspect.broken(FindingId.VARIABLE_UNSET, cause, anchored)
        return None
    if script.written.startswith("$") or "${" in script.written:
        cause = (
            f"the variable in the path of {name} is not expanded here (single quotes, or no shell), so it is not found."
        )
        return suspect.broken(FindingId.VARIABLE_UNSET, cause, anchored)
    if stage.exists(stage.real(script.installed)):
        return None
    if problem := given_from_outside(stage, script.written):
        return problem
    misplaced = script.relative and script.namesake and (suspect.in_plugin or script.status == "outside")
    if script.status == "outside" and not misplaced:
        return RunProblem.our_limit(
            GapCode.NOT_READ, f"it starts {name}, which lies or links outside the root; pass --root."
        )
    if script.path and BUILT_LATER.search(script.path):
        cause = f"it starts {short(script.path)}, which an install step has to make first."
        return suspect.missing(FindingId.DEPENDENCY_MISSING, cause, "Bundle it, or tell users how to install it.")
    if script.path and not misplaced:
        hint = f" There is a {script.namesake}." if script.namesake else ""
        cause = f"{short(script.path)} does not exist, so it is not found when the command runs.{hint}"
        return suspect.broken(FindingId.SCRIPT_MISSING, cause, "Ship the file, or mend the path.", launch.within)
    if script.relative and script.namesake:
        cause = (
            f"{short(script.written)} is a relative path, which resolves against the user's working directory "
            "and not its own folder, so it is not found."
        )
        return suspect.broken(FindingId.RELATIVE_PATH, cause, anchored)
    if script.namesake or PERSONAL_PATH.match(script.written):
        where = (
            "in the user's project"
            if script.installed.startswith(PROJECT)
            else "by a hardcoded absolute path of one machine or home"
        )
        return suspect.broken(
            FindingId.SCRIPT_MISSING, f"it looks for {name} {where}, where it is not found.", anchored
        )
    if launch.optional or (launch.direct and "/" not in script.written and stage.has_program(script.written)):
        return None
    cause = f"it starts {name}, which the artifact does not ship and which is not found in a bare project or home."
    return suspect.missing(FindingId.SCRIPT_NOT_SHIPPED, cause, "Ship it, or have the command check that it exists.")
