"""Is a statement well formed, who signed it, is it about these bytes, and do its rows come out the same here?"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report.statement.attestations import attestation_type, problems_of
from context_report.statement.envelopes import is_envelope, unwrap
from context_report.statement.model import UNMEASURED
from context_report.verification.row_checks import RowCheck
from context_report.verification.subject_digests import binding

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class RowSummary:
    attribute: str
    basis: str
    result: str
    has_input_hash: bool


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It says whether a statement is true, and nothing about an artifact's quality."""

    schema_errors: list[str]
    subject_digest_matches: bool | None = None
    rows: list[RowSummary] = field(default_factory=list)
    claimed: list[str] = field(default_factory=list)
    rederivable: list[str] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    """Each digest, of the subject or of a file that it imports, that does not match."""
    unchecked: list[str] = field(default_factory=list)
    """Each binding that could not be checked here, and why."""
    signature: str = "none"
    """With no key, `none` or `unchecked`. With one, `verified`, `invalid` or `missing`."""
    checks: list[RowCheck] = field(default_factory=list)
    """What became of each row, if they were derived again."""
    attests: list[str] = field(default_factory=list)
    """What the statement of an audit or of a campaign says. It has no rows."""
    audit_failed: bool = False

    @property
    def failed(self) -> bool:
        untrue = self.audit_failed or self.differences or any(check.outcome == "differs" for check in self.checks)
        return bool(self.schema_errors or untrue or self.signature in ("invalid", "missing"))

    @property
    def ok(self) -> bool:
        return not (self.failed or self.unchecked or any(check.outcome == "unchecked" for check in self.checks))

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "ok": self.ok}


def verify(
    stmt: object,
    *,
    subject_path: _Path | None = None,
    root: _Path | None = None,
    key: _Path | None = None,
    rederive: bool = False,
    cases: _Path | None = None,
    with_paths: Iterable[_Path] = (),
    hook_command: str | None = None,
    env: Mapping[str, str] | None = None,
    profile: _Path | None = None,
    client: _Path | None = None,
    tokenizer: str | None = None,
    network: bool = False,
    timeout_cap: float | None = None,
    transcripts: _Path | None = None,
) -> Verification:
    """Check a statement, or a DSSE envelope around one, against the schema, a public `key` and a subject.

    A statement is untrusted, so an import is read only if it lies within `root` (default: the subject's folder).
    `rederive` measures the subject again, in the sandbox. The arguments after it are for that: the same inputs that
    it was measured with, and the folder of an efficacy row's `transcripts`.
    """
    if rederive and subject_path is None:
        raise InputError("--rederive needs the --subject to measure")
    signature = _signature(stmt, key)
    if signature == "invalid":
        return Verification([], signature=signature)  # Bytes that nobody vouches for are not even parsed.
    try:
        statement = unwrap(stmt)
    except InputError as error:
        return Verification([f"/: {error}"], signature=signature)
    if errors := problems_of(statement):
        return Verification(errors, signature=signature)
    if attestation_type(statement):
        return _attested(statement, signature, _path(subject_path), rederive=rederive)
    result = _summary(statement, signature)
    if subject_path is None:
        return result
    subject, root = Path(subject_path), _path(root)
    differences, unchecked = binding(statement, subject, root)
    matches = False if differences else None if unchecked else True
    result = replace(result, subject_digest_matches=matches, differences=differences, unchecked=unchecked)
    if not rederive:
        return result
    from context_report.verification import rederive as rederiving
    from context_report.verification.remeasure import Supplies

    given = (_path(cases), [Path(path) for path in with_paths], hook_command, dict(env or {}))
    supplies = Supplies(subject, root, *given, _path(profile), _path(client), tokenizer, network, timeout_cap)
    obstacle = "" if matches else "the statement is not known to be about this subject"
    checks = rederiving.rederive(statement, supplies, obstacle or ("it is not signed" if result.failed else ""))
    if transcripts is not None and RowCheck("efficacy", "claimed") in checks:
        from context_report.verification.transcripts import check_efficacy

        checks[checks.index(RowCheck("efficacy", "claimed"))] = check_efficacy(statement, Path(transcripts))
    return replace(result, checks=checks)


def _attested(statement: Mapping[str, Any], signature: str, subject: Path | None, *, rederive: bool) -> Verification:
    from context_report.verification.attestations import attested, unbound

    if rederive:
        raise InputError(
            "only an artifact's statement has rows to derive again; `auditor preview` runs a plan's checks"
        )
    differences = unbound(statement, subject) if subject else []
    return Verification(
        [],
        subject_digest_matches=not differences if subject else None,
        differences=differences,
        signature=signature,
        attests=attested(statement),
        audit_failed=statement["predicate"].get("result") == "FAILED",
    )


def _path(path: _Path | None) -> Path | None:
    return Path(path) if path else None


def _signature(document: Any, key: _Path | None) -> str:
    if key is None:
        return "unchecked" if is_envelope(document) else "none"
    from context_report.statement.signatures import PublicKey

    public = PublicKey(key)
    return "missing" if not is_envelope(document) else "verified" if public.signed(document) else "invalid"


def _summary(statement: Mapping[str, Any], signature: str) -> Verification:
    attributes = statement["predicate"]["attributes"]
    rows = [RowSummary(row["attribute"], row["basis"], row["result"], "inputHash" in row) for row in attributes]
    return Verification(
        [],
        rows=rows,
        claimed=[row.attribute for row in rows if row.basis == "claimed"],
        rederivable=[row.attribute for row in rows if row.basis == "re-derivable"],
        unmeasured=[row.attribute for row in rows if row.result in UNMEASURED],
        signature=signature,
    )
