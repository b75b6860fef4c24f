"""Reads the campaigns in a store as tables. Each lock and chain is checked as it is read, with no key."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from context_report._util.errors import InputError
from context_report._util.files import visible_files
from context_report._util.text import one_line
from context_report.analysis.columns import Line, frame
from context_report.analysis.trials.model import Trial
from context_report.campaigns.activity import activity_doubts
from context_report.campaigns.agents.scripted_model import REVISION
from context_report.campaigns.arms import metrics_of
from context_report.campaigns.assignments import AssignmentState, AttemptState, Population
from context_report.campaigns.folder import Opened, open_folder
from context_report.campaigns.lock import LOCK
from context_report.campaigns.report import describe
from context_report.campaigns.usage import Amount, tokens_of, total
from context_report.ledger import LedgerError

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("context_report")


def _columns(*, texts: str, counts: str, numbers: str, flags: str = "") -> dict[str, str]:
    """Return each column's type. Each argument lists the names of one type, with spaces between them."""
    return {
        **dict.fromkeys(["campaign", "evidence", "provenance", "transport", *texts.split()], "string"),
        **dict.fromkeys(counts.split(), "Int64"),
        **dict.fromkeys(numbers.split(), "Float64"),
        **dict.fromkeys(flags.split(), "boolean"),
    }


_AMOUNTS = "tokens tokens_at_least seconds seconds_at_least money money_at_least"
_COLUMNS = {
    "arms": _columns(
        texts="arm model metric",
        counts="assigned started verified said_done false_done",
        numbers="success success_low success_high cost cost_at_least per_success per_success_at_least per_success_low "
        "per_success_high",
    ),
    "assignments": _columns(
        texts="arm id task",
        counts="repeat attempts",
        numbers=f"{_AMOUNTS} first_mutation first_mutation_at_least verified_result verified_result_at_least",
        flags="finished verified",
    ),
    "attempts": _columns(
        texts="arm id task status reason",
        counts="attempt replies cut_off tool_calls",
        numbers="tokens tokens_at_least seconds seconds_at_least",
        flags="said_done oracle review outage reached used",
    ),
    "claims": _columns(
        texts="against metric verdict reasons",
        counts="tasks",
        numbers="margin log_ratio log_ratio_low log_ratio_high success_difference success_difference_low "
        "success_difference_high",
        flags="primary",
    ),
}


def campaign_frame(store: Path, of: str) -> "pd.DataFrame":
    """Return the `arms`, `assignments`, `attempts` or `claims` of every campaign under `store`."""
    if of not in _COLUMNS:
        raise InputError(f"campaigns have no table {of!r}; choose from {', '.join(_COLUMNS)}")
    lines: list[Line] = []
    for name, opened in _campaigns(store):
        common = {"campaign": name, "evidence": _evidence(opened)}
        lines += [common | line for line in _lines(opened, of)]
    return frame(lines, _COLUMNS[of])


def campaign_trials(store: Path) -> Iterator[Trial]:
    """Yield each assignment of the candidate, as the arm with, and of the minimal agent, as the arm without.

    Each stratum is a subject of its own, since strata are never pooled.
    """
    arms = {"candidate": "with", "minimal": "without"}
    for name, opened in _campaigns(store):
        spec, evidence = opened.population.spec, _evidence(opened)
        in_dollars = spec.get("prices", {}).get("currency") == "USD"
        _warn_of_doubts(name, opened.population)
        for state in opened.population.units.values():
            if state.arm not in arms:
                continue
            is_scored = state.verified or (state.finished and any(each.status == "failed" for each in state.attempts))
            yield Trial(
                subject=f"{name} ({', '.join(state.stratum)})",
                model=spec["model"]["id"],
                task=state.task,
                arm=arms[state.arm],
                trial=str(state.assignment["repeat"]),
                score=float(state.verified) if is_scored else None,
                error=None if is_scored else "it is unfinished, or never got a verdict",
                cost_usd=_exact(state.cost("money")) if in_dollars else None,
                tokens=_exact(state.cost("tokens")),
                seconds=_exact(state.cost("seconds")),
                fired=_used(state),
                evidence="campaign" if evidence == "model" else f"{evidence} campaign",
                source=name,
            )


def _warn_of_doubts(name: str, population: Population) -> None:
    """Say so if what happened in the attempts keeps the campaign's own report from establishing anything."""
    states = population.units.values()
    for stratum in dict.fromkeys(state.stratum for state in states):
        candidate = [state for state in states if (state.stratum, state.arm) == (stratum, "candidate")]
        minimal = [state for state in states if (state.stratum, state.arm) == (stratum, "minimal")]
        for doubt in activity_doubts(candidate, minimal):
            log.warning("%s (%s) establishes nothing: %s.", one_line(name), ", ".join(stratum), doubt)


