"""Explaining a run from what it printed. Only the fixed wording of shells and runtimes counts as proof:
a healthy guard may well say "not found" when it refuses."""

import posixpath
import re

from context_report._util.text import short
from context_report.artifacts.components import PROJECT
from context_report.artifacts.source import join
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import NEEDS_NETWORK, RunProblem, TriedCommand
from context_report.probes.execution.startup_faults import (
    BUILT_LATER,
    LOCATION_VARIABLE,
    PERSONAL_PATH,
    given_from_outside,
    missing_program,
    programs_of,
    startup_fault,
)
from context_report.sandbox import Run
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import GapCode

# Variables that hook authors expect the event in, and that no client sets.
PHANTOM_VARIABLE = re.compile(
    r"(CLAUDE_|CODEX_|COPILOT_|GEMINI_)?(TOOL_(INPUT|NAME|OUTPUT|RESULT|RESPONSE|ARGS|PARAMS)\w*|USER_PROMPT)"
    r"|CLAUDE_(FILE_PATHS?|COMMAND|BASH_COMMAND|PROMPT|HOOK_INPUT|NOTIFICATION)"
)

_NETWORK = re.compile(
    r"ENOTCACHED|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED|Could not resolve host|Network is unreachable"
    r"|failure in name resolution|Name or service not known|Network connectivity is disabled|Connection refused"
    r"|Failed to connect to|fetch failed|no such host|connect to the Docker daemon|network was disabled"
)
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
_CRASH = re.compile(
    r"^(?:Traceback \(most recent call last\)|  File \".*\", line \d+$|\s+at .*:\d+:\d+\)?$|panic: |Segmentation fault"
    r"|thread '.*' panicked|.{1,300}: (?:line )?\d+: (?:[Ss]yntax error|unexpected EOF|\w+: unbound variable)"
    r"|jq: (?:error|\d+ compile error)|(?:jq: )?parse error: )",
    re.MULTILINE,
)
_ANY_PROJECTS_FILES = ("package.json", "pyproject.toml", "README.md", "CLAUDE.md", "AGENTS.md", ".gitignore")
_EXCEPTION_LINE = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b|panic: ).*", re.MULTILINE)


def diagnose(stage: Installation, suspect: TriedCommand, run: Run, *, known_to_work: bool = False) -> RunProblem | None:
    """Why a run that ended by itself did not do its work, or None if nothing shows that it did not.

    If the command is `known_to_work` on other input, the words of a refusal are not read as a complaint.
    """
    errors = run.stderr[:20_000] + "\n" + run.stderr[20_000:][-20_000:]
    failed = run.exit_code != 0 and not (known_to_work and run.exit_code in (1, 2) and not _CRASH.search(errors))
    if problem := startup_fault(stage, suspect, run):
        return problem
    if bashism := _BASHISM.search(errors):
        said = stage.diagnostic(bashism[1].rpartition(": ")[2] if bashism[1].startswith("[: ") else bashism[1])
        cause = f"it is run by /bin/sh, which is dash and not bash on many systems, and uses bash syntax ({said})."
        fix = "Move it into a script that starts with `#!/usr/bin/env bash`, and start that without `sh`."
        return suspect.broken(FindingId.SHELL_SYNTAX, cause, fix)
    if not stage.options.network and (failed or _CRASH.search(errors)):
        downloads = any(launch.downloads and not launch.optional for launch in suspect.launches)
        if downloads or run.sought_network or _NETWORK.search(errors):
            return RunProblem.our_limit(GapCode.NEEDS_NETWORK, NEEDS_NETWORK)
    # A hook that catches its own import error reports it on stdout, and exits 0.
    if problem := _not_found(stage, suspect, run, errors) or _module(stage, suspect, errors + _reported_error(run)):
        return problem
    if failed and (problem := _unmet_need(stage, suspect, errors + run.stdout[:2000])):
        return problem
    if (crash := _CRASH.search(errors)) or (run.exit_code or 0) < 0:
        exceptions = _EXCEPTION_LINE.findall(errors)
        line = exceptions[-1] if exceptions else errors[crash.start() :] if crash else f"signal {-(run.exit_code or 0)}"
        hidden = ", and hides that behind exit 0" if not failed else ""
        cause = f"it crashes on ordinary input{hidden}: {stage.diagnostic(line)}"
        return suspect.broken(FindingId.CRASH, cause, "Run it by hand on the event's JSON, and mend the error.")
    if run.exit_code in (126, 127):
        cause = f"it exits {run.exit_code}: something that it starts is not found or not executable."
        return suspect.broken(FindingId.DOES_NOT_START, cause, "Run the command by hand, with its errors shown.")
    return None


