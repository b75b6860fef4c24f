"""Works through a campaign's assignments, from wherever its ledger left off."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from filelock import FileLock, Timeout

from context_report._util.errors import GapsError, InputError, UnavailableError
from context_report.campaigns.agents import open_agent
from context_report.campaigns.agents.model_access import ModelAccess
from context_report.campaigns.assignments import Population
from context_report.campaigns.attempt import Attempt, AttemptContext
from context_report.campaigns.folder import Opened
from context_report.campaigns.lock import LOCK, drift
from context_report.campaigns.pinned_inputs import PinnedInputs, gather_inputs
from context_report.campaigns.spec import check_spec, stratum_of
from context_report.sandbox import bubblewrap_problem

log = logging.getLogger("context_report")

Progress = Callable[[int, int], None]


def run_campaign(opened: Opened, progress: Progress | None) -> None:
    """Make attempts until every assignment has finished, the budget is spent, or no attempt can succeed.

    It refuses to start without a sandbox, beside another run, or if anything has drifted from the lock.
    """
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
        stop_reason = _run_assignments(opened, inputs, stack, progress)
        if stop_reason and stop_reason != opened.population.stopped:
            opened.ledger.append({"kind": "stopped", "reason": stop_reason})


def _run_assignments(opened: Opened, inputs: PinnedInputs, stack: ExitStack, progress: Progress | None) -> str:
    """Finish each assignment in turn. Return why the run stopped early, or "" if it did not."""
    context = None
    states = list(opened.population.units.values())
    for done, state in enumerate(states):
        if progress:
            progress(done, len(states))
        while not state.finished:
            spent = _spent_budget(opened.population)
            if spent:
                return spent
            if context is None:
                context = _open_context(opened, inputs, stack)
            attempt = Attempt(context, state.assignment, len(state.attempts) + 1)
            attempt.make()
            if attempt.stop_reason:
                return attempt.stop_reason
    return ""


def _open_context(opened: Opened, inputs: PinnedInputs, stack: ExitStack) -> AttemptContext:
    """Open the model, the agents and the judge. They are closed with `stack`."""
    spec, base, key = opened.lock.spec, opened.lock.spec_file.parent, opened.ledger.key
    inputs.secrets.append(opened.lock.folder / LOCK)
    if key and key.file:
        inputs.secrets.append(key.file)
    access = ModelAccess(spec["model"], base, inputs.scripts, stack)
    agents = {stratum_of(each): open_agent(spec, each, base, inputs.folders, access) for each in spec["strata"]}
    judge = None
    settings = spec.get("review", {}).get("judge")
    if settings:
        judge = access if settings == spec["model"] else ModelAccess(settings, base, inputs.scripts, stack)
        judge.open()
    return AttemptContext(spec, inputs, opened.ledger, agents, judge)


def _close_interrupted(opened: Opened) -> None:
    """Record the end of each attempt that an earlier run left unfinished when it died."""
    for id, assignment in opened.population.units.items():
        if assignment.attempts and assignment.attempts[-1].status == "running":
            log.warning("An attempt at %s was interrupted. It stays in the ledger, with what it spent.", id)
            ending = {"status": "interrupted", "reason": "the run died", "seconds": None}
            opened.ledger.append({"kind": "ended", "assignment": id, "attempt": len(assignment.attempts), **ending})


def _spent_budget(population: Population) -> str:
    for metric, most in population.spec["budget"].items():
        if population.spent(metric) >= most:
            return f"the budget of {most:,} {metric} is spent"
    return ""
