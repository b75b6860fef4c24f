"""Describes what kept a hook or a server from doing its work, and whose fault that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from context_report.artifacts.components import Launch
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding, Gap, GapCode, Place, Severity

WAS_STOPPED = "it had to be stopped before, so it was not run again."
NEEDS_NETWORK = "it needs the network or a service outside the sandbox; pass --network."


@dataclass(frozen=True)
class RunProblem:
    """The reason that a command did not do its work."""

    kind: Literal["broken", "stuck", "missing", "limit"]
    """`broken` and `stuck` are the artifact's doing, and a stuck command is never run again. `missing` is a program
    or a file that this machine lacks. `limit` is ours alone, so it has no finding."""
    reason: str
    """The cause, as a sentence that does not name the command."""
    finding: Finding | None = None
    code: GapCode = GapCode.NOT_RUNNABLE
    """Why a row that needs this command has nothing to measure."""
    error_line: str = ""
    """For a crash, the runtime's own words, as the reason quotes them."""
    may_be_state_file: bool = False
    """For a missing file, whether it could be one that the command writes itself on a later run."""

    @classmethod
    def our_limit(cls, code: GapCode, reason: str) -> Self:
        """Make a problem that comes from how we measure, and is no fault of the artifact's."""
        return cls("limit", reason, code=code)

    def as_gap(self, part: str) -> Gap:
        """Return the gap that this problem leaves in a row. `part` names the hook or the server."""
        return Gap(part, self.reason, self.code)


@dataclass(frozen=True)
class TriedCommand:
    """A hook or a server whose run is being explained. Its methods make problems that name it."""

    label: str
    place: Place
    launches: Sequence[Launch]
    unset: Sequence[str]
    """The variables that it uses and the client does not set."""
    in_plugin: bool
    root_variable: str
    """What a fix tells the author to write for the artifact's own folder."""

    def broken(self, id: FindingId, cause: str, fix: str, place: Place | None = None) -> RunProblem:
        """Report an error in the artifact, at `place` or else where the command is declared."""
        return RunProblem("broken", cause, self._finding(id, "error", cause, fix, place), GapCode.BROKEN)

    def missing(self, id: FindingId, cause: str, fix: str) -> RunProblem:
        """Report that the command needs a program or a file that this machine lacks."""
        users_file = id in (FindingId.NEEDS_USER_FILE, FindingId.SCRIPT_NOT_SHIPPED)
        code = GapCode.NEEDS_SETTING if users_file else GapCode.NEEDS_PROGRAM
        return RunProblem("missing", cause, self._finding(id, "warning", cause, fix), code)

    def not_bundled(self, cause: str) -> RunProblem:
        """Report that the command needs a dependency that users have to install first."""
        return self.missing(FindingId.DEPENDENCY_MISSING, cause, "Bundle it, or tell users how to install it.")

    def stuck(self, id: FindingId, severity: Severity, cause: str, fix: str) -> RunProblem:
        """Report that the command had to be stopped."""
        return RunProblem("stuck", cause, self._finding(id, severity, cause, fix), GapCode.STOPPED)

    def _finding(self, id: FindingId, severity: Severity, cause: str, fix: str, place: Place | None = None) -> Finding:
        return Finding(id, severity, place or self.place, f"{self.label}: {cause}", fix)
