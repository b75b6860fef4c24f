"""Summarises a row in one line.

Any valid statement can be summarised, whoever made it. The line is therefore chosen by what a row holds, and not by
its attribute, and a value that is only printed is taken as its producer stated it.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from context_report._util.stats import as_integer_if_whole
from context_report._util.text import one_line
from context_report.statement.efficacy_values import EfficacyValues, SkillTrigger, TaskLift, TriggerRate, TriggerValues
from context_report.statement.efficacy_verdict import LENGTH_CAVEAT, has_verdict, may_be_about_length
from context_report.statement.guard_summary import guard_figures
from context_report.statement.model import Row
from context_report.statement.values import ConformanceValues, DecisionValues, FaultValues, ReachabilityValues

_FAIL_CLOSED_BY = {
    "setting": "a setting of the handler can close it",
    "command": "the command line can close it",
    "none": "the client leaves no way to fail closed",
}
_MALFORMED_INPUT = {"True": "; lets malformed input through", "False": "; refuses malformed input"}


def summarise_row(row: Row) -> str:
    """Return what was seen, or why the row was not measured. The text is not escaped."""
    if row.is_measured:
        for summarise in (guard_figures, _latency, _tokens, _mean, _fail_mode, _lift, _triggers, _counts):
            summary = summarise(row)
            if summary is not None:
                return summary
    return row.reasoning or ""


def describe_evidence(row: Row) -> str:
    """Return how a row's result is known, such as `static` or `client 2.1.0`. An unmeasured row gives nothing."""
    if not row.is_measured:
        return ""
    if row.is_live:
        return one_line(f"client {row.conditions.client_version or '(version not stated)'}")
    if row.conditions.evidence:
        return one_line(row.conditions.evidence)
    return "claimed" if row.basis == "claimed" else "not stated"


def _latency(row: Row) -> str | None:
    if row.measurement is None or row.measurement.unit != "ms":
        return None
    match row.measurement.stated:
        case {"n": n, "percentiles": {"50": p50, "95": p95}}:
            summary = f"p50 {_at_least(row)}{_figure(p50, ',.1f')} ms, p95 {_figure(p95, ',.1f')} ms"
            if "slowest" in row.values.stated:
                summary += f" on {row.values.stated['slowest']}"
            return f"{summary} (n={as_integer_if_whole(n)})"
    return None


def _tokens(row: Row) -> str | None:
    counts = {key: as_integer_if_whole(value) for key, value in row.values.stated.items()}
    match counts:
        case {"alwaysLoaded": int(always_loaded), "onDemand": int(on_demand)}:
            summary = f"{_at_least(row)}{always_loaded:,} tokens always loaded, {on_demand:,} on demand"
            references = counts.get("references")
            if isinstance(references, int) and references:
                summary += f", {references:,} in linked references"
            return summary
    return None


def _at_least(row: Row) -> str:
    return "at least " if row.values.stated.get("lowerBound") else ""


def _mean(row: Row) -> str | None:
    if row.measurement is None or "mean" not in row.measurement.stated:
        return None
    return f"{row.measurement.stated['mean']:,} {row.measurement.unit}"


def _fail_mode(row: Row) -> str | None:
    values = row.values.stated
    if "failMode" not in values:
        return None
    guards = (row.values_as(FaultValues).per_hook or {}).values()
    means = {guard.fail_closed_by for guard in guards}
    remedies = [words for each, words in _FAIL_CLOSED_BY.items() if each in means]
    summary = str(values["failMode"])
    if remedies:
        summary += f" ({'; for other guards, '.join(remedies)})"
    return summary + _MALFORMED_INPUT.get(str(values.get("wouldAllowAny")), "")


def _lift(row: Row) -> str | None:
    if row.estimate is None:
        return None
    interval = row.estimate.confidence_interval.stated
    point = _figure(row.estimate.stated["pointEstimate"], "+.2f")
    summary = f"{point} {_interval([interval['lowerBound'], interval['upperBound']], '+.2f')}"
    if not has_verdict(row):
        return summary
    values = row.values_as(EfficacyValues)
    across = values.across_tasks or TaskLift()
    bounds = _interval(across.lift_ci, "+.2f")
    if bounds:
        lift = "" if across.lift is None else f"{_figure(across.lift, '+.2f')} "
        lead = f"{lift}{bounds} across {across.tasks} {'task' if across.tasks == 1 else 'tasks'}"
    else:
        lead = "no interval across tasks is stored"
    if may_be_about_length(values):
        lead += f", which {LENGTH_CAVEAT}"
    summary = f"{lead}; {summary} on these tasks, stored as {row.result}"
    if row.reasoning is not None:
        summary += f". {row.reasoning}"
    return summary


def _triggers(row: Row) -> str | None:
    skills = row.values_as(TriggerValues).per_skill
    return "; ".join(map(_trigger, skills)) if skills else None


def _trigger(skill: SkillTrigger) -> str:
    should, should_not = _trigger_rate(skill.should), _trigger_rate(skill.should_not)
    return f"{skill.stated.get('skill')} is invoked {should}, when it should be; {should_not}, when not"


def _trigger_rate(rate: TriggerRate | None) -> str:
    stated: Mapping[str, Any] = rate.stated if rate else {}
    pooled, across = _interval(stated.get("rateCI"), ".0%"), _interval(stated.get("acrossPromptsCI"), ".0%")
    invoked, n = (as_integer_if_whole(stated.get(key)) for key in ("invoked", "n"))
    return f"{invoked} of {n} {pooled}, across prompts {across}"


def _counts(row: Row) -> str | None:
    severities = [finding.severity for finding in row.findings]
    checked = row.values_as(ConformanceValues).checked
    counts = {
        "error": severities.count("error"),
        "warning": severities.count("warning"),
        "component": len(row.values_as(ReachabilityValues).components or ()),
        "case": len(row.values_as(DecisionValues).cases or ()),
        # Another producer may list its checks as objects, which `checked` leaves out.
        "check": 0 if checked is None else len(row.values.stated["checked"]),
        "unmeasured part": len(row.unmeasured),
    }
    phrases = [f"1 {noun}" if count == 1 else f"{count} {noun}s" for noun, count in counts.items() if count]
    return "; ".join(phrases) or None


def _figure(number: float, form: str) -> str:
    """Format a number. A statement may hold an integer that no float can."""
    return format(Decimal(number) if isinstance(number, int) else number, form)


def _interval(bounds: object, form: str) -> str:
    match bounds:
        case [int() | float() as low, int() | float() as high]:
            return f"({_figure(low, form)} to {_figure(high, form)})"
    return ""
