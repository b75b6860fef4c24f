"""Decides which attempt may start next, when several run at once, within the budget and around outages."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from context_report.campaigns.assignments import AssignmentState
from context_report.campaigns.attempt import Attempt, AttemptContext
from context_report.campaigns.folder import Opened
from context_report.llm.protocol import Outage

log = logging.getLogger("context_report")

Progress = Callable[[int, int], None]

_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 300.0
_PATIENCE = 1800.0
"""The seconds of pauses, with no attempt getting through, after which the run stops."""
_CAUSES = {
    "rate-limit": "the provider is limiting the rate of requests",
    "server": "the provider's server is failing, or cannot be reached",
    "credit": "the provider's account has no credit left",
}


@dataclass(frozen=True)
class Clock:
    """The time by which a run pauses. `wait` returns after so many seconds, or sooner if the condition is notified."""

    now: Callable[[], float] = time.monotonic
    wait: Callable[[threading.Condition, float], object] = threading.Condition.wait


class Schedule:
    """The assignments that are left, for up to `jobs` threads that each call `take` and `finish` in turn."""

    def __init__(self, opened: Opened, jobs: int, progress: Progress | None, clock: Clock) -> None:
        self._ledger, self._population = opened.ledger, opened.population
        self._jobs, self._progress, self._clock = jobs, progress, clock
        self._waiting = deque(state for state in opened.population.units.values() if not state.finished)
        self._in_flight: dict[Attempt, AssignmentState] = {}
        self._changed = threading.Condition()
        self._width = jobs
        """How many attempts may be in flight. An outage halves it, and each attempt that gets through adds one."""
        self._resume_at = clock.now()
        self._paused_for = 0.0
        self._cancelled = self._gave_up = False
        self.stop_reason = self._spent_budget() if self._waiting else ""
        """Why no more attempts are started, although assignments are left."""
        self._show_progress()

    @property
    def is_over(self) -> bool:
        """Tell whether no further attempt will start."""
        return bool(self._cancelled or self.stop_reason or not (self._waiting or self._in_flight))

    def take(self, context: AttemptContext) -> Attempt | None:
        """Wait until an attempt may start, and record its start. Return None when there will be no more."""
        with self._changed:
            while True:
                if self._waiting and not self.stop_reason:
                    self.stop_reason = self._spent_budget()
                if self.is_over:
                    self._changed.notify_all()
                    return None
                if self._clock.now() < self._resume_at:
                    self._clock.wait(self._changed, self._resume_at - self._clock.now())
                elif self._waiting and len(self._in_flight) < self._width and self._budget_has_room():
                    return self._start(context, self._waiting.popleft())
                else:
                    self._changed.wait()

    def finish(self, attempt: Attempt) -> None:
        """Take note of an attempt that has ended, and queue its assignment again if that is not finished."""
        with self._changed:
            state = self._in_flight.pop(attempt)
            if attempt.outage:
                self._waiting.append(state)  # Last, lest one request that a server cannot take hold up all the others.
                self._pause(attempt.outage)
            else:
                self._paused_for, self._width = 0.0, min(self._width + 1, self._jobs)
                if not state.finished:
                    self._waiting.appendleft(state)
            self.stop_reason = self.stop_reason or attempt.stop_reason
            self._show_progress()
            self._changed.notify_all()

    def wait_out(self, outage: Outage) -> bool:
        """Pause for an outage in the middle of an attempt. Return False if waiting is given up."""
        with self._changed:
            self._pause(outage)
            while not (self._cancelled or self._gave_up):
                if self._clock.now() >= self._resume_at:
                    return True
                self._clock.wait(self._changed, self._resume_at - self._clock.now())
            return False

    def cancel(self) -> None:
        """Start no more attempts, and end those that are in flight."""
        with self._changed:
            self._cancelled = True
            for attempt in self._in_flight:
                attempt.cancel()
            self._changed.notify_all()

    def _start(self, context: AttemptContext, state: AssignmentState) -> Attempt:
        attempt = Attempt(context, state, self.wait_out)
        self._in_flight[attempt] = state
        attempt.start(self._jobs)
        return attempt

    def _pause(self, outage: Outage) -> None:
        """Hold back new attempts, for twice as long each time. Stop the run if waiting will not help."""
        cause, now = _CAUSES[outage.kind], self._clock.now()
        if outage.kind != "credit" and now < self._resume_at:
            return  # The attempts that were in flight together meet the same outage.
        pause = max(outage.wait or 0, min(self._paused_for + _FIRST_PAUSE, _LONGEST_PAUSE))
        if outage.kind == "credit" or self._paused_for + pause > _PATIENCE:
            self.stop_reason = self.stop_reason or f"{cause}; run it again to go on, with no retry used"
            self._gave_up = True
            self._changed.notify_all()
            return
        log.warning("Pausing for %.0f s, with no retry used: %s.", pause, cause)
        self._resume_at, self._paused_for = now + pause, self._paused_for + pause
        self._width = max(self._width // 2, 1)

    def _spent_budget(self) -> str:
        """Return which budget is spent, or "". An attempt in flight may yet meet an outage, and give its place back."""
        with self._ledger.exclusive():
            for metric, most in self._population.spec["budget"].items():
                undecided = len(self._in_flight) if metric == "attempts" else 0
                if self._population.spent(metric) - undecided >= most:
                    return f"the budget of {most:,} {metric} is spent"
        return ""

    def _budget_has_room(self) -> bool:
        """Tell whether some of each budget would be left after the attempts in flight."""
        with self._ledger.exclusive():
            budget = self._population.spec["budget"]
            return all(self._population.spent(metric) + self._reserved(metric) < budget[metric] for metric in budget)

    def _reserved(self, metric: str) -> float:
        """Return what the attempts in flight may still spend, if each costs as much as the dearest so far.

        Until an attempt has reached a verdict there is nothing to go by, so the first one runs alone.
        """
        if metric == "attempts" or not self._in_flight:
            return 0
        spec = self._population.spec
        dearest = max((each.cost(metric, spec).known for each in self._population.judged()), default=float("inf"))
        running = (state.attempts[-1] for state in self._in_flight.values())
        return sum(max(dearest - each.cost(metric, spec).known, 0) for each in running if each.status == "running")

    def _show_progress(self) -> None:
        if self._progress:
            total = len(self._population.units)
            self._progress(total - len(self._waiting) - len(self._in_flight), total)
