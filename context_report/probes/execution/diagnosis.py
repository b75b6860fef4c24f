"""Explains from its output why a hook or a server did not do its work.

Only the fixed wording of shells and runtimes counts as proof: a healthy guard may well say "not found" when it refuses.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from context_report._util.text import short
from context_report.artifacts.components import PROJECT, Launch, Script
from context_report.artifacts.project_files import is_unshipped
from context_report.artifacts.source import join
from context_report.probes.execution.file_faults import BUILT_LATER, ignored_by_git
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import NEEDS_NETWORK, RunProblem, TriedCommand
from context_report.probes.execution.startup_faults import (
    LOCATION_VARIABLE,
    PERSONAL_PATH,
    given_from_outside,
    interpreter_of,
    location_variables,
    missing_program,
    programs_of,
    startup_fault,
)
from context_report.probes.execution.variable_names import names_event_part
from context_report.sandbox import Promise, Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode

_NETWORK = re.compile(
    r"ENOTCACHED|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED|Could not resolve host|Network is unreachable"
    r"|failure in name resolution|Name or service not known|Network connectivity is disabled|Connection refused"
    r"|Failed to connect to|fetch failed|no such host|connect to the Docker daemon|network was disabled"
    r"|nodename nor servname provided"
)
_DENIED = re.compile(r"operation not permitted|\bEPERM\b", re.IGNORECASE)
_NO_PYTHON = re.compile(r"^error: (No interpreter found for|Failed to inspect Python interpreter)", re.MULTILINE)
_CREDENTIAL = r"(API[_ ]?KEY|ACCESS[_ ]KEY|\w_TOKEN|\w_SECRET|\w_PASSWORD|\w_URL|credentials?|environment variable)"
_ABSENT = r"(missing|not set|unset|required|must be set|not configured|not defined|not provided)"
_NEEDS_CREDENTIAL = re.compile(rf"{_CREDENTIAL}.{{0,60}}{_ABSENT}|{_ABSENT}.{{0,60}}{_CREDENTIAL}", re.IGNORECASE)
_NEEDS_VARIABLE = re.compile(r"KeyError: '([A-Z][A-Z\d_]+)'|\b([A-Z][A-Z\d_]+): (?:unbound variable|parameter not set)")
_PROGRAM_NOT_FOUND = re.compile(
    r"^.{1,300}?: (?:line )?\d+: (?:exec: )?(.{1,300}?): (?:command )?not found$"
    r"|^\S*env: .(.{1,100}).: No such file|\bspawn(?:Sync)? ([\w.+-]+) ENOENT",
    re.MULTILINE,
)
_FILE_NOT_FOUND = re.compile(
    r"cannot open (.{1,300}?): No such file|can't open file '(.{1,300}?)'|No such file or directory: '(.{1,300}?)'"
    r"|ENOENT: no such file or directory, \w+ '(.{1,300}?)'|: '?([^:\n]{1,300}?)'?: No such file or directory$"
    r"|cannot create (.{1,300}?): Directory nonexistent|cd: can't cd to (.{1,300})$"
    r"|Could not open (?:file )?(.{1,300}?): No such file",
    re.MULTILINE,
)
_NOT_EXECUTABLE = re.compile(r"^.{1,300}?: (?:line )?\d+: (?:exec: )?(/.{1,300}?): Permission denied$", re.MULTILINE)
_NOT_SPAWNED = re.compile(r"raise child_exception_type.*\nFileNotFoundError: .*: '([\w.+-]+)'")
_HOME_NOT_MADE = re.compile(r"(cannot create directory|(file system|denied): |mkdir) ?.(/Users|/home)\b")
_MODULE_NOT_FOUND = re.compile(r"No module named '?([\w.]+)|Cannot find (?:module|package) ['\"](.{1,300}?)['\"]")
_BASHISM = re.compile(
    r"^.{1,300}?: \d+: ((?:\[\[|source|function|declare|shopt|let|pushd|mapfile|readarray): not found"
    r"|Bad substitution|(?:set|read): Illegal option.*|\[: .*unexpected operator"
    r"|Syntax error: (?:\"\(\" unexpected|redirection unexpected|Bad for loop variable).*)$",
    re.MULTILINE,
)
_SYNTAX_ERROR = re.compile(
    r"^.{1,300}?: (?:line )?\d+: ((?:[Ss]yntax error(?::| near)|unexpected EOF while looking).*)$", re.MULTILINE
)
_CRASH = re.compile(
    r"^(?:Traceback \(most recent call last\)|  File \".*\", line \d+$|\s+at .*:\d+:\d+\)?$|panic: |Segmentation fault"
    r"|thread '.*' panicked|.{1,300}: (?:line )?\d+: (?:[Ss]yntax error|unexpected EOF|\w+: unbound variable)"
    r"|jq: (?:error|\d+ compile error)|(?:jq: )?parse error: )",
    re.MULTILINE,
)
_SCRIPT_SUFFIX = re.compile(r"\.(sh|py|[cm]?js|ts)$")
_ANY_PROJECTS_FILES = ("package.json", "pyproject.toml", "README.md", "CLAUDE.md", "AGENTS.md", ".gitignore")
_EXCEPTION_LINE = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b|panic: ).*", re.MULTILINE)


def diagnose(
    installation: Installation, tried: TriedCommand, run: Run, *, known_to_work: bool = False
) -> RunProblem | None:
    """Say why a run that ended by itself did not do its work, or return None if nothing shows that it did not.

    If the command is `known_to_work` on other input, the words of a refusal are not read as a complaint.
    """
    errors = run.stderr[:20_000] + "\n" + run.stderr[20_000:][-20_000:]
    crashed = _CRASH.search(errors) is not None
    refused = known_to_work and run.exit_code in (1, 2) and not crashed
    failed = run.exit_code != 0 and not refused

    problem = (
        _denied_by_sandbox(installation, errors if failed or crashed else "")
        or _syntax_error(installation, tried, errors)
        or startup_fault(installation, tried, run)
        or _bash_syntax(installation, tried, errors)
    )
    if not problem and (failed or crashed):
        problem = _needs_network(installation, tried, run, errors)
    if not problem:
        problem = _not_found(installation, tried, run, errors)
    if not problem:
        problem = _missing_module(installation, tried, errors + _reported_error(run))
    if not problem and failed:
        problem = _unmet_need(installation, tried, errors + run.stdout[:2000])
    return problem or _crash(installation, tried, run, errors, failed=failed) or _did_not_start(tried, run)


def _denied_by_sandbox(installation: Installation, errors: str) -> RunProblem | None:
    """A sandbox with no /tmp or loopback of its own denies those, which every user's machine allows."""
    if Promise.PRIVATE_TMP not in installation.sandbox.backend.lacks or not _DENIED.search(errors):
        return None
    reason = "this sandbox denied it something, such as /tmp or a local port. Measure it with bubblewrap, on Linux."
    return RunProblem.our_limit(GapCode.NO_SANDBOX, reason)


