"""Builds the JSON that the HTML page shows. A figure that is not known is null."""

from typing import Any

from context_report._util.text import one_line
from context_report.analysis.columns import as_count, as_number
from context_report.report.calibration import summarise_calibration
from context_report.report.inputs import ReportedStatement, ReportInput, StoreEntry
from context_report.report.page.charts import charts
from context_report.statement.efficacy_verdict import shown_result
from context_report.statement.model import Row
from context_report.statement.overview import NO_REASON, MergedFinding, merged
from context_report.statement.schema import ATTRIBUTES, extension_attribute
from context_report.statement.summary import describe_evidence, summarise_row
from context_report.statement.values import ReachabilityValues, TokenValues


def page_contents(report: ReportInput) -> dict[str, Any]:
    """Return the data that `views.js` reads, with an item for each statement and each unmeasured entry."""
    items = [*map(_statement_item, report.statements), *map(_entry_item, report.unmeasured_entries)]
    # Most rows of a store say the same as many others, so each is written once and named by its index.
    rows: dict[tuple[str, ...], int] = {}
    for item in items:
        item["rows"] = [rows.setdefault(row, len(rows)) for row in item["rows"]]
    return {
        "title": _title(report, {item["catalog"] for item in items} - {""}),
        "isStore": report.is_store,
        "attributes": ATTRIBUTES,
        "rows": list(rows),
        "items": items,
        "findings": [_finding(merged(finding)) for finding in report.findings],
        "calibrations": [one_line(summarise_calibration(each)) for each in report.calibrations],
    }


def _title(report: ReportInput, catalogs: set[str]) -> str:
    if not report.is_store:
        return report.statements[0].name
    return next(iter(catalogs)) if len(catalogs) == 1 else "Measured artifacts"


def _entry_item(entry: StoreEntry) -> dict[str, Any]:
    return {
        "name": one_line(entry.name),
        "kind": one_line(entry.kind),
        "target": one_line(entry.target),
        "catalog": one_line(entry.catalog),
        "status": one_line(entry.status or "(no status)"),
        "reason": one_line(entry.reason or NO_REASON),
        "rows": [],
    }


def _statement_item(reported: ReportedStatement) -> dict[str, Any]:
    return {
        "id": one_line(reported.file),
        "name": reported.name,
        "kind": reported.kind,
        "target": reported.target,
        "catalog": one_line(reported.catalog or ""),
        "signed": reported.signed,
        **_finding_counts(reported),
        **_costs(reported),
        "rows": [
            (row.attribute, shown_result(row), one_line(summarise_row(row)), describe_evidence(row), row.basis)
            for row in reported.rows
        ],
        "findings": [_finding(finding) for finding in reported.findings],
        "guards": _guards(reported),
        "unmeasured": reported.unmeasured,
        "unseen": reported.unseen,
        "disagreements": reported.disagreements,
        "cautions": [caution.text for caution in reported.cautions],
        "components": _components(reported),
        "charts": charts([row for row in reported.rows if row.is_measured]),
        "facts": _facts(reported),
    }


def _finding(finding: MergedFinding) -> list[str]:
    return [finding.severity, finding.id, finding.place, finding.message, finding.fix, ", ".join(finding.rows)]


def _guards(reported: ReportedStatement) -> dict[str, Any] | None:
    """Return the guards' figures, and each stopped call with those that slipped by."""
    guards = reported.guards
    if guards is None:
        return None
    return {"figures": guards.figures, "slips": list(guards.grouped_slips(len(guards.slips)).items())}


def _finding_counts(reported: ReportedStatement) -> dict[str, int | None]:
    """Count the errors and warnings. If nothing was measured, they are unknown and not zero."""
    severities = [finding.severity for finding in reported.findings]
    if not severities and not any(row.is_measured for row in reported.rows):
        return {"errors": None, "warnings": None}
    return {"errors": severities.count("error"), "warnings": severities.count("warning")}


def _costs(reported: ReportedStatement) -> dict[str, Any]:
    """Return the two figures that the list can be sorted by, and which of them are lower bounds."""
    tokens, latency = _measured_row(reported, "cost.context_tokens"), _measured_row(reported, "cost.latency_ms")
    always_loaded = p95 = None
    if tokens:
        always_loaded = as_count(tokens.values_as(TokenValues).always_loaded)
    if latency and latency.measurement and latency.measurement.unit == "ms":
        p95 = as_number(latency.measurement.percentile(95))
    rows = {"tokens": tokens, "p95": latency}
    lower_bounds = [key for key, row in rows.items() if row and row.values.stated.get("lowerBound")]
    return {"tokens": always_loaded, "p95": p95, "atLeast": lower_bounds}


def _components(reported: ReportedStatement) -> list[list[str]]:
    row = _measured_row(reported, "reachability")
    if row is None:
        return []
    components = row.values_as(ReachabilityValues).components or ()
    return [list(map(one_line, (each.name, each.kind, each.path, each.status))) for each in components]


def _measured_row(reported: ReportedStatement, attribute: str) -> Row | None:
    """Return the measured row of that name, or the `x-` row that stands in for it."""
    names = attribute, extension_attribute(attribute)
    return next((row for row in reported.rows if row.attribute in names and row.is_measured), None)


def _facts(reported: ReportedStatement) -> list[tuple[str, str]]:
    """Return how and by whom the statement was made, as pairs of a label and a text. What is unknown is left out."""
    predicate, origin = reported.statement.predicate, reported.origin
    versions = predicate.producer.version or {}
    facts: dict[str, list[str | None]] = {
        "Source": [origin.url, origin.commit, origin.path],
        "Client version": [predicate.target.client_version],
        "Profile calibrated on": [],
        "Model": [],
        "Sandbox": [],
        "Tokenizer": [],
        "Timed on": [],
        "Producer": [predicate.producer.id, *(f"{name} {version}" for name, version in versions.items())],
        "Finished": [predicate.metadata.finished_on] if predicate.metadata else [],
        "SHA-256": [(reported.statement.subject.digest or {}).get("sha256")],
        "Statement": [reported.file],
    }
    for row in reported.rows:
        conditions = row.conditions
        if row.is_live:
            facts["Client version"].append(conditions.client_version)
        if conditions.profile:
            facts["Profile calibrated on"].append(conditions.profile.client_version)
        facts["Model"].append(conditions.model)
        facts["Sandbox"].append(conditions.sandbox)
        facts["Tokenizer"].append(conditions.tokenizer)
        if row.environment and isinstance(row.environment.get("platform"), str):
            facts["Timed on"].append(row.environment["platform"])
    return [(label, _join_distinct(texts)) for label, texts in facts.items() if any(texts)]


def _join_distinct(texts: list[str | None]) -> str:
    return ", ".join(dict.fromkeys(one_line(text) for text in texts if text))
