"""Shows calls to hooks, in one sandbox for each core. Every run starts from a clean project."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from time import monotonic
from typing import Self

from context_report.probes.context import ProbeContext
from context_report.probes.execution.installation import Installation, may_have_stalled
from context_report.probes.guards.calls import Call
from context_report.probes.guards.reactions import Reaction, ShownCall, read_reaction, unknown_reaction
from context_report.probes.hooks.trials import HookTrial
from context_report.profiles.hook_inputs import HookInput
from context_report.sandbox import Command, Run

_MOST_SANDBOXES = 8

Showing = tuple[Call, Sequence[HookInput], Sequence[HookTrial]]
"""A call, the inputs that the client makes of it, and the hooks to show it to."""


class _OutOfTimeError(Exception):
    """The deadline came before a hook had answered."""


class Replayer:
    """Runs hooks on calls, several at a time. A hook is run once on each payload, however often that is shown."""

    def __init__(self, context: ProbeContext) -> None:
        self._context = context
        self._threads = ThreadPoolExecutor(min(_usable_cores(), _MOST_SANDBOXES))
        self._own = threading.local()
        self._installations: list[Installation] = []
        self._installing = threading.Lock()
        self._reactions: dict[tuple[str, bytes], Reaction] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        for installation in self._installations:
            installation.sandbox.close()

    def show(self, showings: Iterable[Showing], deadline: float) -> list[ShownCall | None]:
        """Show calls in the order given. One that was not answered by `deadline`, a `monotonic` time, gives None."""
        return list(self._threads.map(lambda showing: self._show(showing, deadline), showings))

    def _show(self, showing: Showing, deadline: float) -> ShownCall | None:
        call, hook_inputs, trials = showing
        fired = [(trial, each) for each in hook_inputs for trial in trials if trial.hook.fires_on(each)]
        try:
            return ShownCall(call, hook_inputs, [self._react(trial, each, deadline) for trial, each in fired])
        except _OutOfTimeError:
            return None

    def _react(self, trial: HookTrial, hook_input: HookInput, deadline: float) -> Reaction:
        if trial.stuck or not trial.started:
            return unknown_reaction(trial, trial.problem)
        installation = self._installation()
        command = installation.command(trial.hook, hook_input)
        key = (trial.hook.id, command.stdin)
        if key not in self._reactions:
            run = _run_before(deadline, installation, command, hook_input)
            if may_have_stalled(run):
                run = _run_before(deadline, installation, command, hook_input)
            self._reactions[key] = read_reaction(installation, trial, hook_input, run)
        return self._reactions[key]

    def _installation(self) -> Installation:
        """Return this thread's own installation. A sandbox serves one thread, and ends with it."""
        if not hasattr(self._own, "installation"):
            context = self._context
            with self._installing:
                self._own.installation = Installation(
                    context.artifact, context.profile, context.options, context.packages
                )
                self._installations.append(self._own.installation)
        installation: Installation = self._own.installation
        return installation


def _run_before(deadline: float, installation: Installation, command: Command, hook_input: HookInput) -> Run:
    time_left = deadline - monotonic()
    if time_left <= 0:
        raise _OutOfTimeError
    installation.prepare(hook_input)
    run = installation.sandbox.run(replace(command, timeout=min(command.timeout, time_left)))
    if run.stopped == "timeout" and time_left < command.timeout:
        raise _OutOfTimeError
    return run


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