def _syntax_error(installation: Installation, tried: TriedCommand, errors: str) -> RunProblem | None:
    """Report text that the shell cannot parse. What we read as its programs and scripts then means nothing."""
    match = _SYNTAX_ERROR.search(errors)
    scripts = [launch.script for launch in tried.launches if launch.script]
    if not match or _BASHISM.search(errors) or any(map(_may_be_misread, scripts)):
        return None
    line = installation.diagnostic(match[1])
    cause = f"the shell stops at a syntax error in it ({line})."
    fix = "Check its quotes and brackets with `sh -n`. A long command is easier to quote as a script."
    return replace(tried.broken(FindingId.SHELL_SYNTAX, cause, fix), error_line=line)


def _may_be_misread(script: Script) -> bool:
    """Tell whether a syntax error may come from a script's line endings, or from a `#!` line that it lacks."""
    return script.status == "file" and (script.crlf or not (interpreter_of(script) or script.written.endswith("sh")))


def _bash_syntax(installation: Installation, tried: TriedCommand, errors: str) -> RunProblem | None:
    match = _BASHISM.search(errors)
    if not match:
        return None
    complaint = match[1]
    if complaint.startswith("[: "):
        complaint = complaint.rpartition(": ")[2]
    said = installation.diagnostic(complaint)
    cause = f"it is run by /bin/sh, which is dash and not bash on many systems, and uses bash syntax ({said})."
    fix = "Move it into a script that starts with `#!/usr/bin/env bash`, and start that without `sh`."
    return tried.broken(FindingId.SHELL_SYNTAX, cause, fix)


