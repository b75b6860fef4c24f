"""Efficacy rows as lines: one for the whole subject, and one for each of its rules."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from context_report.statement.fields import Line, as_count, nested, records


def efficacy_lines(row: Mapping[str, Any]) -> Iterator[Line]:
    """Nothing for a row that no ablation was run for."""
    conditions, values = nested(row, "conditions"), nested(row, "values")
    if "model" not in conditions:
        return
    common = {key: conditions.get(key) for key in ("model", "ablation")} | {"result": row["result"]}
    estimate, across = nested(row, "estimate"), nested(values, "acrossTasks")
    interval, arms = nested(estimate, "confidenceInterval"), [nested(nested(values, "trials"), arm) for arm in _ARMS]
    yield {
        **common,
        "lift": estimate.get("pointEstimate"),
        "low": interval.get("lowerBound"),
        "high": interval.get("upperBound"),
        **_across(across),
        **{
            name: _total(arms, key)
            for name, key in (("trials", "planned"), ("cut_off", "cutOff"), ("graded", "graded"))
        },
        "reasoning": row.get("reasoning"),
    }
    tests = {str(each.get("ruleId")): each for each in records(across, "perRule")}
    for rule in records(values, "perRule"):
        yield {
            **common,
            **{name: rule.get(key) for name, key in _RULE_FIELDS.items()},
            **_bounds(rule, "low", "high"),
            **_across(tests.get(str(rule.get("ruleId")), {})),
        }
    ungraded = values.get("ungraded")
    yield from (
        {**common, "rule": id, "verdict": "ungraded"} for id in (ungraded if isinstance(ungraded, list) else ())
    )


def regraded_rows(store: Path) -> dict[Path, Mapping[str, Any]]:
    """For the file of each statement that has transcripts, the row that grading them again gives."""
    from context_report.efficacy.regrade import regraded

    runs = sorted({file.parent for file in store.rglob("manifest.json") if any(file.parent.glob("*/*/transcripts"))})
    return {stated.file: row.to_dict() for run in runs for stated, row in regraded(run)}


_ARMS = ("with", "without")
_RULE_FIELDS = {
    "rule": "ruleId",
    "lift": "lift",
    "rate_with": "adherenceWith",
    "rate_without": "adherenceWithout",
    "observations": "observationsPerArm",
    "verdict": "verdict",
    "confirmed": "confirmed",
}


def _across(test: Mapping[str, Any]) -> Line:
    return {"tasks": test.get("tasks"), **_bounds(test, "across_low", "across_high"), "p_holm": test.get("pHolm")}


def _bounds(holder: Mapping[str, Any], low: str, high: str) -> Line:
    bounds = holder.get("liftCI")
    return dict(zip((low, high), bounds, strict=True)) if isinstance(bounds, list) and len(bounds) == 2 else {}


def _total(arms: list[Line], key: str) -> int | None:
    counts = [as_count(arm.get(key)) for arm in arms]
    return None if None in counts else sum(filter(None, counts))
