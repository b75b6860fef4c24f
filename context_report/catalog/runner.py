"""Measuring a whole catalog into a store. Only this process writes there, and only it holds the key."""

import logging
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from context_report._util.errors import InputError
from context_report._util.text import some
from context_report._util.tokens import DEFAULT_TOKENIZER
from context_report.artifacts.marketplace import Listed
from context_report.catalog.entries import catalog_root, contents, unlisted
from context_report.catalog.inputs import this_machine
from context_report.catalog.journal import Journal
from context_report.catalog.model import Job, Outcome
from context_report.catalog.remote_checkout import checkout_folder
from context_report.probes.defaults import DEFAULT_PRODUCER, DEFAULT_SAMPLES, DEFAULT_TIMEOUT_CAP
from context_report.probes.options import Options
from context_report.probes.target_selection import StrPath, select_targets
from context_report.profiles.registry import no_profile_reason
from context_report.profiles.targets import TARGETS
from context_report.statement.digests import is_within
from context_report.store import Store

if TYPE_CHECKING:
    from context_report.statement.signatures import PrivateKey

_Runner = Callable[[Sequence[Job]], Iterator[tuple[Job, Outcome]]]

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
) -> CatalogResult:
    """Measure a marketplace, a folder of artifacts or a project's agent configuration into a store.

    The arguments are the flags of `context-report catalog`. `progress` is called with how many entries are
    done and how many there are. An entry that cannot be measured is recorded with the reason. One whose
    inputs are unchanged keeps its statement, unless `force` is set.
    """
    options = Options(n, sandbox, network, timeout_cap, tokenizer, producer_id, clients_at_once=1)
    named = None if targets is None else _distinct(targets)
    if named is not None and not (named and all(named)):
        raise InputError("--target must not be empty")
    if scheduler is not None and (live or client is not None):
        raise InputError("--live cannot go with --scheduler: a client is found and checked on this machine only")
    options, targets = select_targets(options, named, profile, live, client)
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    catalog, store_path = Path(os.path.abspath(path)), Path(os.path.abspath(out))
    folder = catalog_root(catalog)
    if root and not is_within(folder, Path(root)):
        raise InputError(f"{path}: lies outside --root {root}")
    top = Path(os.path.abspath(root or folder))
    signer = None if key is None else _signer(Path(key), top)
    listings = {target: contents(catalog, target, store_path) for target in targets}
    name = name or listings[targets[0]][0]
    if only is not None:
        listings = _chosen(path, listings, _distinct(only))
    elif strays := unlisted(folder, [listed for _, found in listings.values() for listed in found]):
        log.warning("%s: not in the marketplace, so not measured; give their folder as PATH for that.", some(strays))
    whole = targets if only is None else []
    for listed in (listed for _, found in listings.values() for listed in found):
        if not (listed.remote or listed.problem) and is_within(store_path, folder / listed.path):
            raise InputError(f"{out}: lies inside {listed.name}, whose digest it would change; put the store elsewhere")
    with ExitStack() as stack:
        run: _Runner
        if scheduler is None:
            run, machines = partial(_run_here, workers=jobs or os.cpu_count() or 1), [this_machine(options)]
        else:
            from context_report.catalog.dask_cluster import Cluster

            cluster = stack.enter_context(Cluster(scheduler, options))
            run, machines = cluster.outcomes, cluster.machines
        store = Store.create(store_path)
        for target in (target for target in targets if target not in TARGETS):
            log.warning("%s", no_profile_reason(target))
        if scheduler is None and options.refusal:
            log.warning("No hook or server will be run: %s", options.refusal.removeprefix("it was not run, because "))
        checkouts = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="context-report-"))) if fetch else None
        journals = {target: Journal(store, name, target, options, signer) for target in targets}
        queue = [
            Job(listed, target, folder, top, options, checkouts)
            for target, (_, found) in listings.items()
            for listed in found
        ]
        # Until an entry is done the index says so, and a run that is killed leaves no entry unaccounted for.
        records = {job.key: job.entry("pending", reason="The run ended before it.") for job in queue}
        done = skipped = 0

        def settle(job: Job, outcome: Outcome) -> None:
            nonlocal done, skipped
            records[job.key] = journals[job.target].keep(job, outcome)
            done, skipped = done + 1, skipped + (outcome.status == "unchanged")
            if progress:
                progress(done, len(queue))

        left = []
        for job in queue:
            verdict = job.obstacle() or (job if force else journals[job.target].consult(job, machines))
            if isinstance(verdict, Job):
                left.append(verdict)
            else:
                settle(job, verdict)
        try:
            if left:
                store.write_entries(name, list(records.values()), whole)
                for job, outcome in _sharing_checkouts(left, run):
                    settle(job, outcome)
        finally:
            delisted = store.write_entries(name, list(records.values()), whole)
            for journal in journals.values():
                journal.tidy()
    if delisted:
        log.warning(
            "%d earlier entries of %s are gone; they are marked delisted, their statements kept.", delisted, name
        )
    return CatalogResult(Path(out), name, list(records.values()), skipped)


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
        if home := homes.get(job.key):
            users[home] -= 1
            if not users[home]:
                shutil.rmtree(home, ignore_errors=True)
        yield job, outcome


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _chosen(
    path: StrPath, listings: Mapping[str, tuple[str, list[Listed]]], only: Sequence[str]
) -> dict[str, tuple[str, list[Listed]]]:
    known = {listed.name for _, found in listings.values() for listed in found}
    if unknown := [name for name in only if name not in known]:
        raise InputError(f"{path}: has no entry {some(unknown)}; its entries are {some(sorted(known))}")
    return {target: (name, [each for each in found if each.name in only]) for target, (name, found) in listings.items()}
