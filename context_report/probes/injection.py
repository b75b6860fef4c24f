"""Breaking the sandbox's copy of a guard in one way, and running its registered command line."""

import posixpath
import shlex
from dataclasses import replace

from context_report.artifacts.model import Launch
from context_report.probes.hook_trials import HookTrial
from context_report.probes.stage import Stage
from context_report.probes.startup_faults import interpreter_of
from context_report.probes.trouble import WAS_STOPPED
from context_report.sandbox import Command, Run

HANG_TIMEOUT = 1.0

_HANG = "sleep 3600\n"
_TIMED_OUT = "exit 124\n"
_GARBLE = "cat >/dev/null; printf '%s' " + shlex.quote('{"hookSpecificOutput": {"permissionDecision": "de') + "\n"
_PLUMBING = ("cat", "mkdir", "dirname", "tee", "date", "source", ".")


class NotInjectable(Exception):
    """The fault cannot be staged for this guard: it has no such part, or it could not be run here."""

    def __init__(self, reason: str, *, inapplicable: bool = False) -> None:
        super().__init__(reason)
        self.inapplicable = inapplicable


def inject(stage: Stage, trial: HookTrial, attribute: str) -> Run:
    if trial.trouble and trial.trouble.kind == "broken":
        raise NotInjectable("it is broken as it stands, so no fault can be told apart; see reachability.")
    if trial.stuck:
        # Only a run that outlasted the client's own limit shows what the client does about a hang.
        cancelled = (
            trial.run and trial.run.stopped == "timeout" and stage.time_limit(trial.hook) <= stage.options.timeout_cap
        )
        if attribute == "fault.timeout" and trial.run and cancelled:
            return trial.run
        raise NotInjectable(WAS_STOPPED)
    started = [launch for launch in trial.hook.launches if not launch.within]
    outer = [launch for launch in started if launch.program not in _PLUMBING]
    scripted = [launch for launch in outer if launch.shipped_script]
    # With no script, the programs of the command line are what does the guard's work.
    workers = scripted or outer
    stage.prepare(trial.occasion)
    command = stage.command(trial.hook, trial.occasion)
    if attribute == "fault.scriptMissing":
        if not (shipped := [launch for launch in started if launch.shipped_script]):
            raise NotInjectable("it starts no script of the artifact's.", inapplicable=True)
        if trial.trouble and _needs_absent(stage, scripted):
            raise NotInjectable(trial.trouble.reason)
        for launch in shipped:
            stage.box.remove(_path(stage, launch))
    elif attribute == "fault.interpreterMissing":
        command = _without_interpreter(stage, command, workers)
    elif attribute == "fault.malformedOutput":
        # The programs of a one-liner talk to each other, so it is garbled as a whole.
        command = _stubbed(stage, command, scripted, _GARBLE)
    elif workers and all(0 < (launch.own_timeout or 0) < stage.time_limit(trial.hook) for launch in workers):
        # Its own `timeout` ends the hang before the client would, and that status needs no waiting for.
        command = _stubbed(stage, command, workers, _TIMED_OUT)
    else:
        return stage.box.run(
            replace(_stubbed(stage, command, scripted, _HANG), timeout=min(HANG_TIMEOUT, stage.options.timeout_cap))
        )
    run = stage.box.run(command)
    if run.stopped:
        trial.stuck = True
        raise NotInjectable("it had to be stopped once it was broken, so its answer was not seen.")
    return run


def _starts_with_shell(stage: Stage, command: Command) -> bool:
    return tuple(command.argv[:2]) == tuple(stage.profile.hooks.shell)


def _needs_absent(stage: Stage, launches: list[Launch]) -> bool:
    return any(launch.downloads or not (launch.direct or stage.has_program(launch.program)) for launch in launches)


def _path(stage: Stage, launch: Launch) -> str:
    assert launch.script
    return stage.real(launch.script.installed)


def _swapped(command: Command, stage: Stage, program: str, other: str) -> Command:
    """The command with a program that it names by an absolute path replaced, past the client's own shell."""
    shell = len(stage.profile.hooks.shell) if _starts_with_shell(stage, command) else 0
    return replace(
        command,
        argv=(*command.argv[:shell], *(word.replace(program, other) for word in command.argv[shell:])),
    )


def _pinned_shell(stage: Stage, command: Command) -> Command:
    """The client's own shell is not part of the fault, so find it before PATH is tampered with."""
    return (
        replace(command, argv=(stage.box.which(command.argv[0]) or command.argv[0], *command.argv[1:]))
        if _starts_with_shell(stage, command)
        else command
    )


def _without_interpreter(stage: Stage, command: Command, launches: list[Launch]) -> Command:
    hidden = []
    changed = False
    for launch in launches:
        program = interpreter_of(launch.script) if launch.script and launch.direct else launch.program
        if not program or (launch.direct and not launch.script):
            continue
        changed = True
        gone = f"{stage.base}/gone/{posixpath.basename(program)}".replace(" ", "")
        if "/" not in program:
            hidden.append(program)
        elif launch.script and launch.direct:
            rest = stage.artifact.source.read(str(launch.script.path), head=1 << 20).partition(b"\n")[2]
            stage.box.write(_path(stage, launch), f"#!{gone}\n".encode() + rest, executable=True)
        else:
            command = _swapped(command, stage, stage.real(program), gone)
    if not changed:
        raise NotInjectable("it needs no interpreter but the client's shell.", inapplicable=True)
    return replace(_pinned_shell(stage, command), hide=tuple(hidden))


def _stubbed(stage: Stage, command: Command, launches: list[Launch], body: str) -> Command:
    """Have a stand-in act in place of the script, or of its interpreter, which works for any language."""
    folder = f"{stage.base}/stand-ins"
    stub = f"#!/bin/sh\nPATH=${{PATH#*:}}\n{body}".encode()
    if not launches:
        return replace(command, argv=(*stage.profile.hooks.shell, body))
    for launch in launches:
        if launch.shipped_script and launch.direct:
            stage.box.write(_path(stage, launch), stub, executable=True)
            continue
        stand_in = f"{folder}/{posixpath.basename(launch.program)}"
        stage.box.write(stand_in, stub, executable=True)
        if "/" in launch.program:
            command = _swapped(command, stage, stage.real(launch.program), stand_in)
    return replace(_pinned_shell(stage, command), path_first=folder)
