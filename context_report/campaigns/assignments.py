"""Rebuilds the state of every assignment from a campaign's ledger: its attempts, and all that was charged to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from context_report.campaigns.containment import containment_problem
from context_report.campaigns.spec import Json, stratum_of
from context_report.campaigns.usage import UNKNOWN, Amount, ModelCall, model_call, money_of, tokens_of, total
from context_report.ledger import Record
from context_report.llm.protocol import Usage

STATUSES = ("verified", "failed", "blocked", "cancelled", "interrupted", "running")

_MAX_SECONDS = 1e12
_BEFORE_THE_WORK = ("intent", "plan", "revision", "orchestration")


@dataclass(frozen=True)
class Charge:
    """The model calls and the time that one phase used."""

    phase: str
    calls: list[ModelCall]
    seconds: Amount


@dataclass(frozen=True)
class PhaseActivity:
    """What passed between the agent and its model in one phase. `reached` and `used` are None if unknown."""

    replies: int
    cut_off: int
    tool_calls: dict[str, int]
    reached: bool | None
    used: bool | None


@dataclass
class AttemptState:
    """What the ledger says of one attempt.

    `spent` holds the record of each finished phase, and `unfinished` that of a phase which began and never finished.
    """

    status: str = "running"
    reason: str = ""
    ended_after: float | None = None
    spent: dict[str, Record] = field(default_factory=dict)
    unfinished: Record | None = None
    activity: dict[str, PhaseActivity] = field(default_factory=dict)
    """By phase, where the model's replies were seen."""
    jobs: int = 1
    """How many attempts its run allowed at once."""
    outage: bool = False
    """Whether it was blocked by the provider's outage. It then counts as no try, and only its calls are charged."""

    def fact(self, phase: str, name: str) -> object:
        """Return a field of a finished phase's record, or None if there is none."""
        return self.spent.get(phase, {}).get(name)

    @property
    def seconds(self) -> Amount:
        """Return the attempt's duration. If its end was not timed, its finished phases give a lower bound."""
        if self.ended_after is None:
            return Amount(sum(each["seconds"] for each in self.spent.values()), exact=False)
        return Amount(self.ended_after)

    def charges(self) -> Iterator[Charge]:
        """Yield a charge for each phase, and one for the time between the phases."""
        finished = [Charge(phase, each["calls"], Amount(each["seconds"])) for phase, each in self.spent.items()]
        if self.outage:
            yield from (Charge(each.phase, each.calls, Amount()) for each in finished)
            return
        yield from finished
        if self.unfinished and self.unfinished["metered"]:
            yield Charge(self.unfinished["phase"], [model_call(None, "interrupted", None)], Amount())
        rest = max(self.seconds.known - sum(each.seconds.known for each in finished), 0)
        yield Charge("orchestration", [], Amount(rest, self.seconds.exact))

    def cost(self, metric: str, spec: Json) -> Amount:
        """Return the attempt's cost in `tokens`, `seconds` or `money`."""
        return _cost(list(self.charges()), metric, spec)

    def admitted(self, *, network: bool, reviewed: bool = True) -> bool:
        """Tell whether this counts as a success, which needs each verdict and both containment receipts.

        The status in its last record is not enough.
        """
        phases = ("verification", "review") if reviewed else ("verification",)
        verdicts = all(self.fact(phase, "passed") is True for phase in phases)
        work, oracle = self.fact("work", "receipt"), self.fact("verification", "receipt")
        contained = not (containment_problem(work, network=network) or containment_problem(oracle, network=False))
        return self.status == "verified" and verdicts and contained