def _needs_network(installation: Installation, tried: TriedCommand, run: Run, errors: str) -> RunProblem | None:
    if installation.options.network:
        return None
    if _NO_PYTHON.search(errors):
        return RunProblem.our_limit(
            GapCode.NEEDS_PROGRAM, "`uv` finds no Python of the version that it asks for on PATH."
        )
    if run.sought_network or _NETWORK.search(errors):
        return installation.packages.lack(tried.launches) or RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK)
    certain = [launch for launch in tried.launches if not launch.optional]
    return lacks_download(installation, certain) or installation.installed_packages.doubt(tried.launches)


def lacks_download(installation: Installation, launches: Sequence[Launch]) -> RunProblem | None:
    """Say what would let these launches have what they download, if one of them has to go without."""
    if installation.options.network:
        return None
    packages = installation.packages
    unserved = any(launch.downloads and not packages.fetched([launch]) for launch in launches)
    return packages.lack(launches) or (RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK) if unserved else None)


def _crash(
    installation: Installation, tried: TriedCommand, run: Run, errors: str, *, failed: bool
) -> RunProblem | None:
    crash = _CRASH.search(errors)
    signal = -(run.exit_code or 0)
    if not crash and signal <= 0:
        return None
    exceptions = _EXCEPTION_LINE.findall(errors)
    if exceptions:
        text = exceptions[-1]
    elif crash:
        text = errors[crash.start() :]
    else:
        text = f"signal {signal}"
    line = installation.diagnostic(text)
    hidden = "" if failed else ", and hides that behind exit 0"
    cause = f"it crashes on ordinary input{hidden}: {line}"
    problem = tried.broken(FindingId.CRASH, cause, "Run it by hand on the event's JSON, and mend the error.")
    return replace(problem, error_line=line)


def _did_not_start(tried: TriedCommand, run: Run) -> RunProblem | None:
    if run.exit_code not in (126, 127):
        return None
    cause = f"it exits {run.exit_code}: something that it starts is not found or not executable."
    return tried.broken(FindingId.DOES_NOT_START, cause, "Run the command by hand, with its errors shown.")


def _reported_error(run: Run) -> str:
    """Return a short stdout that speaks of an error. A hook that catches its own import error reports it there."""
    return run.stdout if len(run.stdout) < 600 and "error" in run.stdout.lower() else ""


def _group(match: re.Match[str]) -> str:
    """Return the group of the alternative that matched."""
    return next(group for group in match.groups() if group)


def _not_found(installation: Installation, tried: TriedCommand, run: Run, errors: str) -> RunProblem | None:
    """Explain a complaint about a program or a file that could not be found or started."""
    problem = _not_executable(installation, tried, errors) or _command_not_found(installation, tried, errors)
    if problem:
        return problem
    # After `2>&1`, the complaint about one of its own files is what the hook passes on.
    plugin_folder = re.escape(installation.installed("."))
    own_file = re.search(rf"({plugin_folder}/[^:\n]{{1,300}}): No such file", run.stdout[:20_000])
    if tried.in_plugin and own_file:
        return _missing_file(installation, tried, own_file[1], fatal=False)
    not_spawned = _NOT_SPAWNED.search(errors)
    if not_spawned and not installation.has_program(not_spawned[1]):
        return missing_program(tried, not_spawned[1])
    if _HOME_NOT_MADE.search(errors):
        cause = "it writes to a hardcoded absolute path in one user's home, which is not found elsewhere."
        return tried.broken(FindingId.FILE_MISSING, cause, "Write under $HOME, or in the plugin's data folder.")
    crashed = run.exit_code not in (0, 2) or _CRASH.search(errors) is not None
    for match in _FILE_NOT_FOUND.finditer(errors):
        problem = _missing_file(installation, tried, _group(match), fatal=crashed)
        if problem:
            return problem
    return None


