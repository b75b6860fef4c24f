"""A campaign's report as text."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from context_report._util.text import counted
from context_report.campaigns.spec import Json


def report_lines(report: Json) -> Iterator[str]:
    gap = "" if report["state"] == "complete" else "; this is a gap report"
    yield f"{report['name']}: {report['state']}{gap}"
    for claim in report["claims"][:1]:
        yield from ("", "Primary claim", *_claim_lines(claim))
    for stratum in report["strata"]:
        yield ""
        yield from _table(stratum, report["currency"])
    if others := report["claims"][1:]:
        yield from ("", "Other comparisons, not corrected for being several")
        yield from (line for claim in others for line in _claim_lines(claim))
    for title, key in (("Where the evidence ends", "boundary"), ("Unknown", "unknown")):
        if report[key]:
            yield from ("", title, *(f"  {line}" for line in report[key]))


def _claim_lines(claim: Json) -> Iterator[str]:
    what = "{metric} per verified success, candidate against {against} ({provenance}, {transport})"
    yield f"  {claim['verdict']}: {what.format(**claim) if 'metric' in claim else 'the spec has no sound claim'}"
    if ratio := claim.get("logCostRatio"):
        estimate, low, high = (math.exp(min(ratio[key], 700)) for key in ("estimate", "low", "high"))
        yield f"    cost ratio {estimate:.2f} (95%: {low:.2f} to {high:.2f})"
    if success := claim.get("successDifference"):
        estimate, low, high = (100 * success[key] for key in ("estimate", "low", "high"))
        tasks = counted(claim["tasks"], "task")
        yield f"    success {estimate:+.0f} points (95%: {low:+.0f} to {high:+.0f}), paired over {tasks}"
    yield from (f"    - {reason}" for reason in claim["reasons"])


def _table(stratum: Json, currency: str | None) -> Iterator[str]:
    arms = stratum["arms"]
    lines: dict[str, Callable[[Json], str]] = {
        "verified / assigned": lambda arm: f"{arm['verified']} / {arm['assigned']}",
        "not started": lambda arm: str(arm["assigned"] - arm["started"]),
    }
    for status in ("failed", "blocked", "cancelled", "interrupted", "running"):
        if status == "failed" or any(arm["attempts"][status] for arm in arms.values()):
            lines[f"attempts {status}"] = _reader(str, "attempts", status)
    if any(arm["notAdmitted"] for arm in arms.values()):
        lines["successes with no receipt"] = _reader(str, "notAdmitted")
    lines["attempts retried"] = _reader(str, "retried")
    lines["false / said done"] = _reader("{0[count]} / {0[of]}".format, "falseCompletions")
    lines["tokens in all"] = _reader(_amount, "cost", "tokens")
    for metric in arms["candidate"]["costPerSuccess"]:
        lines[f"{currency if metric == 'money' else metric} per success"] = _reader(_amount, "costPerSuccess", metric)
    for name, key in (("first mutation", "firstMutationSeconds"), ("verified result", "verifiedResultSeconds")):
        lines |= {f"{name}, {each} s": _reader(_amount, key, each) for each in ("p50", "p95")}
    rows = [[f"{stratum['provenance']}, {stratum['transport']}", *arms]]
    rows += [[f"  {name}", *map(cell, arms.values())] for name, cell in lines.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield name.ljust(widths[0]) + "".join(
            cell.rjust(width + 3) for cell, width in zip(cells, widths[1:], strict=True)
        )


def _reader(show: Callable[[Any], str], *keys: str) -> Callable[[Json], str]:
    return lambda arm: show(arm[keys[0]][keys[1]] if len(keys) > 1 else arm[keys[0]])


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
