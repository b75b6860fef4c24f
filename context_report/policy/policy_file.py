"""Reads a policy: the TOML file in which a statement's consumer sets their own thresholds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json, read_toml
from context_report._util.nested import dotted
from context_report._util.validation import check_against
from context_report.statement.findings import Finding
from context_report.statement.signatures import PublicKey

_RULES = ("trusted_keys", "never", "results", "min_evidence", "max_p95_ms", "max_always_loaded_tokens", "fail_closed")


@dataclass(frozen=True)
class Waiver:
    """A kind of finding that the policy's author accepts, everywhere or in one subject or file."""

    id: str
    reason: str
    subject: str | None = None
    path: str | None = None

    def covers(self, subject: str, finding: Finding) -> bool:
        """Return whether the waiver applies to this finding of the named subject."""
        return finding.id == self.id and self.subject in (None, subject) and self.path in (None, finding.path)


@dataclass(frozen=True)
class Policy:
    """The rules of a policy file. `spec/policy.schema.json` says what each field means."""

    trusted_keys: Sequence[PublicKey] = ()
    never: Sequence[str] = ()
    results: Mapping[str, Sequence[str]] = field(default_factory=dict)
    min_evidence: Mapping[str, str] = field(default_factory=dict)
    max_p95_ms: float | None = None
    max_always_loaded_tokens: int | None = None
    fail_closed: Sequence[str] = ()
    skip_not_applicable: bool = False
    skip_not_fetched: bool = False
    waive: Sequence[Waiver] = ()


def read_policy(path: Path) -> Policy:
    """Read and validate a policy file. The keys that it names are looked for from its folder."""
    return build_policy(read_toml(path), path)


def build_policy(data: dict[str, Any], path: Path) -> Policy:
    """Validate a policy that was parsed from the file at `path`."""
    for table in ("results", "min_evidence"):
        if isinstance(data.get(table), dict):
            data[table] = dotted(data[table])  # TOML reads an unquoted `fault.timeout` as a table in a table.
    check_against(read_json(Path(__file__).with_name("policy.schema.json")), data, path)
    if math.isnan(data.get("max_p95_ms", 0)):
        raise InputError(f"{path}: max_p95_ms: must be a number")
    if not any(data.get(rule) not in (None, [], {}) for rule in _RULES):
        raise InputError(f"{path}: sets no rule, so it would let anything through; the rules are {', '.join(_RULES)}")
    data.pop("version", None)
    keys = [PublicKey(path.parent / name) for name in data.get("trusted_keys", ())]
    return Policy(**{**data, "trusted_keys": keys, "waive": [Waiver(**each) for each in data.get("waive", ())]})
