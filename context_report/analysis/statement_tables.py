"""A statement's rows as the lines of the tables of rows, findings, latency and tokens."""

from collections.abc import Iterator

from context_report._util.stats import percentile
from context_report.statement.fields import Line, as_count, as_number, as_text, nested, records
from context_report.statement.model import MEASURED
from context_report.statement.schema import extension_attribute

_LATENCY, _TOKENS = "cost.latency_ms", "cost.context_tokens"
_SCOPES = {"perHook": "hook", "perEvent": "event", "perServer": "server"}


def row_line(row: Line) -> Line:
    values, measurement = nested(row, "values"), nested(row, "measurement")
    measured = row["result"] in MEASURED
    line = {
        **{key: row.get(key) for key in ("attribute", "result", "basis", "reasoning")},
        "evidence": nested(row, "conditions").get("evidence"),
    }
    if isinstance(values.get("findings"), list):
        severities = [finding.get("severity") for finding in records(values, "findings")]
        if measured or severities:
            line |= {"errors": severities.count("error"), "warnings": severities.count("warning")}
    if gaps := _gaps(values):
        line["unmeasured_parts"] = len(gaps)
    if not measured:
        return line
    figures = (
        nested(measurement, "percentiles").get("50"),
        measurement.get("mean"),
        nested(row, "estimate").get("pointEstimate"),
    )
    if (value := next((each for each in figures if as_number(each) is not None), None)) is not None:
        line |= {"value": value, "unit": measurement.get("unit"), "lower_bound": _is_lower_bound(values)}
    return line | {"fail_mode": values.get("failMode")}


def finding_lines(rows: list[Line]) -> Iterator[Line]:
    for row in rows:
        for finding in records(nested(row, "values"), "findings"):
            yield {**finding, "attribute": row["attribute"]}


def latency_lines(rows: list[Line]) -> Iterator[Line]:
    row = _find(rows, _LATENCY)
    if not row or row["result"] == "NotApplicable":
        return
    values = nested(row, "values")
    lines = [
        {"scope": scope, "name": name, **_timing(series)} | ({"event": name} if scope == "event" else {})
        for key, scope in _SCOPES.items()
        for name, series in nested(values, key).items()
        if isinstance(series, dict)
    ]
    if not lines and row["result"] in MEASURED:
        lines.append({"scope": "subject", **_timing(nested(row, "measurement"))})
    # Only the reachability row says whether a part that was not timed is a hook or a server.
    components = records(nested(_find(rows, "reachability"), "values"), "components")
    scopes = {as_text(each.get("name")): each["kind"] for each in components if each.get("kind") in ("hook", "server")}
    for gap in _gaps(values):
        name = as_text(gap.get("part", gap.get("hook_id")))
        scope = "hook" if "hook_id" in gap else scopes.get(name)
        lines.append({"scope": scope, "name": name, "reasoning": gap.get("reason")})
    yield from lines or [{"scope": "subject", "reasoning": row.get("reasoning")}]


def _timing(series: Line) -> Line:
    """Percentiles from the raw samples. A plain v0.1 statement keeps none, so its own figures stand."""
    line = {"event": series.get("event"), "waited": series.get("waited")}
    if series.get("unit", "ms") != "ms":
        return line | {"reasoning": "Its unit is not ms."}
    samples = series.get("samples")
    if isinstance(samples, list) and samples and all(as_number(each) is not None for each in samples):
        return line | {"n": len(samples)} | {f"p{rank}": percentile(samples, rank) for rank in (50, 95, 99)}
    stated = nested(series, "percentiles")
    return line | {"n": series.get("n")} | {f"p{rank}": stated.get(rank) for rank in ("50", "95", "99")}


def token_line(rows: list[Line]) -> Line:
    row = _find(rows, _TOKENS)
    line = {
        "result": row.get("result"),
        "reasoning": row.get("reasoning"),
        "tokenizer": nested(row, "conditions").get("tokenizer"),
    }
    if row.get("result") not in MEASURED:
        return line
    values, measurement = nested(row, "values"), nested(row, "measurement")
    always, on_demand = as_count(values.get("alwaysLoaded")), as_count(values.get("onDemand"))
    if always is not None and on_demand is not None:
        line |= {"always_loaded": always, "on_demand": on_demand, "total": always + on_demand}
    elif measurement.get("unit") == "tokens" and as_count(measurement.get("mean")) is not None:
        line["total"] = measurement["mean"]  # v0.1 counts whole files, whenever they load.
    return line | ({"lower_bound": _is_lower_bound(values)} if "total" in line else {})


def _find(rows: list[Line], attribute: str) -> Line:
    """A row, or the `x-` row that holds its measurement where v0.1 rules the row out for the kind."""
    row, twin = (
        next((each for each in rows if each["attribute"] == name), {})
        for name in (attribute, extension_attribute(attribute))
    )
    return (twin or row) if row.get("result", "NotApplicable") == "NotApplicable" else row


def _gaps(values: Line) -> list[Line]:
    return records(values, "unmeasured") + records(values, "skippedHooks")


def _is_lower_bound(values: Line) -> bool:
    return values.get("lowerBound") is True or bool(_gaps(values))
