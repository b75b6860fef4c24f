"""Turns a statement into its lines in each of a store's tables, such as those of rows, findings and parts.

A typed record fills in a text that its producer left out, and a table must show that text as missing. Such texts are
therefore taken from the record's `stated` object.
"""

from collections.abc import Iterator
from typing import get_args

from context_report._util.stats import percentile
from context_report.analysis.columns import Line, as_count, as_text
from context_report.statement.efficacy_values import EfficacyValues, RuleLift, TaskLift
from context_report.statement.findings import Gap
from context_report.statement.guard_summary import GUARD_ROW, call_text
from context_report.statement.guard_values import GuardAction, GuardValues, Outcome
from context_report.statement.model import TOKEN_TOLERANCE, Row, Statement
from context_report.statement.values import (
    FaultValues,
    LatencyValues,
    Measurement,
    OfflineResult,
    ReachabilityValues,
    SkippedHook,
    Timing,
    TokenValues,
)

TOKEN_ROWS = ("cost.context_tokens", "x-cost.context_tokens")

_PERCENTILES = (50, 95, 99)
_KNOWN_OUTCOMES = frozenset(get_args(Outcome)) - {"unknown"}


def row_lines(statement: Statement) -> Iterator[Line]:
    """Yield a line for each row, with its counts of findings and its main figure."""
    return map(_row_line, statement.predicate.attributes)


def _row_line(row: Row) -> Line:
    gaps = _gaps(row)
    line: Line = {
        "attribute": row.attribute,
        "result": row.result,
        "basis": row.stated.get("basis"),
        "reasoning": row.reasoning,
        "evidence": row.conditions.evidence,
        "unmeasured_parts": len(gaps) or None,
    }
    # No findings means none only in a row that was measured, and that lists them.
    if row.findings or (row.is_measured and row.values.findings is not None):
        severities = [finding.severity for finding in row.findings]
        line |= {"errors": severities.count("error"), "warnings": severities.count("warning")}
    if not row.is_measured:
        return line
    line["fail_mode"] = row.values_as(FaultValues).fail_mode
    value = _main_figure(row)
    if value is not None:
        unit = row.measurement.unit if row.measurement else None
        line |= {"value": value, "unit": unit, "lower_bound": bool(row.values.lower_bound or gaps)}
    return line


def _main_figure(row: Row) -> float | None:
    """Return the row's median, or else its mean, or else its point estimate."""
    figures = []
    if row.measurement:
        figures += [row.measurement.percentile(50), row.measurement.mean]
    if row.estimate:
        figures.append(row.estimate.point_estimate)
    return next((figure for figure in figures if figure is not None), None)


def _gaps(row: Row) -> list[Gap | SkippedHook]:
    """Return the parts that were not measured, which a plain v0.1 producer lists as skipped hooks."""
    if "skippedHooks" not in row.values.stated:
        return list(row.unmeasured)
    return [*row.unmeasured, *(row.values_as(LatencyValues).skipped_hooks or ())]


def finding_lines(statement: Statement) -> Iterator[Line]:
    """Yield a line for each finding of each row."""
    for row in statement.predicate.attributes:
        for finding in row.findings:
            yield {**finding.stated, "attribute": row.attribute}


def part_lines(statement: Statement) -> Iterator[Line]:
    """Yield a line for each part that the reachability row lists, with whether it reaches the agent."""
    row = statement.measurement_row("reachability")
    for part in (row.values_as(ReachabilityValues).components if row else None) or ():
        status = as_text(part.stated.get("status"))
        yield {**part.stated, "part_kind": part.stated.get("kind"), "loads": part.loads if status else None}


def latency_lines(statement: Statement) -> list[Line]:
    """Return a line for each hook, event and server, timed or not. If the row names none, the subject gets one."""
    row = statement.measurement_row("cost.latency_ms")
    if row is None or row.result == "NotApplicable":
        return []
    values = row.values_as(LatencyValues)
    lines = []
    for scope, timings in (("hook", values.per_hook), ("event", values.per_event), ("server", values.per_server)):
        for name, timing in (timings or {}).items():
            line = {"scope": scope, "name": name, **_timing_cells(timing)}
            if scope == "event":
                line["event"] = name
            lines.append(line)
    if not lines and row.is_measured:
        whole = Timing.from_dict((row.measurement or Measurement()).stated)
        lines.append({"scope": "subject", **_timing_cells(whole)})
    lines += _untimed_lines(statement, row)
    return lines or [{"scope": "subject", "reasoning": row.reasoning}]


