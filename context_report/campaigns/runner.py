"""Working through a campaign's assignments, from wherever its ledger left off."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from filelock import FileLock, Timeout

from context_report._util.errors import GapsError, InputError, UnavailableError
from context_report.campaigns.agents import open_agent
from context_report.campaigns.agents.access import Access
from context_report.campaigns.assignments import Population
from context_report.campaigns.attempt import Attempt, Crew
from context_report.campaigns.drift import drift
from context_report.campaigns.folder import Opened
from context_report.campaigns.lock import LOCK
from context_report.campaigns.pinned_inputs import Materials, gathered
from context_report.campaigns.spec import draft_of, stratum_of
from context_report.sandbox import isolation_problem

log = logging.getLogger("context_report")

Progress = Callable[[int, int], None]


def run_campaign(opened: Opened, progress: Progress | None) -> None:
    lock, population = opened.lock, opened.population
    if problem := isolation_problem():
        raise UnavailableError(f"a campaign runs only in the sandbox, and {problem}")
    draft = draft_of(lock.spec, lock.spec_file.parent)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock.folder / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"{lock.folder}: another `campaign run` is at work here") from None
        opened.ledger.refresh()
        materials = stack.enter_context(gathered(draft))
        if drifted := list(drift(lock, draft, materials)):
            raise GapsError(f"{lock.folder / LOCK}: these have drifted from it; put them back, or lock anew:", drifted)
        _close_interrupted(opened)
        crew, units = None, list(population.units.values())
        for done, unit in enumerate(units):
            if progress:
                progress(done, len(units))
            while not unit.finished:
                if spent := _spent_budget(population):
                    return _stop(opened, spent)
                crew = crew or _muster(opened, materials, stack)
                (attempt := Attempt(crew, unit.assignment, len(unit.attempts) + 1)).make()
                if attempt.hopeless:
                    return _stop(opened, attempt.hopeless)
    return None


def _muster(opened: Opened, materials: Materials, stack: ExitStack) -> Crew:
    spec, base, key = opened.lock.spec, opened.lock.spec_file.parent, opened.ledger.key
    materials.secrets += [opened.lock.folder / LOCK, *([key.file] if key and key.file else ())]
    access = Access(spec["model"], base, materials.scripts, stack)
    agents = {stratum_of(each): open_agent(spec, each, base, materials.folders, access) for each in spec["strata"]}
    judge = None
    if settings := spec["review"].get("judge"):
        judge = access if settings == spec["model"] else Access(settings, base, materials.scripts, stack)
        judge.open()
    return Crew(spec, materials, opened.ledger, agents, judge)


def _close_interrupted(opened: Opened) -> None:
    for id, unit in opened.population.units.items():
        if unit.attempts and unit.attempts[-1].status == "running":
            log.warning("An attempt at %s was interrupted. It stays in the ledger, with what it spent.", id)
            ending = {"status": "interrupted", "reason": "the run died", "seconds": None}
            opened.ledger.append({"kind": "ended", "assignment": id, "attempt": len(unit.attempts), **ending})


def _spent_budget(population: Population) -> str:
    for metric, most in population.spec["budget"].items():
        if population.spent(metric) >= most:
            return f"the budget of {most:,} {metric} is spent"
    return ""


def _stop(opened: Opened, reason: str) -> None:
    if opened.population.stopped != reason:
        opened.ledger.append({"kind": "stopped", "reason": reason})
