"""The `verify` function: checks a statement's form, its signature, its subject's digests, and its rows."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report.statement.attestations import attestation_type, problems_of
from context_report.statement.envelopes import is_envelope, unwrap
from context_report.statement.model import Statement
from context_report.verification.row_checks import RowCheck
from context_report.verification.subject_digests import check_digests

if TYPE_CHECKING:
    from context_report.verification.remeasure import VerifierInputs

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class RowSummary:
    """What a statement says of one row, before anything is derived again."""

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
        """Whether anything was found to be malformed, wrongly signed or untrue."""
        if self.schema_errors or self.signature in ("invalid", "missing"):
            return True
        return self.audit_failed or bool(self.differences) or any(check.outcome == "differs" for check in self.checks)

    @property
    def ok(self) -> bool:
        """Whether nothing failed, and nothing was left unchecked."""
        return not (self.failed or self.unchecked or any(check.outcome == "unchecked" for check in self.checks))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `verify --json` prints it."""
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
    prefetch: bool = False,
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
    document = stmt.to_dict() if isinstance(stmt, Statement) else stmt
    # 1. The signature, over the bytes as they came. Bytes that nobody vouches for are not even parsed.
    signature = _check_signature(document, key)
    if signature == "invalid":
        return Verification([], signature=signature)
    # 2. The schema.
    try:
        payload = unwrap(document)
    except InputError as error:
        return Verification([f"/: {error}"], signature=signature)
    errors = problems_of(payload)
    if errors:
        return Verification(errors, signature=signature)
    if attestation_type(payload):
        return _attested(payload, signature, _path(subject_path), rederive=rederive)
    statement = Statement.from_dict(payload)
    result = _summary(statement, signature)
    if subject_path is None:
        return result
    # 3. The digests of the subject and of its imports.
    result = _with_digests_checked(result, statement, Path(subject_path), _path(root))
    if not rederive:
        return result
    # 4. The rows. The subject's code runs only if all of the above held.
    from context_report.verification.remeasure import VerifierInputs

    inputs = VerifierInputs(
        subject=Path(subject_path),
        root=_path(root),
        cases=_path(cases),
        with_paths=[Path(path) for path in with_paths],
        hook_command=hook_command,
        env=dict(env or {}),
        profile=_path(profile),
        client=_path(client),
        tokenizer=tokenizer,
        network=network,
        prefetch=prefetch,
        timeout_cap=timeout_cap,
    )
    return _with_rows_checked(result, statement, inputs, transcripts)


def _with_digests_checked(result: Verification, statement: Statement, subject: Path, root: Path | None) -> Verification:
    differences, unchecked = check_digests(statement, subject, root)
    matches: bool | None = not differences
    if matches and unchecked:
        matches = None
    return replace(result, subject_digest_matches=matches, differences=differences, unchecked=unchecked)


def _with_rows_checked(
    result: Verification, statement: Statement, inputs: "VerifierInputs", transcripts: _Path | None
) -> Verification:
    from context_report.verification.rederive import rederive

    obstacle = ""
    if not result.subject_digest_matches:
        obstacle = "the statement is not known to be about this subject"
    elif result.failed:
        obstacle = "it is not signed"
    checks = rederive(statement, inputs, obstacle)
    claimed = RowCheck("efficacy", "claimed")
    if transcripts is not None and claimed in checks:
        from context_report.verification.transcripts import check_efficacy

        checks[checks.index(claimed)] = check_efficacy(statement, Path(transcripts))
    return replace(result, checks=checks)


def _attested(statement: Mapping[str, Any], signature: str, subject: Path | None, *, rederive: bool) -> Verification:
    from context_report.verification.attestations import attestation_differences, describe_attestation

    if rederive:
        raise InputError(
            "only an artifact's statement has rows to derive again; `auditor preview` runs a plan's checks"
        )
    differences = attestation_differences(statement, subject) if subject else []
    return Verification(
        [],
        subject_digest_matches=not differences if subject else None,
        differences=differences,
        signature=signature,
        attests=describe_attestation(statement),
        audit_failed=statement["predicate"].get("result") == "FAILED",
    )


def _path(path: _Path | None) -> Path | None:
    return Path(path) if path else None


def _check_signature(document: Any, key: _Path | None) -> str:
    if key is None:
        return "unchecked" if is_envelope(document) else "none"
    from context_report.statement.signatures import PublicKey

    public = PublicKey(key)
    if not is_envelope(document):
        return "missing"
    return "verified" if public.signed(document) else "invalid"


def _summary(statement: Statement, signature: str) -> Verification:
    rows = statement.predicate.attributes
    return Verification(
        [],
        rows=[RowSummary(row.attribute, row.basis, row.result, row.input_hash is not None) for row in rows],
        claimed=[row.attribute for row in rows if row.basis == "claimed"],
        rederivable=[row.attribute for row in rows if row.basis == "re-derivable"],
        unmeasured=[row.attribute for row in rows if not row.is_measured],
        signature=signature,
    )