def _timing_cells(timing: Timing) -> Line:
    """Compute percentiles from the raw samples. A plain v0.1 statement keeps none, so its own figures stand."""
    cells: Line = {"event": timing.event, "waited": timing.waited}
    if timing.stated.get("unit", "ms") != "ms":
        cells["reasoning"] = "Its unit is not ms."
    elif timing.samples:
        cells["n"] = len(timing.samples)
        cells |= {f"p{rank}": percentile(timing.samples, rank) for rank in _PERCENTILES}
    else:
        cells["n"] = timing.n
        cells |= {f"p{rank}": timing.percentile(rank) for rank in _PERCENTILES}
    return cells


def _untimed_lines(statement: Statement, latency: Row) -> Iterator[Line]:
    # Only the reachability row says whether a part that was not timed is a hook or a server.
    reachability = statement.measurement_row("reachability")
    components = reachability.values_as(ReachabilityValues).components if reachability else None
    scopes = {
        as_text(component.stated.get("name")): component.kind
        for component in components or ()
        if component.kind in ("hook", "server")
    }
    for gap in _gaps(latency):
        stated = gap.stated
        name = as_text(stated.get("part", stated.get("hook_id")))
        scope = "hook" if "hook_id" in stated else scopes.get(name)
        yield {"scope": scope, "name": name, "reasoning": stated.get("reason")}


def token_lines(statement: Statement) -> list[Line]:
    """Return the statement's one line of token counts, which is empty if it has no such row."""
    row = statement.measurement_row("cost.context_tokens")
    if row is None:
        return [{}]
    line: Line = {"result": row.result, "reasoning": row.reasoning, "tokenizer": row.conditions.tokenizer}
    if not row.is_measured:
        return [line]
    values = row.values_as(TokenValues)
    always_loaded, on_demand = as_count(values.always_loaded), as_count(values.on_demand)
    if always_loaded is not None and on_demand is not None:
        line |= {"always_loaded": always_loaded, "on_demand": on_demand, "total": always_loaded + on_demand}
    elif row.measurement and row.measurement.unit == "tokens":
        line["total"] = as_count(row.measurement.mean)  # v0.1 counts whole files, whenever they load.
    if line.get("total") is not None:
        line["lower_bound"] = bool(values.lower_bound or _gaps(row))
    return [line]


def guard_lines(statement: Statement) -> Iterator[Line]:
    """Yield a line for each call that was shown to the guards."""
    for row in statement.predicate.attributes:
        if row.attribute == GUARD_ROW:
            values = row.values_as(GuardValues)
            yield from (_action_line(row, values, action) for action in values.actions or ())


def _action_line(row: Row, values: GuardValues, action: GuardAction) -> Line:
    line: Line = {**action.stated, "call": call_text(action), "by": ", ".join(action.by or ()) or None}
    line["stopped"] = action.stopped if action.outcome in _KNOWN_OUTCOMES else None
    line["cared_about"] = None if values.families is None else action.family in values.families
    # The client is asked about only a few of a live row's calls, and each of those says so itself.
    line["evidence"] = action.evidence or (None if row.is_live else row.conditions.evidence)
    return line


def live_lines(statement: Statement) -> Iterator[Line]:
    """Yield a line for each row that rests on a real client, beside what the row said offline."""
    return (_live_line(row) for row in statement.predicate.attributes if row.is_live)


