"""What kept a command from doing its work, and whose fault that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from context_report.artifacts.components import Launch
from context_report.statement.findings import Finding, Place, Severity

WAS_STOPPED = "it had to be stopped before, so it was not run again."
NEEDS_NETWORK = "it needs the network or a service outside the sandbox; pass --network."


@dataclass(frozen=True)
class RunProblem:
    """`broken` and `stuck` are the artifact's doing, `missing` is a program that this machine lacks, and
    `limit` is ours alone, so it has no finding. A stuck command is never run again."""

    kind: Literal["broken", "stuck", "missing", "limit"]
    reason: str
    finding: Finding | None = None


@dataclass(frozen=True)
class TriedCommand:
    """A hook or a server whose run is being explained."""

    label: str
    place: Place
    launches: Sequence[Launch]
    unset: Sequence[str]
    in_plugin: bool
    root_variable: str

    def broken(self, id: str, cause: str, fix: str, place: Place | None = None) -> RunProblem:
        return self._trouble("broken", id, "error", cause, fix, place)

    def missing(self, id: str, cause: str, fix: str) -> RunProblem:
        return self._trouble("missing", id, "warning", cause, fix, None)

    def stuck(self, id: str, severity: Severity, cause: str, fix: str) -> RunProblem:
        return self._trouble("stuck", id, severity, cause, fix, None)

    def _trouble(
        self,
        kind: Literal["broken", "stuck", "missing"],
        id: str,
        severity: Severity,
        cause: str,
        fix: str,
        place: Place | None,
    ) -> RunProblem:
        return RunProblem(kind, cause, Finding(id, severity, place or self.place, f"{self.label}: {cause}", fix))
