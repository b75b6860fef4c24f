"""A statement and its rows as typed objects. `spec/statement.md` defines the JSON that they stand for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

from context_report.statement.efficacy_values import EfficacyValues, TriggerValues
from context_report.statement.findings import Finding, Gap
from context_report.statement.guard_values import GuardValues
from context_report.statement.records import Record, json_key, not_stored
from context_report.statement.schema import PREDICATE_TYPE, PROJECT_KIND, STATEMENT_TYPE, extension_attribute
from context_report.statement.values import (
    ConformanceValues,
    DecisionValues,
    FaultValues,
    InterferenceValues,
    LatencyValues,
    Measurement,
    ReachabilityValues,
    TokenValues,
    Values,
)

Result = Literal["PASSED", "WARNED", "FAILED", "NotAvailable", "Error", "NotApplicable"]
MEASURED = ("PASSED", "WARNED", "FAILED")
UNMEASURED = ("NotAvailable", "Error", "NotApplicable")

FIRST_METHOD_VERSION = 1
"""The version of a row that states none."""
TOKEN_TOLERANCE = 0.1
"""The share of a live token count by which the offline one may differ and still agree."""

_VALUES: dict[str, type[Values]] = {
    "conformance": ConformanceValues,
    "reachability": ReachabilityValues,
    "decision": DecisionValues,
    "fault.scriptMissing": FaultValues,
    "fault.interpreterMissing": FaultValues,
    "fault.timeout": FaultValues,
    "fault.malformedOutput": FaultValues,
    "cost.latency_ms": LatencyValues,
    "cost.context_tokens": TokenValues,
    "interference": InterferenceValues,
    "efficacy": EfficacyValues,
    "x-trigger": TriggerValues,
    "x-guard": GuardValues,
}
_VALUES |= {extension_attribute(name): kind for name, kind in _VALUES.items() if not name.startswith("x-")}

_SomeValues = TypeVar("_SomeValues", bound=Values)


@dataclass(frozen=True, kw_only=True)
class Resource(Record):
    """A file or folder that a statement names: in-toto's resource descriptor."""

    name: str | None = None
    uri: str | None = None
    digest: Mapping[str, str] | None = None
    media_type: str | None = None
    annotations: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class ProfileBasis(Record):
    """Whether the profile that judged a row was observed or only documented, and in which version of the client."""

    basis: str | None = None
    client_version: str | None = None


@dataclass(frozen=True, kw_only=True)
class Conditions(Record):
    """How a row was measured. `spec/extensions.md` defines each key."""

    method_version: int | None = None
    evidence: Literal["static", "executed", "client"] | None = None
    profile: ProfileBasis | None = None
    sandbox: str | None = None
    sandbox_lacks: Sequence[str] | None = None
    network: bool | None = None
    timeout_cap_seconds: float | None = None
    programs: Sequence[str] | None = None
    packages: Sequence[str] | None = None
    env: Sequence[str] | None = None
    cwd_tested: Sequence[str] | None = None
    cases: int | None = None
    cases_sha256: str | None = None
    battery: str | None = None
    budget_seconds: float | None = None
    n: int | None = None
    warm_ups: int | None = None
    aggregation: str | None = None
    tokenizer: str | None = None
    files: int | None = None
    installed_with: Sequence[Resource] | None = json_key("with")
    path_with_space: bool | None = None
    client_version: str | None = None
    model: str | None = None
    ablation: str | None = None
    judge_model: str | None = None
    judge: Literal["deterministic", "model", "vendor-grader"] | None = None
    measured_on: str | None = None
    n_per_arm: int | None = None
    seed: int | None = None
    revisions: Sequence[str] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    loaded: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class ConfidenceInterval(Record):
    """The bounds of an estimate."""

    confidence_level: float
    lower_bound: float
    upper_bound: float


@dataclass(frozen=True, kw_only=True)
class Estimate(Record):
    """A figure that was estimated from trials, with its interval."""

    point_estimate: float
    confidence_interval: ConfidenceInterval


