"""The variables that a command starts with. None of the user's is passed on unless a toolchain needs it."""

import os
from collections.abc import Sequence
from pathlib import Path

from context_report.sandbox.toolchains import Toolchains

USER = "sandbox"

# Without these, launchers retry for minutes before they admit that there is no network.
_OFFLINE = {
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
}


def login_shell() -> str:
    """Return the shell of the sandbox's user."""
    return "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


def base_environment(root: str, tools: Toolchains, *, network: bool) -> dict[str, str]:
    """Return the variables that every command gets."""
    return {
        **tools.env,
        **({} if network else _OFFLINE),
        "PATH": os.pathsep.join(tools.path),
        "HOME": f"{root}/home",
        "TMPDIR": f"{root}/tmp",
        "USER": USER,
        "LOGNAME": USER,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "SHELL": login_shell(),
    }


class Mirrors:
    """Stand-ins for PATH folders that lack some programs. Built on the host, where no command can write."""

    def __init__(self, on_host: Path, inside: str) -> None:
        self._on_host = on_host
        self._inside = inside
        self._made: dict[tuple[str, frozenset[str]], str] = {}

    def without(self, folder: str, names: Sequence[str]) -> str:
        """Return a folder that holds all the programs of `folder` except `names`."""
        hidden = frozenset(name for name in names if os.path.lexists(os.path.join(folder, name)))
        if not hidden:
            return folder
        key = (os.path.realpath(folder), hidden)
        if key not in self._made:
            label = os.urandom(6).hex()
            mirror = self._on_host / label
            mirror.mkdir(parents=True)
            for name in set(os.listdir(folder)) - hidden:
                os.symlink(f"{folder}/{name}", f"{mirror}/{name}")
            self._made[key] = f"{self._inside}/{label}"
        return self._made[key]
