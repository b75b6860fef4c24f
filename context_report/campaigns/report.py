"""Builds a campaign's report: its figures, its claims, and the limits of its evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from context_report._util.text import counted, one_line, short
from context_report.campaigns.activity import activity_doubts, describe_activity
from context_report.campaigns.agents.scripted_model import REVISION
from context_report.campaigns.arms import describe_arm, task_totals
from context_report.campaigns.assignments import AssignmentState, Population, calls_of
from context_report.campaigns.claims import NOT_ESTABLISHED, compare, compare_success, cost_metric
from context_report.campaigns.folder import Opened
from context_report.campaigns.pinned_inputs import gather_inputs
from context_report.campaigns.report_text import report_lines
from context_report.campaigns.spec import ARMS, Json, arms_of, read_spec, stratum_of
from context_report.campaigns.usage import ModelCall

FORMAT = "context-report-campaign-report"
VERSION = 1

_UNKNOWN_BECAUSE = {
    "interrupted": "cut off in mid-phase",
    "not imported": "upstream work that is yet to be imported",
    "unreported": "not reported by the command",
}


@dataclass(frozen=True, repr=False)
class CampaignReport:
    """The report of a campaign. Its `repr` is the text that `campaign report` prints."""

    _fields: Json
    progress_summary: str = ""
    """One line on how many assignments started and finished. It is empty if nothing is locked."""

    @property
    def verdict(self) -> str:
        """Return the verdict on the primary claim: IMPROVED, WORSE or NOT ESTABLISHED."""
        return str(self._fields["claims"][0]["verdict"])

    @property
    def complete(self) -> bool:
        """Tell whether every assignment has finished."""
        return bool(self._fields["state"] == "complete")

    def to_dict(self) -> Json:
        """Return the report as `campaign report --json` prints it."""
        return {"format": FORMAT, "version": VERSION, **self._fields}

    def __repr__(self) -> str:
        return "\n".join(map(one_line, report_lines(self._fields)))


def report_on_spec(file: Path) -> CampaignReport:
    """Report on a spec that is not locked. There are no figures, only its gaps."""
    checked = read_spec(file)
    with gather_inputs(checked, run_setups=False):
        claim = {"primary": True, "verdict": NOT_ESTABLISHED, "reasons": ["nothing is locked, and nothing has run"]}
    return CampaignReport(
        {
            "name": checked.valid_at("name") or file.name,
            "state": "not locked",
            "evidence": "none",
            "boundary": ["There is only a spec. It says what is meant to be measured, and is no measurement."],
            "unknown": [
                "Every cost, success rate and latency.",
                *(f"A gap in the spec: {gap}" for gap in checked.gaps),
            ],
            "strata": [],
            "claims": [{**(checked.valid_at("claim") or {}), **claim}],
        }
    )


def report_on(opened: Opened) -> CampaignReport:
    """Report on a locked campaign, as far as its ledger goes."""
    fields = describe(opened.population, opened.lock.document["pins"])
    fields |= {"lock": opened.lock.sha256, "ledger": opened.ledger.position}
    return CampaignReport(fields, summarize_progress(opened.population))


def summarize_progress(population: Population) -> str:
    """Say how many assignments started and finished, and why the last run stopped early, if it did."""
    assignments = population.units.values()
    started = sum(bool(assignment.attempts) for assignment in assignments)
    finished = sum(assignment.finished for assignment in assignments)
    summary = f"Of {counted(len(assignments), 'assignment')}, {started} started and {finished} finished."
    if population.stopped:
        summary += f" The run stopped: {population.stopped}."
    return summary


def describe(population: Population, pins: Json) -> Json:
    """Compute the fields of a report from the assignments and the lock's pins."""
    spec = population.spec
    assignments = list(population.units.values())
    scripted = any(call["revision"] == REVISION for call in calls_of(assignments))
    evidence = "scripted" if scripted else spec["evidence"]
    review = _review(spec, pins)
    strata, claims = [], []
    for stratum in dict.fromkeys(map(stratum_of, spec["strata"])):
        arms = _by_arm(spec, assignments, stratum)
        figures = {arm: describe_arm(group, spec) for arm, group in arms.items()}
        if any(attempt.fact("work", "transcript") for each in assignments for attempt in each.attempts):
            figures = {arm: figures[arm] | {"activity": describe_activity(group)} for arm, group in arms.items()}
        strata.append({"provenance": stratum[0], "transport": stratum[1], "arms": figures})
        for rival in arms_of(spec)[1:]:
            claims.append(_claim(spec, stratum, arms["candidate"], arms[rival], rival, evidence))
    return {
        "name": spec["name"],
        "state": _state(assignments),
        "evidence": evidence,
        "model": spec["model"]["id"],
        "currency": spec.get("prices", {}).get("currency"),
        "review": review,
        "boundary": list(_boundary(population, pins, evidence, review)),
        "unknown": list(_unknown(spec, assignments)),
        "strata": strata,
        "claims": sorted(claims, key=lambda claim: not claim["primary"]),
    }


