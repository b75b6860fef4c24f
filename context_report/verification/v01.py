"""The rows of a plain v0.1 statement, as far as that format's methods can be repeated."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from context_report._util.tokens import V01_TOKENIZER
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.probes.v01_tokens import v01_context_tokens
from context_report.profiles.registry import load_profile
from context_report.statement.digests import input_hash
from context_report.statement.model import UNMEASURED
from context_report.statement.schema import NOT_APPLICABLE
from context_report.verification.remeasure import Supplies
from context_report.verification.row_checks import RowCheck, compared

_TOKENS = "cost.context_tokens"
_NEVER_MEASURED = ("conformance", "decision", "interference")
_NEVER_INJECTED = ("fault.scriptMissing", "fault.interpreterMissing", "fault.timeout")
_NOTHING = "it states no measurement"


def check_v01_row(row: Mapping[str, Any], statement: Mapping[str, Any], supplies: Supplies) -> RowCheck:
    name, predicate = row["attribute"], statement["predicate"]
    kind, target = predicate["subjectKind"], predicate["target"]
    version = target.get("annotations", {}).get("clientVersion")
    hashed = partial(input_hash, statement["subject"][0]["digest"]["sha256"], target["name"], version, name)
    stated = {key: value for key, value in row.items() if key not in ("reasoning", "evidence")}
    if name == _TOKENS and name not in NOT_APPLICABLE[kind]:
        if row.get("conditions", {}).get("tokenizer", V01_TOKENIZER) != V01_TOKENIZER:
            return RowCheck(name, "unchecked", f"it was not counted with {V01_TOKENIZER}")
        counted = v01_context_tokens(Source(supplies.subject, supplies.root), kind)
        fresh = {**counted.to_dict(), "inputHash": hashed(*counted.inputs or ())}
        fresh.pop("reasoning", None)
        fresh.get("conditions", {}).pop("evidence", None)
        return compared(name, stated, fresh)
    if name in NOT_APPLICABLE[kind]:
        return compared(name, _bare(stated), {"result": "NotApplicable"}, _NOTHING)
    if row["inputHash"] == hashed(kind) and name in _NEVER_MEASURED:
        return compared(name, _bare(stated), {"result": "NotAvailable"}, _NOTHING)
    if row["inputHash"] == hashed(target["name"]) and name in _NEVER_INJECTED:
        return compared(name, _bare(stated), {"result": "NotAvailable"}, _NOTHING)
    if row["inputHash"] == hashed(kind) and not _has_guards(statement, supplies):
        return compared(name, _bare(stated), {"result": "NotApplicable"}, _NOTHING)
    if row["result"] in UNMEASURED:
        return RowCheck(name, "unchecked", "whether its producer could have measured it cannot be told")
    kept = "keeps no samples" if name == "cost.latency_ms" else "hashes the folder that it was run in"
    return RowCheck(
        name, "unchecked", f"a plain v0.1 row that ran code {kept}; `produce` gives one that can be checked"
    )


def _bare(row: Mapping[str, Any]) -> dict[str, Any]:
    """An unmeasured row may describe what was not run, and has no figure."""
    return {key: row[key] for key in ("result", "measurement", "estimate") if key in row}


def _has_guards(statement: Mapping[str, Any], supplies: Supplies) -> bool:
    """Whether v0.1 would have had a hook of a plugin's to run."""
    predicate = statement["predicate"]
    if predicate["subjectKind"] != "plugin" or (profile := load_profile(predicate["target"]["name"])) is None:
        return False
    hooks = read_artifact(Source(supplies.subject, supplies.root), "plugin", profile).hooks
    return any(hook.event.role == "PreToolUse" and hook.place.path.endswith(".json") for hook in hooks)
