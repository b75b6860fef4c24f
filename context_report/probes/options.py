"""The options of a measurement: everything about it other than its subject and its target."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from context_report._util.errors import InputError
from context_report._util.tokens import DEFAULT_TOKENIZER, load_counter
from context_report._util.windows import NEEDS_WSL, on_windows
from context_report.artifacts.ignored_files import NOTHING_IGNORED, IgnoredFiles
from context_report.probes.defaults import DEFAULT_PRODUCER, DEFAULT_SAMPLES, DEFAULT_TIMEOUT_CAP, SANDBOX_MODES
from context_report.profiles.profile import Profile

if TYPE_CHECKING:
    from context_report.clients.client import Client
    from context_report.clients.scenario import ControlError


def isolation_problem() -> str | None:
    """Return why this machine has no working sandbox, or None if it has one."""
    from context_report import sandbox  # A subject with nothing to run never needs it.

    return sandbox.isolation_problem()


def _require_bubblewrap(flag: str) -> None:
    from context_report import sandbox

    problem = sandbox.bubblewrap_problem()
    if problem:
        raise InputError(f"{flag} is asked for, and {problem}")


@dataclass(frozen=True)
class Options:
    """The flags of `produce` and `catalog` that say how to measure. A bad value raises `InputError`."""

    n: int = DEFAULT_SAMPLES
    sandbox: str = "auto"
    network: bool = False
    timeout_cap: float = DEFAULT_TIMEOUT_CAP
    tokenizer: str = DEFAULT_TOKENIZER
    producer_id: str = DEFAULT_PRODUCER
    client_version: str | None = None
    hook_command: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    cases: Path | None = None
    with_paths: Sequence[Path] = ()
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    """By target, profiles that take the place of the shipped ones."""
    clients: Mapping[str, "Client | ControlError"] = field(default_factory=dict)
    """By target, the real clients to see the artifact in, or what is wrong with them."""
    clients_at_once: int = 3
    """How many runs of a client one subject may have going."""
    battery: bool = True
    """Whether guards are shown the calls of the row `x-guard`."""
    prefetch: bool = False
    """Whether the packages that hooks and servers name are downloaded before they run."""
    static: bool = False
    """Whether the subject is only read, and none of its code is run."""
    ignored: IgnoredFiles = NOTHING_IGNORED
    """What `--files` leaves out of the subject and its surroundings."""

    def __post_init__(self) -> None:
        if not isinstance(self.n, int) or self.n < 1:
            raise InputError(f"--n must be a whole number of at least 1, not {self.n!r}")
        if not (math.isfinite(self.timeout_cap) and 0 < self.timeout_cap <= 86_400):
            raise InputError(f"--timeout-cap must be more than 0 seconds and at most a day, not {self.timeout_cap!r}")
        if self.sandbox not in SANDBOX_MODES:
            raise InputError(f"--sandbox must be one of {', '.join(SANDBOX_MODES)}, not {self.sandbox!r}")
        if not self.producer_id:
            raise InputError("--producer-id must not be empty")
        for name in self.env:
            if not name or "=" in name or "\0" in name:
                raise InputError(f"--env {name!r} is not a variable's name")
        if self.prefetch and not self.isolated:
            why = "--sandbox is off." if self.sandbox == "off" else isolation_problem()
            raise InputError(f"--prefetch runs packages only in a sandbox, and {why}")
        if (self.prefetch or self.network) and self.isolated:
            _require_bubblewrap("--prefetch" if self.prefetch else "--network")
        load_counter(self.tokenizer)

    @property
    def isolated(self) -> bool:
        """Whether the subject's code runs in a sandbox."""
        return self.sandbox != "off" and isolation_problem() is None

    @property
    def refusal(self) -> str | None:
        """Why the subject's code may not run here, or None if it may."""
        if self.static:
            return "it was not run, because of --static."
        if on_windows():
            return f"it was not run, because {NEEDS_WSL}"
        if self.sandbox == "require" and not self.isolated:
            return f"it was not run, because a sandbox is required and {isolation_problem()} Or pass --sandbox auto."
        return None