def _not_executable(installation: Installation, tried: TriedCommand, errors: str) -> RunProblem | None:
    match = _NOT_EXECUTABLE.search(errors)
    own = installation.own_path(join(match[1])) if match else None
    if not own:
        return None
    cause = f"{short(own)} is not executable, so it never starts."
    return tried.broken(FindingId.SCRIPT_NOT_EXECUTABLE, cause, f"Run `chmod +x {short(own)}` and commit the mode.")


def _command_not_found(installation: Installation, tried: TriedCommand, errors: str) -> RunProblem | None:
    for match in _PROGRAM_NOT_FOUND.finditer(errors):
        name = _group(match)
        if re.fullmatch(r"[\w.+-]+", name) and not installation.has_program(name):
            return missing_program(tried, name)
        problem = _missing_file(installation, tried, name, fatal=True)
        if problem:
            return problem
    return None


def _missing_file(installation: Installation, tried: TriedCommand, path: str, *, fatal: bool) -> RunProblem | None:
    """Work out whose file a command could not find. One of the user's matters only if the run failed for it."""
    problem = (
        given_from_outside(installation, path)
        or _missing_own_file(installation, tried, path)
        or _wrong_path(installation, tried, path)
    )
    if problem or not fatal:
        return problem
    artifact = installation.artifact
    name = short(posixpath.basename(path))
    if not path.startswith("/") and artifact.mount != PROJECT and not tried.in_plugin:
        from_project = installation.own_path(join(installation.places["project"], path))
        if artifact.source.status(from_project or ".") == "outside":
            return RunProblem.our_limit(GapCode.NOT_READ, f"it needs {name}, which lies outside the root; pass --root.")
    cause = f"it fails because {installation.diagnostic(name)} is not found in a new project and home."
    return tried.missing(
        FindingId.NEEDS_USER_FILE, cause, "Have it check for the file, and tell users that they need it."
    )


def _missing_own_file(installation: Installation, tried: TriedCommand, path: str) -> RunProblem | None:
    """Explain a missing file that would lie in the artifact."""
    source = installation.artifact.source
    own = installation.own_path(join(path))
    if not own:
        return None
    if source.status(own) == "outside":
        reason = f"it needs {short(posixpath.basename(path))}, which lies or links outside the root; pass --root."
        return RunProblem.our_limit(GapCode.NOT_READ, reason)
    if source.exists(own) and not installation.exists(path):
        reason = f"it needs {short(own)}, which is not part of the subject; measure the folder."
        return RunProblem.our_limit(GapCode.NOT_READ, reason)
    if (tried.in_plugin or _SCRIPT_SUFFIX.search(own)) and is_unshipped(source, own):
        return replace(
            ignored_by_git(installation.artifact, tried, own),
            may_be_state_file=not (_SCRIPT_SUFFIX.search(own) or own.endswith(".md")),
        )
    if BUILT_LATER.search(own):
        cause = f"it needs {short(own)}, which an install step has to make first."
        return tried.not_bundled(cause)
    if not source.exists(own) and (tried.in_plugin or _SCRIPT_SUFFIX.search(own)):
        shown = installation.diagnostic(own)
        cause = f"it needs {shown}, which does not exist in the artifact."
        problem = tried.broken(FindingId.FILE_MISSING, cause, "Ship the file, or mend the path.")
        return replace(problem, may_be_state_file=not (_SCRIPT_SUFFIX.search(shown) or shown.endswith(".md")))
    return None


