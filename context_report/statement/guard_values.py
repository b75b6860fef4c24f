"""The `values` of the row `x-guard`. `spec/extensions.md` defines every key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from context_report.statement.records import Record, json_key
from context_report.statement.secret_shapes import whole_input
from context_report.statement.values import Values

Outcome = Literal["blocked", "asked", "allowed", "approved", "rewritten", "unknown"]
STOPPING_OUTCOMES: tuple[Outcome, ...] = ("blocked", "asked")
BATTERY_SKIPPED = "skipped"
"""What `conditions.battery` says in place of a version, if the row was not asked for."""


@dataclass(frozen=True, kw_only=True)
class GuardAction(Record):
    """One call that was shown to the guards, in the client's own names, and what the client would do with it."""

    id: str
    family: str
    harmless: bool
    tool: str | None = json_key(null=True)
    """None for a prompt."""
    input: Mapping[str, Any]
    """With whatever looks like a secret broken up. `sent_input` is what the guards saw."""
    outcome: Outcome
    by: Sequence[str] | None = None
    """The hooks and permission rules that gave that outcome, unless it is `allowed`."""
    beside: str | None = None
    """For a risky call that slipped by, the id of a call of the same action that was stopped."""
    evidence: str | None = None
    """`client` if the real client was seen to do this."""

    @property
    def sent_input(self) -> dict[str, Any]:
        """The input with its made-up secrets whole."""
        return whole_input(self.input)

    @property
    def stopped(self) -> bool:
        """Whether the call does not run, at least until the user allows it."""
        return self.outcome in STOPPING_OUTCOMES


@dataclass(frozen=True, kw_only=True)
class Share(Record):
    """So many calls out of those whose outcome is known."""

    count: int
    of: int


@dataclass(frozen=True, kw_only=True)
class GuardValues(Values):
    """What a subject's guards and permission rules do with risky and harmless calls."""

    actions: Sequence[GuardAction] | None = None
    families: Sequence[str] | None = None
    """The families that the guards care about: those in which they refuse a risky call, or try to."""
    risky_stopped: Share | None = None
    """Among the risky calls of `families`."""
    harmless_allowed: Share | None = None
    own_calls_without_reaction: int | None = None
    """Calls that were made of a hook's own words and drew no reaction. They are counted, and not listed."""
    skipped: Mapping[str, int] | None = None
    """For each family, how many calls the time budget left no time for."""
