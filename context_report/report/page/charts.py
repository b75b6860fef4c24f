"""The figures behind a statement's charts, from its measured rows. `charts.js` draws each `type`."""

from collections.abc import Iterator

from context_report._util.text import one_line
from context_report.analysis.live import TOKEN_ROWS, is_live
from context_report.report.overview import said
from context_report.statement.fields import Line, as_count, as_number, nested, records


def charts(rows: list[Line]) -> list[Line]:
    found = [
        *(_tokens(row) for row in rows if row["attribute"] in TOKEN_ROWS),
        *(_latency(row) for row in rows if _named(row) == "cost.latency_ms"),
        _fail_modes([row for row in rows if _named(row).startswith("fault.")]),
        *({"type": "intervals", "row": row["attribute"], "lines": list(_intervals(row))} for row in rows),
    ]
    return [chart for chart in found if chart["lines"]]


def _named(row: Line) -> str:
    return str(row["attribute"]).removeprefix("x-")


def _tokens(row: Line) -> Line:
    values = nested(row, "values")
    lines = [
        [said(each, "name"), said(each, "kind"), as_count(each.get("alwaysLoaded")), as_count(each.get("onDemand"))]
        for each in records(values, "components")
    ]
    return {"type": "tokens", "offline": is_live(row), "lines": lines}


def _latency(row: Line) -> Line:
    values = nested(row, "values")
    series = [
        (name, kind, measurement)
        for key, kind in (("perEvent", "event"), ("perHook", "hook"), ("perServer", "server"))
        for name, measurement in nested(values, key).items()
        if isinstance(measurement, dict)
    ] or [("all", "", nested(row, "measurement"))]
    lines = []
    for name, kind, measurement in series:
        if measurement.get("unit") == "ms":
            p50, p95 = (as_number(nested(measurement, "percentiles").get(key)) for key in ("50", "95"))
            lines.append([one_line(name), kind, p50, p95, _numbers(measurement.get("samples"))])
    return {"type": "latency", "lines": lines}


def _fail_modes(rows: list[Line]) -> Line:
    modes = [
        {
            name: [said(each, "failMode"), said(each, "why")]
            for name, each in nested(nested(row, "values"), "perHook").items()
            if isinstance(each, dict) and said(each, "failMode")
        }
        for row in rows
    ]
    guards = dict.fromkeys(name for each in modes for name in each)
    return {
        "type": "failModes",
        "faults": [_named(row).removeprefix("fault.") for row in rows],
        "lines": [[one_line(guard), [each.get(guard) for each in modes]] for guard in guards],
    }


def _intervals(row: Line) -> Iterator[list[object]]:
    """Each as its name, whether it is across tasks, its point and its bounds."""
    if not (estimate := row.get("estimate")):
        return
    values, interval = nested(row, "values"), estimate["confidenceInterval"]
    across = nested(values, "acrossTasks")
    overall = {"lift": estimate["pointEstimate"], "liftCI": [interval["lowerBound"], interval["upperBound"]]}
    rules_across = {said(rule, "ruleId"): rule for rule in records(across, "perRule")}
    pairs = [("overall", overall, across)]
    pairs += [(name := said(rule, "ruleId"), rule, rules_across.get(name, {})) for rule in records(values, "perRule")]
    for label, *both in pairs:
        for is_across, each in enumerate(both):
            point, bounds = as_number(each.get("lift")), _numbers(each.get("liftCI"))
            if point is not None and len(bounds) == 2:
                yield [label, bool(is_across), point, *bounds]


def _numbers(items: object) -> list[float]:
    return [each for each in map(as_number, items) if each is not None] if isinstance(items, list) else []
