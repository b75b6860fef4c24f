"""Defines what is asked of an agent and what it returns, and the sandbox in which it works."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from context_report.campaigns.agents.transcript import Transcript
from context_report.campaigns.environment import Environment
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import ModelCall
from context_report.clients.home_layout import CHECKOUT
from context_report.llm.protocol import Outage
from context_report.sandbox import Limits, Mount, Sandbox

FOLDER, SCRATCH = "/run/context-report/folder", "/run/context-report/scratch"
"""In the sandbox: a command's pinned folder, and an empty one that we can read afterwards."""
UNRUNNABLE = (126, 127)
"""How a shell exits when it cannot start a program."""

_LIMITS = Limits(memory_bytes=6 << 30, processes=512, output_bytes=64 << 20)


@dataclass(frozen=True)
class AgentRequest:
    """One prompt for an agent, with the checkout to work in and the arm's artifact.

    The agent must call `ready` with its sandbox, when all is in place and before it starts.
    """

    prompt: str
    planning: bool
    """Whether the answer is to be a plan, and the checkout is thrown away."""
    checkout: Path
    artifact: Path | None
    files: Sequence[str]
    seed: int
    ready: Callable[[Sandbox], None]
    environment: Environment = field(default_factory=Environment)


@dataclass(frozen=True)
class AgentResult:
    """What an agent answered, and the model calls that it made."""

    text: str
    claimed: bool
    """Whether the agent said that it was done."""
    calls: Sequence[ModelCall]
    blocked_by: str = ""
    """What kept it from working, through no fault of its own."""
    permanent: bool = False
    """Whether every further attempt would be blocked in the same way."""
    outage: Outage | None = None
    """The provider's outage, if that is what blocked it."""
    transcript: Transcript | None = None
    """It is None if the agent's calls to its model could not be seen."""


class Agent(Protocol):
    """The interface of each kind of adapter."""

    def work(self, request: AgentRequest) -> AgentResult:
        """Plan or do the task, and return when the agent has stopped."""


def sandbox_on(checkout: Path, *mounts: Mount, network: bool = False, programs: Sequence[str] = ()) -> Sandbox:
    """Create an isolated sandbox in which the checkout is writable."""
    shown = [Mount(str(checkout), CHECKOUT, writable=True), *mounts]
    box = Sandbox(isolated=True, network=network, limits=_LIMITS, programs=programs, mounts=shown)
    for name in ("home", "tmp"):
        (box.seed / name).mkdir()
    return box


def command_in(settings: Json, folders: dict[str, Path]) -> tuple[tuple[str, ...], list[Mount]]:
    """Return a pinned command's words, and the mount of the folder that `{folder}` in them stands for."""
    mounts = [Mount(str(folders[settings["folder"]]), FOLDER)] if "folder" in settings else []
    return tuple(word.replace("{folder}", FOLDER) for word in settings["command"]), mounts
