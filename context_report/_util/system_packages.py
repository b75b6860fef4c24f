"""Gives the command that installs a program with this system's own package manager."""

import platform
import sys
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass(frozen=True)
class _Manager:
    """A package manager's install command, and its packages for the programs whose names differ from theirs."""

    command: str
    packages: dict[str, str] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()


_WINGET_IDS = {"git": "Git.Git", "node": "OpenJS.NodeJS.LTS", "jq": "jqlang.jq", "uv": "astral-sh.uv"}
_MANAGERS = {
    "debian": _Manager("sudo apt install", {"node": "nodejs npm"}, lacks=("uv",)),
    "fedora": _Manager("sudo dnf install", {"node": "nodejs npm"}),
    "arch": _Manager("sudo pacman -S", {"node": "nodejs npm"}),
    "darwin": _Manager("brew install"),
    "win32": _Manager("winget install --exact --id", _WINGET_IDS),
}


def how_to_install(program: str) -> str:
    """Return a sentence that says how to install a program here."""
    manager = next((_MANAGERS[system] for system in _systems() if system in _MANAGERS), None)
    if manager is None:
        return f"Install {program} with your package manager."
    if program in manager.lacks:
        return f"Install it with `{manager.command} pipx && pipx install {program}`."
    return f"Install it with `{manager.command} {manager.packages.get(program, program)}`."


def _systems() -> list[str]:
    """Return the Linux distribution and those that it derives from, or else the name of the platform."""
    if sys.platform == "linux":
        with suppress(OSError):
            release = platform.freedesktop_os_release()
            return [release["ID"], *release.get("ID_LIKE", "").split()]
    return [sys.platform]
