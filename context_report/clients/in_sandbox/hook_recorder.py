"""The other end of the tap: tells hooks from other commands, records them, and breaks or mutes them on cue."""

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
from context_report.clients.in_sandbox.step_files import Props

_SECONDS_TO_START = 0.3
_QUOTING = re.compile(r"""[\s'"\\]+""")


class Switchboard:
    """`hooks` gives a pattern for each command that is registered, as the client may spell it to its shell.

    Those in `last` answer for the user, and a client takes the first answer, so they wait for the other hooks.
    """

    def __init__(self, hooks: Mapping[str, str], last: Sequence[str], cap: float, props: Props) -> None:
        self.hook_runs: list[dict[str, Any]] = []
        self.defused: set[int] = set()
        self._open: set[int] = set()
        self.active = 0.0
        self._hooks = {command: re.compile(pattern) for command, pattern in hooks.items()}
        self._last, self._cap, self._props = last, cap, props
        self._now: tuple[int, Mapping[str, Any]] = (0, {})
        self._socket = socket.socket(socket.AF_UNIX)

    def __enter__(self) -> None:
        self._socket.bind(ADDRESS)
        self._socket.listen(128)
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def enter(self, phase: int, step: Mapping[str, Any]) -> None:
        self._now = (phase, step)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._socket.accept()[0],), daemon=True).start()

    def _serve(self, line: socket.socket) -> None:
        with line, suppress(OSError, EOFError, ValueError), line.makefile("rwb") as stream:
            self._converse(stream)

    def _converse(self, stream: BufferedRWPair) -> None:
        def tell(message: Any) -> None:
            stream.write(marshal.dumps(message))
            stream.flush()

        phase, step = self._now
        argv, cwd, env = marshal.load(stream)
        direct = argv[0] == DIRECT
        command, argv = (_unhex(argv[1]), argv[2:]) if direct else (self._recognised(argv[-1]), argv)
        if command is None:
            asked = _QUOTING.sub("", step.get("defused", ""))
            self.defused |= {phase} if asked and asked in _QUOTING.sub("", argv[-1]) else set()
            tell("skip" if asked else "pass")  # Whatever it says, as a hook may have rewritten it.
            return
        tell("watch")
        self.active = time.monotonic()
        stdin = marshal.load(stream).decode(errors="replace")
        muted = command in step.get("muted", ()) or (command in step.get("changes", ()) and _is_astray(stdin, step))
        hook_run = {"command": command, "phase": phase, "shell": "" if direct else argv[0], "cwd": cwd, "env": env}
        hook_run |= {"stdin": stdin, "muted": muted}
        self._open.add(id(hook_run))
        self.hook_runs.append(hook_run)
        if command in self._last:
            self._wait_for_others(hook_run)
        change = step.get("changes", {}).get(command, {})
        changed_env = {"PATH": change["path"]} if change.get("path") else {}
        tell((None if muted else self._changed(argv, change, direct=direct), changed_env, self._cap))
        try:
            code = marshal.load(stream)
            hook_run |= {"exit": code, "capped": code is None}
        finally:
            self._open.discard(id(hook_run))
        self.active = time.monotonic()

    def _wait_for_others(self, own: Mapping[str, Any]) -> None:
        def others() -> list[dict[str, Any]]:
            return [each for each in self.hook_runs if each["phase"] == own["phase"] and each is not own]

        time.sleep(_SECONDS_TO_START)
        while any(id(each) in self._open for each in others()):
            time.sleep(0.01)
        time.sleep(_SECONDS_TO_START / 2)

    def _recognised(self, script: str) -> str | None:
        if script in self._hooks:
            return script
        return next((command for command, pattern in self._hooks.items() if pattern.fullmatch(script)), None)

    def _changed(self, argv: Sequence[str], change: Mapping[str, Any], *, direct: bool) -> list[str]:
        shell = 0 if direct else len(argv) - 1
        if change.get("script"):
            return [*(argv[:shell] or ("/bin/sh", "-c")), change["script"]]
        words = list(argv[shell:])
        for program, other in change.get("swaps", {}).items():
            for meaning in self._props.meanings(program):
                words = [word.replace(meaning, other) for word in words]
        return [*argv[:shell], *words]


def _is_astray(stdin: str, step: Mapping[str, Any]) -> bool:
    named = re.search(r'"hook_event_name":\s*"(\w+)"', stdin)
    return bool(step["only"] and named and named[1] != step["only"])


def _unhex(word: str) -> str:
    return bytes.fromhex(word).decode(errors="surrogatepass")