@dataclass
class AssignmentState:
    """One task given to one arm, with its attempts so far. `assignment` is its entry in the lock."""

    spec: Json
    assignment: Json
    attempts: list[AttemptState] = field(default_factory=list)
    imported: list[Charge] = field(default_factory=list)

    @property
    def task(self) -> str:
        """Return the id of the task."""
        return str(self.assignment["task"])

    @property
    def arm(self) -> str:
        """Return the name of the arm."""
        return str(self.assignment["arm"])

    @property
    def stratum(self) -> tuple[str, str]:
        """Return the provenance and the transport."""
        return stratum_of(self.assignment)

    @property
    def verified(self) -> bool:
        """Tell whether any attempt counts as a success."""
        network, reviewed = self.spec["policy"]["network"], "review" in self.spec
        return any(attempt.admitted(network=network, reviewed=reviewed) for attempt in self.attempts)

    @property
    def tries(self) -> list[AttemptState]:
        """Return the attempts, without those that met an outage."""
        return [attempt for attempt in self.attempts if not attempt.outage]

    @property
    def attempts_left(self) -> int:
        """Return how many more attempts it may take. One that was cut off from outside uses up no retry."""
        statuses = [attempt.status for attempt in self.tries]
        used = statuses.count("failed") + statuses.count("blocked")
        return 0 if "verified" in statuses else max(int(self.spec["limits"]["retries"]) + 1 - used, 0)

    @property
    def finished(self) -> bool:
        """Tell whether it succeeded or has no retry left."""
        return not self.attempts_left

    @property
    def upstream_phases(self) -> tuple[str, ...]:
        """Return the phases that were done before the campaign, which the lock either imports or excludes."""
        return ("intent", "plan") if self.assignment["provenance"] == "caller-supplied" else ("intent",)

    def missing_imports(self) -> list[str]:
        """Return the upstream phases that the lock says are imported, and that have not been yet."""
        given, upstream = {each.phase for each in self.imported}, self.spec["upstream"]
        return [phase for phase in self.upstream_phases if upstream[phase] == "imported" and phase not in given]

    def charges(self) -> list[Charge]:
        """Return all charges, the upstream ones first."""
        return [*self._upstream(), *(charge for each in self.attempts for charge in each.charges())]

    def calls(self) -> list[ModelCall]:
        """Return every model call that was charged to this assignment."""
        return [each for charge in self.charges() for each in charge.calls]

    def cost(self, metric: str) -> Amount:
        """Return the total cost in `tokens`, `seconds` or `money`."""
        return _cost(self.charges(), metric, self.spec)

    def first_mutation(self) -> Amount | None:
        """Return the seconds until the agent first changed a file, upstream work included, or None if it never did."""
        clock = total(each.seconds for each in self._upstream() if each.phase in _BEFORE_THE_WORK)
        for attempt in self.tries:
            after = attempt.fact("work", "firstMutation")
            if isinstance(after, int | float):
                return clock + Amount(after)
            if attempt.unfinished and attempt.unfinished["phase"] == "work":
                return clock + UNKNOWN  # It may have changed a file before it was cut off.
            clock += attempt.seconds
        return None

    def verified_result(self) -> Amount | None:
        """Return the seconds until a verified success, or None if there was none."""
        return self.cost("seconds") if self.verified else None

    def _upstream(self) -> list[Charge]:
        unknown = [Charge(phase, [model_call(None, "not imported", None)], UNKNOWN) for phase in self.missing_imports()]
        return [*self.imported, *unknown]


