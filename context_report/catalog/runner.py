"""Measures a whole catalog into a store. Only this process writes there, and only it holds the key."""

import logging
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.text import some
from context_report._util.tokens import DEFAULT_TOKENIZER
from context_report.artifacts.ignored_files import FileChoice, warn_of_ignored_files
from context_report.artifacts.marketplace import Listed
from context_report.catalog.entries import catalog_root, contents, unlisted, warn_of_unmarked
from context_report.catalog.inputs import Machine, this_machine
from context_report.catalog.journal import Journal
from context_report.catalog.model import Job, Outcome
from context_report.catalog.remote_checkout import checkout_folder
from context_report.probes.defaults import DEFAULT_PRODUCER, DEFAULT_SAMPLES, DEFAULT_TIMEOUT_CAP
from context_report.probes.options import Options
from context_report.probes.target_selection import StrPath, select_targets
from context_report.profiles.profile import Profile
from context_report.profiles.registry import load_profile, no_profile_reason
from context_report.statement.digests import is_within
from context_report.store import Store

if TYPE_CHECKING:
    from context_report.statement.signatures import PrivateKey

_Runner = Callable[[Sequence[Job]], Iterator[tuple[Job, Outcome]]]
_Listings = Mapping[str, tuple[str, list[Listed]]]
"""For each target, the catalog's name and its entries."""

log = logging.getLogger("context_report")


@dataclass(frozen=True)
class CatalogResult:
    """One record for each entry and target, as the store's `catalog.json` holds them."""

    store: Path
    name: str
    entries: Sequence[Mapping[str, Any]]
    skipped: int = 0
    """How many of the measured entries were unchanged, and so kept their statements."""

    def __repr__(self) -> str:
        counts = Counter(str(entry["status"]).replace("-", " ") for entry in self.entries)
        notes = {"measured": f" ({self.skipped} unchanged and skipped)"} if self.skipped else {}
        parts = (f"{count} {status}{notes.get(status, '')}" for status, count in counts.most_common())
        summary = ", ".join(parts) or "no entries"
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
    key: StrPath | None = None,
    scheduler: str | None = None,
    force: bool = False,
    battery: bool = True,
    prefetch: bool = False,
    files: str = "all",
) -> CatalogResult:
    """Measure a marketplace, a folder of artifacts or a project's agent configuration into a store.

    The arguments are the flags of `context-report catalog`. `progress` is called with how many entries are
    done and how many there are. An entry that cannot be measured is recorded with the reason. One whose
    inputs are unchanged keeps its statement, unless `force` is set.
    """
    options = Options(
        n, sandbox, network, timeout_cap, tokenizer, producer_id, clients_at_once=1, battery=battery, prefetch=prefetch
    )
    options, targets = _select(options, targets, profile, live, client, scheduler)
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    catalog, store_path = Path(os.path.abspath(path)), Path(os.path.abspath(out))
    given_profile = next(iter(options.profiles.values()), None)
    folder = catalog_root(catalog, given_profile)
    if root and not is_within(folder, Path(root)):
        raise InputError(f"{path}: lies outside --root {root}")
    top = Path(os.path.abspath(root or folder))
    signer = None if key is None else _signer(Path(key), top)
    choice = FileChoice(files)
    options = replace(options, ignored=choice.ignored(folder, top))
    unmarked: set[str] = set()
    listings = {
        target: contents(catalog, folder, _profile(options, target), store_path, options.ignored, unmarked)
        for target in targets
    }
    name = name or listings[targets[0]][0]
    if only is None:
        warn_of_unmarked(unmarked)
        _warn_of_unlisted(folder, listings, given_profile)
    else:
        listings = _chosen(path, listings, _distinct(only))
    _refuse_store_in_subject(out, folder, listings)
    with ExitStack() as stack:
        run, machines = _start_runner(stack, options, jobs, scheduler)
        store = Store.create(store_path)
        _warn_of_limits(options, targets, scheduler)
        checkouts = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="context-report-"))) if fetch else None
        queue = [
            Job(listed, target, folder, top, options, checkouts).with_files(choice)
            for target, (_, found) in listings.items()
            for listed in found
        ]
        if files == "all":
            warn_of_ignored_files({job.subject for job in queue if not (job.listed.remote or job.obstacle())})
        journals = {target: Journal(store, name, target, options, signer) for target in targets}
        tally = _Tally(queue, journals, progress)
        left = tally.settle_without_measuring(machines, force)
        fully_listed = targets if only is None else []
        try:
            if left:
                store.write_entries(name, tally.entries, fully_listed)
                for job, outcome in _sharing_checkouts(left, run):
                    tally.settle(job, outcome)
        finally:
            delisted = store.write_entries(name, tally.entries, fully_listed)
            for journal in journals.values():
                journal.tidy()
    if delisted:
        log.warning(
            "%d earlier entries of %s are gone; they are marked delisted, their statements kept.", delisted, name
        )
    return CatalogResult(Path(out), name, tally.entries, tally.skipped)