@dataclass(frozen=True)
class Row(Record):
    """The answer to one question about an artifact. A row that was not measured says why in `reasoning`."""

    attribute: str
    result: Result
    reasoning: str | None = None
    conditions: Conditions = field(default_factory=Conditions)
    values: Values = field(default_factory=Values)
    measurement: Measurement | None = None
    estimate: Estimate | None = None
    environment_sensitive: bool | None = None
    environment: Mapping[str, Any] | None = None
    basis: Literal["re-derivable", "claimed"] = "re-derivable"
    input_hash: str | None = None
    inputs: Sequence[Any] | None = not_stored()
    """What a probe wants `input_hash` to cover, beyond the subject, the target and the settings."""

    @property
    def findings(self) -> Sequence[Finding]:
        """The row's findings, worst first."""
        return self.values.findings or ()

    @property
    def unmeasured(self) -> Sequence[Gap]:
        """The parts that could not be measured, each with the reason."""
        return self.values.unmeasured or ()

    @property
    def is_measured(self) -> bool:
        """Whether the result is PASSED, WARNED or FAILED."""
        return self.result in MEASURED

    @property
    def is_live(self) -> bool:
        """Whether the row rests on a run of the real client."""
        return self.conditions.evidence == "client"

    @property
    def method_version(self) -> int:
        """The version of the method that made the row. Only rows of one version can contradict each other."""
        stated = self.conditions.method_version
        return FIRST_METHOD_VERSION if stated is None else stated

    def values_as(self, kind: type[_SomeValues]) -> _SomeValues:
        """Return the values as one row's own class, such as `LatencyValues`."""
        if isinstance(self.values, kind):
            return self.values
        return kind.from_dict(self.values.stated)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read a row, with its values in the class that goes with its attribute."""
        row = super().from_dict({key: value for key, value in data.items() if key != "values"})
        values = data.get("values")
        kind = _VALUES.get(row.attribute, Values)
        vars(row)["values"] = kind.from_dict(values if isinstance(values, dict) else {})
        return row.remember(data)

    def _fields_as_json(self) -> dict[str, Any]:
        written = {"attribute": None, "basis": None, "result": None, **super()._fields_as_json()}
        return {key: value for key, value in written.items() if value not in ({}, "")}


def result_of(findings: Iterable[Finding]) -> Result:
    """Return the result that a row's findings give it: an error fails it, and a warning warns."""
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return "FAILED"
    return "WARNED" if "warning" in severities else "PASSED"


@dataclass(frozen=True, kw_only=True)
class Target(Record):
    """The client that a statement is about."""

    name: str
    annotations: Mapping[str, Any] | None = None

    @property
    def client_version(self) -> str | None:
        """The client's version, if it was seen or given."""
        return (self.annotations or {}).get("clientVersion")


@dataclass(frozen=True, kw_only=True)
class Producer(Record):
    """Who made a statement, and with which versions of which programs."""

    id: str
    version: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Metadata(Record):
    """When a statement was made."""

    started_on: str | None = None
    finished_on: str | None = None


@dataclass(frozen=True, kw_only=True)
class Predicate(Record):
    """What a statement says about its subject."""

    subject_kind: str
    target: Target
    producer: Producer
    attributes: Sequence[Row]
    metadata: Metadata | None = None
    configuration: Sequence[Resource] | None = None
    resolved_dependencies: Sequence[Resource] | None = None
    byproducts: Sequence[Resource] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Statement(Record):
    """The measurements of one artifact for one client. It has a result for each row, and no overall verdict."""

    type: str = field(default=STATEMENT_TYPE, metadata={"key": "_type"})
    subjects: Sequence[Resource] = field(metadata={"key": "subject"})
    predicate_type: str = PREDICATE_TYPE
    predicate: Predicate

    @cached_property
    def rows(self) -> Mapping[str, Row]:
        """The rows by attribute. Of two rows with one attribute this has the first; `predicate` keeps both."""
        rows: dict[str, Row] = {}
        for row in self.predicate.attributes:
            rows.setdefault(row.attribute, row)
        return rows

    @property
    def subject(self) -> Resource:
        """The artifact's name and digests."""
        return self.subjects[0]

    @property
    def kind(self) -> str:
        """The kind of artifact, such as `plugin`. It is `project` for a `plugin` whose subject is annotated so."""
        stored = self.predicate.subject_kind
        annotations = self.subject.annotations if self.subjects else None
        is_project = isinstance(annotations, Mapping) and annotations.get("kind") == PROJECT_KIND
        return PROJECT_KIND if stored == "plugin" and is_project else stored

    @property
    def target(self) -> str:
        """The client's name, such as `claude_code`."""
        return self.predicate.target.name

    def measurement_row(self, attribute: str) -> Row | None:
        """Return a row, or the `x-` row that holds its measurement where v0.1 rules the row out for this kind."""
        row = self.rows.get(attribute)
        if row is None or row.result == "NotApplicable":
            return self.rows.get(extension_attribute(attribute), row)
        return row

    def __repr__(self) -> str:
        from context_report.statement.display import statement_text

        return statement_text(self)

    def _repr_html_(self) -> str:
        from context_report.statement.display import statement_html

        return statement_html(self)
