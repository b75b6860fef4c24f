"""Opens a campaign's folder, and checks that its lock and its ledger agree."""

from dataclasses import dataclass
from pathlib import Path

from context_report.campaigns.assignments import Population
from context_report.campaigns.lock import LEDGER, LOCK, Lock, assign, read_lock
from context_report.ledger import Key, Ledger, LedgerError


@dataclass(frozen=True)
class Opened:
    """A campaign's lock and ledger, with the state of the assignments that the ledger gives."""

    lock: Lock
    ledger: Ledger
    population: Population


def open_folder(folder: Path, key: Key | None) -> Opened:
    """Read the lock and the ledger, and raise `LedgerError` if either was changed.

    Without the `key`, only their hashes are checked.
    """
    lock = read_lock(folder)
    population = Population(lock.spec)
    ledger = Ledger(folder / LEDGER, key, population.apply)
    ledger.refresh()
    if population.lock is None:
        raise LedgerError(f"{ledger.path}: is missing, or names no lock; a campaign cannot start again under its lock")
    if population.lock != lock.sha256:
        raise LedgerError(f"{folder / LOCK}: was edited: it is not the lock that the ledger began with")
    assigned = [state.assignment for state in population.units.values()]
    if not assigned == lock.document["assignments"] == list(assign(lock.spec)):
        raise LedgerError(f"{ledger.path}: its assignments are not those that the lock's seed gives")
    return Opened(lock, ledger, population)
