"""Runs one scenario: serves the scripted model, starts the client, and prints what was observed as JSON.

A run has phases. Phase 0 lasts until the first request, and each later one from a reply to the next request.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from context_report.clients.in_sandbox.hook_recorder import HookRecorder
from context_report.clients.in_sandbox.step_files import StepFiles
from context_report.llm.gateway.server import serving
from context_report.llm.gateway.wire_formats import Call, Reply, Request

_MOST_EXTRA_REPLIES = 3  # A Stop hook can send the model back for ever.
_MOST_OUTPUT = 1 << 20
_DONE = "Done."


class ScriptedRun:
    """Acts as the model for one run of the client, following the plan that `sandbox_setup` wrote."""

    def __init__(self, plan: Mapping[str, Any]) -> None:
        self._plan = plan
        self._steps: Sequence[Mapping[str, Any]] = plan["steps"]
        self._files = StepFiles(plan["folders"])
        self._recorder = HookRecorder(plan["hooks"], plan["last"], plan["cap"], self._files)
        self._lock = threading.Lock()
        self._first_request: Request | None = None
        self._known_texts: Counter[str] = Counter()
        self._phases: list[dict[str, Any]] = []
        self._extra_replies = 0
        self._last_active = time.monotonic()

    def run(self) -> dict[str, Any]:
        """Run the set-up commands and then the client, and return the record of what happened."""
        recording = self._recorder if self._plan["watched"] else nullcontext()
        with serving(self._answer, self._plan["port"]), recording:
            for argv in self._plan["setup"]:
                ending = self._start(argv)
                if ending["exit"] != 0:
                    return {"setup": argv, **ending}
            self._enter_phase(self._steps[0])
            ending = self._start(self._plan["argv"])
        with self._lock:
            self._leave_phase()
            opening = None
            if self._first_request:
                opening = {"texts": self._first_request.texts, "tools": self._first_request.tools}
            phases = [{**phase, "defused": n in self._recorder.defused} for n, phase in enumerate(self._phases)]
            return {**ending, "opening": opening, "phases": phases, "hook_runs": self._recorder.hook_runs}

    def _start(self, argv: Sequence[str]) -> dict[str, Any]:
        """Run the client until it ends, is idle for too long or keeps coming back after the last step.

        Its output goes to files and not to pipes, as its hooks may outlive it.
        """
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                client = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            except OSError as error:
                return {"exit": 127, "stdout": "", "stderr": f"it cannot be started: {error.strerror}"}
            self._last_active = time.monotonic()
            while client.poll() is None and self._extra_replies <= _MOST_EXTRA_REPLIES:
                if time.monotonic() - max(self._last_active, self._recorder.last_active) > self._plan["idle_timeout"]:
                    break
                time.sleep(0.005)
            out.seek(0)
            err.seek(0)
            stdout, stderr = (file.read(_MOST_OUTPUT).decode(errors="replace") for file in (out, err))
            return {"exit": client.poll(), "stdout": stdout, "stderr": stderr}

    def _answer(self, request: Request, headers: Mapping[str, str]) -> Reply:
        """Record a request's new texts. If it is the conversation's next turn, reply with the next step's calls."""
        with self._lock:
            self._last_active = time.monotonic()
            number, texts = len(self._phases), Counter(request.texts)
            if not self._phases:
                return Reply(0, _DONE)
            self._phases[-1]["texts"] += texts - self._known_texts
            if not self._is_next_turn(request, headers):
                return Reply(0, _DONE)
            self._known_texts, self._first_request = texts, self._first_request or request
            self._phases[-1]["answered"] = True
            if number > len(self._steps):
                self._extra_replies += 1
                return Reply(number, _DONE)
            self._leave_phase()
            if self._rehearsal_failed(number - 1):
                self._extra_replies = _MOST_EXTRA_REPLIES + 1
                return Reply(number, _DONE)
            step = self._steps[number] if number < len(self._steps) else {}
            self._enter_phase(step)
            return Reply(number, _DONE, [Call(**call) for call in step.get("calls", ())])

    def _rehearsal_failed(self, phase: int) -> bool:
        """Return whether a phase was to show that shell commands are kept from running, and did not."""
        if not self._steps[phase]["rehearsal"]:
            return False
        return self._phases[phase]["effect"] or phase not in self._recorder.defused

    def _is_next_turn(self, request: Request, headers: Mapping[str, str]) -> bool:
        """Tell the main conversation from requests for titles, summaries and verdicts, and from subagents."""
        if len(request.tools) < 2 or self._plan["subagent_header"] in headers:
            return False
        last = min(len(self._phases), len(self._steps)) - 1
        return not last or request.follows(last)

    def _enter_phase(self, step: Mapping[str, Any]) -> None:
        self._files.put(step.get("files", {}), lasting=True)
        self._files.put(step.get("damage", {}), lasting=False)
        self._recorder.enter(len(self._phases), step)
        self._phases.append({"texts": [], "answered": False, "effect": False})

    def _leave_phase(self) -> None:
        if 0 < len(self._phases) <= len(self._steps):
            self._phases[-1]["effect"] = self._files.exists(self._steps[len(self._phases) - 1]["effect"])
        self._files.restore()


def main() -> None:
    """Read the plan from stdin, run it, and print the record."""
    json.dump(ScriptedRun(json.load(sys.stdin)).run(), sys.stdout)
