"""The campaigns in a store, as lines. Each lock and chain is checked as it is read, with no key."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from context_report._util.errors import InputError
from context_report.analysis.columns import frame
from context_report.campaigns.arms import metrics_of
from context_report.campaigns.folder import Opened, open_folder
from context_report.campaigns.lock import LOCK
from context_report.campaigns.report import describe
from context_report.campaigns.usage import Amount, tokens_of, total
from context_report.ledger import LedgerError
from context_report.statement.fields import Line

if TYPE_CHECKING:
    import pandas as pd


def _columns(text: str, counts: str, numbers: str, flags: str) -> dict[str, str]:
    kinds = {"string": f"campaign evidence provenance transport {text}", "Int64": counts, "Float64": numbers}
    return {name: kind for kind, names in {**kinds, "boolean": flags}.items() for name in names.split()}


_AMOUNTS = "tokens tokens_at_least seconds seconds_at_least money money_at_least"
_COLUMNS = {
    "arms": _columns(
        "arm model metric",
        "assigned started verified said_done false_done",
        "success success_low success_high cost cost_at_least per_success per_success_at_least per_success_low "
        "per_success_high",
        "",
    ),
    "assignments": _columns(
        "arm id task",
        "repeat attempts",
        f"{_AMOUNTS} first_mutation first_mutation_at_least verified_result verified_result_at_least",
        "finished verified",
    ),
    "attempts": _columns(
        "arm id task status reason",
        "attempt",
        "tokens tokens_at_least seconds seconds_at_least",
        "said_done oracle review",
    ),
    "claims": _columns(
        "against metric verdict reasons",
        "tasks",
        "margin log_ratio log_ratio_low log_ratio_high success_difference success_difference_low "
        "success_difference_high",
        "primary",
    ),
}


def campaign_frame(store: Path, of: str) -> "pd.DataFrame":
    if of not in _COLUMNS:
        raise InputError(f"campaigns have no table {of!r}; choose from {', '.join(_COLUMNS)}")
    lines: list[Line] = []
    for folder in sorted(path.parent for path in store.rglob(LOCK)):
        try:
            opened = open_folder(folder, None)
        except LedgerError as error:
            raise InputError(str(error)) from None
        report = describe(opened.population, opened.lock.document["pins"])
        own = {"arms": _arms(report), "claims": _claims(report), "assignments": _units(opened)}.get(
            of, _attempts(opened)
        )
        name = report["name"] if folder == store else folder.relative_to(store).as_posix().removeprefix("campaigns/")
        lines += ({"campaign": name, "evidence": report["evidence"], **line} for line in own)
    return frame(lines, _COLUMNS[of])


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
                    **_spread("success", arm["success"], "rate"),
                    **_spread("cost", arm["cost"][metric], "value"),
                    **_spread("per_success", each, "value"),
                }


def _claims(report: Line) -> Iterator[Line]:
    for claim in report["claims"]:
        yield {
            **claim,
            "reasons": "; ".join(claim["reasons"]),
            "margin": claim["maxSuccessLoss"],
            **_spread("log_ratio", claim["logCostRatio"], "estimate"),
            **_spread("success_difference", claim["successDifference"], "estimate"),
        }


def _units(opened: Opened) -> Iterator[Line]:
    for unit in opened.population.units.values():
        amounts: dict[str, Amount | None] = {metric: unit.cost(metric) for metric in metrics_of(unit.spec)}
        amounts |= {"first_mutation": unit.first_mutation(), "verified_result": unit.verified_result()}
        state = {"attempts": len(unit.attempts), "finished": unit.finished, "verified": unit.verified}
        yield {**unit.assignment, **state, **_amounts(amounts)}


def _attempts(opened: Opened) -> Iterator[Line]:
    for unit in opened.population.units.values():
        for number, each in enumerate(unit.attempts, 1):
            tokens = total(tokens_of(call) for charge in each.charges() for call in charge.calls)
            yield {
                **unit.assignment,
                "attempt": number,
                "status": each.status,
                "reason": each.reason or None,
                "said_done": each.fact("work", "claimed"),
                "oracle": each.fact("verification", "passed"),
                "review": each.fact("review", "passed"),
                **_amounts({"tokens": tokens, "seconds": each.seconds}),
            }


def _amounts(amounts: dict[str, Amount | None]) -> Line:
    return {f"{name}{'' if each.exact else '_at_least'}": each.known for name, each in amounts.items() if each}


def _spread(name: str, figure: Line | None, key: str) -> Line:
    suffixes = {key: "", "low": "_low", "high": "_high", "atLeast": "_at_least"}
    return {name + suffix: (figure or {}).get(field) for field, suffix in suffixes.items()}
