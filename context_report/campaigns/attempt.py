"""One attempt at an assignment. Each phase is in the ledger before it starts, and what it spent as soon as it ends."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import encodable_json
from context_report.campaigns import oracle as judging
from context_report.campaigns.agents.access import Access
from context_report.campaigns.agents.protocol import Agent, Job, Work
from context_report.campaigns.changes import Watch, diff
from context_report.campaigns.containment import breach, observe
from context_report.campaigns.oracle import Submission, Verdict, fresh_copy
from context_report.campaigns.pinned_inputs import Materials
from context_report.campaigns.spec import Json, stratum_of
from context_report.ledger import Ledger
from context_report.sandbox import Sandbox, SandboxError
from context_report.statement.digests import json_digest

_PLANNING = "Task: {intent}\n\nWrite a short plan for this task. Do not carry it out."
_WORKING = "Task: {intent}\n\nPlan: {plan}"
_MOST_KEPT = 8000


@dataclass(frozen=True)
class Crew:
    """All that attempts share."""

    spec: Json
    materials: Materials
    ledger: Ledger
    agents: Mapping[tuple[str, str], Agent]
    judge: Access | None


class _BlockedError(Exception):
    """The attempt cannot go on, through no fault of the agent's."""


class Attempt:
    def __init__(self, crew: Crew, assignment: Json, number: int) -> None:
        self._crew, self._assignment, self._number = crew, assignment, number
        self._task = next(task for task in crew.spec["tasks"] if task["id"] == assignment["task"])
        self._started = time.monotonic()
        self.hopeless = ""
        """Why no further attempt is worth making, if so."""

    def make(self) -> None:
        self._record("attempt")
        try:
            status, reason = self._carry_out()
        except (_BlockedError, SandboxError) as error:
            status, reason = "blocked", str(error)
        except (KeyboardInterrupt, SystemExit):
            self._record("ended", status="cancelled", reason="the run was stopped", seconds=self._since(self._started))
            raise
        self._record("ended", status=status, reason=reason, seconds=self._since(self._started))

    def _carry_out(self) -> tuple[str, str]:
        crew, task = self._crew, self._task
        plan = task["plan"] if self._assignment["provenance"] == "caller-supplied" else self._plan()
        with fresh_copy(crew.materials.target) as (checkout, _):
            watch, _ = self._engage("work", _WORKING.format(intent=task["intent"], plan=plan), checkout)
            with self._phase("verification", metered=False) as facts:
                try:
                    paths = watch.changed()
                except InputError as error:
                    facts["passed"] = False
                    return "failed", f"its work cannot be read: {str(error).replace(str(checkout), '.')}"
                submission = Submission(checkout, paths, diff(crew.materials.target, checkout, paths))
                verdict = judging.consult_oracle(crew.materials, crew.materials.oracles[task["id"]], submission)
                facts |= {"passed": verdict.passed, "receipt": verdict.receipt, "diff": submission.diff[:_MOST_KEPT]}
            if not self._passed(verdict):
                return "failed", f"the oracle: {verdict.reason}"
            if cause := breach(verdict.receipt, network=False):
                self.hopeless = f"the oracle's sandbox: {cause}"
                raise _BlockedError(self.hopeless)
            verdict = self._review(submission)
        return ("verified", "") if self._passed(verdict) else ("failed", f"the review: {verdict.reason}")

    def _plan(self) -> str:
        with fresh_copy(self._crew.materials.target) as (checkout, _):
            phase = "plan" if self._number == 1 else "revision"
            return self._engage(phase, _PLANNING.format(intent=self._task["intent"]), checkout)[1].text.strip()

    def _engage(self, phase: str, prompt: str, checkout: Path) -> tuple[Watch, Work]:
        crew, assignment, planning = self._crew, self._assignment, phase != "work"
        network, receipts = crew.spec["policy"]["network"], list[Json | None]()

        def ready(box: Sandbox) -> None:
            receipts.append(observe(box, crew.materials.secrets))
            if cause := breach(receipts[0], network=network):
                self.hopeless = f"the agent's sandbox: {cause}"
                raise _BlockedError(self.hopeless)
            watch.begin()

        # Every arm draws the same seed, so that chance sets them apart as little as it can.
        seed = int(json_digest([crew.spec["seed"], assignment["task"], assignment["repeat"], self._number])[:7], 16)
        artifact = crew.materials.artifacts.get(assignment["arm"])
        job = Job(prompt, planning, checkout, artifact, self._task.get("files", ()), seed, ready)
        with self._phase(phase, metered=True) as facts:
            with Watch(checkout) as watch:
                try:
                    work = crew.agents[stratum_of(assignment)].work(job)
                except _BlockedError as error:
                    work = Work("", False, [], str(error))
            facts |= {"calls": work.calls, "text": work.text[:_MOST_KEPT], "receipt": receipts[0] if receipts else None}
            if not planning:
                first = watch.first and round(watch.first - self._started, 3)
                facts |= {"claimed": work.claimed, "firstMutation": first}
        self.hopeless = self.hopeless or (work.obstacle if work.hopeless else "")
        if obstacle := work.obstacle or breach(facts["receipt"], network=network):
            raise _BlockedError(obstacle)
        return watch, work

    def _review(self, submission: Submission) -> Verdict:
        crew, intent = self._crew, self._task["intent"]
        with self._phase("review", metered=crew.judge is not None) as facts:
            if crew.judge:
                verdict = judging.review_by_judge(crew.spec, crew.judge, intent, submission)
            else:
                verdict = judging.review_by_command(crew.spec, crew.materials, intent, submission)
            facts |= {"passed": verdict.passed, "calls": verdict.calls, "text": verdict.reason}
        return verdict

    def _passed(self, verdict: Verdict) -> bool:
        if verdict.passed is None:
            self.hopeless = verdict.reason if verdict.hopeless else ""
            raise _BlockedError(verdict.reason)
        return verdict.passed

    @contextmanager
    def _phase(self, phase: str, *, metered: bool) -> Iterator[Json]:
        """A phase that is `metered`, and never comes to its end, has unknown usage."""
        started, facts = time.monotonic(), Json(calls=[])
        self._record("began", phase=phase, metered=metered)
        yield facts
        self._record("spent", phase=phase, seconds=self._since(started), **facts)

    def _record(self, kind: str, **fields: object) -> None:
        place = {"assignment": self._assignment["id"], "attempt": self._number}
        self._crew.ledger.append(encodable_json({"kind": kind, **place, **fields}))

    @staticmethod
    def _since(then: float) -> float:
        return round(time.monotonic() - then, 3)
