"""Collects the figures behind a statement's charts from its measured rows. `charts.js` draws each `type`."""

from collections.abc import Sequence
from typing import Any

from context_report._util.text import one_line
from context_report.analysis.columns import as_count, as_number
from context_report.analysis.statement_tables import TOKEN_ROWS
from context_report.statement.efficacy_values import EfficacyValues, RuleLift, TaskLift
from context_report.statement.model import Row
from context_report.statement.values import FaultValues, LatencyValues, Measurement, TokenValues

_Chart = dict[str, Any]


def charts(rows: Sequence[Row]) -> list[_Chart]:
    """Return each chart that has something to draw."""
    candidates = [
        *(_token_chart(row) for row in rows if row.attribute in TOKEN_ROWS),
        *(_latency_chart(row) for row in rows if _standard_attribute(row) == "cost.latency_ms"),
        _fail_mode_chart([row for row in rows if _standard_attribute(row).startswith("fault.")]),
        *map(_interval_chart, rows),
    ]
    return [chart for chart in candidates if chart["lines"]]


def _standard_attribute(row: Row) -> str:
    return row.attribute.removeprefix("x-")


def _token_chart(row: Row) -> _Chart:
    lines = [
        [one_line(each.name), one_line(each.kind), as_count(each.always_loaded), as_count(each.on_demand)]
        for each in row.values_as(TokenValues).components or ()
    ]
    # Even in a live row, each component's tokens were counted offline.
    return {"type": "tokens", "offline": row.is_live, "lines": lines}


def _latency_chart(row: Row) -> _Chart:
    values = row.values_as(LatencyValues)
    series: list[tuple[str, str, Measurement]] = []
    for kind, timings in (("event", values.per_event), ("hook", values.per_hook), ("server", values.per_server)):
        for name, timed in (timings or {}).items():
            series.append((name, f"{kind}, in the background" if timed.waited is False else kind, timed))
    if not series and row.measurement:
        series.append(("all", "", row.measurement))
    lines = []
    for name, kind, timing in series:
        if timing.unit == "ms":
            p50, p95 = as_number(timing.percentile(50)), as_number(timing.percentile(95))
            lines.append([one_line(name), kind, p50, p95, _numbers(timing.stated.get("samples"))])
    return {"type": "latency", "lines": lines}


def _fail_mode_chart(rows: Sequence[Row]) -> _Chart:
    """Return a grid with a line for each guard and a column for each fault."""
    cells_by_guard: dict[str, list[list[str] | None]] = {}
    for column, row in enumerate(rows):
        for guard, fault in (row.values_as(FaultValues).per_hook or {}).items():
            if fault.fail_mode:
                cells = cells_by_guard.setdefault(guard, [None] * len(rows))
                cells[column] = [one_line(fault.fail_mode), one_line(fault.why or "")]
    return {
        "type": "failModes",
        "faults": [_standard_attribute(row).removeprefix("fault.") for row in rows],
        "lines": [[one_line(guard), cells] for guard, cells in cells_by_guard.items()],
    }


def _interval_chart(row: Row) -> _Chart:
    """Return each interval as its label, whether it is across tasks, its point and its bounds."""
    lines = []
    for label, is_across_tasks, lift in _lifts(row):
        point, bounds = as_number(lift.lift), _numbers(lift.stated.get("liftCI"))
        if point is not None and len(bounds) == 2:
            lines.append([label, is_across_tasks, point, *bounds])
    return {"type": "intervals", "row": row.attribute, "lines": lines}


def _lifts(row: Row) -> list[tuple[str, bool, RuleLift | TaskLift]]:
    """Return the whole subject's lift and then each rule's, first across tasks and then on these tasks."""
    if row.estimate is None:
        return []
    values, interval = row.values_as(EfficacyValues), row.estimate.confidence_interval
    overall = TaskLift(lift=row.estimate.point_estimate, lift_ci=(interval.lower_bound, interval.upper_bound))
    lifts: list[tuple[str, bool, RuleLift | TaskLift]] = [("overall", False, overall)]
    rules_across_tasks = {}
    if values.across_tasks:
        lifts.insert(0, ("overall", True, values.across_tasks))
        rules_across_tasks = {rule.rule_id or "": rule for rule in values.across_tasks.per_rule or ()}
    for rule in values.per_rule or ():
        if rule.rule_id in rules_across_tasks:
            lifts.append((one_line(rule.rule_id), True, rules_across_tasks[rule.rule_id]))
        lifts.append((one_line(rule.rule_id), False, rule))
    return lifts


def _numbers(items: object) -> list[float]:
    """Return the numbers in a list. A chart can be drawn even if some of its items are something else."""
    if not isinstance(items, list):
        return []
    return [number for number in map(as_number, items) if number is not None]