def _reported_error(run: Run) -> str:
    return run.stdout if len(run.stdout) < 600 and "error" in run.stdout.lower() else ""


def _group(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group)


def _not_found(stage: Installation, suspect: TriedCommand, run: Run, errors: str) -> RunProblem | None:
    if (match := _NOT_EXECUTABLE.search(errors)) and (own := stage.own_path(join(match[1]))):
        cause = f"{short(own)} is not executable, so it never starts."
        return suspect.broken(
            FindingId.SCRIPT_NOT_EXECUTABLE, cause, f"Run `chmod +x {short(own)}` and commit the mode."
        )
    for match in _PROGRAM_NOT_FOUND.finditer(errors):
        name = _group(match)
        if "/" not in name and re.fullmatch(r"[\w.+-]+", name) and not stage.has_program(name):
            return missing_program(suspect, name)
        if problem := _file(stage, suspect, name, fatal=True):
            return problem
    # After `2>&1`, the complaint about one of its own files is what the hook passes on.
    own_file = rf"({re.escape(stage.installed('.'))}/[^:\n]{{1,300}}): No such file"
    if suspect.in_plugin and (match := re.search(own_file, run.stdout[:20_000])):
        return _file(stage, suspect, match[1], fatal=False)
    if (match := _NOT_SPAWNED.search(errors)) and not stage.has_program(match[1]):
        return missing_program(suspect, match[1])
    if _HOME_NOT_MADE.search(errors):
        cause = "it writes to a hardcoded absolute path in one user's home, which is not found elsewhere."
        return suspect.broken(FindingId.FILE_MISSING, cause, "Write under $HOME, or in the plugin's data folder.")
    crashed = run.exit_code not in (0, 2) or _CRASH.search(errors) is not None
    for match in _FILE_NOT_FOUND.finditer(errors):
        if problem := _file(stage, suspect, _group(match), fatal=crashed):
            return problem
    return None


def _file(stage: Installation, suspect: TriedCommand, path: str, *, fatal: bool) -> RunProblem | None:
    """Whose file a command could not find. One that is the user's matters only if the run failed for it."""
    source, name = stage.artifact.source, short(posixpath.basename(path))
    own = stage.own_path(join(path))
    unseen = not path.startswith("/") and stage.artifact.mount != PROJECT and not suspect.in_plugin
    if problem := given_from_outside(stage, path):
        return problem
    if own and source.status(own) == "outside":
        return RunProblem.our_limit(
            GapCode.NOT_READ, f"it needs {name}, which lies or links outside the root; pass --root."
        )
    if own and source.exists(own) and not stage.exists(path):
        return RunProblem.our_limit(
            GapCode.NOT_READ, f"it needs {short(own)}, which is not part of the subject; measure the folder."
        )
    if own and BUILT_LATER.search(own):
        cause = f"it needs {short(own)}, which an install step has to make first."
        return suspect.missing(FindingId.DEPENDENCY_MISSING, cause, "Bundle it, or tell users how to install it.")
    if own and not source.exists(own) and (suspect.in_plugin or re.search(r"\.(sh|py|[cm]?js|ts)$", own)):
        cause = f"it needs {stage.diagnostic(own)}, which does not exist in the artifact."
        return suspect.broken(FindingId.FILE_MISSING, cause, "Ship the file, or mend the path.")
    in_project = posixpath.relpath(path, stage.places["project"]) if path.startswith(stage.base) else path
    if (meant := _meant_by(stage, suspect, in_project)) and not stage.exists(join(stage.places["project"], in_project)):
        cause = (
            f"it looks for {short(meant)} by a relative path, which resolves against the user's working directory, "
            "where it is not found."
        )
        return suspect.broken(FindingId.RELATIVE_PATH, cause, f'Write "{suspect.root_variable}/{short(meant)}".')
    if PERSONAL_PATH.match(path) and not path.startswith(stage.box.root):
        cause = f"it looks for {name} by a hardcoded absolute path of one machine, where it is not found."
        return suspect.broken(FindingId.FILE_MISSING, cause, f"Ship it, and find it from {suspect.root_variable}.")
    variables = [each for each in suspect.unset if LOCATION_VARIABLE.search(each)]
    if variables and path.startswith("/") and source.exists(path.lstrip("/")):
        cause = f"{stage.profile.title} does not set {variables[0]} here, so {name} is not found."
        return suspect.broken(FindingId.VARIABLE_UNSET, cause, f"Use {suspect.root_variable}.")
    if fatal and unseen and source.status(stage.own_path(join(stage.places["project"], path)) or ".") == "outside":
        return RunProblem.our_limit(GapCode.NOT_READ, f"it needs {name}, which lies outside the root; pass --root.")
    if fatal:
        cause = f"it fails because {stage.diagnostic(name)} is not found in a bare project and home."
        return suspect.missing(
            FindingId.NEEDS_USER_FILE, cause, "Have it check for the file, and tell users that they need it."
        )
    return None


