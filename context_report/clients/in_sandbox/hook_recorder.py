"""Records each hook that the client starts, and mutes it or injects the fault that the current step asks for.

`hook_wrapper` connects here for every shell command, and is told whether the command is a hook and what to run.
"""

import marshal
import re
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BufferedRWPair
from typing import Any

from context_report.clients.in_sandbox.hook_wrapper import ADDRESS, DIRECT
from context_report.clients.in_sandbox.step_files import StepFiles

_SECONDS_TO_START = 0.3
_QUOTING = re.compile(r"""[\s'"\\]+""")


class HookRecorder:
    """A server that tells hooks from other shell commands, and collects their runs in `hook_runs`.

    `hooks` maps each registered command to a pattern of how the client may spell it to its shell. The hooks in `last`
    answer for the user. A client takes the first answer, so they wait for the other hooks. A hook is ended after `cap`
    seconds.
    """

    def __init__(self, hooks: Mapping[str, str], last: Sequence[str], cap: float, files: StepFiles) -> None:
        self.hook_runs: list[dict[str, Any]] = []
        self.defused: set[int] = set()
        self._running: set[int] = set()
        self._defusing = False
        self.last_active = 0.0
        self._hooks = {command: re.compile(pattern) for command, pattern in hooks.items()}
        self._last, self._cap, self._files = last, cap, files
        self._current: tuple[int, Mapping[str, Any]] = (0, {})
        self._socket = socket.socket(socket.AF_UNIX)

    def __enter__(self) -> None:
        self._socket.bind(ADDRESS)
        self._socket.listen(128)
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def enter(self, phase: int, step: Mapping[str, Any]) -> None:
        """Start a phase. Hooks that start from now on are recorded under it, and treated as `step` says."""
        # A client may start a command late, so after a defused step none runs until a step needs a command's effect.
        if step.get("defused") or step.get("effect"):
            self._defusing = bool(step["defused"])
        self._current = (phase, step)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._socket.accept()[0],), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, EOFError, ValueError), connection.makefile("rwb") as stream:
            self._handle_command(stream)

    def _handle_command(self, stream: BufferedRWPair) -> None:
        def send(message: Any) -> None:
            stream.write(marshal.dumps(message))
            stream.flush()

        phase, step = self._current
        argv, cwd, env = marshal.load(stream)
        direct = argv[0] == DIRECT
        command: str | None
        if direct:
            command, argv = _unhex(argv[1]), argv[2:]
        else:
            command = self._matching_hook(argv[-1])
        if command is None:
            defused = _QUOTING.sub("", step.get("defused", ""))
            if defused and defused in _QUOTING.sub("", argv[-1]):
                self.defused.add(phase)
            # In a defused step every command is skipped, whatever it says, as a hook may have rewritten it.
            send("skip" if self._defusing else "pass")
            return
        send("watch")
        self.last_active = time.monotonic()
        stdin = marshal.load(stream).decode(errors="replace")
        muted = command in step.get("muted", ()) or (
            command in step.get("changes", ()) and _is_other_event(stdin, step)
        )
        hook_run = {"command": command, "phase": phase, "shell": "" if direct else argv[0], "cwd": cwd, "env": env}
        hook_run |= {"stdin": stdin, "muted": muted}
        self._running.add(id(hook_run))
        self.hook_runs.append(hook_run)
        if command in self._last:
            self._wait_for_others(hook_run)
        change = step.get("changes", {}).get(command, {})
        changed_env = {"PATH": change["path"]} if change.get("path") else {}
        send((None if muted else self._changed_argv(argv, change, direct=direct), changed_env, self._cap))
        try:
            code = marshal.load(stream)
            hook_run |= {"exit": code, "capped": code is None}
        finally:
            self._running.discard(id(hook_run))
        self.last_active = time.monotonic()

    def _wait_for_others(self, own: Mapping[str, Any]) -> None:
        def others() -> list[dict[str, Any]]:
            return [each for each in self.hook_runs if each["phase"] == own["phase"] and each is not own]

        time.sleep(_SECONDS_TO_START)
        while any(id(each) in self._running for each in others()):
            time.sleep(0.01)
        time.sleep(_SECONDS_TO_START / 2)

    def _matching_hook(self, script: str) -> str | None:
        if script in self._hooks:
            return script
        return next((command for command, pattern in self._hooks.items() if pattern.fullmatch(script)), None)

    def _changed_argv(self, argv: Sequence[str], change: Mapping[str, Any], *, direct: bool) -> list[str]:
        shell = 0 if direct else len(argv) - 1
        if change.get("script"):
            return [*(argv[:shell] or ("/bin/sh", "-c")), change["script"]]
        words = list(argv[shell:])
        for program, other in change.get("swaps", {}).items():
            for expansion in self._files.expansions(program):
                words = [word.replace(expansion, other) for word in words]
        return [*argv[:shell], *words]


def _is_other_event(stdin: str, step: Mapping[str, Any]) -> bool:
    """Return whether the step is limited to one event, and the hook's input names another."""
    named = re.search(r'"hook_event_name":\s*"(\w+)"', stdin)
    return bool(step["only"] and named and named[1] != step["only"])


def _unhex(word: str) -> str:
    return bytes.fromhex(word).decode(errors="surrogatepass")
