"""Gathers from a statement's rows what a reader wants in one place: findings, unmeasured parts and cautions.

It takes any valid statement, whoever made it. Its texts are on one line, and are not yet escaped for any markup.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from context_report._util.text import one_line
from context_report.statement.efficacy_verdict import has_verdict, shown_result
from context_report.statement.findings import SEVERITIES, Finding, Gap, Severity
from context_report.statement.guard_summary import GuardSummary, summarise_guards
from context_report.statement.model import Row, Statement
from context_report.statement.summary import summarise_row
from context_report.statement.values import Disagreement

NO_REASON = "No reason is given."
RESULTS_CAVEAT = "Each row stands alone; in cost and fault rows, PASSED only means measured."

_SEVERITY_OF_RESULT: dict[str, Severity] = {"FAILED": "error", "WARNED": "warning"}


@dataclass(frozen=True)
class MergedFinding:
    """A finding, and the rows that have it. Its `path` is as the statement gives it, so that it can be resolved."""

    id: str
    severity: Severity
    path: str
    line: int | None
    message: str
    fix: str
    rows: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """The path and line as text. It is empty if the finding is about the subject as a whole."""
        if self.path == ".":
            return ""
        return one_line(f"{self.path}:{self.line}" if self.line else self.path)


class GapGroup(NamedTuple):
    """The names of the parts that were not measured for one reason, and that reason."""

    parts: str
    reason: str


class Caution(NamedTuple):
    """A sentence on a limit of the whole statement. A terminal highlights one that is a warning."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Overview:
    """A statement as reports show it."""

    statement: Statement

    @property
    def name(self) -> str:
        """The subject's name."""
        return one_line(self.statement.subject.name or "(unnamed)")

    @property
    def kind(self) -> str:
        """The kind of artifact."""
        return one_line(self.statement.kind)

    @property
    def target(self) -> str:
        """The client's name."""
        return one_line(self.statement.target)

    @property
    def rows(self) -> Sequence[Row]:
        """Every row in the statement's order, even if two have one attribute."""
        return self.statement.predicate.attributes

    @cached_property
    def findings(self) -> list[MergedFinding]:
        """Each finding once, the worst first. A FAILED or WARNED row that no finding explains counts as one."""
        rows_by_finding: dict[MergedFinding, dict[str, None]] = {}
        for row in self.rows:
            for finding in _findings_of(row):
                rows_by_finding.setdefault(finding, {})[row.attribute] = None
        listed = [replace(finding, rows=tuple(rows)) for finding, rows in rows_by_finding.items()]
        return sorted(listed, key=lambda finding: SEVERITIES.index(finding.severity))

    @cached_property
    def guards(self) -> GuardSummary | None:
        """What the guards stop and what slips by, or None if no guard was measured."""
        return next(filter(None, map(summarise_guards, self.rows)), None)

    @property
    def unmeasured(self) -> list[GapGroup]:
        """The parts that could not be measured, grouped by reason."""
        return by_reason(gap for row in self.rows for gap in row.unmeasured)

    @property
    def unseen(self) -> list[GapGroup]:
        """The parts of which the real client showed nothing, grouped by reason."""
        return by_reason(gap for row in self.rows for gap in row.values.unseen or ())

    @property
    def disagreements(self) -> list[str]:
        """A line for each part on which the profile and the real client disagreed."""
        lines = []
        for row in self.rows:
            for disagreement in row.values.disagreements or ():
                lines.append(one_line(f"{row.attribute}, {describe_disagreement(disagreement)}"))
        return lines

    @property
    def cautions(self) -> list[Caution]:
        """What limits the whole statement: a missing sandbox, or a profile that is only documented."""
        cautions = []
        if any(row.conditions.sandbox == "none" for row in self.rows):
            cautions.append(Caution("The subject's code was run with no sandbox.", is_warning=True))
        profiles = [row.conditions.profile for row in self.rows]
        if any(profile and profile.basis == "documented" for profile in profiles):
            unobserved = "" if any(row.is_live for row in self.rows) else "; the client was not observed"
            cautions.append(Caution(f"This target's profile comes from its documentation{unobserved}."))
        return cautions


def describe_disagreement(disagreement: Disagreement) -> str:
    """Return the part's name, what the profile predicted and what the client did."""
    part = disagreement.stated.get("part")
    return f"{part}: {disagreement.profile} by the profile, {disagreement.client} in the client"


def by_reason(gaps: Iterable[Gap]) -> list[GapGroup]:
    """Group the parts that have the same reason."""
    parts_by_reason: dict[str, dict[str, None]] = {}
    for gap in gaps:
        parts = parts_by_reason.setdefault(one_line(gap.reason or NO_REASON), {})
        parts[one_line(gap.part or "(unnamed)")] = None
    return [GapGroup(", ".join(parts), reason) for reason, parts in parts_by_reason.items()]


def _findings_of(row: Row) -> list[MergedFinding]:
    findings = [merged(finding) for finding in row.findings]
    if row.result == "Error" and row.values.offline:
        for finding in row.values.offline.findings or ():
            findings.append(merged(finding, " (Found offline; the client's run failed.)"))
    if has_verdict(row):
        if shown_result(row) == "harms":
            message = one_line(f"The artifact harms: {summarise_row(row)}")
            findings.append(MergedFinding(row.attribute, "error", ".", None, message, ""))
        return findings
    severity = _SEVERITY_OF_RESULT.get(row.result)
    if severity and not any(finding.severity in ("error", severity) for finding in findings):
        message = one_line(f"{row.attribute} is {row.result}: {summarise_row(row) or 'no cause is given.'}")
        findings.append(MergedFinding(row.attribute, severity, ".", None, message, ""))
    return findings


def merged(finding: Finding, remark: str = "") -> MergedFinding:
    """Fill in what another producer's finding lacks. A severity that we do not know counts as a note."""
    return MergedFinding(
        id=one_line(finding.id or "unnamed"),
        severity=finding.severity if finding.severity in SEVERITIES else "note",
        path=finding.path or ".",
        line=finding.line,
        message=one_line(finding.message or "No cause is given.") + remark,
        fix=one_line(finding.fix),
    )