def _by_arm(
    spec: Json, assignments: Sequence[AssignmentState], stratum: tuple[str, str]
) -> dict[str, list[AssignmentState]]:
    arms: dict[str, list[AssignmentState]] = {arm: [] for arm in arms_of(spec)}
    for assignment in assignments:
        if assignment.stratum == stratum:
            arms[assignment.arm].append(assignment)
    return arms


def _state(assignments: Sequence[AssignmentState]) -> str:
    if all(assignment.finished for assignment in assignments):
        return "complete"
    if any(assignment.attempts for assignment in assignments):
        return "partly run"
    return "not started"


def _claim(
    spec: Json,
    stratum: tuple[str, str],
    ours: list[AssignmentState],
    theirs: list[AssignmentState],
    rival: str,
    evidence: str,
) -> Json:
    """Compare the candidate with one rival in one stratum, on the tasks that both have finished."""
    locked, assignments = spec["claim"], [*ours, *theirs]
    unfinished = {assignment.task for assignment in assignments if not assignment.finished}
    metric = cost_metric(locked["metric"])
    mine, other = task_totals(ours, metric), task_totals(theirs, metric)
    pairs = {task: (mine[task], other[task]) for task in sorted(mine.keys() - unfinished)}
    doubts = [*_doubts(spec, assignments, evidence), *activity_doubts(ours, theirs)]
    if locked["metric"] == "success":
        decided = compare_success(pairs, least=locked["minTasks"], doubts=doubts)
    else:
        decided = compare(
            list(pairs.values()), margin=locked["maxSuccessLoss"], least=locked["minTasks"], doubts=doubts
        )
    return {
        **locked,
        "primary": (stratum, rival) == (stratum_of(locked), locked["against"]),
        "provenance": stratum[0],
        "transport": stratum[1],
        "against": rival,
        **decided,
    }


def _doubts(spec: Json, assignments: Sequence[AssignmentState], evidence: str) -> Iterator[str]:
    """Yield each reason why these assignments cannot establish a claim, whatever their figures."""
    if evidence != "model":
        yield f"the evidence is {evidence}, which shows that the machinery works and nothing about a model"
    unfinished = sum(not assignment.finished for assignment in assignments)
    if unfinished:
        yield f"{unfinished} of its {counted(len(assignments), 'assignment')} have not finished"
    undecided = sum(map(_finished_without_verdict, assignments))
    if undecided:
        yield f"{counted(undecided, 'assignment')} never got a verdict that could be admitted"
    calls = calls_of(assignments)
    if spec["claim"]["metric"] == "seconds" and any(call["usage"] is None for call in calls):
        yield "some usage is unknown"
    yield from _departures_from_lock(spec, [call for call in calls if call["source"] != "imported"])


def _finished_without_verdict(assignment: AssignmentState) -> bool:
    failed = any(attempt.status == "failed" for attempt in assignment.attempts)
    return assignment.finished and not failed and not assignment.verified


def _departures_from_lock(spec: Json, calls: Sequence[ModelCall]) -> Iterator[str]:
    """Yield a doubt if the calls used a cache that the lock forbids, or if a model's revision changed."""
    cached = any(call["usage"] and call["usage"]["cached_input_tokens"] for call in calls)
    if spec["policy"]["cache"] == "none" and cached:
        yield "the lock allows no cache, and calls read from one"
    for model in filter(None, (spec["model"], spec.get("review", {}).get("judge"))):
        answered = {call["revision"] for call in calls if call["model"] == model["id"]}
        revisions = sorted(filter(None, {model.get("revision"), *answered}))
        if len(revisions) > 1:
            yield f"the model drifted: {short(', '.join(revisions), 200)}"