def _used(state: AssignmentState) -> bool | None:
    """Tell whether the model used the artifact's skill or tool in the work of any attempt. It is None if unknown."""
    observed = {attempt.activity["work"].used for attempt in state.tries if "work" in attempt.activity} - {None}
    return any(observed) if observed else None


def _exact(amount: Amount) -> float | None:
    return amount.known if amount.exact else None


def _campaigns(store: Path) -> Iterator[tuple[str, Opened]]:
    """Yield each campaign under `store`, with its name."""
    for folder in sorted(path.parent for path in visible_files(store, f"**/{LOCK}")):
        try:
            opened = open_folder(folder, None)
        except LedgerError as error:
            raise InputError(str(error)) from None
        name = folder.relative_to(store).as_posix().removeprefix("campaigns/")
        if folder == store:
            name = opened.population.spec["name"]
        yield name, opened


def _lines(opened: Opened, of: str) -> Iterator[Line]:
    """Return one table's lines. Only arms and claims need the report, whose intervals are slow to compute."""
    if of == "assignments":
        return _assignments(opened)
    if of == "attempts":
        return _attempts(opened)
    report = describe(opened.population, opened.lock.document["pins"])
    return _arms(report) if of == "arms" else _claims(report)


def _evidence(opened: Opened) -> str:
    """Return the kind of evidence, as the report states it: one scripted answer makes a campaign a rehearsal."""
    for state in opened.population.units.values():
        if any(call["revision"] == REVISION for call in state.calls()):
            return "scripted"
    return str(opened.population.spec["evidence"])


def _arms(report: Line) -> Iterator[Line]:
    for stratum in report["strata"]:
        for name, arm in stratum["arms"].items():
            done = {"said_done": arm["falseCompletions"]["of"], "false_done": arm["falseCompletions"]["count"]}
            for metric, each in arm["costPerSuccess"].items():
                yield {
                    **stratum,
                    **arm,
                    **done,
                    "arm": name,
                    "model": report["model"],
                    "metric": metric,
                    **_figure_cells("success", arm["success"], "rate"),
                    **_figure_cells("cost", arm["cost"][metric], "value"),
                    **_figure_cells("per_success", each, "value"),
                }


def _claims(report: Line) -> Iterator[Line]:
    for claim in report["claims"]:
        yield {
            **claim,
            "reasons": "; ".join(claim["reasons"]),
            "margin": claim.get("maxSuccessLoss"),
            **_figure_cells("log_ratio", claim["logCostRatio"], "estimate"),
            **_figure_cells("success_difference", claim["successDifference"], "estimate"),
        }


def _assignments(opened: Opened) -> Iterator[Line]:
    for state in opened.population.units.values():
        amounts: dict[str, Amount | None] = {metric: state.cost(metric) for metric in metrics_of(state.spec)}
        amounts |= {"first_mutation": state.first_mutation(), "verified_result": state.verified_result()}
        progress = {"attempts": len(state.attempts), "finished": state.finished, "verified": state.verified}
        yield {**state.assignment, **progress, **_amounts(amounts)}


def _attempts(opened: Opened) -> Iterator[Line]:
    for state in opened.population.units.values():
        for number, each in enumerate(state.attempts, 1):
            tokens = total(tokens_of(call) for charge in each.charges() for call in charge.calls)
            yield {
                **state.assignment,
                "attempt": number,
                "status": each.status,
                "reason": each.reason or None,
                "said_done": each.fact("work", "claimed"),
                "oracle": each.fact("verification", "passed"),
                "review": each.fact("review", "passed"),
                "outage": each.outage,
                **_activity_cells(each),
                **_amounts({"tokens": tokens, "seconds": each.seconds}),
            }


def _activity_cells(attempt: AttemptState) -> Line:
    """Return the cells on what happened. There are none if no call to the model was seen."""
    phases, work = attempt.activity.values(), attempt.activity.get("work")
    if not phases:
        return {}
    return {
        "replies": sum(phase.replies for phase in phases),
        "cut_off": sum(phase.cut_off for phase in phases),
        "tool_calls": sum(sum(phase.tool_calls.values()) for phase in phases),
        "reached": work.reached if work else None,
        "used": work.used if work else None,
    }


def _amounts(amounts: dict[str, Amount | None]) -> Line:
    """Put each exact amount in its own column, and each lower bound in the `_at_least` column beside it."""
    cells = {}
    for name, amount in amounts.items():
        if amount:
            cells[name if amount.exact else f"{name}_at_least"] = amount.known
    return cells


def _figure_cells(name: str, figure: Line | None, key: str) -> Line:
    """Return the cells of one figure of the report: its value under `key`, its interval and its lower bound."""
    suffixes = {key: "", "low": "_low", "high": "_high", "atLeast": "_at_least"}
    return {name + suffix: (figure or {}).get(field) for field, suffix in suffixes.items()}
