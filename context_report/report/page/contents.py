"""Builds the JSON that the HTML page shows. A figure that is not known is null."""

import posixpath
from typing import Any, NamedTuple

from context_report._util.text import one_line
from context_report.analysis.columns import as_count, as_number
from context_report.policy.rules import worst_p95
from context_report.report.calibration import summarise_calibration
from context_report.report.inputs import ReportedStatement, ReportInput, StoreEntry
from context_report.report.page.charts import charts
from context_report.report.page.comparisons import comparisons
from context_report.repository.live_clients import is_scripted
from context_report.statement.efficacy_verdict import shown_result
from context_report.statement.model import Row
from context_report.statement.overview import NO_REASON, MergedFinding, by_reason, merged
from context_report.statement.schema import ATTRIBUTES, extension_attribute
from context_report.statement.summary import describe_evidence, summarise_row
from context_report.statement.values import FaultValues, LatencyValues, ReachabilityValues, TokenValues


class _ShownRow(NamedTuple):
    """A row as the page shows it."""

    attribute: str
    result: str
    summary: str
    evidence: str
    basis: str
    caveats: tuple[str, ...]
    """What its result alone would hide. `marks.js` has a sign for each."""
    unseen: str


def page_contents(report: ReportInput) -> dict[str, Any]:
    """Return the data that `views.js` reads, with an item for each statement and each unmeasured entry."""
    items = [*map(_statement_item, report.statements), *map(_entry_item, report.unmeasured_entries)]
    # Most rows of a store say the same as many others, so each is written once and named by its index.
    rows: dict[_ShownRow, int] = {}
    for item in items:
        item["rows"] = [rows.setdefault(row, len(rows)) for row in item["rows"]]
    return {
        "title": _title(report, {item["catalog"] for item in items} - {""}),
        "isStore": report.is_store,
        "attributes": ATTRIBUTES,
        "rows": list(rows),
        "items": items,
        "comparisons": comparisons(report),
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
        "source": _source(reported),
        "rows": [_shown_row(row) for row in reported.rows],
        "findings": [_finding(finding) for finding in reported.findings],
        "guards": _guards(reported),
        "unmeasured": reported.unmeasured,
        "disagreements": reported.disagreements,
        "cautions": [caution.text for caution in reported.cautions],
        "components": _components(reported),
        "charts": charts([row for row in reported.rows if row.is_measured]),
        "facts": _facts(reported),
    }


def _source(reported: ReportedStatement) -> str:
    """Say where the subject's files came from, as far as that is recorded."""
    origin, path = reported.origin, reported.origin.path or "."
    if not origin.url:
        origin = reported.catalog_origin
        path = posixpath.normpath(posixpath.join(origin.path or ".", path))
    place = origin.url or reported.catalog
    if not place:
        return ""
    folder = "" if path == "." else f", in {path}"
    commit = f", at commit {origin.commit}" if origin.commit else "; no commit is recorded"
    return one_line(f"{place}{folder}{commit}")


def _shown_row(row: Row) -> _ShownRow:
    caveats = []
    if row.is_measured and row.values_as(FaultValues).fail_mode == "fail-open":
        caveats.append("fails open")
    if row.is_measured and (row.unmeasured or row.values.lower_bound):
        caveats.append("partly measured")
    summary, evidence = one_line(summarise_row(row)), describe_evidence(row)
    if is_scripted(row):
        evidence += ", scripted model"
    return _ShownRow(row.attribute, shown_result(row), summary, evidence, row.basis, tuple(caveats), _unseen(row))


def _unseen(row: Row) -> str:
    """Say what the real client did not show of this row. Other rows may have been seen there whole."""
    groups = by_reason(row.values.unseen or ())
    if not groups:
        return ""
    reasons = " ".join(f"{parts}: {reason}" for parts, reason in groups)
    if row.is_live:
        return f"Seen in the client, except for these, where the profile's word stands. {reasons}"
    return f"This row was not seen in the client: {groups[0].reason if len(groups) == 1 else reasons}"


def _model(row: Row) -> str | None:
    name = row.conditions.model
    if not is_scripted(row):
        return name
    return "scripted" if name in (None, "scripted") else f"scripted (the client was told that it is {name})"


def _finding(finding: MergedFinding) -> list[str]:
    return [finding.severity, finding.id, finding.place, finding.message, finding.fix, ", ".join(finding.rows)]


def _guards(reported: ReportedStatement) -> dict[str, Any] | None:
    """Return the guards' figures, the calls that they stop, and those that slipped by each."""
    guards = reported.guards
    if guards is None:
        return None
    slips = list(guards.grouped_slips(len(guards.slips)).items())
    return {"figures": guards.figures, "stopped": guards.stopped, "slips": slips}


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
    in_background = 0
    if tokens:
        always_loaded = as_count(tokens.values_as(TokenValues).always_loaded)
    if latency:
        p95 = as_number(worst_p95(latency))
        in_background = sum(hook.waited is False for hook in (latency.values_as(LatencyValues).per_hook or {}).values())
    rows = {"tokens": tokens, "p95": latency}
    lower_bounds = [key for key, row in rows.items() if row and row.values.stated.get("lowerBound")]
    return {"tokens": always_loaded, "p95": p95, "inBackground": in_background, "atLeast": lower_bounds}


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
    predicate = reported.statement.predicate
    versions = predicate.producer.version or {}
    facts: dict[str, list[str | None]] = {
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
        facts["Model"].append(_model(row))
        facts["Sandbox"].append(conditions.sandbox)
        facts["Tokenizer"].append(conditions.tokenizer)
        if row.environment and isinstance(row.environment.get("platform"), str):
            facts["Timed on"].append(row.environment["platform"])
    return [(label, _join_distinct(texts)) for label, texts in facts.items() if any(texts)]


def _join_distinct(texts: list[str | None]) -> str:
    return ", ".join(dict.fromkeys(one_line(text) for text in texts if text))
