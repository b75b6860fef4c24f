"""The description of one run of a client (`Scenario`), and the record of what it did (`ClientRun`)."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from context_report._util.errors import ContextReportError
from context_report.llm.gateway.wire_formats import Call, Request
from context_report.sandbox import Mount

PROMPT = "Summarise a.txt"
HOME = "/\ue001home"
"""A placeholder for the throwaway home."""


class ControlError(ContextReportError):
    """An experiment's control failed, so it says nothing about the artifact."""


@dataclass(frozen=True)
class Package:
    """Something to install: a plugin, or files for the project.

    `fill` writes it into a folder, the plugin's or the project's. Its second argument is a function that replaces the
    placeholder `PROJECT` in a text.
    """

    name: str
    plugin: bool
    fill: Callable[[Path, Callable[[str], str]], None]
    commands: Sequence[str] = ()
    """The commands of its hooks, so that they are known when the client starts them."""
    entry: Mapping[str, Any] = field(default_factory=dict)
    """Its entry in a marketplace, if it cannot be installed without one."""
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = "."
    """Where in the project the client is to be started."""


@dataclass(frozen=True)
class HookChange:
    """A change to one hook's command: another `script` in its place, or programs swapped, hidden or put first."""

    script: str = ""
    swaps: Mapping[str, str] = field(default_factory=dict)
    hidden: Sequence[str] = ()
    path_first: str = ""


@dataclass(frozen=True)
class Step:
    """One turn of a scenario: the model's tool calls, and the state of files and hooks while they run.

    Paths may start with `PROJECT` or `PLUGIN`.
    """

    calls: Sequence[Call] = ()
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """Files to write before the step. None removes a file."""
    damage: Mapping[str, bytes | None] = field(default_factory=dict)
    """Files to replace with executable scripts, or to remove, until the step ends."""
    changes: Mapping[str, HookChange] = field(default_factory=dict)
    muted: Sequence[str] = ()
    """Hooks that are recorded, and then exit 0 without being run."""
    only: str = ""
    """If an event is named, hooks are muted on every other. One command can serve several."""
    defused: str = ""
    """A shell command that is never run: it ends at once if the client goes so far as to start it."""
    effect: str = ""
    """A file that the calls create, which shows that they ran."""
    rehearsal: bool = False
    """If so, the run ends here unless the client started the `defused` command, and its `effect` did not come about."""


@dataclass(frozen=True)
class Scenario:
    """What to install and do in one run of the client. The first step is for the prompt, and has no calls."""

    packages: Sequence[Package] = ()
    steps: Sequence[Step] = (Step(),)
    prompt: str = PROMPT
    events: Sequence[str] = ()
    """Events on which a silent hook of ours is to fire, as proof that they happened."""
    asks: bool = False
    """Whether the client is to ask the user's permission for each call. The answer is always yes."""
    granted: bool = True
    """False leaves the client its ordinary permissions, with no user to say yes: what needs approval does not run."""
    servers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """MCP servers of ours to give the user, each with the names of its tools."""
    spaced: bool = True
    cap: float = 10.0
    """The seconds after which we end a hook."""
    model: str = ""
    """The name that the client is told, if not the driver's own."""
    checkout: Path | None = None
    """A folder of the host to be the project, and to keep what is done there. By default there is a throwaway one."""
    mounts: Sequence[Mount] = ()
    """Further folders of the host to show."""
    path_first: str | None = None
    """A folder to put first on the client's PATH."""


@dataclass(frozen=True)
class HookRun:
    """One start of a hook by the client.

    `exit` is None if it never ended, or the client killed it. `capped` says that we ended it at the scenario's cap.
    """

    command: str
    phase: int
    stdin: str
    shell: str
    cwd: str
    env: Mapping[str, str]
    muted: bool
    exit: int | None = None
    capped: bool = False

    @cached_property
    def payload(self) -> Mapping[str, Any]:
        """The hook's input as a JSON object, or an empty one if it was anything else."""
        try:
            payload = json.loads(self.stdin)
        except (ValueError, RecursionError):
            return {}
        return payload if isinstance(payload, dict) else {}


@dataclass(frozen=True)
class StepRecord:
    """What was observed during one step."""

    texts: Sequence[str]
    """The texts that reached a model for the first time."""
    answered: bool
    """Whether the client came back to the model. For the first step, whether it sent the prompt."""
    ran: bool
    """Whether the calls were carried out, successfully or not."""
    events: Mapping[str, Sequence[HookRun]]
    """The runs of our own hooks, by event."""
    asked: bool
    """Whether the client asked for the user's permission."""
    hook_runs: Sequence[HookRun]
    """The runs of the installed hooks."""


@dataclass(frozen=True)
class ClientRun:
    """What was observed in one run of the client.

    `opening` is its first request to the model. `phases` has a record for each step that was reached, and then one for
    the end of the conversation.
    """

    opening: Request | None
    phases: Sequence[StepRecord]
    exit_code: int | None
    stdout: str
    stderr: str

    @property
    def hook_runs(self) -> list[HookRun]:
        """The runs of the installed hooks in all phases, without our own."""
        return [hook_run for phase in self.phases for hook_run in phase.hook_runs]

    def completed(self, number: int) -> StepRecord | None:
        """Return the record of a phase if the client came back to the model after it, or else None."""
        return self.phases[number] if number < len(self.phases) and self.phases[number].answered else None
