"""Plays one scene: serves the scripted model, starts the client, and prints what was seen as JSON.

A scene has phases. Phase 0 lasts until the first request, and each later one from a reply to the next request.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from context_report.clients.in_sandbox.hook_recorder import Switchboard
from context_report.clients.in_sandbox.step_files import Props
from context_report.llm.gateway.server import serving
from context_report.llm.gateway.wire_formats import Call, Reply, Request

_MOST_ENCORES = 3  # A Stop hook can send the model back for ever.
_MOST_OUTPUT = 1 << 20
_DONE = "Done."


class Conductor:
    def __init__(self, plan: Mapping[str, Any]) -> None:
        self._plan = plan
        self._cues: Sequence[Mapping[str, Any]] = plan["cues"]
        self._props = Props(plan["folders"])
        self._board = Switchboard(plan["hooks"], plan["last"], plan["cap"], self._props)
        self._lock = threading.Lock()
        self._opening: Request | None = None
        self._known: Counter[str] = Counter()
        self._phases: list[dict[str, Any]] = []
        self._answers = 0
        self._active = time.monotonic()

    def play(self) -> dict[str, Any]:
        with serving(self._answer, self._plan["port"]), self._board:
            for argv in self._plan["setup"]:
                if (ending := self._start(argv))["exit"] != 0:
                    return {"setup": argv, **ending}
            self._enter(self._cues[0])
            ending = self._start(self._plan["argv"])
        with self._lock:
            self._leave()
            opening = self._opening and {"texts": self._opening.texts, "tools": self._opening.tools}
            phases = [{**phase, "defused": n in self._board.defused} for n, phase in enumerate(self._phases)]
            return {**ending, "opening": opening, "phases": phases, "firings": self._board.hook_runs}

    def _start(self, argv: Sequence[str]) -> dict[str, Any]:
        """Run the client until it ends, goes quiet or goes round in circles. Files, as its hooks may outlive it."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                client = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            except OSError as error:
                return {"exit": 127, "stdout": "", "stderr": f"it cannot be started: {error.strerror}"}
            self._active = time.monotonic()
            while client.poll() is None and self._answers <= _MOST_ENCORES:
                if time.monotonic() - max(self._active, self._board.active) > self._plan["patience"]:
                    break
                time.sleep(0.005)
            out.seek(0)
            err.seek(0)
            stdout, stderr = (file.read(_MOST_OUTPUT).decode(errors="replace") for file in (out, err))
            return {"exit": client.poll(), "stdout": stdout, "stderr": stderr}

    def _answer(self, request: Request, headers: Mapping[str, str]) -> Reply:
        with self._lock:
            self._active = time.monotonic()
            number, texts = len(self._phases), Counter(request.texts)
            if not self._phases:
                return Reply(0, _DONE)
            self._phases[-1]["texts"] += texts - self._known
            if not self._is_next_turn(request, headers):
                return Reply(0, _DONE)
            self._known, self._opening = texts, self._opening or request
            self._phases[-1]["answered"] = True
            if number > len(self._cues):
                self._answers += 1
                return Reply(number, _DONE)
            self._leave()
            step = self._cues[number] if number < len(self._cues) else {}
            self._enter(step)
            return Reply(number, _DONE, [Call(**call) for call in step.get("calls", ())])

    def _is_next_turn(self, request: Request, headers: Mapping[str, str]) -> bool:
        """Clients also ask for titles, summaries and verdicts, and their subagents have conversations too."""
        if len(request.tools) < 2 or self._plan["aside"] in headers:
            return False
        last = min(len(self._phases), len(self._cues)) - 1
        return not last or request.follows(last)

    def _enter(self, step: Mapping[str, Any]) -> None:
        self._props.put(step.get("files", {}), lasting=True)
        self._props.put(step.get("damage", {}), lasting=False)
        self._board.enter(len(self._phases), step)
        self._phases.append({"texts": [], "answered": False, "effect": False})

    def _leave(self) -> None:
        if 0 < len(self._phases) <= len(self._cues):
            self._phases[-1]["effect"] = self._props.exists(self._cues[len(self._phases) - 1]["effect"])
        self._props.restore()


def main() -> None:
    json.dump(Conductor(json.load(sys.stdin)).play(), sys.stdout)
