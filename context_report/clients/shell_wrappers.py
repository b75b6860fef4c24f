"""Puts `hook_wrapper` between a client and its shells, and builds the commands that run our code in the sandbox."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from context_report._util.errors import UnavailableError
from context_report.clients.in_sandbox.hook_wrapper import DIRECT, WRAPPED_VARIABLE
from context_report.sandbox import Mount

CODE = "/run/context-report/code"
PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8")

_SHELLS = "/run/context-report/shells"
_HOOK_WRAPPER = (*PYTHON, f"{CODE}/context_report/clients/in_sandbox/hook_wrapper.py")
_VARIABLE = re.compile(r"\$\{[^{}]*\}|\$\w+")


def code_mounts() -> list[Mount]:
    """Return the mounts of the parts of our code that run in the sandbox."""
    package = Path(__file__).parent.parent
    return [
        Mount(str(package / part), f"{CODE}/context_report/{part}") for part in ("llm/gateway", "clients/in_sandbox")
    ]


def link_code(folder: Path) -> str:
    """Link our code into a folder as `code_mounts` shows it under `CODE`, for a run with no mounts."""
    for mount in code_mounts():
        link = folder / os.path.relpath(mount.inside, CODE)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(str(mount.host))
    return str(folder)


def player(module: str, code: str = CODE) -> tuple[str, ...]:
    """Return the command that runs the `main` of a module of `in_sandbox`."""
    boot = f"import sys; sys.path.append({code!r}); import context_report.clients.in_sandbox.{module} as p; p.main()"
    return (*PYTHON, "-c", boot)


def wrapper_mounts(scratch: Path) -> list[Mount]:
    """Return mounts of our code, and of a wrapper in place of each shell. What a hook starts is not wrapped."""
    found = code_mounts()
    places = ("/bin/sh", "/bin/bash", shutil.which("sh"), shutil.which("bash"))
    shells = {os.path.realpath(each) for each in places if each and os.path.exists(each)}
    for number, shell in enumerate(sorted(shells)):
        name = os.path.basename(shell)
        if name not in ("sh", "dash", "bash"):
            raise UnavailableError(f"hooks cannot be watched on a system whose shell is {name}; use dash or bash")
        folder, wrapper = f"{_SHELLS}/{number}", scratch / f"shell-{number}"
        # Bash behaves by the name that it is called, so each name has a file.
        wrapper.write_text(
            f"#!{folder}/{name}\n"
            f"case ${{0##*/}} in sh) shell={folder}/sh ;; *) shell={folder}/{name} ;; esac\n"
            f'[ -n "${WRAPPED_VARIABLE}" ] || for word; do '
            f'case $word in -c | -?c) exec {shlex.join(_HOOK_WRAPPER)} "$shell" "$0" "$@" ;; '
            'esac; done\nexec "$shell" "$@"\n',
            encoding="utf-8",
        )
        wrapper.chmod(0o755)
        found += [*(Mount(shell, f"{folder}/{each}") for each in {"sh", name}), Mount(str(wrapper), shell)]
    return found


def stub_server_entry(tools: Sequence[str]) -> dict[str, Any]:
    """Return the configuration entry of a stub MCP server that has these tools."""
    return {
        "command": PYTHON[0],
        "args": [*PYTHON[1:], f"{CODE}/context_report/clients/in_sandbox/stub_server.py", *tools],
    }


def key_of(command_line: Sequence[str]) -> str:
    """Return the key under which the runs of a hook with this command line are recorded."""
    return "\0".join(command_line)


def command_pattern(command: str) -> str:
    """Return a regular expression for a hook's command as it may reach the shell.

    A client may put a path or an id, quoted or not, in the place of a variable.
    """
    parts = [re.escape(part) for part in _VARIABLE.split(command.strip())]
    blanks = [
        rf"(?:{re.escape(each)}|'?(?:/sandbox/[^\n]*?|/|[0-9a-f-]{{36}})'?)" for each in _VARIABLE.findall(command)
    ]
    return r"\s*" + "".join(part + blank for part, blank in zip(parts, [*blanks, ""], strict=True)) + r"\s*"


def wrapped_command_line(command_line: Sequence[str]) -> list[str]:
    """Put `hook_wrapper` in front of a hook that is started with no shell, and so passes no shell's wrapper."""
    return [*_HOOK_WRAPPER, "", DIRECT, key_of(command_line).encode(errors="surrogatepass").hex(), *command_line]
