"""Says what the rest of a campaign would take, and what it could show. It calls no model and writes nothing."""

import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from context_report._util.power import USUAL_POWER, detectable_lift
from context_report._util.text import counted, one_line
from context_report.campaigns.assignments import AssignmentState, Population
from context_report.campaigns.claims import IMPROVED, MIN_TASKS
from context_report.campaigns.simulation import simulate_claims
from context_report.campaigns.spec import Json, stratum_of
from context_report.campaigns.usage import model_call, money_of, tokens_of
from context_report.llm.attempts import DEFAULT_MAX_TOKENS
from context_report.llm.protocol import Usage

_PROMPT_TOKENS = 50, 20_000
"""The least and the most that one plain prompt is assumed to hold."""
_AGENT_USAGE = Usage(20_000, 200, 0), Usage(2_000_000, 40_000, 0)
"""The least and the most that a client or a command is assumed to use in one phase."""
_SAVINGS = [percent / 100 for percent in range(5, 100, 5)]
_SIMULATED_CAMPAIGNS = 100


@dataclass(frozen=True)
class Range:
    """The least and the most of a figure."""

    least: float
    most: float


@dataclass(frozen=True, repr=False)
class CampaignEstimate:
    """What is left of a campaign. Its `repr` is the text that `campaign run --dry-run` prints."""

    attempts: Range
    cost: Mapping[str, Range]
    """In `tokens`, and with prices in `money`. The budget is not taken into account."""
    smallest_effect: float | None
    """The gain in the rate of success, or the share of the cost saved, as the claim has it. None if none could show."""
    _lines: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join(map(one_line, self._lines))


def estimate(population: Population) -> CampaignEstimate:
    """Estimate the attempts and the cost of the unfinished assignments, and the smallest effect of the whole design."""
    spec = population.spec
    left = [state for state in population.units.values() if not state.finished]
    attempts = Range(len(left), sum(state.attempts_left for state in left))
    lines = [f"{spec['name']}: {len(left):,} of {counted(len(population.units), 'assignment')} left"]
    with_retries = f", or up to {attempts.most:,} if every retry is used" if attempts.most > attempts.least else ""
    lines.append(f"Attempts: {attempts.least:,}{with_retries}.")
    cost = {}
    for metric in ("tokens", "money") if "prices" in spec else ("tokens",):
        cost[metric], basis = _cost(population, left, metric)
        unit, digits = (spec["prices"]["currency"], 2) if metric == "money" else (metric, 0)
        lines.append(f"Cost: {cost[metric].least:,.{digits}f} to {cost[metric].most:,.{digits}f} {unit}, {basis}.")
    lines += _budget_lines(population, {"attempts": attempts, **cost})
    effect, effect_line = _smallest_effect(population)
    return CampaignEstimate(attempts, cost, effect, [*lines, effect_line])


def _cost(population: Population, left: list[AssignmentState], metric: str) -> tuple[Range, str]:
    """Return the range of the cost, and what it rests on."""
    costs = (attempt.cost(metric, population.spec) for attempt in population.judged())
    measured = [cost.known for cost in costs if cost.exact]
    if measured:
        each = [Range(min(measured), max(measured))] * len(left)
        basis = f"by the cheapest and the dearest of {counted(len(measured), 'attempt')} so far"
    else:
        each = [_assumed_cost(state, metric) for state in left]
        basis = "ASSUMED until an attempt has run, and with no cache"
    most = sum(one.most * state.attempts_left for one, state in zip(each, left, strict=True))
    return Range(sum(one.least for one in each), most), basis


def _assumed_cost(state: AssignmentState, metric: str) -> Range:
    """Return the assumed cost of one attempt. The cheapest fails its oracle, and so is never shown to a judge."""
    spec = state.spec
    stratum = next(each for each in spec["strata"] if stratum_of(each) == state.stratum)
    is_built_in = (stratum.get("adapter") or spec["adapter"])["kind"] == "builtin"
    usages = _prompt_usage(spec["model"]) if is_built_in else _AGENT_USAGE
    phases = 2 if stratum["provenance"] == "planner-built" else 1
    least, most = (phases * _priced(usage, spec["model"], spec, metric) for usage in usages)
    judge = spec.get("review", {}).get("judge")
    if judge:
        most += _priced(_prompt_usage(judge)[1], judge, spec, metric)
    return Range(least, most)


def _prompt_usage(model: Json) -> tuple[Usage, Usage]:
    return Usage(_PROMPT_TOKENS[0], 1, 0), Usage(_PROMPT_TOKENS[1], int(model.get("maxTokens", DEFAULT_MAX_TOKENS)), 0)


def _priced(usage: Usage, model: Json, spec: Json, metric: str) -> float:
    call = model_call(usage, "assumed", model["id"])
    return (money_of(call, spec) if metric == "money" else tokens_of(call)).known


def _budget_lines(population: Population, needs: Mapping[str, Range]) -> Iterator[str]:
    for metric, most in population.spec["budget"].items():
        room = max(most - population.spent(metric), 0)
        line = f"Budget: {round(room, 2):,} of {most:,} {metric} left."
        if metric in needs and room < needs[metric].most:
            line += f" It {'would' if room < needs[metric].least else 'may'} stop the run early."
        yield line


def _smallest_effect(population: Population) -> tuple[float | None, str]:
    """Return the smallest effect that the claim would show four times in five, and a sentence that says so."""
    spec, claim = population.spec, population.spec["claim"]
    tasks, repeats = len({state.task for state in population.units.values()}), int(spec.get("repeats", 1))
    needed = max(claim["minTasks"], MIN_TASKS)
    size = f"With {counted(tasks, 'task')} and {counted(repeats, 'run')} of each in each arm,"
    chance = f"an {USUAL_POWER:.0%} chance of being detected"
    smallest, none = f"{size} the smallest effect with {chance} is", f"{size} no effect has {chance}"
    if tasks < needed:
        return (
            None,
            f"Too few tasks to establish any effect: the claim needs {needed} tasks, and the campaign has {tasks}.",
        )
    if claim["metric"] == "success":
        lift = detectable_lift(tasks, repeats, across_tasks=True)
        if lift is None:
            return None, f"{none}."
        return lift, f"{smallest} {100 * lift:+.0f} points of success, at any base rate."

    def is_shown(saving: float) -> bool:
        design = {"tasks": tasks, "repeats": repeats, "campaigns": _SIMULATED_CAMPAIGNS}
        shares = simulate_claims(cost_ratio=1 - saving, margin=claim["maxSuccessLoss"], **design)
        return shares[IMPROVED] >= USUAL_POWER

    index = bisect.bisect_left(_SAVINGS, True, key=is_shown)
    if index == len(_SAVINGS):
        return None, f"{none}, since a loss in success could too rarely be ruled out (simulated)."
    return _SAVINGS[index], f"{smallest} a cost per success that is {_SAVINGS[index]:.0%} lower (simulated)."
