"""An artifact and its components, as one client would load them. Paths are relative to the subject's folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from context_report.artifacts.source import Source, Status
from context_report.profiles.hook_inputs import HookInput
from context_report.profiles.permissions import Effect, Rule
from context_report.profiles.profile import Event, Scope
from context_report.statement.findings import Finding, Gap, Place

# Where things will be installed is not known yet, so commands are read against these placeholders.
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
    """A skill, command, workflow, subagent or instruction file, with the text that the model gets of it.

    `listed_as` is the client's name for it. The model gets `always` with every request, and `on_demand` only when the
    component is used.
    """

    kind: str
    name: str
    place: Place
    status: TextStatus
    listed_as: str = ""
    always: str = ""
    on_demand: str = ""
    globs: tuple[str, ...] = ()
    """The files that a conditional rule is limited to."""

    @property
    def is_sent_whole(self) -> bool:
        """Whether the client sends its text as it is, and does not list it for the model to ask for."""
        return self.kind in ("instructions", "import", "output-style", "default-agent")

    @property
    def listing_size(self) -> int:
        """How many characters it takes of the client's budget for skills and commands."""
        return len(self.always) + 1 if self.always and self.kind in ("skill", "command", "workflow") else 0

    def unloaded(self, status: TextStatus) -> "TextComponent":
        """Return a copy that has this status and gives the model no text."""
        return replace(self, status=status, always="", on_demand="")

    @property
    def loads(self) -> bool:
        """Whether the client loads it, whole or in part."""
        return self.status in ("listed", "name-only", "unlisted", "loaded", "conditional", "cut")


@dataclass(frozen=True)
class Script:
    """A file that a command starts.

    `written` is the word in the command, and `installed` is where that leads under `PLUGIN` or `PROJECT`. `path` is
    relative to the subject's folder, or None if the file is not the artifact's to ship.
    """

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
    words: tuple[str, ...] = ()
    """The program and its arguments."""
    cwd: str = PROJECT

    @property
    def shipped_script(self) -> Script | None:
        """Its script if that is one of the artifact's files, and otherwise None."""
        return self.script if self.script and self.script.status == "file" else None


@dataclass(frozen=True)
class Hook:
    """One handler that is registered for one event. Its `id` is the event's name and its number under that event."""

    id: str
    event: Event
    place: Place
    scope: Scope
    matcher: str | None = None
    condition: str | None = None
    type: str = "command"
    command: str = ""
    args: Sequence[str] | None = None
    """If there are arguments, the client starts the command without a shell."""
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
        """Whether it can stop an action, which takes an event that allows that and a client that waits for it."""
        return self.event.guard and self.waited

    @property
    def command_line(self) -> tuple[str, ...]:
        """The command with its arguments, if it has any."""
        return (self.command, *(self.args or ()))

    def fires_on(self, hook_input: HookInput) -> bool:
        """Return whether the client would start this hook for an input."""
        return hook_input.event.name == self.event.name and hook_input.reaches(self.matcher, self.condition)


@dataclass(frozen=True)
class Server:
    """A registered MCP server: a remote one with a `url`, or a local one that `argv` starts.

    `listed_as` is the client's name for it, and `unset` has the variables in its entry that nothing expands.
    """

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
    always_load: bool = False
    """Whether its entry asks for its tools' whole definitions in every conversation."""
    transport: str | None = None
    """The `type` that a remote server's entry names."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LanguageServer:
    """A language server that a plugin registers."""

    name: str
    place: Place
    command: str


@dataclass(frozen=True)
class DroppedPart:
    """A hook, server or language server that is declared in the file at `path`, and does not load or never fires."""

    kind: str
    name: str
    path: str


@dataclass(frozen=True)
class PermissionRule:
    """A rule that allows a tool call, denies it or asks the user. `text` is the rule as it was written."""

    effect: Effect
    text: str
    rule: Rule
    place: Place
    during: str = ""
    """The command or skill that grants it, while in use. A rule of the project's settings always holds."""


@dataclass(frozen=True)
class Artifact:
    """What one target would make of a subject. Hooks and servers that it would not load are only in `dropped`."""

    kind: str
    name: str
    source: Source
    mount: str
    """Where the subject's folder is installed, under `PLUGIN` or `PROJECT`."""
    plugin_root: str
    env: Mapping[str, str]
    """What the user adds to the environment of its hooks and servers."""
    prose: Sequence[TextComponent]
    """Its skills, commands, workflows, subagents and instruction files, loaded or not."""
    hooks: Sequence[Hook]
    servers: Sequence[Server]
    language_servers: Sequence[LanguageServer]
    shipped: Sequence[str]
    """The files and folders that go into the sandbox."""
    checked: Sequence[str]
    """The files that were checked against the client's rules."""
    conformance: Sequence[Finding]
    reachability: Sequence[Finding]
    gaps: Sequence[Gap]
    lost: Sequence[str]
    """The kinds of part (hook, server) of which some were declared and would not load."""
    permission_rules: Sequence[PermissionRule] = ()
    """Those that can match a call."""
    dropped: Sequence[DroppedPart] = ()
    unread_code: Sequence[Gap] = ()
    """Those of the `gaps` that are code which the client runs, and so may guard or delay any action."""

    @property
    def in_plugin(self) -> bool:
        """Whether it is installed as a plugin, and not in the user's project."""
        return self.mount.startswith(PLUGIN)
