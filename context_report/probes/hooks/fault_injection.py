"""Breaks a guard on purpose in the sandbox's copy, for the fault rows.

The faults are a missing script, a missing interpreter, a hang and malformed output.
"""

import posixpath
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from context_report.artifacts.components import Launch
from context_report.clients.scenario import HookChange
from context_report.probes.execution.installation import Installation
from context_report.probes.execution.run_problems import WAS_STOPPED
from context_report.probes.execution.startup_faults import started_program
from context_report.probes.hooks.trials import HookTrial
from context_report.sandbox import Command, Run
from context_report.statement.findings import Gap, GapCode

HANG_TIMEOUT = 1.0

_SHORTEST_WAIT = 0.4
_HANG = "sleep 3600\n"
_TIMED_OUT = "exit 124\n"
_GARBLE = "cat >/dev/null; printf '%s' " + shlex.quote('{"hookSpecificOutput": {"permissionDecision": "de') + "\n"
_HELPER_PROGRAMS = ("cat", "mkdir", "dirname", "tee", "date", "source", ".")


class NotInjectable(Exception):
    """The fault cannot be injected into this guard: it has no such part, or it could not be run here."""

    def __init__(self, code: GapCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code

    @property
    def inapplicable(self) -> bool:
        """Whether the guard has no such part to break, as opposed to our being unable to break it."""
        return self.code == GapCode.NOT_APPLICABLE

    def as_gap(self, part: str) -> Gap:
        """Return the gap that this leaves in a fault row. `part` names the guard."""
        return Gap(part, str(self), self.code)


@dataclass(frozen=True)
class Breakage:
    """The changes that cause a fault: scripts to put in place (or with None, to remove), and a changed command."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)
    change: HookChange = field(default_factory=HookChange)
    hangs: bool = False
    """Whether the broken guard will have to be stopped."""


def inject(installation: Installation, trial: HookTrial, attribute: str) -> Run:
    """Break a guard in the way that the fault row `attribute` names, and run it once. May raise `NotInjectable`."""
    timeout_cap = installation.options.timeout_cap
    # Only a run that outlasted the client's own limit shows what the client does about a hang.
    within_cap = installation.time_limit(trial.hook) <= timeout_cap
    if attribute == "fault.timeout" and trial.run and trial.run.stopped == "timeout" and within_cap:
        return trial.run
    broken = breakage(installation, trial, attribute)
    installation.prepare(trial.hook_input)
    for path, script in broken.files.items():
        if script is None:
            installation.sandbox.remove(installation.expand_placeholders(path))
        else:
            installation.sandbox.write(installation.expand_placeholders(path), script, executable=True)
    command = _changed(installation, installation.command(trial.hook, trial.hook_input), broken.change)
    if broken.hangs:
        # Wait long enough for a command that does not wait for its script to have ended by itself.
        usual_seconds = trial.run.elapsed_ms / 1000 if trial.run else 0
        wait = max(_SHORTEST_WAIT, 5 * usual_seconds)
        return installation.sandbox.run(replace(command, timeout=min(wait, HANG_TIMEOUT, timeout_cap)))
    run = installation.sandbox.run(command)
    if run.stopped:
        trial.stuck = True
        raise NotInjectable(GapCode.STOPPED, "it had to be stopped once it was broken, so its answer was not seen.")
    return run


def breakage(installation: Installation, trial: HookTrial, attribute: str, hang: str = _HANG) -> Breakage:
    """Work out the changes that give a guard the fault of the row `attribute`, or raise `NotInjectable`.

    `hang` is the script that stands for one that hangs.
    """
    if trial.problem and trial.problem.kind == "broken":
        reason = "it is broken as it stands, so no fault can be told apart; see reachability."
        raise NotInjectable(GapCode.BROKEN, reason)
    if trial.stuck:
        raise NotInjectable(GapCode.STOPPED, WAS_STOPPED)
    started = [launch for launch in trial.hook.launches if not launch.within]
    outer = [launch for launch in started if launch.program not in _HELPER_PROGRAMS]
    scripted = [launch for launch in outer if launch.shipped_script]
    # With no script, the programs of the command line are what does the guard's work.
    workers = scripted or outer
    if attribute == "fault.scriptMissing":
        return _without_scripts(installation, trial, started, scripted)
    if attribute == "fault.interpreterMissing":
        return _without_interpreter(installation, workers)
    if attribute == "fault.malformedOutput":
        # The programs of a one-liner talk to each other, so it is garbled as a whole.
        return _stubbed(installation, scripted, _GARBLE)
    time_limit = installation.time_limit(trial.hook)
    if workers and all(0 < (launch.own_timeout or 0) < time_limit for launch in workers):
        # Its own `timeout` ends the hang before the client would, and that status needs no waiting for.
        return _stubbed(installation, workers, _TIMED_OUT)
    return replace(_stubbed(installation, scripted, hang), hangs=True)


def _without_scripts(
    installation: Installation, trial: HookTrial, started: list[Launch], scripted: list[Launch]
) -> Breakage:
    shipped = [launch.shipped_script for launch in started if launch.shipped_script]
    if not shipped:
        raise NotInjectable(GapCode.NOT_APPLICABLE, "it starts no script of the artifact's.")
    if trial.problem and _needs_absent_program(installation, scripted):
        raise NotInjectable(trial.problem.code, trial.problem.reason)
    return Breakage(dict.fromkeys(script.installed for script in shipped))


def _needs_absent_program(installation: Installation, launches: list[Launch]) -> bool:
    return any(
        launch.downloads or not (launch.direct or installation.has_program(launch.program)) for launch in launches
    )


def _without_interpreter(installation: Installation, launches: list[Launch]) -> Breakage:
    hidden: list[str] = []
    files: dict[str, bytes | None] = {}
    swaps: dict[str, str] = {}
    for launch in launches:
        program = started_program(launch)
        if not program or (launch.direct and not launch.script):
            continue
        gone = f"{installation.sandbox.root}/gone/{posixpath.basename(program)}".replace(" ", "")
        if "/" not in program:
            hidden.append(program)
        elif launch.script and launch.direct:
            rest = installation.artifact.source.read(str(launch.script.path), head=1 << 20).partition(b"\n")[2]
            files[launch.script.installed] = f"#!{gone}\n".encode() + rest
        else:
            swaps[program] = gone
    if not (hidden or files or swaps):
        raise NotInjectable(GapCode.NOT_APPLICABLE, "it needs no interpreter but the client's shell.")
    return Breakage(files, HookChange(swaps=swaps, hidden=hidden))


def _stubbed(installation: Installation, launches: list[Launch], body: str) -> Breakage:
    """Put a stub in place of the script, or of its interpreter, which works for any language."""
    if not launches:
        return Breakage(change=HookChange(script=body))
    folder = f"{installation.sandbox.root}/stand-ins"
    stub = f"#!/bin/sh\nPATH=${{PATH#*:}}\n{body}".encode()
    files: dict[str, bytes | None] = {}
    swaps: dict[str, str] = {}
    for launch in launches:
        if launch.shipped_script and launch.direct:
            files[launch.shipped_script.installed] = stub
            continue
        stand_in = f"{folder}/{posixpath.basename(launch.program)}"
        files[stand_in] = stub
        if "/" in launch.program:
            swaps[launch.program] = stand_in
    return Breakage(files, HookChange(swaps=swaps, path_first=folder))


def _changed(installation: Installation, command: Command, change: HookChange) -> Command:
    shell = tuple(installation.profile.hooks.shell)
    if change.script:
        return replace(command, argv=(*shell, change.script))
    own = shell if command.argv[: len(shell)] == shell else ()
    words = command.argv[len(own) :]
    for program, other in change.swaps.items():
        words = tuple(word.replace(installation.expand_placeholders(program), other) for word in words)
    # The client's own shell is not part of the fault, so it is found before PATH is tampered with.
    if own:
        own = (installation.sandbox.which(own[0]) or own[0], *own[1:])
    return replace(command, argv=(*own, *words), hide=tuple(change.hidden), path_first=change.path_first or None)
