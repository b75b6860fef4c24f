"""The runner's event loop. Every event wakes it, so no timing is rounded up to a tick."""

import os
import select
import signal
from collections.abc import Callable
from time import monotonic

from .job import Job
from .processes import Family, reap

_WATCH_SECONDS = 0.025
_LINGER_SECONDS = 0.1  # A helper that is already on its way out has not been left running.


class Loop:
    """Waits for the host's requests and for the running commands, and enforces the limits on them."""

    def __init__(self, family: Family) -> None:
        self.jobs: list[Job] = []
        self.requests = bytearray()
        self.limits: dict[str, int] = {}
        self.mounts: list[str] = []
        self._family = family
        self._next_watch = 0.0
        self._has_children = False
        self._wakeups, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def start(self, jobs: list[Job]) -> None:
        """Start these commands side by side."""
        self._next_watch = monotonic() + _WATCH_SECONDS
        for job in jobs:
            job.spawn()
            self.jobs.append(job)
            if job is not jobs[-1]:
                self.turn(0)  # A quick job must not be charged for starting the others.

    def until(self, condition: Callable[[], object], deadline: float = float("inf")) -> None:
        """Handle events until the condition holds or the deadline passes."""
        while not condition() and monotonic() < deadline:
            self.turn(deadline)

    def turn(self, deadline: float) -> None:
        """Handle whatever happens next. EOFError means that the host has gone."""
        live = [job for job in self.jobs if not job.done]
        owners = {pipe: job for job in live for pipe in job.outputs}
        poll = select.poll()
        for pipe in (0, self._wakeups, *owners):
            poll.register(pipe, select.POLLIN)
        for job in live:
            if job.unsent:
                owners[job.stdin] = job
                poll.register(job.stdin, select.POLLOUT)
        wake = min(deadline, self._next_watch if self.jobs else deadline, *(job.deadline for job in live))
        events = poll.poll(min(max(wake - monotonic(), 0), 3600) * 1000)
        now = monotonic()
        for pipe, _ in events:
            self._handle(pipe, owners, now)
        for job in live:
            if not job.done and now >= job.deadline:
                job.expire(now)
        if self.jobs and now >= self._next_watch:
            self._watch(now)

    def end(self) -> list[Job]:
        """Note who left processes behind, kill everything, and hand the jobs back."""
        exited = {job.pid: job for job in self.jobs if job.pid and job.exit_code is not None}
        if exited:
            self._reap(monotonic())
            self.until(lambda: not self._has_children, monotonic() + _LINGER_SECONDS)
        if exited and self._has_children:
            sessions = {session for session, _ in self._family.census().values()}
            escaped = sessions - {job.pid for job in self.jobs}  # These could be anyone's.
            for pid, job in exited.items():
                job.left_running |= pid in sessions or bool(escaped)
        if not self._family.sees_all:
            for job in exited.values():
                job.left_running |= job.kill_group()
        self._family.kill_all()
        jobs, self.jobs = self.jobs, []
        return jobs

    def _handle(self, pipe: int, owners: dict[int, Job], now: float) -> None:
        if pipe == 0:
            self._receive()
        elif pipe == self._wakeups:
            os.read(pipe, 4096)
            self._reap(now)
        elif pipe == owners[pipe].stdin:
            owners[pipe].feed()
        else:
            owners[pipe].drain(pipe, now)

    def _receive(self) -> None:
        chunk = os.read(0, 1 << 16)
        if not chunk:
            raise EOFError
        self.requests += chunk

    def _reap(self, now: float) -> None:
        ended, self._has_children = reap()
        for job in self.jobs:
            if job.pid in ended and not job.done:
                job.exited(ended[job.pid], now)

    def _watch(self, now: float) -> None:
        """Totals are checked here because rlimits hold for one process each, and some not for root."""
        reason = self._breach()
        self._next_watch = monotonic() + _WATCH_SECONDS
        if reason:
            for job in self.jobs:
                job.left_running |= job.done and job.exit_code is not None and job.kill_group()
                job.stop(reason, now)
            self._family.kill_all()
            self._has_children = False

    def _breach(self) -> str | None:
        if self._family.surely_exceeds(self.limits["processes"]):
            return "processes"
        census = self._family.census()
        if len(census) > self.limits["processes"]:
            return "processes"
        if sum(size for _, size in census.values()) > self.limits["memory_bytes"] or self._overfull():
            return "memory"
        return None

    def _overfull(self) -> bool:
        """An older bubblewrap cannot size a tmpfs, and what is written there is held in memory."""
        return any(
            (usage.f_blocks - usage.f_bfree - 1) * usage.f_frsize > self.limits["disk_bytes"]
            for usage in map(os.statvfs, self.mounts)
        )
