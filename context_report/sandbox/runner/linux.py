"""All that the runner asks of Linux alone: /proc and prctl. On another system it is never imported."""

import ctypes
import os
import resource
import signal
import time
from contextlib import suppress

from .processes import Family, kill, reap

_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_CHILD_SUBREAPER = 1, 4, 36
_PAGE = resource.getpagesize()
_NETWORK_COUNTERS = {"Ip:": "OutNoRoutes", "Tcp:": "AttemptFails", "Udp:": "NoPorts"}


class LinuxFamily(Family):
    """Our descendants. Orphans come to us as PID 1 or as a subreaper, so none gets away."""

    sees_all = True

    def __init__(self, *, isolated: bool) -> None:
        if isolated and os.getpid() != 1:
            raise RuntimeError("the runner is not the first process of a PID namespace")
        self._isolated = isolated
        self._strangers: set[int] = set()
        _prctl(_SET_CHILD_SUBREAPER, 1)

    def end_with_parent(self) -> None:
        """Have SIGTERM sent to this process when its parent ends."""
        _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)

    def protect_self(self) -> None:
        """Close ptrace and /proc/PID/fd to commands."""
        _prctl(_SET_DUMPABLE, 0)

    def threads_on_machine(self) -> int | None:
        """Return how many threads the whole machine has."""
        with suppress(OSError, ValueError, IndexError), open("/proc/loadavg", "rb") as file:
            return int(file.read().split()[3].split(b"/")[1])
        return None

    def failed_connections(self) -> int:
        """Return how many connections and look-ups have led nowhere in this network namespace."""
        try:
            with open("/proc/net/snmp") as file:
                lines = [line.split() for line in file]
        except OSError:
            return 0
        total = 0
        for names, values in zip(lines[::2], lines[1::2], strict=False):
            if names[0] in _NETWORK_COUNTERS:
                total += int(values[names.index(_NETWORK_COUNTERS[names[0]])])
        return total

    def surely_exceeds(self, count: int) -> bool:
        """A runaway starves us of processor time, so this is asked before the slower census."""
        return self._isolated and sum(map(str.isdigit, os.listdir("/proc"))) - 1 > count

    def census(self) -> dict[int, tuple[int, int]]:
        """The session and resident bytes of each descendant."""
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
            else:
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


def _prctl(option: int, value: int) -> None:
    arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments):
        raise OSError(ctypes.get_errno(), "prctl failed")