class _Tally:
    """Keeps the outcome of each job of a run, and reports progress."""

    def __init__(
        self, queue: Sequence[Job], journals: Mapping[str, Journal], progress: Callable[[int, int], None] | None
    ) -> None:
        self._queue, self._journals, self._progress = queue, journals, progress
        # Until an entry is done the index says so, and a run that is killed leaves no entry unaccounted for.
        self._records = {job.key: job.entry("pending", reason="The run ended before it.") for job in queue}
        self._done = 0
        self.skipped = 0

    @property
    def entries(self) -> list[dict[str, Any]]:
        """The record of every job, as it now stands."""
        return list(self._records.values())

    def settle(self, job: Job, outcome: Outcome) -> None:
        """Store a job's outcome."""
        self._records[job.key] = self._journals[job.target].keep(job, outcome)
        self._done += 1
        if outcome.status == "unchanged":
            self.skipped += 1
        if self._progress:
            self._progress(self._done, len(self._queue))

    def settle_without_measuring(self, machines: Sequence[Machine], force: bool) -> list[Job]:
        """Settle the jobs that are unchanged or cannot be measured, and return the others."""
        left = []
        for job in self._queue:
            verdict = job.obstacle() or (job if force else self._journals[job.target].consult(job, machines))
            if isinstance(verdict, Job):
                left.append(verdict)
            else:
                self.settle(job, verdict)
        return left


def _select(
    options: Options,
    targets: Iterable[str] | None,
    profile: StrPath | None,
    live: bool,
    client: StrPath | None,
    scheduler: str | None,
) -> tuple[Options, Sequence[str]]:
    """Check the flags that choose targets, and return the options with their profiles and clients."""
    named = None if targets is None else _distinct(targets)
    if named is not None and not (named and all(named)):
        raise InputError("--target must not be empty")
    if scheduler is not None and (live or client is not None):
        raise InputError("--live cannot go with --scheduler: a client is found and checked on this machine only")
    if options.sandbox == "off" and (live or client is not None):
        raise InputError("--live goes with --sandbox off only for a plugin of your own: use produce or check")
    return select_targets(options, named, profile, live, client)


def _profile(options: Options, target: str) -> Profile | None:
    return options.profiles.get(target) or load_profile(target)


def _all_listed(listings: _Listings) -> list[Listed]:
    return [listed for _, found in listings.values() for listed in found]


def _warn_of_unlisted(folder: Path, listings: _Listings, profile: Profile | None) -> None:
    strays = unlisted(folder, _all_listed(listings), profile)
    if strays:
        log.warning("%s: not in the marketplace, so not measured; give their folder as PATH for that.", some(strays))


def _refuse_store_in_subject(out: StrPath, folder: Path, listings: _Listings) -> None:
    store_path = Path(os.path.abspath(out))
    for listed in _all_listed(listings):
        if not (listed.remote or listed.problem) and is_within(store_path, folder / listed.path):
            raise InputError(f"{out}: lies inside {listed.name}, whose digest it would change; put the store elsewhere")


def _warn_of_limits(options: Options, targets: Sequence[str], scheduler: str | None) -> None:
    for target in targets:
        if _profile(options, target) is None:
            log.warning("%s", no_profile_reason(target))
    if scheduler is None and options.refusal:
        log.warning("No hook or server will be run: %s", options.refusal.removeprefix("it was not run, because "))


def _start_runner(
    stack: ExitStack, options: Options, jobs: int | None, scheduler: str | None
) -> tuple[_Runner, Sequence[Machine]]:
    """Return the function that runs jobs, here or on a cluster, and the machines that it may use."""
    if scheduler is None:
        return partial(_run_here, workers=jobs or os.cpu_count() or 1), [this_machine(options)]
    from context_report.catalog.dask_cluster import Cluster

    cluster = stack.enter_context(Cluster(scheduler, options))
    return cluster.outcomes, cluster.machines


def _signer(key: Path, root: Path) -> "PrivateKey":
    from context_report.statement.signatures import PrivateKey

    if is_within(key, root) or is_within(key.absolute().parent, root):
        raise InputError(f"{key}: lies inside {root}, where a subject could read it; keep the key elsewhere")
    return PrivateKey(key)


def _run_here(queue: Sequence[Job], workers: int) -> Iterator[tuple[Job, Outcome]]:
    from context_report.catalog.local_pool import (
        outcomes,  # An unchanged catalog does not pay for importing the probes.
    )

    return outcomes(queue, workers)


def _sharing_checkouts(queue: Sequence[Job], run: _Runner) -> Iterator[tuple[Job, Outcome]]:
    """Jobs that share a checkout run together, and it goes with the last. Hundreds of them would fill a disk."""
    homes = {
        job.key: checkout_folder(job.listed.remote, job.checkouts)
        for job in queue
        if job.listed.remote and job.checkouts
    }
    users = Counter(homes.values())
    for job, outcome in run(sorted(queue, key=lambda job: str(homes.get(job.key, "")))):
        home = homes.get(job.key)
        if home:
            users[home] -= 1
            if not users[home]:
                shutil.rmtree(home, ignore_errors=True)
        yield job, outcome


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _chosen(path: StrPath, listings: _Listings, only: Sequence[str]) -> dict[str, tuple[str, list[Listed]]]:
    known = {listed.name for listed in _all_listed(listings)}
    unknown = [name for name in only if name not in known]
    if unknown:
        raise InputError(f"{path}: has no entry {some(unknown)}; its entries are {some(sorted(known))}")
    return {target: (name, [each for each in found if each.name in only]) for target, (name, found) in listings.items()}
