"""What a row says, in one line. Any valid statement can be summarised, whoever made it."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from context_report.statement.fields import nested, records
from context_report.statement.model import UNMEASURED


def summarise_row(row: Mapping[str, Any]) -> str:
    values, measurement = nested(row, "values"), row.get("measurement")
    if row["result"] in UNMEASURED:
        return str(row["reasoning"])
    at_least = "at least " if values.get("lowerBound") else ""
    if measurement and measurement["unit"] == "ms" and {"50", "95"} <= set(measurement.get("percentiles", {})):
        p50, p95 = (_figure(measurement["percentiles"][key], ",.1f") for key in ("50", "95"))
        where = f" on {values['slowest']}" if "slowest" in values else ""
        return f"p50 {at_least}{p50} ms, p95 {p95} ms{where} (n={measurement['n']})"
    if isinstance(values.get("alwaysLoaded"), int) and isinstance(values.get("onDemand"), int):
        return f"{at_least}{values['alwaysLoaded']:,} tokens always loaded, {values['onDemand']:,} on demand"
    if measurement and "mean" in measurement:
        return f"{measurement['mean']:,} {measurement['unit']}"
    if "failMode" in values:
        bad_input = {"True": "; lets malformed input through", "False": "; refuses malformed input"}
        return f"{values['failMode']}{bad_input.get(str(values.get('wouldAllowAny')), '')}"
    if estimate := row.get("estimate"):
        interval, across = estimate["confidenceInterval"], nested(values, "acrossTasks")
        lift = f"{_figure(estimate['pointEstimate'], '+.2f')} {_span([interval['lowerBound'], interval['upperBound']])}"
        if span := _span(across.get("liftCI")):
            lift += f" on these tasks, {span} across {across.get('tasks')} tasks"
        return f"{lift}. {row['reasoning']}" if across and "reasoning" in row else lift
    if skills := records(values, "perSkill"):
        return "; ".join(map(_triggering, skills))
    return "; ".join(_counts(values)) or str(row.get("reasoning", ""))


def _figure(number: float, form: str) -> str:
    """A statement may hold an integer that no float can."""
    return format(Decimal(number) if isinstance(number, int) else number, form)


def _span(bounds: object, form: str = "+.2f") -> str:
    match bounds:
        case [int() | float() as low, int() | float() as high]:
            return f"({_figure(low, form)} to {_figure(high, form)})"
    return ""


def _triggering(skill: Mapping[str, Any]) -> str:
    should, should_not = (
        f"{rate.get('invoked')} of {rate.get('n')} {_span(rate.get('rateCI'), '.0%')}, "
        f"across prompts {_span(rate.get('acrossPromptsCI'), '.0%')}"
        for rate in (nested(skill, "should"), nested(skill, "shouldNot"))
    )
    return f"{skill.get('skill')} is invoked {should}, when it should be; {should_not}, when not"


def _counts(values: Mapping[str, Any]) -> list[str]:
    severities = [finding.get("severity") for finding in records(values, "findings")]
    checked = values.get("checked")
    counts = {
        "error": severities.count("error"),
        "warning": severities.count("warning"),
        "component": len(records(values, "components")),
        "case": len(records(values, "cases")),
        "check": len(checked) if isinstance(checked, list) else 0,
        "unmeasured part": len(records(values, "unmeasured")),
    }
    return [f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count]


def summarise_calibration(calibration: Mapping[str, Any]) -> str:
    statuses = Counter(behaviour["status"] for behaviour in calibration["behaviours"])
    rest = "".join(f", {statuses[status]} {status}" for status in ("drift", "undetermined") if statuses[status])
    client = f"{calibration['target']} {calibration['clientVersion']}"
    return f"Calibration of {client}: {statuses['agrees']} of {statuses.total()} behaviours agree{rest}."
