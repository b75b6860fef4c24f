"""Rows, the findings in them, and the rule that turns findings into a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from context_report._util.text import some

Result = Literal["PASSED", "WARNED", "FAILED", "NotAvailable", "Error", "NotApplicable"]
Severity = Literal["error", "warning", "note"]

MEASURED = ("PASSED", "WARNED", "FAILED")
UNMEASURED = ("NotAvailable", "Error", "NotApplicable")
TOKEN_TOLERANCE = 0.1
"""The share of a live token count by which the offline one may differ and still agree."""

_SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}


@dataclass(frozen=True)
class Place:
    """A file, relative to the subject's folder, and a line in it."""

    path: str
    line: int = 1


@dataclass(frozen=True)
class Finding:
    """One cause and its fix. `docs/findings.md` lists every id."""

    id: str
    severity: Severity
    place: Place
    message: str
    fix: str

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "severity": self.severity,
            "path": self.place.path,
            "line": self.place.line,
            "message": self.message,
            "fix": self.fix,
        }


@dataclass(frozen=True)
class Gap:
    """A part that we could not measure: our limit, never the artifact's fault."""

    part: str
    reason: str

    def to_dict(self) -> dict[str, str]:
        return {"part": self.part, "reason": self.reason}


@dataclass(frozen=True)
class Row:
    """A probe's answer. `inputs` is what its `inputHash` covers beyond the subject and the target."""

    attribute: str
    result: Result
    reasoning: str | None = None
    conditions: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    measurement: Mapping[str, Any] | None = None
    environment: Mapping[str, Any] | None = None
    inputs: Sequence[Any] | None = None

    def to_dict(self, input_hash: str) -> dict[str, Any]:
        optional = {
            "reasoning": self.reasoning,
            "environmentSensitive": self.environment is not None,
            "environment": self.environment and dict(self.environment),
            "conditions": dict(self.conditions),
            "measurement": self.measurement and dict(self.measurement),
            "values": dict(self.values),
        }
        return {
            "attribute": self.attribute,
            "basis": "re-derivable",
            "result": self.result,
            "inputHash": input_hash,
            **{key: value for key, value in optional.items() if value},
        }


def result_of(findings: Iterable[Finding]) -> Result:
    severities = {finding.severity for finding in findings}
    return "FAILED" if "error" in severities else "WARNED" if "warning" in severities else "PASSED"


def listed(findings: Iterable[Finding], gaps: Iterable[Gap] = ()) -> dict[str, Any]:
    """The `findings` (worst first, no repeats) and `unmeasured` keys of a row's values."""
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: _SEVERITY_ORDER[finding.severity])
    values: dict[str, Any] = {"findings": [finding.to_dict() for finding in ordered]}
    if unmeasured := [gap.to_dict() for gap in dict.fromkeys(gaps)]:
        values["unmeasured"] = unmeasured
    return values


def findings_in(values: Mapping[str, Any]) -> list[Finding]:
    """The findings that `listed` put into a row's values."""
    return [
        Finding(each["id"], each["severity"], Place(each["path"], each["line"]), each["message"], each["fix"])
        for each in values.get("findings", ())
    ]


def overruled(finding: Finding) -> Finding:
    """An error that the real client did not bear out stays on record as a note."""
    message = f"The profile expected this, and the client did not bear it out: {finding.message}"
    return replace(finding, severity="note", message=message) if finding.severity == "error" else finding


def explain(gaps: Sequence[Gap]) -> str:
    """Gaps as one `reasoning` text; parts that share a reason are named together."""
    parts: dict[str, list[str]] = {}
    for gap in dict.fromkeys(gaps):
        parts.setdefault(gap.reason, []).append(gap.part)
    return " ".join(f"{some(names)}: {reason}" for reason, names in list(parts.items())[:5])
