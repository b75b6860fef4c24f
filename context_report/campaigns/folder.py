"""A campaign's folder: its lock, held against its ledger."""

from dataclasses import dataclass
from pathlib import Path

from context_report.campaigns.assignments import Population
from context_report.campaigns.lock import LEDGER, LOCK, Lock, assign, read_lock
from context_report.ledger import Key, Ledger, LedgerError


@dataclass(frozen=True)
class Opened:
    lock: Lock
    ledger: Ledger
    population: Population


def open_folder(folder: Path, key: Key | None) -> Opened:
    """Raises `LedgerError` if either was changed. Without the `key`, only their hashes are checked."""
    lock = read_lock(folder)
    population = Population(lock.spec)
    ledger = Ledger(folder / LEDGER, key, population.hear)
    ledger.refresh()
    if population.lock is None:
        raise LedgerError(f"{ledger.path}: is missing, or names no lock; a campaign cannot start again under its lock")
    if population.lock != lock.sha256:
        raise LedgerError(f"{folder / LOCK}: was edited: it is not the lock that the ledger began with")
    assigned = [unit.assignment for unit in population.units.values()]
    if not assigned == lock.document["assignments"] == list(assign(lock.spec)):
        raise LedgerError(f"{ledger.path}: its assignments are not those that the lock's seed gives")
    return Opened(lock, ledger, population)
