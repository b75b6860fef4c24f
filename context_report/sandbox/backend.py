"""The interface that each way of isolating commands implements, and the backend that isolates nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from context_report.sandbox.model import Limits, Mount
from context_report.sandbox.toolchains import Toolchains

RUNNER = Path(__file__).with_name("runner")
"""The package that runs inside the sandbox, and starts each command there."""


class Promise(StrEnum):
    """Something that bubblewrap does, and another backend may not. `docs/sandbox.md` explains each."""

    DISK_LIMIT = "disk-limit"
    PROTECTED_RUNNER = "protected-runner"
    ANONYMOUS_USER = "anonymous-user"
    READ_ONLY_SYSTEM = "read-only-system"
    HIDDEN_SYSTEM = "hidden-system"
    PRIVATE_TMP = "private-tmp"
    PRIVATE_LOOPBACK = "private-loopback"
    NETWORK_WATCH = "network-watch"
    PROCESS_LIMITS = "process-limits"
    NO_SURVIVORS = "no-survivors"


@dataclass(frozen=True)
class SandboxPaths:
    """Where things are, as the commands in a sandbox see them."""

    root: str
    """The writable tree."""
    shared: str
    """A folder that the host fills, and commands only read."""
    scratch: Sequence[str] = ()
    """Further writable folders, which each reset empties."""
    in_memory: Sequence[str] = ()
    """The writable folders that are file systems of their own, whose use the runner watches."""


@dataclass(frozen=True)
class Access:
    """What the commands in a sandbox may see and use."""

    shared: Path
    toolchains: Toolchains
    private_folders: tuple[str, ...]
    limits: Limits
    network: bool
    mounts: Sequence[Mount]


class Backend(Protocol):
    """One way to start the runner. Limits, timing and clean-up are the runner's work, and the same for all."""

    name: str
    """What a row records as its `sandbox` condition."""

    @property
    def lacks(self) -> Sequence[Promise]:
        """What an isolating backend does not keep of bubblewrap's promises. A row records it as `sandboxLacks`."""

    def problem(self) -> str | None:
        """Return why this backend cannot be used here and what to do about it, or None if it can."""

    def paths(self, folder: Path) -> SandboxPaths:
        """Return the paths that commands see, given a throwaway folder on the host that holds `shared`."""

    def command_line(self, python: Sequence[str], access: Access) -> list[str]:
        """Return the command that starts the runner. `python` lacks two words: the runner's folder and its mode."""


class NoIsolation:
    """Runs commands as the user, in a throwaway folder, with the user's files and network in reach."""

    name = "none"
    lacks = ()  # It promises nothing, and its name says so.

    def problem(self) -> None:
        """Return None, since this works everywhere."""

    def paths(self, folder: Path) -> SandboxPaths:
        """Return the host's own paths."""
        return SandboxPaths(str(folder / "root"), str(folder / "shared"))

    def command_line(self, python: Sequence[str], access: Access) -> list[str]:
        """Return the runner's own command, with nothing around it."""
        return [*python, str(RUNNER.parent), "plain"]
