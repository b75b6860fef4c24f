"""A campaign's report: its figures, its claims, and where its evidence ends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from context_report._util.text import counted, one_line, short
from context_report.campaigns.agents.scripted import REVISION
from context_report.campaigns.arms import describe_arm, tallies
from context_report.campaigns.assignments import Population, Unit
from context_report.campaigns.claims import NOT_ESTABLISHED, compare
from context_report.campaigns.folder import Opened
from context_report.campaigns.pinned_inputs import gathered
from context_report.campaigns.report_text import report_lines
from context_report.campaigns.spec import ARMS, Json, read_draft, stratum_of

FORMAT = "context-report-campaign-report"
VERSION = 1

_UNKNOWN_BECAUSE = {
    "interrupted": "cut off in mid-phase",
    "not imported": "upstream work that is yet to be imported",
    "unreported": "not reported by the command",
}


@dataclass(frozen=True, repr=False)
class CampaignReport:
    _fields: Json

    @property
    def verdict(self) -> str:
        """Of the primary claim: IMPROVED, WORSE or NOT ESTABLISHED."""
        return str(self._fields["claims"][0]["verdict"])

    @property
    def complete(self) -> bool:
        """Whether every assignment has finished."""
        return bool(self._fields["state"] == "complete")

    def to_dict(self) -> Json:
        return {"format": FORMAT, "version": VERSION, **self._fields}

    def __repr__(self) -> str:
        return "\n".join(map(one_line, report_lines(self._fields)))


def report_on_spec(file: Path) -> CampaignReport:
    draft = read_draft(file)
    with gathered(draft):
        claim = {"primary": True, "verdict": NOT_ESTABLISHED, "reasons": ["nothing is locked, and nothing has run"]}
    return CampaignReport(
        {
            "name": draft.sound("name") or file.name,
            "state": "not locked",
            "evidence": "none",
            "boundary": ["There is only a spec. It says what is meant to be measured, and is no measurement."],
            "unknown": ["Every cost, success rate and latency.", *(f"A gap in the spec: {gap}" for gap in draft.gaps)],
            "strata": [],
            "claims": [{**(draft.sound("claim") or {}), **claim}],
        }
    )


def report_on(opened: Opened) -> CampaignReport:
    fields = describe(opened.population, opened.lock.document["pins"])
    return CampaignReport({**fields, "lock": opened.lock.sha256, "ledger": opened.ledger.position})


def describe(population: Population, pins: Json) -> Json:
    spec, units = population.spec, list(population.units.values())
    groups = {
        stratum: {
            arm: [u for u in units if (stratum_of(u.assignment), u.assignment["arm"]) == (stratum, arm)] for arm in ARMS
        }
        for stratum in map(stratum_of, spec["strata"])
    }
    answered = {each["revision"] for unit in units for each in unit.calls()}
    evidence, review = "scripted" if REVISION in answered else spec["evidence"], _review(spec, pins)
    claims = [
        _claim(spec, stratum, arms["candidate"], arms[rival], rival, evidence)
        for stratum, arms in groups.items()
        for rival in ARMS[1:]
    ]
    started, finished = any(unit.attempts for unit in units), all(unit.finished for unit in units)
    return {
        "name": spec["name"],
        "state": "complete" if finished else "partly run" if started else "not started",
        "evidence": evidence,
        "model": spec["model"]["id"],
        "currency": spec.get("prices", {}).get("currency"),
        "review": review,
        "boundary": list(_boundary(population, pins, evidence, review)),
        "unknown": list(_unknown(spec, units)),
        "strata": [
            {"provenance": key[0], "transport": key[1], "arms": {a: describe_arm(own, spec) for a, own in arms.items()}}
            for key, arms in groups.items()
        ],
        "claims": sorted(claims, key=lambda claim: not claim["primary"]),
    }


def _claim(
    spec: Json, stratum: tuple[str, str], ours: list[Unit], theirs: list[Unit], rival: str, evidence: str
) -> Json:
    locked, units = spec["claim"], [*ours, *theirs]
    unfinished = {unit.assignment["task"] for unit in units if not unit.finished}
    mine, other = tallies(ours, locked["metric"]), tallies(theirs, locked["metric"])
    pairs = [(mine[task], other[task]) for task in sorted(mine.keys() - unfinished)]
    doubts = _doubts(spec, units, evidence)
    return {
        **locked,
        "primary": (stratum, rival) == (stratum_of(locked), locked["against"]),
        "provenance": stratum[0],
        "transport": stratum[1],
        "against": rival,
        **compare(pairs, margin=locked["maxSuccessLoss"], least=locked["minTasks"], doubts=doubts),
    }


def _doubts(spec: Json, units: Sequence[Unit], evidence: str) -> Iterator[str]:
    if evidence != "model":
        yield f"the evidence is {evidence}, which shows that the machinery works and nothing about a model"
    if left := sum(not unit.finished for unit in units):
        yield f"{left} of its {counted(len(units), 'assignment')} have not finished"
    if stuck := sum(
        unit.finished and all(each.status != "failed" for each in unit.attempts) and not unit.verified for unit in units
    ):
        yield f"{counted(stuck, 'assignment')} never got a verdict that could be admitted"
    calls = [each for unit in units for each in unit.calls() if each["source"] != "imported"]
    if spec["claim"]["metric"] == "seconds" and any(each["usage"] is None for unit in units for each in unit.calls()):
        yield "some usage is unknown"
    if spec["policy"]["cache"] == "none" and any(
        each["usage"] and each["usage"]["cached_input_tokens"] for each in calls
    ):
        yield "the lock allows no cache, and calls read from one"
    for model in filter(None, (spec["model"], spec["review"].get("judge"))):
        answered = {model.get("revision"), *(each["revision"] for each in calls if each["model"] == model["id"])}
        if len(names := sorted(filter(None, answered))) > 1:
            yield f"the model drifted: {short(', '.join(names), 200)}"


def _review(spec: Json, pins: Json) -> Json:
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
    spec, units = population.spec, population.units.values()
    if evidence != "model":
        yield f"A REHEARSAL: the evidence is {evidence}. No figure here is a finding about a model."
    started, finished = sum(bool(unit.attempts) for unit in units), sum(unit.finished for unit in units)
    stopped = population.stopped and f" The run stopped: {population.stopped}."
    yield f"Of {counted(len(units), 'assignment')}, {started} started and {finished} finished.{stopped}"
    if sources := Counter(each["source"] for unit in units for each in unit.calls() if each["usage"]):
        yield f"Usage was counted by: {', '.join(f'{name} ({n:,})' for name, n in sorted(sources.items()))}."
    supplied = any(each["provenance"] == "caller-supplied" for each in spec["strata"])
    for phase, what in (("intent", "the tasks' intents"), ("plan", "the caller's plans")):
        if spec["upstream"][phase] == "excluded" and (supplied or phase == "intent"):
            yield f"The lock leaves out the cost of writing {what}; no figure includes it."
    yield f"The review is a {review['by']}, and is {'' if review['independent'] else 'NOT '}independent of the worker."
    if stated := [arm for arm in ARMS if pins.get(f"arms.{arm}", {}).get("readFromCommit") is False]:
        yield f"The commit of {' and '.join(stated)} is the spec's word; the artifact was read from disk."
    if spec["policy"]["network"]:
        yield "The agent had the network, so it may have made calls that nobody counted."
    yield (
        "Tokens written to a cache are priced as input."
        if "prices" in spec
        else "No prices are locked, so no money is given."
    )


def _unknown(spec: Json, units: Sequence[Unit]) -> Iterator[str]:
    for source, n in Counter(each["source"] for unit in units for each in unit.calls() if not each["usage"]).items():
        yield f"The usage of {counted(n, 'charge')} ({_UNKNOWN_BECAUSE.get(source, f'{source} gave none')})."
    if untimed := sum(not unit.cost("seconds").exact for unit in units):
        yield f"The duration of {counted(untimed, 'assignment')}."
    if "prices" in spec and (unpriced := sum(u.cost("tokens").exact and not u.cost("money").exact for u in units)):
        yield f"The money of {counted(unpriced, 'assignment')}: a price, or the cached share of the input, is missing."
    if left := sum(not unit.finished for unit in units):
        yield f"The outcome and the further cost of {counted(left, 'unfinished assignment')}."
