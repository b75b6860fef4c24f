"""An artifact and its components. Paths are relative to the subject's folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from context_report.artifacts.source import Source, Status
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.profile import Event, Scope
from context_report.statement.findings import Finding, Gap, Place

# Where things will be installed is not known yet, so commands are read against these stand-ins.
PLUGIN = "/\ue001plugin"
PROJECT = "/\ue001project"

TextStatus = Literal[
    "listed",
    "name-only",
    "unlisted",
    "loaded",
    "conditional",
    "cut",
    "dropped",
    "shadowed",
    "unread",
    "other-client",
]


@dataclass(frozen=True)
class TextComponent:
    """A skill, command, workflow, subagent or instruction file, and the text that the model gets of it."""

    kind: str
    name: str
    place: Place
    status: TextStatus
    listed_as: str = ""
    always: str = ""
    on_demand: str = ""

    @property
    def listing_size(self) -> int:
        """The characters that it takes of the client's budget for skills and commands."""
        return len(self.always) + 1 if self.always and self.kind in ("skill", "command", "workflow") else 0

    @property
    def loads(self) -> bool:
        return self.status in ("listed", "name-only", "unlisted", "loaded", "conditional", "cut")


@dataclass(frozen=True)
class Script:
    """A file that a command starts. `path` is None if it is not the artifact's to ship."""

    written: str
    installed: str
    path: str | None
    status: Status
    relative: bool = False
    executable: bool = False
    first_line: bytes = b""
    crlf: bool = False
    namesake: str | None = None
    """A shipped file of the same name, when the script is not where the command looks."""


@dataclass(frozen=True)
class Launch:
    """One program that a command starts: a script directly, or an interpreter on a script."""

    program: str
    script: Script | None
    direct: bool
    optional: bool
    """The command checks for it first, or runs it only on some branch."""
    within: Place | None = None
    """The line that starts it, if that is in a script and not in the command line."""
    downloads: bool = False
    own_timeout: float | None = None

    @property
    def shipped_script(self) -> Script | None:
        """Its script, if that is a file of the artifact's."""
        return self.script if self.script and self.script.status == "file" else None


@dataclass(frozen=True)
class Hook:
    id: str
    event: Event
    place: Place
    scope: Scope
    matcher: str | None = None
    condition: str | None = None
    type: str = "command"
    command: str = ""
    args: Sequence[str] | None = None
    """With arguments there is no shell."""
    timeout: float | None = None
    """In seconds, as the client reads what was declared."""
    waited: bool = True
    fail_closed: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    given: bool = False
    """It came as a bare command, with no registration to say where it fires."""
    launches: Sequence[Launch] = ()
    unset: Sequence[str] = ()
    """Variables that the command line reads and nothing sets."""
    unset_in_scripts: Sequence[str] = ()
    splits_path: bool = False
    """It starts a script by an unquoted path, which shows in no run if its errors are hidden."""

    @property
    def is_guard(self) -> bool:
        return self.event.guard and self.waited

    @property
    def command_line(self) -> tuple[str, ...]:
        return (self.command, *(self.args or ()))

    def fires_on(self, hook_input: HookInput) -> bool:
        return hook_input.event.name == self.event.name and hook_input.reaches(self.matcher, self.condition)


@dataclass(frozen=True)
class Server:
    name: str
    listed_as: str
    place: Place
    scope: Scope
    url: str | None = None
    argv: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = PROJECT
    launches: Sequence[Launch] = ()
    unset: Sequence[str] = ()


@dataclass(frozen=True)
class LanguageServer:
    name: str
    place: Place
    command: str


@dataclass(frozen=True)
class Artifact:
    """What one target would make of a subject. Hooks and servers that it would not load are left out."""

    kind: str
    name: str
    source: Source
    mount: str
    """Where the subject's folder is installed, under `PLUGIN` or `PROJECT`."""
    plugin_root: str
    env: Mapping[str, str]
    """What the user adds to the environment of its hooks and servers."""
    prose: Sequence[TextComponent]
    hooks: Sequence[Hook]
    servers: Sequence[Server]
    language_servers: Sequence[LanguageServer]
    shipped: Sequence[str]
    """The files and folders that go into the sandbox."""
    checked: Sequence[str]
    conformance: Sequence[Finding]
    reachability: Sequence[Finding]
    gaps: Sequence[Gap]
    lost: Sequence[str]
    """The kinds of part (hook, server) of which some were declared and would not load."""

    @property
    def in_plugin(self) -> bool:
        """Whether it is installed as a plugin, and not in the user's project."""
        return self.mount.startswith(PLUGIN)
