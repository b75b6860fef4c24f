"""Describes the statement of an audit or of a campaign, and checks that it is about a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report._util.text import counted
from context_report.plans.audit_statement import audit_differences
from context_report.statement.attestations import AUDIT, unlike_files


def describe_attestation(statement: Mapping[str, Any]) -> list[str]:
    """Return the lines that say what an audit's or a campaign's statement attests."""
    predicate = statement["predicate"]
    if statement["predicateType"] != AUDIT:
        return [f"The campaign {predicate['name']}, with {counted(predicate['ledger']['records'], 'record')}."]
    lines = []
    for plan in predicate["plans"]:
        lines.append(f"{plan['name']}, with {counted(plan['pinnedFiles'], 'pinned file')}: {plan['task']}")
        lines += (f"  step {step['id']}  {step['status']}  {step['title']}" for step in plan["steps"])
        lines += _describe_progress(plan)
    guard = "" if predicate["guarded"] else ", and its checks were not kept from the key"
    return [*lines, f"The audit {predicate['result']}, after {counted(predicate['amendments'], 'amendment')}{guard}."]


def _describe_progress(plan: Mapping[str, Any]) -> list[str]:
    """Say how many of a plan's checks failed at the seal and pass now, and whether any were held out."""
    checks = [check for step in plan["steps"] for check in step["checks"] if "passedAtSeal" in check]
    fixed = sum(bool(check.get("passed")) and not check["passedAtSeal"] for check in checks)
    lines = [f"  {fixed} of {counted(len(checks), 'check')} went from failing to passing"] if checks else []
    if "heldOut" in plan:
        lines.append(f"  {counted(plan['heldOut']['files'], 'file')} held out")
    return lines


def attestation_differences(statement: Mapping[str, Any], folder: Path) -> list[str]:
    """Describe each way in which a folder is not the one that the statement is about."""
    if statement["predicateType"] == AUDIT:
        return list(audit_differences(statement, folder))
    return list(unlike_files(statement, folder))
