"""What `check` found in a repository."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.text import short
from context_report.statement.cases_files import unusable_cases_files
from context_report.statement.findings import NOT_FILES, Finding, GapCode
from context_report.statement.model import Statement
from context_report.statement.values import Component, ReachabilityValues

if TYPE_CHECKING:
    from context_report.policy.policy_file import Waiver
    from context_report.policy.rules import RuleResult
    from context_report.repository.changes.model import Diff

PROJECT = "project"

# These rows wait for something that only the user can give: runs of a model, cases, or other artifacts.
_ROWS_ON_REQUEST = ("efficacy", "decision", "interference", "x-decision", "x-interference")


@dataclass(frozen=True)
class Measured:
    """One subject of a repository, as one client would load it."""

    path: str
    """Where the subject is, from the repository's root."""
    kind: str
    """The statement's kind, or `project`."""
    is_folder: bool
    statement: Statement

    @property
    def name(self) -> str:
        """The subject's name."""
        return self.statement.subject.name or self.path

    @property
    def target(self) -> str:
        """The client that it was measured for."""
        return self.statement.target

    @property
    def label(self) -> str:
        """How a message names this measurement."""
        return f"{short(self.name)} ({short(self.target, 30)})"

    @property
    def components(self) -> Sequence[Component]:
        """The parts that the row `reachability` lists, if there is such a row."""
        row = self.statement.rows.get("reachability")
        return (row.values_as(ReachabilityValues).components or ()) if row else ()

    def located(self, path: str) -> str:
        """Turn a path in the statement into a path from the repository's root."""
        if path in NOT_FILES:
            return self.path
        folder = self.path if self.is_folder else posixpath.dirname(self.path)
        return posixpath.normpath(posixpath.join(folder, path))

    def waiver_for(self, id: str, path: str, waivers: Sequence["Waiver"]) -> "Waiver | None":
        """Return the first waiver that covers a finding of this subject."""
        paths = (None, path, self.located(path))
        covering = (each for each in waivers if each.id == id and each.subject in (None, self.name))
        return next((each for each in covering if each.path in paths), None)


@dataclass(frozen=True)
class NotMeasured:
    """A subject or a part that was not measured, and why. With no `target`, it was measured for none."""

    path: str
    target: str | None
    reason: str
    part: str = ""
    """The part of the subject at `path`, unless it is the whole."""
    code: GapCode | None = None
    excluded: bool = False
    """It is left out on purpose, as test data is, so `--strict` does not count it."""
    is_empty: bool = False
    """The path holds nothing to measure."""

    def to_dict(self) -> dict[str, Any]:
        """Return it as `check --format json` prints it."""
        reason = f"{self.part}: {self.reason}" if self.part else self.reason
        return {"path": self.path, "target": self.target, "reason": reason}


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The statements of everything in a repository, and all that was not measured. It holds no overall verdict."""

    root: Path
    measured: Sequence[Measured]
    passed_over: Sequence[NotMeasured] = ()
    """The subjects that have no statement."""
    findings: Sequence[Finding] = ()
    """Faults of the repository that belong to no subject, such as a marketplace entry that leads nowhere."""
    waivers: Sequence["Waiver"] = ()
    """Their paths start at the repository's root."""
    rulings: Sequence["RuleResult"] = ()
    """The outcome of each rule of the policy, which by default is that no row is FAILED."""
    has_policy: bool = False
    """Whether the user gave the policy."""
    other_targets: Sequence[str] = ()
    """The clients that it ships for and was not measured for."""
    changes: "Diff | None" = None
    """What has changed since a commit, if `since` named one."""
    is_after_fix: bool = False
    """Whether `--fix` has just tried every repair, so that it is no use to offer it."""
    is_static: bool = False
    """Whether the user asked that nothing be run."""
    waived: Sequence["Waiver"] = ()
    """The waivers that took a fault of the repository out of `findings`."""

    @property
    def statements(self) -> list[Statement]:
        """A statement for each subject and client."""
        return [each.statement for each in self.measured]

    @cached_property
    def not_measured(self) -> list[NotMeasured]:
        """Each subject, part and row that was not measured, with the reason."""
        parts = [part for each in self.measured for part in unmeasured_parts(each)]
        return [*self.passed_over, *parts]

    def exit_code(self, *, strict: bool = False) -> int:
        """Return 1 if a rule is breached, 3 if too little was measured to tell, and otherwise 0.

        With `since`, only what got worse returns 1.
        """
        if self.changes:
            return self.changes.exit_code(strict=strict)
        outcomes = {ruling.outcome for ruling in self.rulings}
        if "breached" in outcomes or any(finding.severity == "error" for finding in self.findings):
            return 1
        return 3 if self.is_undetermined(strict=strict) else 0

    def is_undetermined(self, *, strict: bool = False) -> bool:
        """Return whether too little was measured to tell. With `strict`, anything unmeasured is too much."""
        rows = [row for statement in self.statements for row in statement.rows.values()]
        if not any(row.is_measured for row in rows) or any(row.result == "Error" for row in rows):
            return True
        if any(map(unusable_cases_files, self.statements)):
            return True
        if any(each.code is GapCode.CRASHED for each in self.passed_over):
            return True
        if self.has_policy and any(ruling.outcome == "undetermined" for ruling in self.rulings):
            return True
        return strict and not all(each.excluded for each in self.not_measured)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `check --format json` prints it."""
        return {
            "statements": [statement.to_dict() for statement in self.statements],
            "notMeasured": [each.to_dict() for each in self.not_measured],
            **({"findings": [finding.to_dict() for finding in self.findings]} if self.findings else {}),
            **(self.changes.to_dict() if self.changes else {}),
        }

    def __repr__(self) -> str:
        from context_report.repository.display import plain_text

        return repr(self.changes) if self.changes else plain_text(self)

    def _repr_html_(self) -> str:
        from context_report.repository.display import notebook_html

        return self.changes._repr_html_() if self.changes else notebook_html(self)


def unmeasured_parts(measured: Measured) -> list[NotMeasured]:
    """Return each part once, with the first row's reason, and then the rows that name no part."""
    parts: dict[str, NotMeasured] = {}
    rows_by_reason: dict[str, list[str]] = {}
    for row in measured.statement.rows.values():
        for gap in row.unmeasured:
            parts.setdefault(gap.part, NotMeasured(measured.path, measured.target, gap.reason, gap.part, gap.code))
        is_missing = row.result == "NotAvailable" and not row.unmeasured and row.attribute not in _ROWS_ON_REQUEST
        if is_missing or row.result == "Error":
            rows_by_reason.setdefault(row.reasoning or "", []).append(row.attribute)
    rows = [
        NotMeasured(measured.path, measured.target, reason, _row_names(attributes), _code_of_rows(measured, attributes))
        for reason, attributes in rows_by_reason.items()
    ]
    return [*parts.values(), *rows]


def _row_names(attributes: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys("the fault rows" if "fault." in each else each for each in attributes))


def _code_of_rows(measured: Measured, attributes: Sequence[str]) -> GapCode | None:
    """Rows about running code have nothing to measure where every hook and server is known not to load."""
    rows = measured.statement.rows
    components = measured.components
    all_lost = all(component.loads is False for component in components if component.kind in ("hook", "server"))
    crashed = any(rows[attribute].result == "Error" for attribute in attributes)
    is_about_code = all("fault." in attribute or "latency" in attribute for attribute in attributes)
    return GapCode.BROKEN if all_lost and is_about_code and rows["reachability"].is_measured and not crashed else None
