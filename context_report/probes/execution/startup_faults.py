"""Finds the faults that keep a command from starting and can be seen in its files.

A command that hides its error messages therefore does not hide these.
"""

import posixpath
import re
from collections.abc import Iterable

from context_report._util.text import short
from context_report.artifacts.components import PLUGIN, PROJECT, Launch, Script
from context_report.artifacts.launched_programs import SHELLS
from context_report.artifacts.shell import UNKNOWN
from context_report.probes.execution.file_faults import (
    absent_from_artifact,
    crlf_fault,
    has_crlf_shebang,
    left_out_of_git,
    not_executable,
    shown_name,
)
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import RunProblem, TriedCommand
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode, Place

PERSONAL_PATH = re.compile(r"/(Users|home|root|opt/homebrew)/|[A-Za-z]:[\\/]?Users")
LOCATION_VARIABLE = re.compile(r"(PLUGIN|PROJECT|SKILL|WORKSPACE)_(ROOT|DIR|PATH)$|^extensionPath$")

_PLAIN_PROGRAM = re.compile(r"[a-z][\w.+-]*|/(usr|bin|sbin)/[\w./+-]+")


def startup_fault(installation: Installation, tried: TriedCommand, run: Run) -> RunProblem | None:
    """Return the first reason that one of a command's scripts or programs cannot start, if there is one."""
    return _script_fault(installation, tried, run) or _program_fault(installation, tried, run)


def _script_fault(installation: Installation, tried: TriedCommand, run: Run) -> RunProblem | None:
    started = [launch for launch in tried.launches if launch.script and not launch.within]
    has_working_script = any(launch.shipped_script for launch in started)
    has_choice = has_working_script and run.exit_code == 0 and any(launch.optional for launch in started)
    worked = run.exit_code == 0 and run.read_stdin and not run.stderr.strip()
    for launch in tried.launches:
        script = launch.script
        if not script or (launch.optional and launch.within):
            continue
        problem = None
        if script.status == "file":
            problem = _unstartable(installation, tried, launch, script, run)
        elif not has_choice and not (worked and UNKNOWN in script.written):
            problem = _absent(installation, tried, launch, script)
        if problem:
            return problem
    return None


def _program_fault(installation: Installation, tried: TriedCommand, run: Run) -> RunProblem | None:
    answered = run.exit_code == 0 and bool(run.stdout.strip())
    for launch in tried.launches:
        if launch.optional or (launch.within and answered):
            continue
        for program in programs_of(launch):
            if not installation.has_program(program) and (not launch.within or "_" not in program):
                return missing_program(tried, program)
    return None


def interpreter_of(script: Script) -> str | None:
    """Return the program that a script's `#!` line names, looking past `env`."""
    if not script.first_line.startswith(b"#!"):
        return None
    words = script.first_line[2:].decode("utf-8", "replace").split()
    if words and posixpath.basename(words[0]) == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return words[0] if words else None


def started_program(launch: Launch) -> str | None:
    """Return the program that a launch runs. For a script that is started directly, that is its interpreter."""
    return interpreter_of(launch.script) if launch.script and launch.direct else launch.program


def programs_of(launch: Launch) -> list[str]:
    """Return the programs from outside the artifact that a launch needs."""
    program = started_program(launch)
    if program and program != "source" and _PLAIN_PROGRAM.fullmatch(program):
        return [program]
    return []


def programs_needed(launches: Iterable[Launch]) -> list[str]:
    """Return the programs from outside the artifact that any of the launches needs, sorted by name."""
    return sorted({program for launch in launches for program in programs_of(launch)})


def location_variables(names: Iterable[str]) -> list[str]:
    """Pick the variables whose names say that they hold the folder of a plugin, project, skill or workspace."""
    return [name for name in names if LOCATION_VARIABLE.search(name)]


def missing_program(tried: TriedCommand, program: str) -> RunProblem:
    """Report that a command calls a program that this machine lacks."""
    cause = f"it calls `{short(program, 40)}`, which is not installed here."
    return tried.missing(
        FindingId.PROGRAM_MISSING, cause, "Install it to measure the rest, and tell users that they need it."
    )


def given_from_outside(installation: Installation, path: str) -> RunProblem | None:
    """Report a path that the user passed with --env and that the sandbox does not show, if `path` is one."""
    for name, value in installation.artifact.env.items():
        if len(value) > 1 and not value.startswith((PLUGIN, PROJECT)) and f"{path}/".startswith(f"{value}/"):
            return RunProblem.our_limit(
                GapCode.NEEDS_SETTING, f"it needs a file by way of {name}, which the sandbox does not have."
            )
    return None


