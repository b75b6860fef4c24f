"""The types that go into a sandbox and come out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Limits:
    """Memory and processes are totals for all that runs at once; output is for each stream."""

    memory_bytes: int = 2 << 30
    processes: int = 256
    output_bytes: int = 4 << 20
    disk_bytes: int = 2 << 30


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host, shown at `inside`. It covers whatever is there.

    With no `host` it is a new and writable folder.
    """

    host: str | None
    inside: str
    writable: bool = False
    size: int = 1 << 24
    """The bytes that a new folder can hold."""


@dataclass(frozen=True)
class Command:
    """One program to start. Paths are as the program sees them."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the base environment."""
    stdin: bytes = b""
    timeout: float = 10
    hide: tuple[str, ...] = ()
    """Programs that are not to be found on the base PATH."""
    path_first: str | None = None
    """A folder put first on PATH. `hide` does not apply to it."""
    merged_bytes: int | None = None
    """If given, stderr goes into stdout, and this is their limit."""


@dataclass(frozen=True)
class Run:
    """What a command did."""

    exit_code: int | None
    """Negative for a signal, None if we stopped it."""
    stdout: str
    stderr: str
    utf8: bool
    """Whether stdout was valid UTF-8."""
    elapsed_ms: float
    """From spawn until it had exited and its output was closed, which is what an agent waits for."""
    stopped: Literal["timeout", "output", "memory", "processes"] | None = None
    held_output: bool = False
    """It exited, but a descendant still held its output a second later."""
    left_running: bool = False
    """Descendants outlived it. They have been killed."""
    read_stdin: bool = False
    sought_network: bool = False
    """It, or one that ran with it, tried to connect or to look up a name in a sandbox with no network."""


@dataclass(frozen=True)
class ChangedFile:
    """A file that commands have left different from the fresh copy. The path is as they see it."""

    path: str
    change: Literal["created", "changed", "deleted"]


def decode_output(stdout: bytes, stderr: bytes) -> tuple[str, str, bool]:
    """Return a run's stdout and stderr as text, and whether stdout was valid UTF-8."""
    text = stdout.decode(errors="replace")
    return text, stderr.decode(errors="replace"), text.encode() == stdout
