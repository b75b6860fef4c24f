"""Counts, limits and ends every process that descends from this one."""

import os
import resource
import signal
import sys
import time
from contextlib import suppress

SET_PARENT_DEATH_SIGNAL, SET_DUMPABLE, SET_CHILD_SUBREAPER = 1, 4, 36

_PAGE = resource.getpagesize()


def prctl(option: int, value: int) -> None:
    """Set an attribute of this process on Linux, and do nothing elsewhere."""
    if sys.platform == "linux":
        import ctypes

        arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
        if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments):
            raise OSError(ctypes.get_errno(), "prctl failed")


def set_backstops(limits: dict[str, int]) -> None:
    """Kernel limits for what outruns the watchdog. They sit above its own, since only it can name a cause."""
    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits["disk_bytes"],
        # Not RLIMIT_AS: JavaScript engines and Go reserve far more address space than they use.
        resource.RLIMIT_DATA: 2 * limits["memory_bytes"] + (1 << 30),
    }
    with suppress(OSError, ValueError, IndexError), open("/proc/loadavg", "rb") as file:
        # This limit counts threads, and may count those that the user has elsewhere.
        caps[resource.RLIMIT_NPROC] = int(file.read().split()[3].split(b"/")[1]) + 8 * limits["processes"]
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
    """Our descendants. Orphans come to us as PID 1 or as a subreaper, so on Linux none gets away."""

    def __init__(self, *, isolated: bool) -> None:
        if isolated and os.getpid() != 1:
            raise RuntimeError("the runner is not the first process of a PID namespace")
        self._isolated = isolated
        self._strangers: set[int] = set()
        prctl(SET_CHILD_SUBREAPER, 1)

    def surely_exceeds(self, count: int) -> bool:
        """A runaway starves us of processor time, so this is asked before the slower census."""
        return self._isolated and sum(map(str.isdigit, os.listdir("/proc"))) - 1 > count

    def census(self) -> dict[int, tuple[int, int]]:
        """The session and resident bytes of each descendant. Empty where there is no /proc."""
        if sys.platform != "linux":
            return {}
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._strangers &= pids  # A stranger never becomes family, so it is read only once.
        children: dict[int, list[int]] = {}
        facts = {}
        for pid in pids - self._strangers - {os.getpid()}:
            with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                fields = file.read().rpartition(b")")[2].split()
                facts[pid] = (int(fields[3]), int(fields[21]) * _PAGE)
                children.setdefault(int(fields[1]), []).append(pid)
        if self._isolated:
            return facts
        ours = _below(children, [os.getpid()])
        self._strangers.update(_below(children, [0, *self._strangers]))
        return {pid: facts[pid] for pid in ours}

    def kill_all(self) -> None:
        """Return only when they are gone, so that nothing of one run reaches into the next."""
        while reap()[1]:
            if self._isolated:
                kill(-1)  # Everything in our own PID namespace, at once.
            elif sys.platform == "linux":
                self._strangers.clear()
                for pid, (session, _) in self.census().items():
                    if session > 1 and session != os.getsid(0):
                        kill(-session)  # A whole group at once cannot fork its way out.
                    kill(pid)
            time.sleep(0.001)


def _below(children: dict[int, list[int]], tops: list[int]) -> list[int]:
    found = [child for top in tops for child in children.pop(top, ())]
    for pid in found:
        found += children.pop(pid, ())
    return found
