"""Running jobs on this machine: first everything but latency, in parallel; then latency, one at a time."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from itertools import groupby
from multiprocessing.context import BaseContext

from context_report.catalog.jobs import Untimed, failed, finish, start
from context_report.catalog.model import Job, Outcome


def outcomes(queue: Sequence[Job], workers: int) -> Iterator[tuple[Job, Outcome]]:
    """Measure jobs on this machine. Those that need timing come last, one at a time, with nothing else running."""
    untimed = []
    for job, outcome in _started(queue, workers):
        if isinstance(outcome, Untimed):
            untimed.append((job, outcome))
        else:
            yield job, outcome
    for job, each in untimed:  # Every worker has ended by now.
        yield job, finish(each)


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


def _batches(queue: Sequence[Job]) -> list[list[Job]]:
    """Where nothing is run, one worker takes all the targets of a subject, and so parses and counts each text once."""
    if not all(job.options.static for job in queue):
        return [[job] for job in queue]
    return [list(jobs) for _, jobs in groupby(queue, lambda job: job.subject)]


def _start_each(batch: Sequence[Job]) -> list[Outcome | Untimed]:
    return [start(job) for job in batch]


def _started(queue: Sequence[Job], workers: int) -> Iterator[tuple[Job, Outcome | Untimed]]:
    batches = _batches(queue)
    if workers == 1 or len(batches) < 2:
        yield from ((job, start(job)) for job in queue)
        return
    orphans: list[Job] = []
    pool = ProcessPoolExecutor(min(workers, len(batches)), worker_context(), _end_with, (os.getpid(),))
    try:
        futures = {pool.submit(_start_each, batch): batch for batch in batches}
        for future in as_completed(futures):
            batch = futures.pop(future)  # A future holds its statements for as long as it is kept.
            try:
                yield from zip(batch, future.result(), strict=True)
            except BrokenProcessPool:
                orphans += batch
    finally:
        pool.shutdown(cancel_futures=True)
    for job in orphans:  # A worker died and took the pool with it; alone, only the guilty job will.
        with ProcessPoolExecutor(1, worker_context(), _end_with, (os.getpid(),)) as alone:
            try:
                yield job, alone.submit(start, job).result()
            except BrokenProcessPool as error:
                yield job, failed(job, error)
