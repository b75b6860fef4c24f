"""Runs the client for one trial, with the gateway outside as its model, and prints how it ended as JSON."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import IO, Any

from context_report.clients.in_sandbox.hook_recorder import Switchboard
from context_report.clients.in_sandbox.relay import relay
from context_report.clients.in_sandbox.step_files import Props
from context_report.llm.gateway.server import OVER, SOCKET

GATEWAY = "/run/context-report/gateway"

_LAST_BYTES = 4000


def _play(plan: Mapping[str, Any]) -> dict[str, Any]:
    relay(plan["port"], f"{GATEWAY}/{SOCKET}")
    with Switchboard(plan["hooks"], plan["last"], plan["cap"], Props({})):  # It ends a hook that passes the cap.
        for argv in plan["setup"]:
            if (ending := _start(argv))["exit"]:
                return {"setup": argv, **ending}
        return _start(plan["argv"])


def _start(argv: Sequence[str]) -> dict[str, Any]:
    """`exit` is None if the gateway ended the trial first. Files, as the client's hooks may outlive it."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        client = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        while client.poll() is None and not os.path.exists(f"{GATEWAY}/{OVER}"):
            time.sleep(0.02)
        return {"exit": client.poll(), "stdout": _end_of(out), "stderr": _end_of(err)}


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_BYTES))
    return file.read(_LAST_BYTES).decode(errors="replace")


def main() -> None:
    json.dump(_play(json.load(sys.stdin)), sys.stdout)
