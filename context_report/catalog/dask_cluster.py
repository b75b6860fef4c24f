"""Running jobs on Dask distributed. Files go out in archives, and statements come back to be stored here.

What a subject imports is known only once it is read. So a worker says what it looked at, and the job is sent
again with those files until the worker has seen just what this machine holds.
"""

import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any, Self

from context_report._util.errors import InputError, UnavailableError
from context_report._util.text import short
from context_report._version import __version__
from context_report.catalog import dask_worker
from context_report.catalog.inputs import Reading, Trace, probes_digest, read_again, vocabulary
from context_report.catalog.job_archive import pack
from context_report.catalog.jobs import failed
from context_report.catalog.model import Job, Outcome
from context_report.probes.options import Options

log = logging.getLogger("context_report")

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 60.0
"""How long a cluster may have no worker at all."""

_MOST_ROUNDS = 50
_DIFFERS = (
    "Its files read differently on a worker, as with an absolute link or a file that is being changed; "
    "measure it without --scheduler."
)


@dataclass(frozen=True)
class _Task:
    job: Job
    traces: Sequence[Trace] = ()
    rounds: int = 0


class Cluster:
    """A connection to a Dask scheduler whose workers have been checked to measure as this machine would."""

    def __init__(self, address: str, options: Options) -> None:
        import distributed

        if not address.strip():
            raise InputError("--scheduler must not be empty")
        self._dask: Any = distributed
        self._address, self._options, self._tokenizer = address, options, vocabulary(options.tokenizer)

    def __enter__(self) -> Self:
        try:
            self._client = self._dask.Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UnavailableError(f"{self._address}: no Dask scheduler answers there: {_said(error)}") from None
        try:
            self._await_workers()
            answers = self._client.run(
                dask_worker.describe, __version__, probes_digest(), self._options, self._tokenizer, on_error="return"
            )
            for address, answer in answers.items():
                if isinstance(answer, Exception) and not isinstance(answer, OSError):
                    raise self._unfit(f"the worker {address}", answer)
        except BaseException:
            self._client.close()
            raise
        described = {address: answer for address, answer in answers.items() if not isinstance(answer, Exception)}
        self.machines = list({machine for machine, _ in described.values()})
        for address, (_, refusal) in described.items():
            if refusal:
                why = refusal.removeprefix("it was not run, because ")
                log.warning("No hook or server will be run on the worker %s: %s", address, why)
        if self._options.sandbox != "require" and not all(machine.isolated for machine in self.machines):
            log.warning("NO SANDBOX: on some workers, subjects' code runs with access to their files and the network.")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def outcomes(self, queue: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        """First everything that needs no timing, and only then the rest."""
        untimed = yield from self._pass([_Task(job) for job in queue], timed=False)
        yield from self._pass(untimed, timed=True)

    def _pass(
        self, tasks: Sequence[_Task], *, timed: bool, alone: bool = False
    ) -> Generator[tuple[Job, Outcome], None, list[_Task]]:
        """Run tasks to their outcomes, and return those that are still to be timed."""
        waiting, untimed, suspects = deque(tasks), [], []
        running: dict[Any, _Task] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        while waiting or running:
            room = 1 if alone else 2 * self._await_workers()  # Few archives are in memory at a time.
            while waiting and len(running) < room:
                task = waiting.popleft()
                sent = self._send(task, timed)
                if isinstance(sent, Outcome):
                    yield task.job, sent
                else:
                    running[sent[0]] = sent[1]
                    sent[0].add_done_callback(finished.put)
            if running:
                future = self._patiently(finished.get, 2)
                task = running.pop(future)
                try:
                    result = self._patiently(future.result, WORKER_SECONDS)
                except self._dask.KilledWorker:
                    if alone:
                        yield task.job, Outcome("error", "Every worker that it was sent to died.", task.job.commit)
                    else:
                        suspects.append(task)
                    continue
                except (OSError, CancelledError) as error:
                    raise self._lost(error) from None
                except Exception as error:
                    if future.status != "error":
                        raise
                    raise self._unfit("the scheduler or a worker", error) from None
                finally:
                    future.release()
                verdict = _checked(task, result)
                if isinstance(verdict, Outcome):
                    yield task.job, verdict
                elif verdict:
                    waiting.appendleft(verdict)
                else:
                    untimed.append(replace(task, traces=_merged(task.traces, result.traces)))
        if suspects:  # Dask blames every job that a dead worker held; alone, only the guilty one will be.
            untimed += yield from self._pass(suspects, timed=timed, alone=True)
        return untimed

    def _send(self, task: _Task, timed: bool) -> tuple[Any, _Task] | Outcome:
        job = task.job
        try:
            fetched = job if job.commit else job.fetched()
            if isinstance(fetched, Outcome):
                return fetched
            job, sources = fetched, fetched.sources()
            read_again(sources, task.traces)
            archive = pack(job, sources, task.traces)
        except Exception as error:
            return failed(job, error)
        with warnings.catch_warnings():
            # A scattered archive would die with its worker; one in the task is kept by the scheduler.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(
                dask_worker.measure, __version__, probes_digest(), archive, self._tokenizer, timed, pure=False
            )
        return future, replace(task, job=job)

    def _patiently(self, wait: Callable[..., Any], seconds: float) -> Any:
        """What `wait` returns, however long that takes, for as long as the cluster has a worker."""
        while True:
            try:
                return wait(timeout=seconds)
            except (Empty, TimeoutError):
                self._await_workers()

    def _await_workers(self) -> int:
        """How many workers there are, once there is any."""
        deadline = time.monotonic() + WORKER_SECONDS
        while True:
            try:
                if count := len(self._client.nthreads()):
                    return count
            except Exception as error:  # A client that has lost its scheduler fails in many ways.
                raise self._lost(error) from None
            if time.monotonic() > deadline:
                raise UnavailableError(f"{self._address}: has no worker; start one with `dask worker {self._address}`")
            time.sleep(0.1)

    def _lost(self, error: BaseException) -> UnavailableError:
        return UnavailableError(f"{self._address}: the scheduler was lost ({_said(error)}); run again to resume")

    def _unfit(self, who: str, error: BaseException) -> UnavailableError:
        return UnavailableError(
            f"{self._address}: {who} cannot measure: {_said(error)}. "
            f"The scheduler and each worker need context-report {__version__}."
        )


def _checked(task: _Task, result: Outcome | Reading) -> Outcome | _Task | None:
    """The outcome; or the task to send again with more files; or None if it has them all and awaits timing."""
    job, reading = task.job, result if isinstance(result, Reading) else result.reading
    try:
        complete = reading is None or read_again(job.sources(), reading.traces) == reading.digest
    except Exception as error:
        return failed(job, error)
    if reading is None or complete:
        return result if isinstance(result, Outcome) else None
    traces = _merged(task.traces, reading.traces)
    if traces == task.traces or task.rounds == _MOST_ROUNDS:
        return Outcome("refused", _DIFFERS, job.commit)
    return _Task(job, traces, task.rounds + 1)


def _merged(known: Sequence[Trace], found: Sequence[Trace]) -> Sequence[Trace]:
    return [
        {key: sorted({*old.get(key, ()), *new.get(key, ())}) for key in {*old, *new}}
        for old, new in zip(known or found, found, strict=True)
    ]


def _said(error: BaseException) -> str:
    return short(str(error).strip().partition("\n")[0] or type(error).__name__, 200)
