"""What is asked of an agent, and what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from context_report.campaigns.spec import Json
from context_report.clients.home_layout import CHECKOUT
from context_report.sandbox import Limits, Mount, Sandbox

FOLDER, SCRATCH = "/run/context-report/folder", "/run/context-report/scratch"
"""In the sandbox: a command's pinned folder, and an empty one that we can read afterwards."""
UNRUNNABLE = (126, 127)
"""How a shell exits when it cannot start a program."""

_LIMITS = Limits(memory_bytes=6 << 30, processes=512, output_bytes=64 << 20)


@dataclass(frozen=True)
class Job:
    """`ready` must be called with the agent's sandbox, when all is in place and before the agent starts."""

    prompt: str
    planning: bool
    """The answer is to be a plan, and the checkout is thrown away."""
    checkout: Path
    artifact: Path | None
    files: Sequence[str]
    seed: int
    ready: Callable[[Sandbox], None]


@dataclass(frozen=True)
class Work:
    text: str
    claimed: bool
    """The agent's own word that it is done."""
    calls: Sequence[Json]
    obstacle: str = ""
    """What kept it from working, through no fault of its own."""
    hopeless: bool = False
    """Every further attempt would meet that too."""


class Agent(Protocol):
    def work(self, job: Job) -> Work: ...


def sandbox_on(checkout: Path, *mounts: Mount, network: bool = False, programs: Sequence[str] = ()) -> Sandbox:
    shown = [Mount(str(checkout), CHECKOUT, writable=True), *mounts]
    box = Sandbox(isolated=True, network=network, limits=_LIMITS, programs=programs, mounts=shown)
    for name in ("home", "tmp"):
        (box.seed / name).mkdir()
    return box


def command_in(settings: Json, folders: dict[str, Path]) -> tuple[tuple[str, ...], list[Mount]]:
    """A pinned command's words, and the mount of the folder that `{folder}` in them stands for."""
    mounts = [Mount(str(folders[settings["folder"]]), FOLDER)] if "folder" in settings else []
    return tuple(word.replace("{folder}", FOLDER) for word in settings["command"]), mounts
