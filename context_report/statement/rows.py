"""Rows, the findings in them, and the rule that turns findings into a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from context_report.statement.findings import Finding, Gap, Place
from context_report.statement.model import Result

_SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}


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