def _review(spec: Json, pins: Json) -> Json:
    """Say what does the review, and whether that is independent of the agent that did the work."""
    if "review" not in spec:
        return {"by": None, "independent": None}
    review = spec["review"]
    if "judge" in review:
        return {"by": "judge", "independent": review["judge"]["id"] != spec["model"]["id"]}
    workers = [each.get("adapter", spec["adapter"]) for each in spec["strata"]]
    folders = {pin.get("folder") for pin in pins.values() if isinstance(pin, dict)} - {None}
    same = pins.get("review.folder") in folders or any(
        "folder" not in each and each.get("command") == review["command"] for each in workers
    )
    return {"by": "command", "independent": not same}


def _boundary(population: Population, pins: Json, evidence: str, review: Json) -> Iterator[str]:
    """Yield the sentences that say where the evidence ends."""
    spec = population.spec
    if evidence != "model":
        yield f"A REHEARSAL: the evidence is {evidence}. No figure here is a finding about a model."
    yield summarize_progress(population)
    yield from _conditions_of_runs(population)
    sources = Counter(call["source"] for call in calls_of(population.units.values()) if call["usage"])
    if sources:
        counts = ", ".join(f"{name} ({n:,})" for name, n in sorted(sources.items()))
        yield f"Usage was counted by: {counts}."
    for what in _excluded_work(spec):
        yield f"The lock leaves out the cost of writing {what}; no figure includes it."
    independent = "independent" if review["independent"] else "NOT independent"
    if review["by"]:
        yield f"The review is a {review['by']}, and is {independent} of the worker."
    else:
        yield "There is no review, so a success is whatever passed the oracle."
    unproven = sum("solution" not in task for task in spec["tasks"])
    if spec["version"] == 2 and unproven:
        yield f"With no solution to try, nothing showed that {counted(unproven, 'task')} can be passed."
    from_disk = [arm for arm in ARMS if pins.get(f"arms.{arm}", {}).get("readFromCommit") is False]
    if from_disk:
        yield f"The commit of {' and '.join(from_disk)} is the spec's word; the artifact was read from disk."
    if spec["policy"]["network"]:
        yield "The agent had the network, so it may have made calls that nobody counted."
    if "prices" in spec:
        yield "Tokens written to a cache are priced as input."
    else:
        yield "No prices are locked, so no money is given."


def _conditions_of_runs(population: Population) -> Iterator[str]:
    """Say whether attempts ran side by side, and whether any met an outage."""
    attempts = [attempt for assignment in population.units.values() for attempt in assignment.attempts]
    jobs = max((attempt.jobs for attempt in attempts), default=1)
    if jobs > 1:
        yield f"Up to {jobs} attempts ran at once, so latency was taken under load."
    outages = sum(attempt.outage for attempt in attempts)
    if outages:
        yield f"Outages blocked {counted(outages, 'attempt')}. No retry was used; tokens are counted, and time is not."


def _excluded_work(spec: Json) -> Iterator[str]:
    if spec["upstream"]["intent"] == "excluded":
        yield "the tasks' intents"
    supplied = any(stratum["provenance"] == "caller-supplied" for stratum in spec["strata"])
    if spec["upstream"]["plan"] == "excluded" and supplied:
        yield "the caller's plans"


def _unknown(spec: Json, assignments: Sequence[AssignmentState]) -> Iterator[str]:
    """Yield a sentence for each kind of figure that is not known."""
    uncounted = Counter(call["source"] for call in calls_of(assignments) if not call["usage"])
    for source, n in uncounted.items():
        cause = _UNKNOWN_BECAUSE.get(source, f"{source} gave none")
        yield f"The usage of {counted(n, 'charge')} ({cause})."
    tries = [attempt for assignment in assignments for attempt in assignment.tries]
    unseen = sum(bool(each.fact("work", "transcript")) and "work" not in each.activity for each in tries)
    if unseen:
        yield f"The replies, tool calls and use of the artifact in {counted(unseen, 'attempt')}: we saw no model call."
    untimed = sum(not assignment.cost("seconds").exact for assignment in assignments)
    if untimed:
        yield f"The duration of {counted(untimed, 'assignment')}."
    unpriced = 0
    if "prices" in spec:
        unpriced = sum(each.cost("tokens").exact and not each.cost("money").exact for each in assignments)
    if unpriced:
        yield f"The money of {counted(unpriced, 'assignment')}: a price, or the cached share of the input, is missing."
    unfinished = sum(not assignment.finished for assignment in assignments)
    if unfinished:
        yield f"The outcome and the further cost of {counted(unfinished, 'unfinished assignment')}."
