"""Runs our own helper programs, such as git, which need the user's files and network."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from context_report.sandbox.model import Run, decode_output
from context_report.sandbox.runner.programs import spawn_failure


def run_trusted(
    argv: Sequence[str],
    *,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float,
    env: Mapping[str, str] | None = None,
    unset: Sequence[str] = (),
    stdin: bytes | None = None,
) -> Run:
    """Run a program with no isolation, and with our own environment, less `unset` and plus `env`.

    It has no terminal, and no input but `stdin`, so it cannot wait at a password prompt.
    """
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    started = time.monotonic()
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**inherited, **(env or {})},
            stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        code, message = spawn_failure(str(getattr(error, "filename", None) or argv[0]), error)
        return Run(code, "", message, utf8=True, elapsed_ms=0.0)
    with process:
        try:
            output = decode_output(*process.communicate(stdin, timeout=timeout))
            return Run(process.returncode, *output, (time.monotonic() - started) * 1000)
        except subprocess.TimeoutExpired as late:
            output = decode_output(late.stdout or b"", late.stderr or b"")
            return Run(None, *output, (time.monotonic() - started) * 1000, stopped="timeout")
        finally:
            if process.returncode is None:
                _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a program, and whatever it started where there are process groups."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
