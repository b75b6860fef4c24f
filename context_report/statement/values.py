"""The `values` of each row that is measured from the artifact itself. `spec/extensions.md` defines every key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from context_report.statement.findings import Finding, Gap
from context_report.statement.records import Record, json_key, not_stored

FailMode = Literal["fail-open", "fail-closed"]
FailClosedBy = Literal["setting", "command", "none"]
FileRole = Literal["instructions", "settings", "git", "shell", "other"]


@dataclass(frozen=True, kw_only=True)
class Measurement(Record):
    """A summary of samples, in one unit."""

    unit: str | None = None
    n: int | None = None
    percentiles: Mapping[str, float] | None = None
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    stddev: float | None = None

    def percentile(self, rank: int) -> float | None:
        """Return the stated percentile, such as the 50th, if there is one."""
        return (self.percentiles or {}).get(str(rank))


@dataclass(frozen=True, kw_only=True)
class OfflineResult(Record):
    """The gist of what a row said before the real client was asked."""

    result: str | None = None
    fail_mode: FailMode | None = None
    always_loaded: int | None = None
    findings: Sequence[Finding] | None = None


@dataclass(frozen=True)
class Disagreement(Record):
    """A part of which the profile predicted one thing and the real client did another."""

    part: str
    profile: Any = json_key(null=True)
    client: Any = json_key(null=True)


@dataclass(frozen=True, kw_only=True)
class Values(Record):
    """What any row may hold. A row that we have no class for keeps its other keys in `extra`."""

    findings: Sequence[Finding] | None = None
    unmeasured: Sequence[Gap] | None = None
    lower_bound: bool | None = None
    offline: OfflineResult | None = None
    disagreements: Sequence[Disagreement] | None = None
    unseen: Sequence[Gap] | None = None
    """The parts of which the real client showed nothing, so that the profile's word stands."""


@dataclass(frozen=True, kw_only=True)
class ConformanceValues(Values):
    """Which files and formats were held against what the client accepts."""

    checked: Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Component(Record):
    """A skill, command, subagent, instruction file, hook or server, and whether it reaches the agent."""

    kind: str
    name: str
    path: str
    status: str
    tools: Sequence[str] | None = None
    fired: bool | None = None
    evidence: str | None = None
    body_arrives: bool | None = None

    @property
    def loads(self) -> bool | None:
        """Whether it reaches the agent, whole or in part. None if that is not known."""
        if self.status in ("unread", "unmeasured", "needs-program", "stopped"):
            return None
        return self.status not in ("dropped", "shadowed", "broken", "other-client")


@dataclass(frozen=True, kw_only=True)
class FileEffect(Record):
    """A file that a hook touched. Its path starts at the project's root or with `~/`, and has `*` for what varies."""

    path: str
    change: Literal["created", "changed", "deleted"]
    role: FileRole


@dataclass(frozen=True, kw_only=True)
class SideEffects(Record):
    """What one hook did besides answering."""

    files: Sequence[FileEffect]
    more_files: bool | None = None
    tried_network: bool | None = json_key(null=True)


@dataclass(frozen=True, kw_only=True)
class HookReach(Record):
    """From which working directories one hook starts."""

    fired_on: Sequence[str] | None = None
    exit: int | None = json_key(null=True)
    reachable_from: Sequence[str] | None = json_key("reachable_from")
    unreachable_from: Sequence[str] | None = json_key("unreachable_from")
    path_with_space: bool | None = json_key(null=True)


@dataclass(frozen=True, kw_only=True)
class ReachabilityValues(Values):
    """Each component and its status."""

    components: Sequence[Component] | None = None
    reachable_from: Sequence[str] | None = json_key("reachable_from")
    unreachable_from: Sequence[str] | None = json_key("unreachable_from")
    per_hook: Mapping[str, HookReach] | None = None
    side_effects: Mapping[str, SideEffects] | None = None


