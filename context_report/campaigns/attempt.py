"""Makes one attempt at an assignment: planning, the work, the oracle and the review.

Each phase is in the ledger before it starts, and what it spent as soon as it ends.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from context_report._util.errors import InputError
from context_report._util.files import encodable_json
from context_report.campaigns import oracle
from context_report.campaigns.agents.model_access import ModelAccess, OutageError
from context_report.campaigns.agents.protocol import Agent, AgentRequest, AgentResult
from context_report.campaigns.assignments import AssignmentState
from context_report.campaigns.changes import ChangeWatcher, diff
from context_report.campaigns.containment import containment_problem, observe_containment
from context_report.campaigns.oracle import Submission, Verdict, fresh_copy
from context_report.campaigns.pinned_inputs import PinnedInputs
from context_report.campaigns.spec import Json, stratum_of
from context_report.campaigns.transcripts import transcript_path, write_transcript
from context_report.campaigns.usage import ModelCall
from context_report.ledger import Ledger
from context_report.llm.protocol import Outage
from context_report.sandbox import Sandbox, SandboxError
from context_report.statement.digests import json_digest

_PLANNING = "Task: {intent}\n\nWrite a short plan for this task. Do not carry it out."
_WORKING = "Task: {intent}\n\nPlan: {plan}"
_WORKING_UNPLANNED = "Task: {intent}"
_MAX_STORED_CHARS = 8000


@dataclass(frozen=True)
class AttemptContext:
    """What all the attempts of a run share. `agents` has one agent for each stratum."""

    spec: Json
    inputs: PinnedInputs
    ledger: Ledger
    agents: Mapping[tuple[str, str], Agent]
    judge: ModelAccess | None


class _BlockedError(Exception):
    """The attempt cannot go on, through no fault of the agent's."""


class _CancelledError(Exception):
    """Another thread has recorded the attempt as cancelled."""


