"""Ledgers written by hand, as records, so that each figure of a report can be worked out beside it."""

from context_report.campaigns.assignments import Population
from context_report.campaigns.lock import assign
from context_report.campaigns.report import describe
from context_report.campaigns.usage import model_call, read_usage

RECEIPT = {
    "ownNamespaces": ["ipc", "mnt", "net", "pid"],
    "readableSecrets": 0,
    "rootReadOnly": True,
    "capabilities": False,
}
STRATUM = {"provenance": "caller-supplied", "transport": "managed"}


def used(tokens, revision=None):
    given = {"input_tokens": tokens, "output_tokens": 0} if isinstance(tokens, int) else tokens
    return model_call(given and read_usage(given), "gateway", "m", revision)


class WorkedExample:
    def __init__(self, tasks=4, **changes):
        self.spec = {
            "version": 1,
            "name": "worked",
            "arms": {"candidate": {}, "previous": {}, "minimal": {}},
            "evidence": "model",
            "tasks": [{"id": f"t{number}"} for number in range(tasks)],
            "strata": [STRATUM],
            "adapter": {"kind": "builtin"},
            "model": {"id": "m"},
            "review": {"command": ["true"]},
            "upstream": {"intent": "excluded", "plan": "excluded"},
            "policy": {"network": False, "cache": "provider"},
            "limits": {"retries": 0},
            "seed": 0,
            "claim": {"metric": "tokens", "against": "previous", **STRATUM, "maxSuccessLoss": 0.2, "minTasks": 10},
            **changes,
        }
        self.population = Population(self.spec)
        for each in assign(self.spec):
            self.population.apply({"kind": "assigned", "assignment": each})

    def id(self, task, arm="candidate", **stratum):
        wanted = {"task": f"t{task}", "arm": arm, **STRATUM, **stratum}
        return next(id for id, unit in self.population.units.items() if wanted.items() <= unit.assignment.items())

    def attempt(self, id, tokens, status="verified", *, seconds=10, mutation=4, claimed=True, plan=0, **more):
        """`plan` are the tokens of a planner. An interrupted one stops in the middle of its work."""
        place = {"assignment": id, "attempt": len(self.population.units[id].attempts) + 1}

        def apply(kind, **fields):
            self.population.apply({"kind": kind, **place, **fields})

        apply("attempt")
        if plan:
            apply("spent", phase="plan", seconds=1, calls=[used(plan)])
        apply("began", phase="work", metered=True)
        if status != "interrupted":
            facts = {"claimed": claimed, "firstMutation": mutation, "receipt": more.get("receipt", RECEIPT)}
            apply("spent", phase="work", seconds=1, calls=[used(tokens, more.get("revision"))], **facts)
        if status in ("verified", "failed"):
            apply("spent", phase="verification", seconds=1, calls=[], passed=status == "verified", receipt=RECEIPT)
        if status == "verified":
            apply("spent", phase="review", seconds=1, calls=[], passed=True)
        apply("ended", status=status, reason="", seconds=None if status == "interrupted" else seconds)

    def charge(self, id, phase, tokens, seconds):
        fields = {"id": f"{id}{phase}", "assignments": [id], "phase": phase, "seconds": seconds}
        self.population.apply({"kind": "imported", **fields, "calls": [used(tokens)]})

    def fill(self, arm, tokens, successes=None, **more):
        """The first `successes` tasks are verified. Costs vary a little with the task, and with the arm."""
        for task in range(len(self.spec["tasks"])):
            status = "verified" if successes is None or task < successes else "failed"
            self.attempt(self.id(task, arm), tokens + task % 3, status, **more)
        return self

    def report(self):
        return describe(self.population, {})

    def arm(self, name="candidate", stratum=0):
        return self.report()["strata"][stratum]["arms"][name]

    def claim(self):
        return self.report()["claims"][0]
