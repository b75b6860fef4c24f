"""Works through a campaign's assignments, from wherever its ledger left off."""

import logging
import threading
import time
from contextlib import ExitStack

from filelock import FileLock, Timeout

from context_report._util.errors import GapsError, InputError, UnavailableError
from context_report.campaigns.agents import open_agent
from context_report.campaigns.agents.model_access import ModelAccess
from context_report.campaigns.attempt import AttemptContext
from context_report.campaigns.folder import Opened
from context_report.campaigns.lock import LOCK, drift
from context_report.campaigns.pinned_inputs import PinnedInputs, gather_inputs
from context_report.campaigns.schedule import Clock, Progress, Schedule
from context_report.campaigns.spec import check_spec, stratum_of
from context_report.sandbox import bubblewrap_problem

log = logging.getLogger("context_report")

_SECONDS_TO_CLEAN_UP = 5.0


def run_campaign(opened: Opened, progress: Progress | None, jobs: int = 1, clock: Clock | None = None) -> None:
    """Make attempts, `jobs` at once, until every assignment has finished, the budget is spent, or none can succeed.

    It refuses to start without a sandbox, beside another run, or if anything has drifted from the lock.
    """
    if jobs < 1:
        raise InputError(f"jobs is {jobs}; make it 1 or more")
    lock = opened.lock
    problem = bubblewrap_problem()
    if problem:
        raise UnavailableError(f"a campaign runs only in the sandbox, and {problem}")
    checked = check_spec(lock.spec, lock.spec_file.parent)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock.folder / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"{lock.folder}: another `campaign run` is at work here") from None
        opened.ledger.refresh()
        inputs = stack.enter_context(gather_inputs(checked))
        drifted = list(drift(lock, checked, inputs))
        if drifted:
            raise GapsError(f"{lock.folder / LOCK}: these have drifted from it; put them back, or lock anew:", drifted)
        _close_interrupted(opened)
        schedule = Schedule(opened, jobs, progress, clock or Clock())
        if not schedule.is_over:
            _work_through(schedule, _open_context(opened, inputs, stack, jobs), jobs)
        if schedule.stop_reason and schedule.stop_reason != opened.population.stopped:
            opened.ledger.append({"kind": "stopped", "reason": schedule.stop_reason})


def _work_through(schedule: Schedule, context: AttemptContext, jobs: int) -> None:
    """Make the schedule's attempts in this thread and `jobs` - 1 others. An error or Ctrl-C cancels them all."""
    errors: list[BaseException] = []

    def work() -> None:
        try:
            while attempt := schedule.take(context):
                attempt.make()
                schedule.finish(attempt)
        except BaseException as error:
            errors.append(error)
            schedule.cancel()

    # A call to a model cannot be interrupted, so these must not keep a cancelled run from exiting.
    others = [threading.Thread(target=work, name="attempts", daemon=True) for _ in range(jobs - 1)]
    try:
        for thread in others:
            thread.start()
        work()
        if errors:
            raise errors[0]
        for thread in others:
            thread.join()
    finally:
        schedule.cancel()
        deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
        for thread in filter(threading.Thread.is_alive, others):
            thread.join(deadline - time.monotonic())
    if errors:
        raise errors[0]


def _open_context(opened: Opened, inputs: PinnedInputs, stack: ExitStack, jobs: int) -> AttemptContext:
    """Open the model, the agents and the judge. They are closed with `stack`."""
    spec, base, key = opened.lock.spec, opened.lock.spec_file.parent, opened.ledger.key
    inputs.secrets.append(opened.lock.folder / LOCK)
    if key and key.file:
        inputs.secrets.append(key.file)
    access = ModelAccess(spec["model"], base, inputs.scripts, stack, jobs)
    agents = {stratum_of(each): open_agent(spec, each, base, inputs.folders, access) for each in spec["strata"]}
    judge = None
    settings = spec.get("review", {}).get("judge")
    if settings:
        judge = access if settings == spec["model"] else ModelAccess(settings, base, inputs.scripts, stack, jobs)
        judge.open()
    return AttemptContext(spec, inputs, opened.ledger, agents, judge)


def _close_interrupted(opened: Opened) -> None:
    """Record the end of each attempt that an earlier run left unfinished when it died."""
    for id, assignment in opened.population.units.items():
        if assignment.attempts and assignment.attempts[-1].status == "running":
            log.warning("An attempt at %s was interrupted. It stays in the ledger, with what it spent.", id)
            ending = {"status": "interrupted", "reason": "the run died", "seconds": None}
            opened.ledger.append({"kind": "ended", "assignment": id, "attempt": len(assignment.attempts), **ending})
