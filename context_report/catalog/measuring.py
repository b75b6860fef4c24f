"""Measuring a whole catalog: first everything but latency, in parallel; then latency, one at a time."""

import logging
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Any

from context_report.artifacts.marketplace import Listed
from context_report.catalog.contents import catalog_root, contents
from context_report.catalog.jobs import Job, Untimed, failed, finish, start
from context_report.errors import InputError
from context_report.probes.aiming import StrPath, aim
from context_report.probes.options import DEFAULT_PRODUCER, DEFAULT_SAMPLES, DEFAULT_TIMEOUT_CAP, Options
from context_report.statement.digests import is_within
from context_report.statement.rows import some
from context_report.store import Store
from context_report.targets.registry import TARGETS, no_profile_reason
from context_report.tokens import DEFAULT_TOKENIZER

log = logging.getLogger("context_report")


@dataclass(frozen=True)
class CatalogResult:
    """One record for each entry and target, as the store's `catalog.json` holds them."""

    store: Path
    name: str
    entries: Sequence[Mapping[str, Any]]

    def __repr__(self) -> str:
        counts = Counter(str(entry["status"]).replace("-", " ") for entry in self.entries)
        summary = ", ".join(f"{count} {status}" for status, count in counts.most_common()) or "no entries"
        return f"{self.name}: {summary}, in {self.store}"


def measure_catalog(
    path: StrPath,
    *,
    out: StrPath,
    targets: Iterable[str] | None = None,
    name: str | None = None,
    n: int = DEFAULT_SAMPLES,
    jobs: int | None = None,
    fetch: bool = False,
    root: StrPath | None = None,
    tokenizer: str = DEFAULT_TOKENIZER,
    sandbox: str = "require",
    network: bool = False,
    timeout_cap: float = DEFAULT_TIMEOUT_CAP,
    producer_id: str = DEFAULT_PRODUCER,
    progress: Callable[[int, int], None] | None = None,
    live: bool = False,
    client: StrPath | None = None,
    profile: StrPath | None = None,
    only: Iterable[str] | None = None,
) -> CatalogResult:
    """Measure a marketplace, a folder of artifacts or a project's agent configuration into a store.

    The arguments are the flags of `context-report catalog`. `progress` is called with how many entries are
    done and how many there are. An entry that cannot be measured is recorded with the reason.
    """
    options = Options(n, sandbox, network, timeout_cap, tokenizer, producer_id, clients_at_once=1)
    named = None if targets is None else _distinct(targets)
    if named is not None and not (named and all(named)):
        raise InputError("--target must not be empty")
    options, targets = aim(options, named, profile, live, client)
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    catalog, store_path = Path(os.path.abspath(path)), Path(os.path.abspath(out))
    folder = catalog_root(catalog)
    if root and not is_within(folder, Path(root)):
        raise InputError(f"{path}: lies outside --root {root}")
    listings = {target: contents(catalog, target, store_path) for target in targets}
    name = name or listings[targets[0]][0]
    if only is not None:
        listings = _chosen(path, listings, _distinct(only))
    whole = targets if only is None else []
    for listed in (listed for _, found in listings.values() for listed in found):
        if not (listed.remote or listed.problem) and is_within(store_path, folder / listed.path):
            raise InputError(f"{out}: lies inside {listed.name}, whose digest it would change; put the store elsewhere")
    store = Store.create(store_path)
    for target in (target for target in targets if target not in TARGETS):
        log.warning("%s", no_profile_reason(target))
    if options.refusal:
        log.warning("No hook or server will be run: %s", options.refusal.removeprefix("it was not run, because "))
    with tempfile.TemporaryDirectory(prefix="context-report-") as checkouts:
        queue = [
            Job(
                name,
                listed,
                target,
                folder,
                Path(os.path.abspath(root or folder)),
                store,
                options,
                Path(checkouts) if fetch else None,
            )
            for target, (_, found) in listings.items()
            for listed in found
        ]
        # Until an entry is done the index says so, and a run that is killed leaves no entry unaccounted for.
        records = {
            (job.listed.name, job.target): job.entry("pending", reason="The run ended before it.") for job in queue
        }
        store.write_entries(name, list(records.values()), whole)
        try:
            for done, (job, record) in enumerate(_records(queue, jobs or os.cpu_count() or 1), 1):
                records[job.listed.name, job.target] = record
                if progress:
                    progress(done, len(queue))
        finally:
            delisted = store.write_entries(name, list(records.values()), whole)
    if delisted:
        log.warning(
            "%d earlier entries of %s are gone; they are marked delisted, their statements kept.", delisted, name
        )
    return CatalogResult(Path(out), name, list(records.values()))


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _chosen(
    path: StrPath, listings: Mapping[str, tuple[str, list[Listed]]], only: Sequence[str]
) -> dict[str, tuple[str, list[Listed]]]:
    known = {listed.name for _, found in listings.values() for listed in found}
    if unknown := [name for name in only if name not in known]:
        raise InputError(f"{path}: has no entry {some(unknown)}; its entries are {some(sorted(known))}")
    return {target: (name, [each for each in found if each.name in only]) for target, (name, found) in listings.items()}


def _records(queue: Sequence[Job], workers: int) -> Iterator[tuple[Job, dict[str, Any]]]:
    untimed = []
    for job, outcome in _started(queue, workers):
        if isinstance(outcome, Untimed):
            untimed.append(outcome)
        else:
            yield job, outcome
    for each in untimed:  # Every worker has ended by now.
        yield each.job, finish(each)


def worker_context() -> BaseContext:
    """Linux forks, so that a caller's script needs no `if __name__ == "__main__"` on any Python."""
    return multiprocessing.get_context("fork" if sys.platform == "linux" else None)


def _end_with(parent: int) -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _started(queue: Sequence[Job], workers: int) -> Iterator[tuple[Job, dict[str, Any] | Untimed]]:
    if workers == 1 or len(queue) < 2:
        yield from ((job, start(job)) for job in queue)
        return
    orphans = []
    pool = ProcessPoolExecutor(min(workers, len(queue)), worker_context(), _end_with, (os.getpid(),))
    try:
        futures = {pool.submit(start, job): job for job in queue}
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except BrokenProcessPool:
                orphans.append(futures[future])
    finally:
        pool.shutdown(cancel_futures=True)
    for job in orphans:  # A worker died and took the pool with it; alone, only the guilty job will.
        with ProcessPoolExecutor(1, worker_context(), _end_with, (os.getpid(),)) as alone:
            try:
                yield job, alone.submit(start, job).result()
            except BrokenProcessPool as error:
                yield job, failed(job, error)
