"""Answer the host's requests, a JSON line each, until its end of the pipe closes."""

import json
import os
import signal
import sys
from binascii import a2b_base64
from contextlib import suppress
from time import monotonic

from . import processes
from .job import HOLD_SECONDS, Job, pack
from .loop import Loop
from .programs import find
from .tree import Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Operations:
    """Each public method is a request that the host can make."""

    def __init__(self, loop: Loop, family: processes.Family) -> None:
        self._loop = loop
        self._family = family

    def start(
        self, root: str, seed: str, scratch: list[str], in_memory: list[str], limits: dict[str, int], cut_off: bool
    ) -> None:
        """Set the limits, and make the first copy of the seed."""
        self._cut_off = cut_off
        processes.set_backstops(limits, self._family.threads_on_machine())
        self._loop.limits = limits
        self._loop.mounts = in_memory
        self._tree = Tree(root, seed, scratch)
        self._tree.reset()

    def reset(self) -> bool:
        """Restore the files, and return whether commands had changed any."""
        self._require_idle()
        return self._tree.reset()

    def changes(self, folders: list[str]) -> list[tuple[str, str]]:
        """Return each file under these folders that commands changed, and how."""
        self._require_idle()
        return self._tree.changes(folders)

    def write(self, path: str, data: str, executable: bool) -> None:
        """Write a file, whose content comes as base64."""
        self._tree.write(path, a2b_base64(data), executable)

    def remove(self, path: str) -> None:
        """Delete a file or folder."""
        self._tree.remove(path)

    def which(self, name: str, path: str) -> str | None:
        """Return where a program is on this PATH."""
        return find(name, path) if os.path.isabs(name) or "/" not in name else None

    def run(self, commands: "list[dict[str, Any]]") -> "tuple[list[dict[str, Any]], float]":
        """Run commands side by side. Return their runs, and the milliseconds until all had ended."""
        self._require_idle()
        jobs = [Job(command, self._loop.limits["output_bytes"]) for command in commands]
        attempts = self._family.failed_connections()
        self._loop.start(jobs)
        self._loop.until(lambda: all(job.done for job in jobs))
        wall_ms = (max(job.active for job in jobs) - jobs[0].started) * 1000
        sought = self._cut_off and self._family.failed_connections() > attempts
        return [{**job.close(), "sought_network": sought} for job in self._loop.end()], wall_ms

    def open(self, command: "dict[str, Any]") -> None:
        """Start a server to exchange lines with."""
        self._require_idle()
        self._loop.start([Job(command, self._loop.limits["output_bytes"], talks=True)])

    def send(self, data: str) -> None:
        """Queue input for the server."""
        job = self._loop.jobs[0]
        if not job.done:
            job.unsent += a2b_base64(data)
            job.feed()

    def read_line(self, within: "float | None") -> tuple[str, float] | None:
        """Return the server's next line and the milliseconds at which it arrived, or None."""
        job = self._loop.jobs[0]
        deadline = job.started + job.timeout
        wait_until = deadline if within is None else min(deadline, monotonic() + within)
        self._loop.until(lambda: job.next_line() or not job.stdout_open, wait_until)
        line = job.next_line()
        if line and line[1] <= deadline:
            return pack(job.take(line[0])), (line[1] - job.started) * 1000
        if job.stdout_open and wait_until == deadline:
            job.stop("timeout", monotonic())
        return None

    def finish(self) -> "dict[str, Any]":
        """End the server, and return its run."""
        job = self._loop.jobs[0]
        self._loop.turn(0)
        if not job.stdout_open or job.exit_code is not None:
            # It is on its way out, and its exit code and last words say why.
            self._loop.until(lambda: job.done, monotonic() + HOLD_SECONDS)
        if job.exit_code is not None and not job.done:
            job.expire(monotonic())
        job.stop(None, monotonic())
        return self._loop.end()[0].close()

    def _require_idle(self) -> None:
        if self._loop.jobs:
            raise ValueError("a conversation is still open in this sandbox; finish it first")


def _serve(loop: Loop, family: processes.Family) -> None:
    operations = Operations(loop, family)
    while True:
        loop.until(lambda: loop.requests.endswith(b"\n"))
        request = json.loads(loop.requests)
        loop.requests.clear()
        try:
            reply = {"result": getattr(operations, request.pop("operation"))(**request)}
        except (OSError, ValueError) as error:
            reply = {"error": f"in the sandbox: {error}"}
        unsent = memoryview(json.dumps(reply).encode() + b"\n")
        while unsent:
            unsent = unsent[os.write(1, unsent) :]


def _family(*, isolated: bool) -> processes.Family:
    """Return the most that this system offers to watch and end descendants."""
    if sys.platform == "linux":
        from .linux import LinuxFamily

        return LinuxFamily(isolated=isolated)
    return processes.Family()


def _fork_guardian() -> None:
    """Return in a child. Without isolation a command can kill its parent, so ours stays to clean up."""
    family = _family(isolated=False)
    runner = os.fork()
    if not runner:
        return
    os.close(0)
    os.close(1)
    signal.signal(signal.SIGTERM, lambda *_: processes.kill(runner))
    family.end_with_parent()
    os.waitpid(runner, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    family.kill_all()
    os._exit(0)


def main(mode: str) -> None:
    """Serve the host until it hangs up. `mode` is "isolated" if this is the first process of its own namespace."""
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # PID 1 gets only the signals that it has a handler for, and Python installs one for SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if mode != "isolated":
        _fork_guardian()
    family = _family(isolated=mode == "isolated")
    family.protect_self()
    loop = Loop(family)
    try:
        with suppress(EOFError, BrokenPipeError):
            _serve(loop, family)
    finally:
        for job in loop.jobs:
            job.stop(None, monotonic())
        family.kill_all()
    sys.stderr.flush()
    os._exit(0)