def _unstartable(
    installation: Installation, tried: TriedCommand, launch: Launch, script: Script, run: Run
) -> RunProblem | None:
    """Say why a script that is shipped cannot start."""
    path = str(script.path)
    failed = run.exit_code != 0 or bool(run.stderr.strip())
    interpreter = interpreter_of(script) or ""
    hook_sets_mode = not failed and any(other.program == "chmod" for other in tried.launches)
    problem = None if hook_sets_mode else not_executable(installation.artifact, installation.profile, tried, launch)
    if problem:
        return problem
    in_shell = posixpath.basename(interpreter if launch.direct else launch.program) in SHELLS
    if has_crlf_shebang(launch) or (in_shell and script.crlf and failed):
        return crlf_fault(tried, path)
    if launch.direct:
        return _shebang_fault(installation, tried, script, run)
    return None


def _shebang_fault(installation: Installation, tried: TriedCommand, script: Script, run: Run) -> RunProblem | None:
    path = str(script.path)
    failed = run.exit_code != 0 or bool(run.stderr.strip())
    interpreter = interpreter_of(script) or ""
    if script.first_line.startswith(b"\xef\xbb\xbf#!") and run.exit_code != 0:
        cause = f"{path} has a byte order mark (BOM) before its `#!` line, so that line is not read."
        return tried.broken(FindingId.BYTE_ORDER_MARK, cause, "Save it as UTF-8 without a BOM.", Place(path))
    if not interpreter and failed and path.endswith((".py", ".js", ".mjs", ".ts", ".rb")):
        cause = f"{path} has no `#!` (shebang) first line, so it is run as a shell script."
        return tried.broken(FindingId.SCRIPT_SHEBANG, cause, "Add a `#!/usr/bin/env ...` line.", Place(path))
    unusual_path = interpreter.startswith("/") and not _PLAIN_PROGRAM.fullmatch(interpreter)
    if unusual_path and not installation.has_program(interpreter):
        cause = f"the `#!` (shebang) line of {path} names an interpreter by a path that exists only on some machines."
        fix = f"Write `#!/usr/bin/env {short(posixpath.basename(interpreter), 30)}`."
        return tried.broken(FindingId.SCRIPT_SHEBANG, cause, fix, Place(path))
    return None


def _start_at_root(tried: TriedCommand, script: Script) -> str:
    """Return the fix that tells the author to start a script's path at the artifact's own folder."""
    return f'Write "{tried.root_variable}/{script.namesake or shown_name(script)}".'


def _absent(installation: Installation, tried: TriedCommand, launch: Launch, script: Script) -> RunProblem | None:
    """Say why a script is not among the artifact's files, unless the sandbox has it after all."""
    name = shown_name(script)
    if launch.optional and script.relative and not script.namesake and "/" not in posixpath.normpath(script.written):
        return None  # A program that only some projects have, as `./gradlew` is. If it is reached, the run shows that.
    if UNKNOWN in script.written or "*" in script.written:
        variables = location_variables(tried.unset)
        if variables and not launch.within and script.written.startswith(UNKNOWN):
            cause = f"{installation.profile.title} does not set {variables[0]} here, so {name} is not found."
            return tried.broken(FindingId.VARIABLE_UNSET, cause, _start_at_root(tried, script))
        return None
    if script.written.startswith("$") or "${" in script.written:
        cause = (
            f"the variable in the path of {name} is not expanded here (single quotes, or no shell), so it is not found."
        )
        return tried.broken(FindingId.VARIABLE_UNSET, cause, _start_at_root(tried, script))
    if installation.exists(installation.expand_placeholders(script.installed)):
        return None
    return (
        left_out_of_git(installation.artifact, tried, script)
        or given_from_outside(installation, script.written)
        or absent_from_artifact(tried, launch, script)
        or _absent_elsewhere(installation, tried, launch, script)
    )


def _absent_elsewhere(
    installation: Installation, tried: TriedCommand, launch: Launch, script: Script
) -> RunProblem | None:
    """Explain a path that leads into the user's project or home, or to some other place on a machine."""
    name = shown_name(script)
    if script.relative and script.namesake:
        cause = (
            f"{short(script.written)} is a relative path, which resolves against the user's working directory "
            "and not its own folder, so it is not found."
        )
        return tried.broken(FindingId.RELATIVE_PATH, cause, _start_at_root(tried, script))
    if script.namesake or PERSONAL_PATH.match(script.written):
        where = "by a hardcoded absolute path of one machine or home"
        if script.installed.startswith(PROJECT):
            where = "in the user's project"
        cause = f"it looks for {name} {where}, where it is not found."
        return tried.broken(FindingId.SCRIPT_MISSING, cause, _start_at_root(tried, script))
    if launch.optional or (launch.direct and "/" not in script.written and installation.has_program(script.written)):
        return None
    cause = f"it starts {name}, which the artifact does not ship and which is not found in a new project or home."
    return tried.missing(FindingId.SCRIPT_NOT_SHIPPED, cause, "Ship it, or have the command check that it exists.")