class Attempt:
    """The next attempt at an assignment. `wait_out` pauses for an outage, and returns False if the run stops."""

    def __init__(self, context: AttemptContext, state: AssignmentState, wait_out: Callable[[Outage], bool]) -> None:
        self._context, self._assignment, self._wait_out = context, state.assignment, wait_out
        self._number = len(state.attempts) + 1
        self._try = len(state.tries) + 1
        """Its number if there had been no outage, which must change neither the seed nor the phases."""
        self._task = next(task for task in context.spec["tasks"] if task["id"] == state.task)
        self._pinned = context.inputs.tasks[state.task]
        self._started = time.monotonic()
        self._paused = 0.0
        self._sandbox: Sandbox | None = None
        self._state, self._ended = state, False
        self.stop_reason = ""
        """Why no further attempt is worth making, if so."""
        self.outage: Outage | None = None
        """The outage that ended it, if one did."""

    def start(self, jobs: int) -> None:
        """Record that the attempt starts, in a run that makes up to `jobs` at once."""
        self._record("attempt", jobs=jobs)

    def make(self) -> None:
        """Run the attempt, and record how it ended: verified, failed or blocked."""
        with suppress(_CancelledError):
            try:
                status, reason = self._run_phases()
            except (_BlockedError, SandboxError) as error:
                status, reason = "blocked", str(error)
            outage = {"outage": self.outage.kind} if self.outage else {}
            self._record("ended", status=status, reason=reason, seconds=self._since(self._started), **outage)

    def cancel(self) -> None:
        """Record the attempt as cancelled unless it has ended, and end its agent. Any thread may call this."""
        with suppress(_CancelledError):
            self._record("ended", status="cancelled", reason="the run was stopped", seconds=self._since(self._started))
        if self._sandbox:
            self._sandbox.interrupt()

    def _run_phases(self) -> tuple[str, str]:
        """Run each phase in turn, and return the attempt's status and the reason for it."""
        context, task = self._context, self._task
        plan = self._plan() if self._assignment["provenance"] == "planner-built" else task.get("plan")
        wording = _WORKING_UNPLANNED if self._assignment["provenance"] == "no-plan" else _WORKING
        with fresh_copy(self._pinned.target) as (checkout, _):
            watcher, _ = self._run_agent("work", wording.format(intent=task["intent"], plan=plan), checkout)
            with self._phase("verification", metered=False) as facts:
                try:
                    paths = watcher.changed()
                except InputError as error:
                    facts["passed"] = False
                    return "failed", f"its work cannot be read: {str(error).replace(str(checkout), '.')}"
                submission = Submission(checkout, paths, diff(self._pinned.target, checkout, paths))
                verdict = oracle.run_oracle(self._pinned, submission, context.inputs.secrets)
                facts |= {
                    "passed": verdict.passed,
                    "receipt": verdict.receipt,
                    "diff": submission.diff[:_MAX_STORED_CHARS],
                }
            if not self._passed(verdict):
                return "failed", f"the oracle: {verdict.reason}"
            cause = containment_problem(verdict.receipt, network=False)
            if cause:
                self.stop_reason = f"the oracle's sandbox: {cause}"
                raise _BlockedError(self.stop_reason)
            if "review" in context.spec:
                verdict = self._review(submission)
        if not self._passed(verdict):
            return "failed", f"the review: {verdict.reason}"
        return "verified", ""

    def _plan(self) -> str:
        with fresh_copy(self._pinned.target) as (checkout, _):
            phase = "plan" if self._try == 1 else "revision"
            _, result = self._run_agent(phase, _PLANNING.format(intent=self._task["intent"]), checkout)
            return result.text.strip()

    def _run_agent(self, phase: str, prompt: str, checkout: Path) -> tuple[ChangeWatcher, AgentResult]:
        """Have the agent plan or work in `checkout`, and record the phase. Raise `_BlockedError` if it could not."""
        context, assignment = self._context, self._assignment
        planning = phase != "work"
        network = context.spec["policy"]["network"]
        watcher = ChangeWatcher(checkout)
        receipts: list[Json | None] = []

        def ready(box: Sandbox) -> None:
            receipts.append(observe_containment(box, context.inputs.secrets))
            cause = containment_problem(receipts[0], network=network)
            if cause:
                self.stop_reason = f"the agent's sandbox: {cause}"
                raise _BlockedError(self.stop_reason)
            self._sandbox = box
            if self._ended:
                raise _CancelledError
            watcher.begin()

        artifact = context.inputs.artifacts.get(assignment["arm"])
        request = AgentRequest(
            prompt,
            planning,
            checkout,
            artifact,
            self._task.get("files", ()),
            self._seed(),
            ready,
            self._pinned.environment,
        )
        with self._phase(phase, metered=True) as facts:
            with watcher:
                try:
                    result = context.agents[stratum_of(assignment)].work(request)
                except _BlockedError as error:
                    result = AgentResult("", False, [], str(error))
                except OutageError as error:
                    result = AgentResult("", False, error.calls, str(error), outage=error.outage)
            receipt = receipts[0] if receipts else None
            facts |= {"calls": result.calls, "text": result.text[:_MAX_STORED_CHARS], "receipt": receipt}
            path = transcript_path(context.ledger.path.parent, assignment["id"], self._number, phase)
            facts["transcript"] = write_transcript(path, prompt, result)
            facts["activity"] = result.transcript.summary() if result.transcript else None
            if not planning:
                first = None if watcher.first is None else round(watcher.first - self._started, 3)
                facts |= {"claimed": result.claimed, "firstMutation": first}
        self.outage = result.outage
        if result.permanent and not self.stop_reason:
            self.stop_reason = result.blocked_by
        cause = result.blocked_by or containment_problem(receipt, network=network)
        if cause:
            raise _BlockedError(cause)
        return watcher, result

    def _seed(self) -> int:
        """Derive the model's seed. Every arm gets the same one, so that chance sets them apart as little as it can."""
        parts = [self._context.spec["seed"], self._assignment["task"], self._assignment["repeat"], self._try]
        return int(json_digest(parts)[:7], 16)

    def _review(self, submission: Submission) -> Verdict:
        context = self._context
        with self._phase("review", metered=context.judge is not None) as facts:
            if context.judge:
                verdict = self._ask_judge(context.judge, submission)
            else:
                verdict = oracle.review_by_command(context.spec, context.inputs, self._task, submission)
            facts |= {"passed": verdict.passed, "calls": verdict.calls, "text": verdict.reason}
        return verdict

    def _ask_judge(self, judge: ModelAccess, submission: Submission) -> Verdict:
        """Wait for the judge through an outage, so that work which has passed its oracle is not thrown away."""
        lost: list[ModelCall] = []
        while True:
            try:
                verdict = oracle.review_by_judge(self._context.spec, judge, self._task["intent"], submission)
            except OutageError as error:
                lost += error.calls
                paused_at = time.monotonic()
                goes_on = self._wait_out(error.outage)
                self._paused += time.monotonic() - paused_at
                if not goes_on:
                    self.outage = error.outage
                    return Verdict(None, str(error), calls=lost)
            else:
                return replace(verdict, calls=[*lost, *verdict.calls])

    def _passed(self, verdict: Verdict) -> bool:
        """Return whether a verdict is a pass. Raise `_BlockedError` if none was reached."""
        if verdict.passed is None:
            self.stop_reason = verdict.reason if verdict.permanent else ""
            raise _BlockedError(verdict.reason)
        return verdict.passed

    @contextmanager
    def _phase(self, phase: str, *, metered: bool) -> Iterator[Json]:
        """Record a phase's start, and at its end the facts that the caller put in the yielded dict.

        A `metered` phase calls a model, so its usage is unknown if it never ends.
        """
        started, facts = time.monotonic(), Json(calls=[])
        self._record("began", phase=phase, metered=metered)
        yield facts
        self._record("spent", phase=phase, seconds=self._since(started), **facts)

    def _record(self, kind: str, **fields: object) -> None:
        place = {"assignment": self._assignment["id"], "attempt": self._number}
        with self._context.ledger.exclusive():
            has_started = len(self._state.attempts) == self._number
            if self._ended or not (has_started or kind == "attempt"):
                raise _CancelledError
            self._ended = kind == "ended"
            self._context.ledger.append(encodable_json({"kind": kind, **place, **fields}))

    def _since(self, then: float) -> float:
        """Return the seconds since a time, without the pauses. Those come only in the review, which is last."""
        return round(time.monotonic() - then - self._paused, 3)
