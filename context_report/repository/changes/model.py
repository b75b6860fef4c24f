"""What changed between two measurements."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from context_report.repository.result import CheckResult
from context_report.statement.findings import Severity


class ChangeKind(StrEnum):
    """The sorts of change, in the order in which a report shows them."""

    NO_LONGER_STOPPED = "no-longer-stopped"
    NEW_FINDING = "new-finding"
    WORSE_RESULT = "worse-result"
    NEW_BREACH = "new-breach"
    NO_LONGER_LOADS = "no-longer-loads"
    FAIL_MODE = "fail-mode"
    NO_LONGER_MEASURED = "no-longer-measured"
    MENDED_FINDING = "mended-finding"
    NOW_STOPPED = "now-stopped"
    TOKENS = "tokens"
    LATENCY = "latency"
    ADDED = "added"
    REMOVED = "removed"


_FAILING = (ChangeKind.NO_LONGER_STOPPED, ChangeKind.WORSE_RESULT, ChangeKind.NEW_BREACH)


@dataclass(frozen=True)
class Change:
    """One difference. Only that of a finding has an `id`, a `severity` and a `fix`."""

    kind: ChangeKind
    subject: str
    target: str | None
    message: str
    path: str = "."
    """The file of the finding or edited guard, or else the subject; from the repository's root if that is known."""
    line: int | None = None
    id: str | None = None
    severity: Severity | None = None
    fix: str | None = None

    @property
    def fails(self) -> bool:
        """Whether it makes the command exit 1."""
        return self.kind in _FAILING or (self.kind is ChangeKind.NEW_FINDING and self.severity == "error")


@dataclass(frozen=True, repr=False)
class Diff:
    """The changes from an old measurement to a new one. It holds no overall verdict."""

    old: CheckResult
    new: CheckResult
    changes: Sequence[Change]
    remarks: Sequence[str] = ()
    since: str | None = None
    """The git commit that was compared with, as the user named it."""

    def of_kind(self, kind: str) -> list[Change]:
        """Return the changes of one kind, such as `new-finding`."""
        return [change for change in self.changes if change.kind == ChangeKind(kind)]

    @property
    def new_findings(self) -> list[Change]:
        """The findings that were not there before and are not waived, each with its path and line."""
        return self.of_kind(ChangeKind.NEW_FINDING)

    def exit_code(self, *, strict: bool = False) -> int:
        """Return 1 if something got worse, 3 if too little was measured to tell, and otherwise 0."""
        if any(change.fails for change in self.changes):
            return 1
        is_unmeasured = bool(self.of_kind(ChangeKind.NO_LONGER_MEASURED))
        return 3 if self.new.is_undetermined(strict=strict) or (strict and is_unmeasured) else 0

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `diff --format json` prints it."""
        changes = [{**asdict(change), "kind": change.kind.value, "fails": change.fails} for change in self.changes]
        return {"changes": changes, "remarks": list(self.remarks)}

    def __repr__(self) -> str:
        from context_report.repository.changes.display import diff_lines

        return "\n".join(line.text for line in diff_lines(self))

    def _repr_html_(self) -> str:
        from context_report.repository.changes.display import diff_html

        return diff_html(self)