def _meant_by(stage: Installation, suspect: TriedCommand, path: str) -> str | None:
    """The shipped file that a relative path would name from the artifact's folder, or from a script's."""
    if path.startswith(("/", "..")) or posixpath.basename(path) in _ANY_PROJECTS_FILES:
        return None
    scripts = (launch.script.path for launch in suspect.launches if launch.script and launch.script.path)
    meanings = (join(folder, path) for folder in (".", *(posixpath.dirname(script) or "." for script in scripts)))
    return next((meant for meant in meanings if stage.artifact.source.status(meant) == "file"), None)


def _module(stage: Installation, suspect: TriedCommand, text: str) -> RunProblem | None:
    match = _MODULE_NOT_FOUND.search(text)
    if not match:
        return None
    name = _group(match)
    if name.startswith("/"):
        return _file(stage, suspect, name, fatal=True)
    package = name.partition(".")[0]
    entries = stage.artifact.source.tree.entries
    parts = {
        part.removesuffix(".py") for entry in entries if entry.path.endswith(".py") for part in entry.path.split("/")
    }
    if name.startswith(".") or (match[1] and package in (*parts, stage.artifact.name)):
        cause = f"its own module `{short(name, 60)}` is not found from where it is installed."
        return suspect.broken(FindingId.FILE_MISSING, cause, "Ship the module, and import it relative to the script.")
    cause = f"it imports `{short(name, 60)}`, which is neither shipped nor installed here."
    return suspect.missing(FindingId.DEPENDENCY_MISSING, cause, "Bundle it, or tell users how to install it.")


def _unmet_need(stage: Installation, suspect: TriedCommand, text: str) -> RunProblem | None:
    if match := _NEEDS_VARIABLE.search(text):
        variable = _group(match)
        if PHANTOM_VARIABLE.fullmatch(variable) or LOCATION_VARIABLE.search(variable):
            cause = f"it needs the environment variable {variable}, which {stage.profile.title} does not set here."
            return suspect.broken(
                FindingId.VARIABLE_UNSET,
                cause,
                "Read the event as JSON from stdin, and find files from the script's own path.",
            )
        return RunProblem.our_limit(
            GapCode.NEEDS_SETTING, f"it needs the environment variable {short(variable, 60)}; pass it with --env."
        )
    if _NEEDS_CREDENTIAL.search(text):
        return RunProblem.our_limit(GapCode.NEEDS_SETTING, "it asks for a credential or a setting; pass it with --env.")
    for program in (program for launch in suspect.launches for program in programs_of(launch)):
        if re.search(rf"\b{re.escape(program)}\b", text) and not stage.has_program(program):
            return missing_program(suspect, program)
    return None


def overran(suspect: TriedCommand, run: Run) -> RunProblem:
    """For a run that we stopped at a limit other than time."""
    what = {
        "output": "prints more than 4 MiB",
        "memory": "uses more than 2 GiB",
        "processes": "starts over 256 processes",
    }
    cause = f"it {what[str(run.stopped)]} on ordinary input, so we stopped it."
    return suspect.stuck(
        FindingId.RUNAWAY, "warning", cause, "Find out why; a hook or server should be small and quiet."
    )