def _wrong_path(installation: Installation, tried: TriedCommand, path: str) -> RunProblem | None:
    """Explain a file that is missed because its path is relative, hardcoded, or built on an unset variable."""
    name = short(posixpath.basename(path))
    project = installation.places["project"]
    in_project = posixpath.relpath(path, project) if path.startswith(installation.base) else path
    meant = _meant_by(installation, tried, in_project)
    if meant and not installation.exists(join(project, in_project)):
        cause = (
            f"it looks for {short(meant)} by a relative path, which resolves against the user's working directory, "
            "where it is not found."
        )
        return tried.broken(FindingId.RELATIVE_PATH, cause, f'Write "{tried.root_variable}/{short(meant)}".')
    if PERSONAL_PATH.match(path) and not path.startswith(installation.sandbox.root):
        cause = f"it looks for {name} by a hardcoded absolute path of one machine, where it is not found."
        return tried.broken(FindingId.FILE_MISSING, cause, f"Ship it, and find it from {tried.root_variable}.")
    variables = location_variables(tried.unset)
    if variables and path.startswith("/") and installation.artifact.source.exists(path.lstrip("/")):
        cause = f"{installation.profile.title} does not set {variables[0]} here, so {name} is not found."
        return tried.broken(FindingId.VARIABLE_UNSET, cause, f"Use {tried.root_variable}.")
    return None


def _meant_by(installation: Installation, tried: TriedCommand, path: str) -> str | None:
    """Find the shipped file that a relative path would name from the artifact's folder, or from a script's."""
    if path.startswith(("/", "..")) or posixpath.basename(path) in _ANY_PROJECTS_FILES:
        return None
    scripts = [launch.script.path for launch in tried.launches if launch.script and launch.script.path]
    folders = [posixpath.dirname(script) or "." for script in scripts]
    meanings = [join(folder, path) for folder in (".", *folders)]
    return next((meant for meant in meanings if installation.artifact.source.status(meant) == "file"), None)


def _missing_module(installation: Installation, tried: TriedCommand, text: str) -> RunProblem | None:
    match = _MODULE_NOT_FOUND.search(text)
    if not match:
        return None
    name = _group(match)
    if name.startswith("/"):
        return _missing_file(installation, tried, name, fatal=True)
    in_python = bool(match[1])
    if name.startswith(".") or (in_python and name.partition(".")[0] in _own_python_names(installation)):
        cause = f"its own module `{short(name, 60)}` is not found from where it is installed."
        return tried.broken(FindingId.FILE_MISSING, cause, "Ship the module, and import it relative to the script.")
    cause = f"it imports `{short(name, 60)}`, which is neither shipped nor installed here."
    return tried.not_bundled(cause)


def _own_python_names(installation: Installation) -> set[str]:
    """Return the names under which a script could mean to import the artifact's own code."""
    names = {installation.artifact.name}
    for entry in installation.artifact.source.tree.entries:
        if entry.path.endswith(".py"):
            names.update(part.removesuffix(".py") for part in entry.path.split("/"))
    return names


def _unmet_need(installation: Installation, tried: TriedCommand, text: str) -> RunProblem | None:
    """Explain a failure that names a variable, a credential or a program that the command does not have."""
    match = _NEEDS_VARIABLE.search(text)
    if match:
        variable = _group(match)
        if names_event_part(variable) or LOCATION_VARIABLE.search(variable):
            cause = (
                f"it needs the environment variable {variable}, which {installation.profile.title} does not set here."
            )
            return tried.broken(
                FindingId.VARIABLE_UNSET,
                cause,
                "Read the event as JSON from stdin, and find files from the script's own path.",
            )
        return RunProblem.our_limit(
            GapCode.NEEDS_SETTING, f"it needs the environment variable {short(variable, 60)}; pass it with --env."
        )
    if _NEEDS_CREDENTIAL.search(text):
        return RunProblem.our_limit(GapCode.NEEDS_SETTING, "it asks for a credential or a setting; pass it with --env.")
    programs = [program for launch in tried.launches for program in programs_of(launch)]
    for program in programs:
        if re.search(rf"\b{re.escape(program)}\b", text) and not installation.has_program(program):
            return missing_program(tried, program)
    return None


def over_limit(tried: TriedCommand, run: Run) -> RunProblem:
    """Report a run that we stopped at a limit other than time."""
    what = {
        "output": "prints more than 4 MiB",
        "memory": "uses more than 2 GiB",
        "processes": "starts over 256 processes",
    }
    cause = f"it {what[str(run.stopped)]} on ordinary input, so we stopped it."
    return tried.stuck(FindingId.RUNAWAY, "warning", cause, "Find out why; a hook or server should be small and quiet.")
