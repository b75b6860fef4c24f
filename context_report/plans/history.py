"""What a workspace's ledger amounts to. It grows with the plans, and not with the records."""

from collections import Counter
from dataclasses import dataclass, field

from context_report.ledger import Record
from context_report.plans.model import Json, Plan


@dataclass(frozen=True)
class Seal:
    plan: Plan
    pins: dict[str, str]
    settings: Json


@dataclass
class History:
    request: Json | None = None
    seals: dict[str, Seal] = field(default_factory=dict)
    amendments: int = 0
    failures: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Failed attempts at each step, since its plan was sealed or amended."""
    latest: dict[tuple[str, int], tuple[str, str]] = field(default_factory=dict)
    """Each step's last status, and the digest of the workspace then."""
    waiting: set[tuple[str, int]] = field(default_factory=set)
    """Steps that were verified, and have only been blocked since. Checking one again is no new attempt."""
    proven: str | None = None
    """The digest of the workspace at the last audit, if that passed and nothing has failed or been sealed since."""

    def hear(self, record: Record) -> None:
        kind = record["kind"]
        if kind == "step":
            key = record["plan"], record["id"]
            if record["status"] != "blocked":
                self.waiting.discard(key)
            elif key in self.latest and self.latest[key][0] == "verified":
                self.waiting.add(key)
            self.latest[key] = record["status"], record["workspace"]
            self.failures[key] += record["mode"] == "run" and record["status"] == "failed"
            self.proven = self.proven if record["status"] == "verified" else None
        elif kind == "audited":
            self.proven = record["workspace"] if record["result"] == "PASSED" else None
        elif kind == "request":
            self.request = record["request"]
        elif kind in ("sealed", "amended"):
            self._seal(record)

    def status(self, plan: str, id: int, workspace: str) -> str:
        status, then = self.latest.get((plan, id), ("pending", ""))
        return "stale" if status == "verified" and then != workspace else status

    def _seal(self, record: Record) -> None:
        self.amendments += record["kind"] == "amended"
        self.request, self.proven = record.get("request", self.request), None
        for name, seal in record["plans"].items():
            self.seals.pop(name, None)
            if seal is not None:
                self.seals[name] = Seal(Plan(name, seal["contract"]), seal["pins"], seal["settings"])
            for key in [key for key in self.latest if key[0] == name]:
                del self.latest[key], self.failures[key]
                self.waiting.discard(key)
