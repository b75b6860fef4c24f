"""Builds the in-toto statement of an audit, and compares such a statement with a workspace."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from context_report._util.files import encodable_json, now
from context_report._version import __version__
from context_report.plans.evidence import Evidence
from context_report.plans.plan import Json, contract_of
from context_report.plans.results import CheckResult, StepResult
from context_report.plans.shipping import local_ignore_rules, work_files
from context_report.plans.workspace import Workspace
from context_report.statement.attestations import AUDIT
from context_report.statement.digests import json_digest
from context_report.statement.schema import STATEMENT_TYPE


def audit_statement(evidence: Evidence, steps: Sequence[StepResult], result: str, *, guarded: bool) -> Json:
    """Build the statement of a finished audit. It holds no output of a check, which could be private."""
    history, ledger = evidence.history, evidence.ledger
    plans = [
        {
            "name": name,
            "task": seal.plan.contract["task"],
            "sha256": seal.plan.digest,
            "pinnedFiles": len(seal.pins),
            "sealVersion": seal.version,
            **({"heldOut": seal.held_out} if seal.held_out else {}),
            "steps": [_step(step) for step in steps if step.plan == name],
        }
        for name, seal in history.seals.items()
    ]
    predicate = {
        "result": result,
        "producer": f"context-report {__version__}",
        "finishedOn": now(),
        "guarded": guarded,
        "files": "all" if evidence.ignore_rules is None else "git",
        "request": json_digest(history.request),
        "plans": plans,
        "amendments": history.amendments,
        "ledger": ledger.position,
    }
    subject = {"name": evidence.workspace.path.resolve().name, "digest": evidence.files.tree.digests()}
    return dict(
        encodable_json({"_type": STATEMENT_TYPE, "subject": [subject], "predicateType": AUDIT, "predicate": predicate})
    )


def audit_differences(statement: Mapping[str, Any], path: Path) -> Iterator[str]:
    """Yield each way in which the workspace at `path`, or a plan in it, is not the one that was audited."""
    documents = Workspace(path).documents
    rules = local_ignore_rules(path) if statement["predicate"].get("files") == "git" else None
    if statement["subject"][0]["digest"] != work_files(path, rules).tree.digests():
        yield "the workspace: its content, execute bits or links differ"
    stated = {plan["name"]: plan["sha256"] for plan in statement["predicate"]["plans"]}
    found = {name: isinstance(each, dict) and json_digest(contract_of(each)) for name, each in documents.items()}
    for name in sorted({*stated, *found}):
        if stated.get(name) != found.get(name):
            yield f"{name}: is not the plan that was audited"


def _step(step: StepResult) -> Json:
    return {"id": step.id, "title": step.title, "status": step.status, "checks": [*map(_check, step.checks)]}


def _check(check: CheckResult) -> Json:
    stated: Json = {"check": check.check, "passed": check.passed, "reason": check.reason}
    if check.passed_at_seal is not None:
        stated |= {"passedAtSeal": check.passed_at_seal, "fixedTests": list(check.fixed_tests)}
    return stated