def _live_line(row: Row) -> Line:
    values = row.values
    offline = values.offline or OfflineResult()
    line: Line = {
        "attribute": row.attribute,
        "client_version": row.conditions.client_version,
        "model": row.conditions.model,
        "result": row.result,
        "offline_result": offline.result,
        "offline_fail_mode": offline.fail_mode,
        "offline_always_loaded": offline.always_loaded,
    }
    if not row.is_measured:
        return line
    line["fail_mode"] = row.values_as(FaultValues).fail_mode
    line["always_loaded"] = row.values_as(TokenValues).always_loaded
    line["agrees"] = _agrees(row, offline)
    if values.disagreements is not None:
        line["disagreements"] = len(values.disagreements)
    if "unseen" not in values.extra:  # A row with no unseen part has no such list. One of another type is unknown.
        line["unseen"] = len(values.unseen or ())
    return line


def _agrees(row: Row, offline: OfflineResult) -> bool | None:
    """Return whether a live row bears out the offline one, or None if there is nothing to compare."""
    if row.attribute in TOKEN_ROWS:
        seen, counted = as_count(row.values_as(TokenValues).always_loaded), as_count(offline.always_loaded)
        if seen is None or counted is None:
            return None
        return abs(counted - seen) <= TOKEN_TOLERANCE * seen
    if offline.result is None:
        return None
    outcome = row.result, row.values_as(FaultValues).fail_mode
    if row.values.disagreements or outcome != (offline.result, offline.fail_mode):
        return False
    return None if row.values.disagreements is None else True


def efficacy_lines(statement: Statement, regraded: Row | None = None) -> Iterator[Line]:
    """Yield a line for the whole subject and one for each of its rules, unless no ablation was run.

    A `regraded` row takes the place of the statement's own.
    """
    for row in statement.predicate.attributes:
        if row.attribute == "efficacy":
            yield from _ablation_lines(regraded or row)


def _ablation_lines(row: Row) -> Iterator[Line]:
    if "model" not in row.conditions.stated:
        return
    values = row.values_as(EfficacyValues)
    common = {"model": row.conditions.model, "ablation": row.conditions.ablation, "result": row.result}
    yield {**common, **_subject_cells(row, values)}
    rules_across_tasks = {}
    if values.across_tasks:
        rules_across_tasks = {str(rule.stated.get("ruleId")): rule for rule in values.across_tasks.per_rule or ()}
    for rule in values.per_rule or ():
        across_tasks = rules_across_tasks.get(str(rule.stated.get("ruleId")))
        yield {**common, **_rule_cells(rule), **_across_tasks_cells(across_tasks)}
    if values.ungraded is not None:
        for rule_id in values.stated["ungraded"]:
            yield {**common, "rule": rule_id, "verdict": "ungraded"}


def _subject_cells(row: Row, values: EfficacyValues) -> Line:
    cells: Line = {"reasoning": row.reasoning, **_across_tasks_cells(values.across_tasks)}
    if row.estimate:
        interval = row.estimate.confidence_interval
        cells |= {"lift": row.estimate.point_estimate, "low": interval.lower_bound, "high": interval.upper_bound}
    arms = values.trials or {}
    if "with" in arms and "without" in arms:
        cells["trials"] = _total(arms["with"].planned, arms["without"].planned)
        cells["cut_off"] = _total(arms["with"].cut_off, arms["without"].cut_off)
        cells["graded"] = _total(arms["with"].graded, arms["without"].graded)
    return cells


def _rule_cells(rule: RuleLift) -> Line:
    low, high = _bounds(rule)
    return {
        "rule": rule.stated.get("ruleId"),
        "lift": rule.lift,
        "low": low,
        "high": high,
        "rate_with": rule.adherence_with,
        "rate_without": rule.adherence_without,
        "observations": rule.observations_per_arm,
        "verdict": rule.verdict,
        "confirmed": rule.confirmed,
    }


def _across_tasks_cells(lift: TaskLift | None) -> Line:
    if lift is None:
        return {}
    low, high = _bounds(lift)
    return {"tasks": lift.tasks, "across_low": low, "across_high": high, "p_holm": lift.p_holm}


def _bounds(lift: RuleLift | TaskLift) -> tuple[object, object]:
    """Return the two ends of a lift's interval. One of them may be known without the other."""
    match lift.stated.get("liftCI"):
        case [low, high]:
            return low, high
    return None, None


def _total(first: int | None, second: int | None) -> int | None:
    first, second = as_count(first), as_count(second)
    return None if first is None or second is None else first + second
