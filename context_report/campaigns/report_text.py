"""Formats a campaign's report as plain text."""

import math
from collections.abc import Iterator

from context_report._util.text import counted, some
from context_report.campaigns.spec import Json


def report_lines(report: Json) -> Iterator[str]:
    """Yield the report's lines: the primary claim, a table for each stratum, the other claims, and the limits."""
    gap = "" if report["state"] == "complete" else "; this is a gap report"
    yield f"{report['name']}: {report['state']}{gap}"
    for claim in report["claims"][:1]:
        yield from ("", "Primary claim", *_claim_lines(claim))
    for stratum in report["strata"]:
        yield ""
        yield from _table(stratum, report["currency"])
    others = report["claims"][1:]
    if others:
        yield from ("", "Other comparisons, not corrected for being several")
        yield from (line for claim in others for line in _claim_lines(claim))
    for title, key in (("Where the evidence ends", "boundary"), ("Unknown", "unknown")):
        if report[key]:
            yield from ("", title, *(f"  {line}" for line in report[key]))


def _claim_lines(claim: Json) -> Iterator[str]:
    what = "{metric} per verified success, candidate against {against} ({provenance}, {transport})"
    on_success = claim.get("metric") == "success"
    if on_success:
        what = "success, candidate against {against} ({provenance}, {transport})"
    yield f"  {claim['verdict']}: {what.format(**claim) if 'metric' in claim else 'the spec has no sound claim'}"
    ratio = claim.get("logCostRatio")
    if ratio:
        estimate, low, high = (math.exp(min(ratio[key], 700)) for key in ("estimate", "low", "high"))
        name = "ratio of tokens per success" if on_success else "cost ratio"
        yield f"    {name} {estimate:.2f} (95%: {low:.2f} to {high:.2f})"
    success = claim.get("successDifference")
    if success:
        estimate, low, high = (100 * success[key] for key in ("estimate", "low", "high"))
        tasks = counted(claim["tasks"], "task")
        yield f"    success {estimate:+.0f} points (95%: {low:+.0f} to {high:+.0f}), paired over {tasks}"
    for key, words in (("tasksWon", "did better"), ("tasksLost", "did worse")):
        if claim.get(key):
            yield f"    the candidate {words} on {counted(len(claim[key]), 'task')}: {some(claim[key], 8)}"
    yield from (f"    - {reason}" for reason in claim["reasons"])


def _table(stratum: Json, currency: str | None) -> Iterator[str]:
    """Yield the lines of a table with one column for each arm."""
    arms = stratum["arms"]
    columns = [_arm_cells(arm, list(arms.values()), currency) for arm in arms.values()]
    rows = [[f"{stratum['provenance']}, {stratum['transport']}", *arms]]
    for label in columns[0]:
        rows.append([f"  {label}", *(column[label] for column in columns)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        padded = (cell.rjust(width + 3) for cell, width in zip(cells, widths[1:], strict=True))
        yield label.ljust(widths[0]) + "".join(padded)


def _arm_cells(arm: Json, all_arms: list[Json], currency: str | None) -> dict[str, str]:
    """Return one arm's cells by their label. A rare count is left out if it is zero in all arms."""
    cells = {
        "verified / assigned": f"{arm['verified']} / {arm['assigned']}",
        "not started": str(arm["assigned"] - arm["started"]),
        "attempts failed": str(arm["attempts"]["failed"]),
    }
    for status in ("blocked", "cancelled", "interrupted", "running"):
        if any(each["attempts"][status] for each in all_arms):
            cells[f"attempts {status}"] = str(arm["attempts"][status])
    if any(each["notAdmitted"] for each in all_arms):
        cells["successes with no receipt"] = str(arm["notAdmitted"])
    cells["attempts retried"] = str(arm["retried"])
    false_claims = arm["falseCompletions"]
    cells["wrongly said it was done"] = f"{false_claims['count']} / {false_claims['of']}"
    if "activity" in arm:
        cells |= _activity_cells(arm["activity"], [each["activity"] for each in all_arms])
    cells["tokens in all"] = _amount(arm["cost"]["tokens"])
    for metric, figure in arm["costPerSuccess"].items():
        unit = currency if metric == "money" else metric
        cells[f"{unit} per success"] = _amount(figure)
    for name, key in (("first file change", "firstMutationSeconds"), ("verified result", "verifiedResultSeconds")):
        for percentile in ("p50", "p95"):
            cells[f"seconds to {name}, {percentile}"] = _amount(arm[key][percentile])
    return cells


def _activity_cells(activity: Json, of_all_arms: list[Json]) -> dict[str, str]:
    """Return the cells on what happened. An arm with no artifact has a dash, and what no arm shows is left out."""
    cut_off, tool_calls = activity["repliesCutOff"], activity["toolCalls"]
    cells = {"replies cut off": f"{cut_off['count']} / {cut_off['of']}" if cut_off["of"] else "unknown"}
    if any(each["toolCalls"] for each in of_all_arms):
        cells["tool calls"] = "unknown" if tool_calls is None else f"{sum(tool_calls.values()):,}"
    for label, key in (("artifact reached the model", "artifactReached"), ("skill or tool used", "artifactUsed")):
        if any(each[key]["of"] for each in of_all_arms):
            cells[label] = f"{activity[key]['count']} / {activity[key]['of']}" if activity[key]["of"] else "-"
    return cells


def _amount(amount: Json | str) -> str:
    if isinstance(amount, str):
        return amount
    if amount["value"] is not None:
        return _number(amount["value"])
    if amount["atLeast"] is None:
        return "no estimate"
    return f"at least {_number(amount['atLeast'])}" if amount["atLeast"] else "unknown"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
