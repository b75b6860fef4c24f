"""What the statement of an audit or of a campaign says, and whether it is about a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_report._util.text import counted
from context_report.plans.audit_statement import audit_differences
from context_report.statement.attestations import AUDIT, unlike_files


def attested(statement: Mapping[str, Any]) -> list[str]:
    predicate = statement["predicate"]
    if statement["predicateType"] != AUDIT:
        return [f"The campaign {predicate['name']}, with {counted(predicate['ledger']['records'], 'record')}."]
    lines = []
    for plan in predicate["plans"]:
        lines.append(f"{plan['name']}, with {counted(plan['pinnedFiles'], 'pinned file')}: {plan['task']}")
        lines += (f"  step {step['id']}  {step['status']}  {step['title']}" for step in plan["steps"])
    guard = "" if predicate["guarded"] else ", and its checks were not kept from the key"
    return [*lines, f"The audit {predicate['result']}, after {counted(predicate['amendments'], 'amendment')}{guard}."]


def unbound(statement: Mapping[str, Any], folder: Path) -> list[str]:
    return list((audit_differences if statement["predicateType"] == AUDIT else unlike_files)(statement, folder))
