"""Runs the client for one trial, with the gateway outside as its model, and prints how it ended as JSON."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import IO, Any

from context_report.clients.in_sandbox.hook_recorder import HookRecorder
from context_report.clients.in_sandbox.relay import relay
from context_report.clients.in_sandbox.step_files import StepFiles
from context_report.llm.gateway.server import OVER, SOCKET

GATEWAY = "/run/context-report/gateway"

_LAST_BYTES = 4000


def _run(plan: Mapping[str, Any]) -> dict[str, Any]:
    relay(plan["port"], f"{GATEWAY}/{SOCKET}")
    with HookRecorder(plan["hooks"], plan["last"], plan["cap"], StepFiles({})):  # It ends a hook that passes the cap.
        for argv in plan["setup"]:
            ending = _start(argv)
            if ending["exit"]:
                return {"setup": argv, **ending}
        return _start(plan["argv"])


def _start(argv: Sequence[str]) -> dict[str, Any]:
    """Run the client, and return how it ended. `exit` is None if the gateway ended the trial first.

    Its output goes to files and not to pipes, as its hooks may outlive it.
    """
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        client = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        while client.poll() is None and not os.path.exists(f"{GATEWAY}/{OVER}"):
            time.sleep(0.02)
        return {"exit": client.poll(), "stdout": _tail(out), "stderr": _tail(err)}


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_BYTES))
    return file.read(_LAST_BYTES).decode(errors="replace")


def main() -> None:
    """Read the plan from stdin, run it, and print the result."""
    json.dump(_run(json.load(sys.stdin)), sys.stdout)
