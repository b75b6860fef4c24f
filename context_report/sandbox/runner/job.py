"""One command: its process, its three pipes and its clock."""

import fcntl
import os
import sys
import termios
from binascii import a2b_base64, b2a_base64
from collections import deque
from time import monotonic

from .processes import kill
from .programs import locate, spawn_failure, start

TYPE_CHECKING = False  # Importing typing would slow the start of every sandbox.
if TYPE_CHECKING:
    from typing import Any

HOLD_SECONDS = 1.0


def pack(data: bytes | bytearray) -> str:
    """Encode bytes as base64, so that they fit in JSON."""
    return b2a_base64(data, newline=False).decode()


class Job:
    """One running command. With `talks`, its input stays open and its output is read line by line."""

    def __init__(self, command: "dict[str, Any]", output_limit: int, *, talks: bool = False) -> None:
        self.pid = 0
        self.exit_code: int | None = None
        self.stopped: str | None = None
        self.held_output = False
        self.left_running = False
        self.started = self.active = 0.0
        self.done = False
        self.timeout: float = command["timeout"]
        self.deadline = float("inf")
        self.unsent = bytearray(a2b_base64(command["stdin"]))
        self.stdout, self.stderr = bytearray(), bytearray()
        self._command = command
        self._limit: int = command["merged_bytes"] or output_limit
        self._talks = talks
        self._sent = 0
        self._returned = 0  # How much of stdout has been handed out as lines.
        self._arrivals: deque[tuple[int, float]] = deque()  # Length of stdout, and when it was reached.
        # We keep the read end too: what is still in the pipe afterwards was never read.
        self._stdin_reader, self.stdin = os.pipe()
        (out, self._out_writer), (err, self._err_writer) = os.pipe(), os.pipe()
        self.outputs = {out: self.stdout, err: self.stderr}
        os.set_blocking(self.stdin, False)
        self.feed()

    def spawn(self) -> None:
        """Start the process. A failure to start becomes its exit code and stderr."""
        argv, env = self._command["argv"] or [""], self._command["env"]
        errors = self._out_writer if self._command["merged_bytes"] else self._err_writer
        ends = (self._stdin_reader, self._out_writer, errors)
        name = self._command["cwd"]
        try:
            os.chdir(name)
            name = argv[0]
            program = locate(name, env["PATH"])
            self.started, self.pid = start(program, argv, env, ends)
        except (OSError, ValueError) as error:
            self.started = self.active = monotonic()
            self.exit_code, message = spawn_failure(name, error)
            self.stderr += message.encode(errors="replace")
            self.done = True
        finally:
            os.close(self._out_writer)
            os.close(self._err_writer)
            os.chdir("/")
        if not self._talks:
            self.deadline = self.started + self.timeout

    def feed(self) -> None:
        """Write as much of the pending input as the pipe takes."""
        try:
            count = os.write(self.stdin, self.unsent)
        except BlockingIOError:
            return
        self._sent += count
        del self.unsent[:count]
        if not self.unsent and not self._talks:
            os.close(self.stdin)
            self.stdin = -1

    def drain(self, pipe: int, now: float) -> None:
        """Read what is waiting in an output pipe, and stop the command if it has printed too much."""
        buffer = self.outputs[pipe]
        chunk = os.read(pipe, 1 << 16)
        buffer += chunk
        self.active = now
        if not chunk:
            os.close(pipe)
            del self.outputs[pipe]
            self.done = self.exit_code is not None and not self.outputs
        elif self._talks and buffer is self.stdout:
            self._arrivals.append((len(buffer), now))
        if len(buffer) > self._limit:
            del buffer[self._limit :]
            self.stop("output", now)

    def exited(self, code: int, now: float) -> None:
        """Note the exit. A descendant may hold the output open a little longer."""
        self.exit_code, self.active = code, now
        self.deadline = now + HOLD_SECONDS
        self.done = not self.outputs

    def expire(self, now: float) -> None:
        """End the job at its deadline."""
        self.held_output = self.left_running = self.exit_code is not None
        self.stop(None if self.held_output else "timeout", now)

    def stop(self, reason: str | None, now: float) -> None:
        """End the job now, for this reason."""
        if not self.done:
            self.done, self.stopped, self.active = True, reason, now
            self.kill_group()

    def kill_group(self) -> bool:
        """True if anything was left in the job's process group."""
        return self.pid > 1 and kill(-self.pid)

    @property
    def stdout_open(self) -> bool:
        """Whether more may still arrive on stdout."""
        return not self.done and any(buffer is self.stdout for buffer in self.outputs.values())

    def next_line(self) -> tuple[int, float] | None:
        """Where the next line ends and when it had arrived. A line that we cut short is not one."""
        end = self.stdout.find(b"\n", self._returned) + 1
        if not end and not self.stdout_open and not self.stopped:
            end = len(self.stdout)
        if end <= self._returned:
            return None
        while self._arrivals[0][0] < end:
            self._arrivals.popleft()
        return end, self._arrivals[0][1]

    def take(self, end: int) -> bytearray:
        """Hand out stdout up to `end` as one line."""
        line, self._returned = self.stdout[self._returned : end], end
        return line.removesuffix(b"\n")

    def close(self) -> "dict[str, Any]":
        """Release the pipes and give the fields of a `Run`."""
        unread = int.from_bytes(fcntl.ioctl(self._stdin_reader, termios.FIONREAD, bytes(4)), sys.byteorder)
        for pipe in {self._stdin_reader, self.stdin, *self.outputs} - {-1}:
            os.close(pipe)
        return {
            "exit_code": None if self.stopped else self.exit_code,
            "stdout": pack(self.stdout[self._returned :]),
            "stderr": pack(self.stderr),
            "elapsed_ms": (self.active - self.started) * 1000,
            "stopped": self.stopped,
            "held_output": self.held_output,
            "left_running": self.left_running,
            "read_stdin": unread < self._sent,
        }
