"""What a report tells of one valid statement, whoever made it. Its texts are on one line, and not yet escaped."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from context_report._util.text import counted, one_line
from context_report.analysis.live import is_live
from context_report.report.summary import summarise_row
from context_report.statement.fields import Line, as_count, as_text, nested, records
from context_report.statement.model import MEASURED

SEVERITIES = ("error", "warning", "note")
_SEVERITY_OF = {"FAILED": "error", "WARNED": "warning"}


@dataclass(frozen=True)
class Problem:
    """A finding, and the rows that have it. Its `path` is as the statement gives it, so that it can be resolved."""

    id: str
    severity: str
    path: str
    line: int | None
    message: str
    fix: str
    rows: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """Empty if it is about the subject as a whole."""
        return "" if self.path == "." else one_line(self.path) + (f":{self.line}" if self.line else "")


@dataclass(frozen=True)
class Account:
    """A statement, and where it was found. `file`, `catalog` and `entry` are its store's."""

    statement: dict[str, Any]
    signed: bool
    file: str = ""
    catalog: str | None = None
    entry: Line = field(default_factory=dict)

    @property
    def name(self) -> str:
        return one_line(self.statement["subject"][0].get("name") or "(unnamed)")

    @property
    def kind(self) -> str:
        return one_line(self.statement["predicate"]["subjectKind"])

    @property
    def target(self) -> str:
        return one_line(self.statement["predicate"]["target"]["name"])

    @property
    def rows(self) -> list[Line]:
        rows: list[Line] = self.statement["predicate"]["attributes"]
        return rows

    @cached_property
    def problems(self) -> list[Problem]:
        """The worst first, and each once. A FAILED or WARNED row that no finding explains stands for itself."""
        found: dict[Problem, dict[str, None]] = {}
        for row in self.rows:
            for problem in _problems(row):
                found.setdefault(problem, {})[row["attribute"]] = None
        merged = (replace(problem, rows=tuple(rows)) for problem, rows in found.items())
        return sorted(merged, key=lambda problem: SEVERITIES.index(problem.severity))

    def gaps(self, key: str) -> list[tuple[str, str]]:
        """The parts, and their reason, that rows list as `unmeasured` or as `unseen`."""
        by_reason: dict[str, dict[str, None]] = {}
        for row in self.rows:
            for gap in records(nested(row, "values"), key):
                reason = said(gap, "reason", "No reason is given.")
                by_reason.setdefault(reason, {})[said(gap, "part", "(unnamed)")] = None
        return [(", ".join(parts), reason) for reason, parts in by_reason.items()]

    @property
    def disagreements(self) -> list[str]:
        return [
            one_line(
                f"{row['attribute']}, {each.get('part')}: {each.get('profile')} by the profile, "
                f"{each.get('client')} in the client"
            )
            for row in self.rows
            for each in records(nested(row, "values"), "disagreements")
        ]

    @property
    def cautions(self) -> list[str]:
        conditions = [nested(row, "conditions") for row in self.rows]
        cautions = []
        if any(each.get("sandbox") == "none" for each in conditions):
            cautions.append("The subject's code was run with no sandbox.")
        if any(nested(each, "profile").get("basis") == "documented" for each in conditions):
            unobserved = "" if any(map(is_live, self.rows)) else "; the client was not observed"
            cautions.append(f"This target's profile comes from its documentation{unobserved}.")
        return cautions


@dataclass(frozen=True)
class Reading:
    """All that a report is about: one statement, or a store."""

    accounts: list[Account]
    is_store: bool = False
    entries: list[Line] = field(default_factory=list)
    calibrations: list[Line] = field(default_factory=list)

    @property
    def unmeasured_entries(self) -> list[Line]:
        return [entry for entry in self.entries if entry.get("status") != "measured"]

    @property
    def signature_notice(self) -> str | None:
        signed = sum(account.signed for account in self.accounts)
        if not signed:
            return None
        if self.is_store:
            return (
                f"{signed:,} of {counted(len(self.accounts), 'statement')} came signed; the signature was not checked."
            )
        return "This statement came signed; the signature was not checked."


def said(holder: Line, key: str, otherwise: str = "") -> str:
    return one_line(as_text(holder.get(key)) or otherwise)


def evidence(row: Line) -> str:
    """How a row's result is known."""
    conditions = nested(row, "conditions")
    if row["result"] not in MEASURED:
        return ""
    if is_live(row):
        return f"client {said(conditions, 'clientVersion', '(version not stated)')}"
    return said(conditions, "evidence", "claimed" if row["basis"] == "claimed" else "not stated")


def _problems(row: Line) -> Iterator[Problem]:
    values = nested(row, "values")
    found = [_problem(finding, "") for finding in records(values, "findings")]
    if row["result"] == "Error":
        offline = records(nested(values, "offline"), "findings")
        found += [_problem(finding, " (Found offline; the client's run failed.)") for finding in offline]
    yield from found
    severity = _SEVERITY_OF.get(row["result"])
    if severity and not any(problem.severity in ("error", severity) for problem in found):
        message = one_line(f"{row['attribute']} is {row['result']}: {summarise_row(row) or 'no cause is given.'}")
        yield Problem(row["attribute"], severity, ".", None, message, "")


def _problem(finding: Line, suffix: str) -> Problem:
    severity, path = finding.get("severity"), finding.get("path")
    return Problem(
        said(finding, "id", "unnamed"),
        str(severity) if severity in SEVERITIES else "note",
        path if isinstance(path, str) and path else ".",
        as_count(finding.get("line")) or None,
        said(finding, "message", "No cause is given.") + suffix,
        said(finding, "fix"),
    )
