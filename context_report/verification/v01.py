"""Checks the rows of a plain v0.1 statement, as far as that format's methods can be repeated."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from context_report._util.tokens import V01_TOKENIZER
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.probes.v01_tokens import v01_context_tokens
from context_report.profiles.registry import load_profile
from context_report.statement.digests import input_hash
from context_report.statement.model import Result, Row, Statement
from context_report.statement.schema import NOT_APPLICABLE
from context_report.verification.remeasure import VerifierInputs
from context_report.verification.row_checks import RowCheck, compare_json

_TOKENS = "cost.context_tokens"
_NEVER_MEASURED = ("conformance", "decision", "interference")
_NEVER_INJECTED = ("fault.scriptMissing", "fault.interpreterMissing", "fault.timeout")


def check_v01_row(row: Row, statement: Statement, inputs: VerifierInputs) -> RowCheck:
    """Check one row. Tokens are counted again, and a row that v0.1 does not measure must state no measurement."""
    name, kind = row.attribute, statement.predicate.subject_kind
    subject_digest = (statement.subject.digest or {})["sha256"]
    hashed = partial(input_hash, subject_digest, statement.target, statement.predicate.target.client_version, name)
    if name in NOT_APPLICABLE[kind]:
        return _expect_unmeasured(row, "NotApplicable")
    if name == _TOKENS:
        return _check_tokens(row, kind, inputs, hashed)
    if row.input_hash == hashed(kind) and name in _NEVER_MEASURED:
        return _expect_unmeasured(row, "NotAvailable")
    if row.input_hash == hashed(statement.target) and name in _NEVER_INJECTED:
        return _expect_unmeasured(row, "NotAvailable")
    if row.input_hash == hashed(kind) and not _has_guards(statement, inputs):
        return _expect_unmeasured(row, "NotApplicable")
    if not row.is_measured:
        return RowCheck(name, "unchecked", "whether its producer could have measured it cannot be told")
    limit = "keeps no samples" if name == "cost.latency_ms" else "hashes the folder that it was run in"
    reason = f"a plain v0.1 row that ran code {limit}; `produce` gives one that can be checked"
    return RowCheck(name, "unchecked", reason)


def _check_tokens(row: Row, kind: str, inputs: VerifierInputs, hashed: Callable[..., str]) -> RowCheck:
    if row.conditions.tokenizer not in (None, V01_TOKENIZER):
        return RowCheck(_TOKENS, "unchecked", f"it was not counted with {V01_TOKENIZER}")
    counted = v01_context_tokens(Source(inputs.subject, inputs.root), kind)
    # v0.1 has no `conditions.evidence`, and leaves a row's reasoning and its list of evidence to the producer.
    expected = replace(
        counted,
        reasoning=None,
        conditions=replace(counted.conditions, evidence=None),
        input_hash=hashed(*counted.inputs or ()),
    )
    stated = {key: value for key, value in row.stated.items() if key not in ("reasoning", "evidence")}
    return compare_json(_TOKENS, stated, expected.to_dict())


def _expect_unmeasured(row: Row, result: Result) -> RowCheck:
    """An unmeasured row may describe what was not run, and has no figure."""
    stated = {key: value for key, value in row.stated.items() if key in ("result", "measurement", "estimate")}
    return compare_json(row.attribute, stated, {"result": result}, "it states no measurement")


def _has_guards(statement: Statement, inputs: VerifierInputs) -> bool:
    """Return whether v0.1 would have had a hook of a plugin's to run."""
    profile = load_profile(statement.target) if statement.kind == "plugin" else None
    if profile is None:
        return False
    hooks = read_artifact(Source(inputs.subject, inputs.root), "plugin", profile).hooks
    return any(hook.event.role == "PreToolUse" and hook.place.path.endswith(".json") for hook in hooks)
