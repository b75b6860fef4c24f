"""Tells when two rows that differ need not contradict each other, because one side had what the other lacked."""

from collections import Counter
from collections.abc import Sequence

from context_report._util.text import short, some
from context_report.sandbox import Promise
from context_report.sandbox.choice import ISOLATING_BACKENDS
from context_report.statement.finding_ids import FindingId
from context_report.statement.findings import Finding
from context_report.statement.guard_values import GuardValues
from context_report.statement.model import Conditions, Row, Statement
from context_report.statement.schema import ATTRIBUTES, extension_attribute
from context_report.statement.values import ReachabilityValues
from context_report.verification.remeasure import Remeasurement, VerifierInputs, was_put_to_client

_NOT_INSTALLED = (FindingId.PROGRAM_MISSING, FindingId.DEPENDENCY_MISSING)


def unlike_conditions(stated: Row, statement: Statement, again: Remeasurement, inputs: VerifierInputs) -> str:
    """Return how the conditions of a stated row and of its fresh counterpart differ, or "" if they do not."""
    fresh = again.statement.rows[stated.attribute]
    if again.why_no_client and was_put_to_client(stated):
        return again.why_no_client
    if fresh.result == "Error":
        return f"measuring it here failed: {fresh.reasoning}"
    reason = _unlike_inputs(stated.conditions, fresh.conditions, inputs) or _unlike_batteries(stated, fresh)
    reason = reason or _unlike_machines(stated, fresh, statement, again.statement)
    return reason or _unlike_sandboxes(stated.conditions, fresh.conditions)


def twin_depends_on_machine(attribute: str, statement: Statement, remeasured: Statement) -> bool:
    """Return whether a row's `x-` twin is in only one of two statements, as one machine could not run everything.

    `attribute` names the twin, or the row that v0.1 rules out and that the twin stands in for.
    """
    ruled_out = next((name for name in ATTRIBUTES if attribute in (name, extension_attribute(name))), None)
    if ruled_out is None or ruled_out == "efficacy":
        return False
    twin = extension_attribute(ruled_out)
    if (twin in statement.rows) == (twin in remeasured.rows):
        return False
    row = statement.rows.get(ruled_out)
    if row is None or row.result != "NotApplicable":
        return False
    there, here = statement.rows.get("reachability"), remeasured.rows.get("reachability")
    return _unmeasured_parts(there) != _unmeasured_parts(here)


def _unlike_inputs(there: Conditions, here: Conditions, inputs: VerifierInputs) -> str:
    if there.tokenizer not in (None, here.tokenizer):
        return f"it was counted with {short(there.tokenizer, 60)}; pass that as --tokenizer if you trust it"
    if there.cases_sha256 != here.cases_sha256 and (inputs.cases or there.cases_sha256 is not None):
        return "it was measured with other decision cases; pass the same --cases, or none if none was given"
    if there.packages != here.packages and inputs.prefetch:
        return "it was measured with other versions of its packages than those downloaded here"
    neighbours = (there.installed_with, here.installed_with)
    if None not in neighbours and there.installed_with != here.installed_with:
        return "it was measured beside other artifacts; pass the same ones, in order, with --with"
    return ""


def _unlike_sandboxes(there: Conditions, here: Conditions) -> str:
    """Code can end differently where it has no /tmp or loopback, and its tries at the network can go unseen."""
    if not {there.sandbox, here.sandbox} <= ISOLATING_BACKENDS.keys():
        return ""
    one_sided = set(there.sandbox_lacks or ()) ^ set(here.sandbox_lacks or ())
    telling = one_sided & {Promise.PRIVATE_TMP, Promise.PRIVATE_LOOPBACK, Promise.NETWORK_WATCH}
    if telling:
        return f"it was measured in another sandbox, and one of the two lacks {some(sorted(telling))}"
    return ""


def _unlike_batteries(stated: Row, fresh: Row) -> str:
    there, here = stated.conditions.battery, fresh.conditions.battery
    if there is None or here is None:
        return ""
    if there != here:
        return f"it was measured with version {short(there, 20)} of the battery, and this release has {here}"
    if stated.values_as(GuardValues).skipped or fresh.values_as(GuardValues).skipped:
        return "the time budget ran out, there or here, so the guards were not shown the same calls"
    return ""


def _unlike_machines(stated: Row, fresh: Row, statement: Statement, remeasured: Statement) -> str:
    there, here = stated.conditions, fresh.conditions
    parts_there, parts_here = _unmeasured_parts(stated), _unmeasured_parts(fresh)
    new_gaps = [gap for gap in fresh.unmeasured if gap.part not in parts_there]
    if new_gaps and "executed" in (there.evidence, here.evidence):
        return f"{short(new_gaps[0].part)} could not be measured here: {new_gaps[0].reason}"
    if here.evidence not in ("executed", "client") and here.programs is None:
        return ""
    one_sided = _not_installed_on_one_side(statement, remeasured)
    if one_sided:
        example = short(min(finding.message for finding in one_sided), 160)
        return f"this machine and the one that it was measured on have different programs: {example}"
    if parts_there - parts_here:
        return f"{some(sorted(parts_there - parts_here))} could not be measured where it was made, and can be here"
    return ""


def _unmeasured_parts(row: Row | None) -> set[str]:
    return {gap.part for gap in row.unmeasured} if row else set()


def _not_installed_on_one_side(statement: Statement, remeasured: Statement) -> Sequence[Finding]:
    """Return the findings of a missing program or dependency that the two statements do not share."""
    there, here = _not_installed(statement), _not_installed(remeasured)
    if _parts_needing_programs(statement) != _parts_needing_programs(remeasured) and there and here:
        return [*there, *here]  # Hooks that are written on one line have one place, so only their names differ.
    counts = Counter((finding.id, finding.place) for finding in there)
    counts.subtract((finding.id, finding.place) for finding in here)
    return [finding for finding in (*there, *here) if counts[finding.id, finding.place]]


def _not_installed(statement: Statement) -> list[Finding]:
    row = statement.rows.get("reachability")
    return [finding for finding in row.findings if finding.id in _NOT_INSTALLED] if row else []


def _parts_needing_programs(statement: Statement) -> set[str]:
    row = statement.rows.get("reachability")
    components = row.values_as(ReachabilityValues).components if row else None
    return {component.name for component in components or () if component.status == "needs-program"}