class Population:
    """All the assignments of a campaign, built up from the records of its ledger."""

    def __init__(self, spec: Json) -> None:
        self.spec = spec
        self.lock: str | None = None
        self.units: dict[str, AssignmentState] = {}
        self.imports: dict[str, Record] = {}
        self.stopped = ""
        """Why the last run stopped early, if it did."""
        self._imported: list[Charge] = []

    def spent(self, metric: str) -> float:
        """Return what is known to have been spent. Imported work counts once, however many assignments it served."""
        attempts = [each for assignment in self.units.values() for each in assignment.attempts]
        if metric == "attempts":
            return sum(not each.outage for each in attempts)
        charges = [*self._imported, *(charge for each in attempts for charge in each.charges())]
        return _cost(charges, metric, self.spec).known

    def judged(self) -> list[AttemptState]:
        """Return the attempts that ran to a verdict, which show what a whole attempt costs."""
        attempts = (each for assignment in self.units.values() for each in assignment.attempts)
        return [each for each in attempts if each.status in ("verified", "failed")]

    def apply(self, record: Record) -> None:
        """Update the state with the ledger's next record.

        A record that makes no sense where it stands raises `ValueError` or `LookupError`.
        """
        kind = record["kind"]
        if kind == "locked":
            self.lock = self.lock or record["sha256"]
        elif kind == "assigned":
            self.units.setdefault(record["assignment"]["id"], AssignmentState(self.spec, record["assignment"]))
        elif kind == "imported":
            self.imports[record["id"]] = record
            seconds = UNKNOWN if record["seconds"] is None else Amount(_checked_seconds(record["seconds"]))
            charge = Charge(str(record["phase"]), _checked_calls(record["calls"]), seconds)
            self._imported.append(charge)
            for id in record["assignments"]:
                self.units[id].imported.append(charge)
        elif kind == "stopped":
            self.stopped = str(record["reason"])
        elif kind in ("attempt", "began", "spent", "ended"):
            self._apply_to_attempt(self.units[record["assignment"]].attempts, record)

    def _apply_to_attempt(self, attempts: list[AttemptState], record: Record) -> None:
        if record["kind"] == "attempt":
            attempts.append(AttemptState(jobs=int(record.get("jobs", 1))))
            self.stopped = ""
        if record["attempt"] != len(attempts) or attempts[-1].status != "running":
            raise ValueError("it belongs to no attempt that is under way")
        attempt = attempts[-1]
        if record["kind"] == "began":
            attempt.unfinished = {"phase": str(record["phase"]), "metered": record["metered"]}
        elif record["kind"] == "spent":
            kept = {key: value for key, value in record.items() if key not in ("text", "diff")}
            checked = {"calls": _checked_calls(record["calls"]), "seconds": _checked_seconds(record["seconds"])}
            attempt.unfinished = None
            attempt.spent[str(record["phase"])] = kept | checked
            if record.get("activity"):
                attempt.activity[str(record["phase"])] = _checked_activity(record["activity"])
        elif record["kind"] == "ended":
            if record["status"] not in STATUSES:
                raise ValueError("it has no known status")
            attempt.status = record["status"]
            attempt.reason = str(record["reason"])
            attempt.outage = attempt.status == "blocked" and bool(record.get("outage"))
            attempt.ended_after = None if record["seconds"] is None else _checked_seconds(record["seconds"])


def calls_of(assignments: Iterable[AssignmentState]) -> list[ModelCall]:
    """Return every model call that was charged to these assignments."""
    return [call for assignment in assignments for call in assignment.calls()]


def _cost(charges: list[Charge], metric: str, spec: Json) -> Amount:
    if metric == "seconds":
        return total(charge.seconds for charge in charges)
    calls = (call for charge in charges for call in charge.calls)
    if metric == "tokens":
        return total(tokens_of(call) for call in calls)
    return total(money_of(call, spec) for call in calls)


def _checked_calls(calls: list[Json]) -> list[ModelCall]:
    """Rebuild the calls of a record. A ledger may be a stranger's, so nothing in it is taken to have the right type."""
    checked = []
    for call in calls:
        usage = None if call["usage"] is None else Usage(**call["usage"])
        model = None if call["model"] is None else str(call["model"])
        revision = None if call["revision"] is None else str(call["revision"])
        checked.append(model_call(usage, str(call["source"]), model, revision))
    return checked


def _checked_activity(given: Json) -> PhaseActivity:
    tool_calls = {str(name): count for name, count in given["toolCalls"].items()}
    counts = (given["replies"], given["cutOff"], *tool_calls.values())
    if not all(type(count) is int and count >= 0 for count in counts) or given["cutOff"] > given["replies"]:
        raise ValueError("its counts cannot be true")
    reached, used = (None if given[name] is None else bool(given[name]) for name in ("reached", "used"))
    return PhaseActivity(given["replies"], given["cutOff"], tool_calls, reached, used)


def _checked_seconds(given: float) -> float:
    if not 0 <= given < _MAX_SECONDS:
        raise ValueError("it is no duration")
    return float(given)
