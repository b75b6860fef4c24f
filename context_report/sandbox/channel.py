"""Starts the sandbox's runner process, exchanges JSON lines with it, and ends it."""

import json
import os
import select
import subprocess
import threading
import time
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from context_report._util.errors import SandboxError


class Channel:
    """One runner process. After any failure it is closed, because its answers could be out of step."""

    def __init__(self, argv: list[str], log: Path) -> None:
        self.closed = False
        self._log = log
        started: SimpleQueue[subprocess.Popen[bytes] | OSError] = SimpleQueue()
        threading.Thread(target=_start_and_wait, args=(argv, log, started), name="sandbox", daemon=True).start()
        process = started.get()
        if isinstance(process, OSError):
            raise SandboxError(f"the sandbox cannot be started: {process}")
        assert process.stdin is not None
        assert process.stdout is not None
        self._process, self._requests, self._replies = process, process.stdin, process.stdout
        os.set_blocking(self._requests.fileno(), False)

    def ask(self, request: dict[str, Any], patience: float) -> Any:
        """Send a request and return the runner's result, waiting at most `patience` seconds."""
        try:
            reply = json.loads(self._exchange(json.dumps(request).encode() + b"\n", patience))
        except (OSError, EOFError, ValueError) as error:
            self.close()
            what = "stopped answering" if isinstance(error, TimeoutError) else "died"
            raise SandboxError(f"the sandbox's runner {what}{self._last_log_line()}") from None
        except BaseException:
            self.close()
            raise
        if "error" in reply:
            raise SandboxError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        """Closing its input lets the runner end everything in order; signals are for one that is stuck."""
        self.closed = True
        self._requests.close()
        self._replies.close()
        for escalate in (self._process.terminate, self._process.kill):
            try:
                self._process.wait(2)
            except subprocess.TimeoutExpired:
                escalate()

    def interrupt(self) -> None:
        """End the runner from any thread. Whoever waits for its answer gets a `SandboxError`."""
        self._process.terminate()

    def _exchange(self, request: bytes, patience: float) -> bytearray:
        deadline = time.monotonic() + patience
        unsent, reply = memoryview(request), bytearray()
        while not reply.endswith(b"\n"):
            poll = select.poll()
            if unsent:
                poll.register(self._requests, select.POLLOUT)
            else:
                poll.register(self._replies, select.POLLIN)
            if not poll.poll(1000):
                if time.monotonic() > deadline:
                    raise TimeoutError
            elif unsent:
                unsent = unsent[os.write(self._requests.fileno(), unsent) :]
            elif chunk := os.read(self._replies.fileno(), 1 << 16):
                reply += chunk
            else:
                raise EOFError
        return reply

    def _last_log_line(self) -> str:
        try:
            lines = self._log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        except OSError:
            return ""
        return f": {lines[-1]}" if lines else ""


def _start_and_wait(argv: list[str], log: Path, started: "SimpleQueue[subprocess.Popen[bytes] | OSError]") -> None:
    """Linux ties "die with parent" to the starting thread, so that thread lasts as long as the runner."""
    try:
        with log.open("wb") as stderr:
            process = subprocess.Popen(
                argv,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd="/",
                env={},
                start_new_session=True,
            )
    except OSError as error:
        started.put(error)
    else:
        started.put(process)
        process.wait()