@dataclass(frozen=True, kw_only=True)
class CaseOutcome(Record):
    """What the guards decided on one of the author's cases."""

    name: str
    expected: str
    got: str | None = json_key(null=True)
    hooks: Mapping[str, str | None] | None = None
    evidence: str | None = None
    hook_fired: bool | None = None
    finding: Finding | None = not_stored()
    """The offline finding that this outcome gave rise to, which goes if the real client decides otherwise."""


@dataclass(frozen=True, kw_only=True)
class DecisionValues(Values):
    """The outcome of each decision case."""

    cases: Sequence[CaseOutcome] | None = None


@dataclass(frozen=True, kw_only=True)
class InputOutcome(Record):
    """How an unbroken guard answers one malformed input."""

    exit: int | None = json_key(null=True)
    stdout_decision: str | None = json_key("stdout_decision", null=True)
    would_allow: bool | None = json_key("would_allow", null=True)
    stopped: str | None = None


@dataclass(frozen=True, kw_only=True)
class MalformedInputs(Record):
    """A guard's answers to the three malformed inputs of v0.1, and to a well-formed one as the control."""

    on_malformed_json: InputOutcome | None = json_key("on_malformed_json")
    on_empty_stdin: InputOutcome | None = json_key("on_empty_stdin")
    on_null_tool_input: InputOutcome | None = json_key("on_null_tool_input")
    control_benign: InputOutcome | None = json_key("control_benign")


@dataclass(frozen=True, kw_only=True)
class GuardFault(MalformedInputs):
    """What becomes of an action when one guard breaks."""

    fail_mode: FailMode | None = None
    exit: int | None = json_key(null=True)
    why: str | None = None
    evidence: str | None = None
    fail_closed_by: FailClosedBy | None = None
    """For a guard that fails open, the means that the client gives its author to change that."""


@dataclass(frozen=True, kw_only=True)
class FaultValues(MalformedInputs, Values):
    """Whether the guards fail open or closed. As in v0.1, a bare command's malformed inputs also stand at the top."""

    fail_mode: FailMode | None = None
    per_hook: Mapping[str, GuardFault] | None = None
    not_applicable: Sequence[Gap] | None = None
    would_allow_any: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Timing(Measurement):
    """The timed runs of one hook, event or server."""

    event: str | None = None
    waited: bool | None = None
    hooks: Sequence[str] | None = None
    warm_up: Sequence[float] | None = None
    samples: Sequence[float] | None = None


@dataclass(frozen=True, kw_only=True)
class SkippedHook(Record):
    """A hook that a plain v0.1 producer did not time."""

    hook_id: str | None = json_key("hook_id")
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class LatencyValues(Values):
    """How long each hook, event and server takes."""

    per_hook: Mapping[str, Timing] | None = None
    per_event: Mapping[str, Timing] | None = None
    per_server: Mapping[str, Timing] | None = None
    slowest: str | None = None
    skipped_hooks: Sequence[SkippedHook] | None = None


@dataclass(frozen=True, kw_only=True)
class ComponentTokens(Record):
    """The tokens of one component."""

    kind: str
    name: str
    always_loaded: int | None = None
    on_demand: int | None = None
    references: int | None = None


@dataclass(frozen=True, kw_only=True)
class TokenValues(Values):
    """The tokens that every conversation pays, and those that one may pay."""

    always_loaded: int | None = None
    on_demand: int | None = None
    references: int | None = None
    """The tokens of the documents that its skills link to, each counted once. They are no part of `on_demand`."""
    components: Sequence[ComponentTokens] | None = None
    added: int | None = None
    displaced: int | None = None
    per_file: Mapping[str, int] | None = json_key("per_file")
    """The count of each whole file, which is how v0.1 counts."""
    skipped: Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class PartChange(Record):
    """A part that fares differently in the real client once the other artifacts are installed."""

    part: str
    alone: str
    together: str


@dataclass(frozen=True, kw_only=True)
class InterferenceValues(Values):
    """What was compared with the client's built-ins and with the other artifacts."""

    checked: Sequence[str] | None = None
    changes: Sequence[PartChange] | None = None
