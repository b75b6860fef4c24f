"""Counts, limits and ends every process that descends from this one."""

import os
import resource
import signal
import time
from contextlib import suppress


def set_backstops(limits: dict[str, int], threads_on_machine: int | None) -> None:
    """Kernel limits for what outruns the watchdog. They sit above its own, since only it can name a cause."""
    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits["disk_bytes"],
        # Not RLIMIT_AS: JavaScript engines and Go reserve far more address space than they use.
        resource.RLIMIT_DATA: 2 * limits["memory_bytes"] + (1 << 30),
    }
    if threads_on_machine is not None:
        # This limit counts threads, and may count those that the user has elsewhere.
        caps[resource.RLIMIT_NPROC] = threads_on_machine + 8 * limits["processes"]
    for kind, cap in caps.items():
        hard = resource.getrlimit(kind)[1]
        cap = cap if hard == resource.RLIM_INFINITY else min(cap, hard)
        with suppress(OSError, ValueError):
            resource.setrlimit(kind, (cap, cap))


def kill(pid: int) -> bool:
    """Kill a process, or with a negative id its group. Return whether there was one."""
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def reap() -> tuple[dict[int, int], bool]:
    """The exit codes of children that have ended, and whether any child remains."""
    ended: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return ended, False
        if not pid:
            return ended, True
        ended[pid] = os.waitstatus_to_exitcode(status)


class Family:
    """Our descendants, on a system that tells us nothing of them. Only each command's process group can be ended."""

    sees_all = False
    """Whether `census` lists every descendant."""

    def end_with_parent(self) -> None:
        """Have this process ended when its parent ends, if the system can."""

    def protect_self(self) -> None:
        """Keep commands from looking into this process, if the system can."""

    def threads_on_machine(self) -> int | None:
        """Return how many threads the whole machine has, or None if that is not known."""
        return None

    def failed_connections(self) -> int:
        """Return a count that rises when a connection leads nowhere, if the system keeps one."""
        return 0

    def surely_exceeds(self, count: int) -> bool:
        """Return whether there are known to be more descendants than this."""
        return False

    def census(self) -> dict[int, tuple[int, int]]:
        """Return the session and resident bytes of each descendant that is known."""
        return {}

    def kill_all(self) -> None:
        """Wait for the children, whose process groups have been killed."""
        while reap()[1]:
            time.sleep(0.001)
