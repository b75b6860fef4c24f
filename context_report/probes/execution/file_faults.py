"""Finds the faults of a command's scripts that their files alone show, so that they need no run."""

import posixpath
import re

from context_report._util.text import short
from context_report._util.windows import on_windows
from context_report.artifacts.components import PROJECT, Artifact, Launch, Script
from context_report.artifacts.ignored_files import is_local_settings
from context_report.artifacts.project_files import is_built_by_release, is_unshipped
from context_report.artifacts.shell import UNKNOWN
from context_report.probes.execution.run_problems import RunProblem, TriedCommand
from context_report.profiles.profile import Profile
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode, Place

BUILT_LATER = re.compile(r"(^|/)(node_modules|\.?venv|vendor)/")


def certain_fault(artifact: Artifact, profile: Profile, tried: TriedCommand) -> RunProblem | None:
    """Return why a command that was not run cannot start, if that is certain.

    Only its first program counts, since that one could make or mend what a later one needs.
    """
    if not tried.launches:
        return None
    launch = tried.launches[0]
    script = launch.script
    if script is None or script.path is None or launch.optional or re.search(f"[*$]|{UNKNOWN}", script.written):
        return None
    if script.status != "file":
        return left_out_of_git(artifact, tried, script) or absent_from_artifact(tried, launch, script)
    if on_windows():
        return None  # A checkout's execute bits and line endings are not those that the repository ships.
    problem = not_executable(artifact, profile, tried, launch)
    if problem is None and has_crlf_shebang(launch):
        return crlf_fault(tried, script.path)
    return problem


def not_executable(artifact: Artifact, profile: Profile, tried: TriedCommand, launch: Launch) -> RunProblem | None:
    """Report a shipped script that is started directly and lacks its execute bit."""
    script = launch.script
    client_sets_mode = profile.hooks.sets_exec_bit and not launch.within
    if script is None or not launch.direct or script.executable or client_sets_mode:
        return None
    path = str(script.path)
    fix = f"Run `chmod +x {path}` and commit the mode (`git update-index --chmod=+x`)."
    if _is_template(artifact):
        cause = f"{path} is not executable, so it starts only if whoever copies it into a project makes it so."
        return tried.missing(FindingId.SCRIPT_NOT_EXECUTABLE, cause, fix)
    cause = f"{path} is not executable, so it never starts."
    return tried.broken(FindingId.SCRIPT_NOT_EXECUTABLE, cause, fix, Place(path))


def _is_template(artifact: Artifact) -> bool:
    """Tell whether the subject is a loose file whose scripts must first be copied to another folder of a project."""
    source = artifact.source
    if source.is_folder or source.is_placed or artifact.in_plugin or artifact.mount == PROJECT:
        return False
    return not source.given_folder.match(posixpath.relpath(artifact.mount, PROJECT))


def has_crlf_shebang(launch: Launch) -> bool:
    """Return whether a script is started by a `#!` line that ends in a carriage return."""
    line = launch.script.first_line if launch.script and launch.direct else b""
    return line.startswith(b"#!") and line.endswith(b"\r")


def crlf_fault(tried: TriedCommand, path: str) -> RunProblem:
    """Report a script that its line endings break."""
    cause = f"{path} has CRLF line endings, so a carriage return ends up in its interpreter's name or its commands."
    fix = "Convert it to LF, and pin that with `eol=lf` in .gitattributes."
    return tried.broken(FindingId.SCRIPT_CRLF, cause, fix, Place(path))


def left_out_of_git(artifact: Artifact, tried: TriedCommand, script: Script) -> RunProblem | None:
    """Explain a script that is missing because git ignores it, or because a release builds it."""
    if script.path and is_unshipped(artifact.source, script.path):
        return ignored_by_git(artifact, tried, script.path)
    if script.path and is_built_by_release(artifact.source, script.path):
        cause = f"it starts {short(script.path)}, which is not here until a release builds it."
        return tried.missing(FindingId.DEPENDENCY_MISSING, cause, "Measure the built release.")
    return None


def ignored_by_git(artifact: Artifact, tried: TriedCommand, path: str) -> RunProblem:
    """Report a file that a command needs, and that git would not ship."""
    needs = f"it needs {short(path)}, which git ignores"
    if is_local_settings(tried.place.path):
        return RunProblem.our_limit(GapCode.NOT_READ, f"{needs}, as it does these settings; pass --files all.")
    if BUILT_LATER.search(path):
        cause = f"{needs} and an install step has to make first."
        return tried.not_bundled(cause)
    if is_built_by_release(artifact.source, path):
        return tried.missing(
            FindingId.DEPENDENCY_MISSING, f"{needs} and a release builds.", "Measure the built release."
        )
    if posixpath.basename(path).startswith(".env"):
        fix = "Have it check for the file, and tell users that they need it."
        return tried.missing(FindingId.NEEDS_USER_FILE, f"{needs}, so each user has to write their own.", fix)
    is_started = any(launch.script and launch.script.path == path for launch in tried.launches)
    id = FindingId.SCRIPT_MISSING if is_started else FindingId.FILE_MISSING
    fix = f"Commit it (`git add -f {short(path)}`), or have a release build it."
    return tried.broken(id, f"{needs}, so users do not get it.", fix)


def absent_from_artifact(tried: TriedCommand, launch: Launch, script: Script) -> RunProblem | None:
    """Explain a path that leads into the artifact, or out of the root."""
    misplaced = script.relative and script.namesake and (tried.in_plugin or script.status == "outside")
    if script.status == "outside" and not misplaced:
        reason = f"it starts {shown_name(script)}, which lies or links outside the root; pass --root."
        return RunProblem.our_limit(GapCode.NOT_READ, reason)
    if script.path and BUILT_LATER.search(script.path):
        cause = f"it starts {short(script.path)}, which an install step has to make first."
        return tried.not_bundled(cause)
    if script.path and not misplaced:
        hint = f" There is a {script.namesake}." if script.namesake else ""
        cause = f"{short(script.path)} does not exist, so it is not found when the command runs.{hint}"
        return tried.broken(FindingId.SCRIPT_MISSING, cause, "Ship the file, or mend the path.", launch.within)
    return None


def shown_name(script: Script) -> str:
    """Return a script's name for a message."""
    return short(posixpath.basename(script.written).replace(UNKNOWN, "…"))
