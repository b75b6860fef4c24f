"""What a campaign's ledger amounts to: every assignment, with all that was charged to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from context_report.campaigns.containment import breach
from context_report.campaigns.spec import Json
from context_report.campaigns.usage import UNKNOWN, Amount, call, money_of, tokens_of, total
from context_report.ledger import Record
from context_report.llm.protocol import Usage

STATUSES = ("verified", "failed", "blocked", "cancelled", "interrupted", "running")

_MOST_SECONDS = 1e12
_BEFORE_THE_WORK = ("intent", "plan", "revision", "orchestration")


@dataclass(frozen=True)
class Charge:
    phase: str
    calls: list[Json]
    seconds: Amount


@dataclass
class Tried:
    """An attempt. `spent` are the records of its finished phases, and `open` that of one which never finished."""

    status: str = "running"
    reason: str = ""
    ended_after: float | None = None
    spent: dict[str, Record] = field(default_factory=dict)
    open: Record | None = None

    def fact(self, phase: str, name: str) -> object:
        return self.spent.get(phase, {}).get(name)

    @property
    def seconds(self) -> Amount:
        if self.ended_after is None:
            return Amount(sum(each["seconds"] for each in self.spent.values()), exact=False)
        return Amount(self.ended_after)

    def charges(self) -> Iterator[Charge]:
        finished = [Charge(phase, each["calls"], Amount(each["seconds"])) for phase, each in self.spent.items()]
        yield from finished
        if self.open and self.open["metered"]:
            yield Charge(self.open["phase"], [call(None, "interrupted", None)], Amount())
        rest = max(self.seconds.known - sum(each.seconds.known for each in finished), 0)
        yield Charge("orchestration", [], Amount(rest, self.seconds.exact))

    def admitted(self, *, network: bool) -> bool:
        """A success needs both verdicts and both receipts, whatever its last record says."""
        verdicts = all(self.fact(phase, "passed") is True for phase in ("verification", "review"))
        work, oracle = self.fact("work", "receipt"), self.fact("verification", "receipt")
        contained = not (breach(work, network=network) or breach(oracle, network=False))
        return self.status == "verified" and verdicts and contained


@dataclass
class Unit:
    """An assignment."""

    spec: Json
    assignment: Json
    attempts: list[Tried] = field(default_factory=list)
    imported: list[Charge] = field(default_factory=list)

    @property
    def verified(self) -> bool:
        return any(each.admitted(network=self.spec["policy"]["network"]) for each in self.attempts)

    @property
    def finished(self) -> bool:
        """An attempt that was cut off from outside uses up no retry."""
        statuses = [each.status for each in self.attempts]
        return (
            "verified" in statuses or sum(map(statuses.count, ("failed", "blocked"))) > self.spec["limits"]["retries"]
        )

    @property
    def upstream_phases(self) -> tuple[str, ...]:
        """Those that the lock either imports or excludes."""
        return ("intent", "plan") if self.assignment["provenance"] == "caller-supplied" else ("intent",)

    def awaited(self) -> list[str]:
        """The upstream phases that the lock says are imported, and that have not been."""
        given, upstream = {each.phase for each in self.imported}, self.spec["upstream"]
        return [phase for phase in self.upstream_phases if upstream[phase] == "imported" and phase not in given]

    def charges(self) -> list[Charge]:
        return [*self._upstream(), *(charge for each in self.attempts for charge in each.charges())]

    def calls(self) -> list[Json]:
        return [each for charge in self.charges() for each in charge.calls]

    def cost(self, metric: str) -> Amount:
        return _cost(self.charges(), metric, self.spec)

    def first_mutation(self) -> Amount | None:
        """Seconds from its start, upstream work included; None if it was never reached."""
        clock = total(each.seconds for each in self._upstream() if each.phase in _BEFORE_THE_WORK)
        for attempt in self.attempts:
            if isinstance(after := attempt.fact("work", "firstMutation"), int | float):
                return clock + Amount(after)
            if attempt.open and attempt.open["phase"] == "work":  # It may have changed a file before it was cut off.
                return clock + UNKNOWN
            clock += attempt.seconds
        return None

    def verified_result(self) -> Amount | None:
        return self.cost("seconds") if self.verified else None

    def _upstream(self) -> list[Charge]:
        return [*self.imported, *(Charge(each, [call(None, "not imported", None)], UNKNOWN) for each in self.awaited())]


class Population:
    """It hears a ledger. A record that makes no sense where it stands raises `ValueError` or `LookupError`."""

    def __init__(self, spec: Json) -> None:
        self.spec = spec
        self.lock: str | None = None
        self.units: dict[str, Unit] = {}
        self.imports: dict[str, Record] = {}
        self.stopped = ""
        """Why the last run stopped early, if it did."""
        self._imported: list[Charge] = []

    def spent(self, metric: str) -> float:
        """What is known to have been spent. Imported work counts once, however many assignments it served."""
        attempts = [each for unit in self.units.values() for each in unit.attempts]
        if metric == "attempts":
            return len(attempts)
        charges = [*self._imported, *(charge for each in attempts for charge in each.charges())]
        return _cost(charges, metric, self.spec).known

    def hear(self, record: Record) -> None:
        kind = record["kind"]
        if kind == "locked":
            self.lock = self.lock or record["sha256"]
        elif kind == "assigned":
            self.units.setdefault(record["assignment"]["id"], Unit(self.spec, record["assignment"]))
        elif kind == "imported":
            self.imports[record["id"]] = record
            seconds = UNKNOWN if record["seconds"] is None else Amount(_seconds(record["seconds"]))
            self._imported.append(charge := Charge(str(record["phase"]), _checked(record["calls"]), seconds))
            for id in record["assignments"]:
                self.units[id].imported.append(charge)
        elif kind == "stopped":
            self.stopped = str(record["reason"])
        elif kind in ("attempt", "began", "spent", "ended"):
            self._hear_attempt(self.units[record["assignment"]].attempts, record)

    def _hear_attempt(self, attempts: list[Tried], record: Record) -> None:
        if record["kind"] == "attempt":
            attempts.append(Tried())
            self.stopped = ""
        if record["attempt"] != len(attempts) or (attempt := attempts[-1]).status != "running":
            raise ValueError("it belongs to no attempt that is under way")
        if record["kind"] == "began":
            attempt.open = {"phase": str(record["phase"]), "metered": record["metered"]}
        elif record["kind"] == "spent":
            kept = {key: value for key, value in record.items() if key not in ("text", "diff")}
            checked = {"calls": _checked(record["calls"]), "seconds": _seconds(record["seconds"])}
            attempt.open, attempt.spent[str(record["phase"])] = None, kept | checked
        elif record["kind"] == "ended":
            attempt.status, attempt.reason = STATUSES[STATUSES.index(record["status"])], str(record["reason"])
            attempt.ended_after = None if record["seconds"] is None else _seconds(record["seconds"])


def _cost(charges: list[Charge], metric: str, spec: Json) -> Amount:
    if metric == "seconds":
        return total(charge.seconds for charge in charges)
    calls = (each for charge in charges for each in charge.calls)
    return total(tokens_of(each) if metric == "tokens" else money_of(each, spec) for each in calls)


def _checked(calls: list[Json]) -> list[Json]:
    """A ledger may be a stranger's, so nothing in it is taken to have the right type."""
    checked = []
    for each in calls:
        model, revision = (None if each[key] is None else str(each[key]) for key in ("model", "revision"))
        checked.append(
            call(None if each["usage"] is None else Usage(**each["usage"]), str(each["source"]), model, revision)
        )
    return checked


def _seconds(given: float) -> float:
    if not 0 <= given < _MOST_SECONDS:
        raise ValueError("it is no duration")
    return float(given)
