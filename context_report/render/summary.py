"""What a row says, in one line. Any valid statement can be summarised, whoever made it."""

import re
from collections.abc import Mapping
from typing import Any

from context_report.files import encodable
from context_report.statement.rows import UNMEASURED

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(value: object) -> str:
    """Text from a statement, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], encodable(str(value)))


def records(row: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """A list of objects in a row's values, which the schema leaves free."""
    items = row.get("values", {}).get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def summarise_row(row: Mapping[str, Any]) -> str:
    values, measurement = row.get("values", {}), row.get("measurement")
    if row["result"] in UNMEASURED:
        return str(row["reasoning"])
    at_least = "at least " if values.get("lowerBound") else ""
    if measurement and measurement["unit"] == "ms" and {"50", "95"} <= set(measurement.get("percentiles", {})):
        p50, p95 = (measurement["percentiles"][key] for key in ("50", "95"))
        where = f" on {values['slowest']}" if "slowest" in values else ""
        return f"p50 {at_least}{p50:,.1f} ms, p95 {p95:,.1f} ms{where} (n={measurement['n']})"
    if isinstance(values.get("alwaysLoaded"), int) and isinstance(values.get("onDemand"), int):
        return f"{at_least}{values['alwaysLoaded']:,} tokens always loaded, {values['onDemand']:,} on demand"
    if measurement and "mean" in measurement:
        return f"{measurement['mean']:,} {measurement['unit']}"
    if "failMode" in values:
        bad_input = {"True": "; lets malformed input through", "False": "; refuses malformed input"}
        return f"{values['failMode']}{bad_input.get(str(values.get('wouldAllowAny')), '')}"
    if estimate := row.get("estimate"):
        interval = estimate["confidenceInterval"]
        return f"{estimate['pointEstimate']:+.2f} ({interval['lowerBound']:+.2f} to {interval['upperBound']:+.2f})"
    return "; ".join(_counts(row)) or str(row.get("reasoning", ""))


def _counts(row: Mapping[str, Any]) -> list[str]:
    severities = [finding.get("severity") for finding in records(row, "findings")]
    checked = row.get("values", {}).get("checked")
    counts = {
        "error": severities.count("error"),
        "warning": severities.count("warning"),
        "component": len(records(row, "components")),
        "case": len(records(row, "cases")),
        "check": len(checked) if isinstance(checked, list) else 0,
        "unmeasured part": len(records(row, "unmeasured")),
    }
    return [f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count]
