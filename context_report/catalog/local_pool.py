"""Running jobs on this machine: first everything but latency, in parallel; then latency, one at a time."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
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


def _started(queue: Sequence[Job], workers: int) -> Iterator[tuple[Job, Outcome | Untimed]]:
    if workers == 1 or len(queue) < 2:
        yield from ((job, start(job)) for job in queue)
        return
    orphans = []
    pool = ProcessPoolExecutor(min(workers, len(queue)), worker_context(), _end_with, (os.getpid(),))
    try:
        futures = {pool.submit(start, job): job for job in queue}
        for future in as_completed(futures):
            job = futures.pop(future)  # A future holds its statement for as long as it is kept.
            try:
                yield job, future.result()
            except BrokenProcessPool:
                orphans.append(job)
    finally:
        pool.shutdown(cancel_futures=True)
    for job in orphans:  # A worker died and took the pool with it; alone, only the guilty job will.
        with ProcessPoolExecutor(1, worker_context(), _end_with, (os.getpid(),)) as alone:
            try:
                yield job, alone.submit(start, job).result()
            except BrokenProcessPool as error:
                yield job, failed(job, error)
