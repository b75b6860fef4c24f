"""Putting the tap between a client and its shells, and knowing a hook's command when it comes by."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import UnavailableError
from context_report.clients.in_sandbox.hook_wrapper import DIRECT, MARK
from context_report.sandbox import Mount

CODE = "/run/context-report/code"
PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8")

_SHELLS = "/run/context-report/shells"
_TAP = (*PYTHON, f"{CODE}/context_report/clients/in_sandbox/hook_wrapper.py")
_VARIABLE = re.compile(r"\$\{[^{}]*\}|\$\w+")


def code_mounts() -> list[Mount]:
    """The parts of our code that run in the sandbox."""
    package = Path(__file__).parent.parent
    return [
        Mount(str(package / part), f"{CODE}/context_report/{part}") for part in ("llm/gateway", "clients/in_sandbox")
    ]


def player(module: str) -> tuple[str, ...]:
    """The command that runs a module of `inside`."""
    boot = f"import sys; sys.path.append({CODE!r}); import context_report.clients.in_sandbox.{module} as p; p.main()"
    return (*PYTHON, "-c", boot)


def mounts(scratch: Path) -> list[Mount]:
    """Our code, and a wrapper in the place of each shell. What a hook itself starts passes straight through."""
    found = code_mounts()
    places = ("/bin/sh", "/bin/bash", shutil.which("sh"), shutil.which("bash"))
    shells = {os.path.realpath(each) for each in places if each and os.path.exists(each)}
    for number, shell in enumerate(sorted(shells)):
        if (name := os.path.basename(shell)) not in ("sh", "dash", "bash"):
            raise UnavailableError(f"hooks cannot be watched on a system whose shell is {name}; use dash or bash")
        folder, wrapper = f"{_SHELLS}/{number}", scratch / f"shell-{number}"
        # Bash behaves by the name that it is called, so each name has a file.
        wrapper.write_text(
            f"#!{folder}/{name}\n"
            f"case ${{0##*/}} in sh) shell={folder}/sh ;; *) shell={folder}/{name} ;; esac\n"
            f'[ -n "${MARK}" ] || for word; do case $word in -c | -?c) exec {shlex.join(_TAP)} "$shell" "$0" "$@" ;; '
            'esac; done\nexec "$shell" "$@"\n',
            encoding="utf-8",
        )
        wrapper.chmod(0o755)
        found += [*(Mount(shell, f"{folder}/{each}") for each in {"sh", name}), Mount(str(wrapper), shell)]
    return found


def stand_in(tools: Sequence[str]) -> dict[str, Any]:
    """The entry of an MCP server of ours that has these tools."""
    return {
        "command": PYTHON[0],
        "args": [*PYTHON[1:], f"{CODE}/context_report/clients/in_sandbox/stub_server.py", *tools],
    }


def key_of(command_line: Sequence[str]) -> str:
    """What a hook's firings are recorded under."""
    return "\0".join(command_line)


def pattern_of(command: str) -> str:
    """A client may put a path or an id, quoted or not, in the place of a variable before the shell sees it."""
    parts = [re.escape(part) for part in _VARIABLE.split(command.strip())]
    blanks = [
        rf"(?:{re.escape(each)}|'?(?:/sandbox/[^\n]*?|/|[0-9a-f-]{{36}})'?)" for each in _VARIABLE.findall(command)
    ]
    return r"\s*" + "".join(part + blank for part, blank in zip(parts, [*blanks, ""], strict=True)) + r"\s*"


def through_tap(command_line: Sequence[str]) -> list[str]:
    """A hook that is started with no shell passes no wrapper, so its registration has to name the tap."""
    return [*_TAP, "", DIRECT, key_of(command_line).encode(errors="surrogatepass").hex(), *command_line]
