"""What runs on a Dask worker. It sees only the archive of its job, and uses its own sandbox."""

import getpass
import os
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from context_report._util.errors import InputError, UnavailableError
from context_report._util.tokens import load_counter
from context_report._version import __version__
from context_report.catalog.inputs import Machine, Reading, probes_digest, this_machine, vocabulary
from context_report.catalog.job_archive import JobArchive
from context_report.catalog.jobs import Untimed, failed, finish, start
from context_report.catalog.model import Outcome
from context_report.probes.options import Options

# The probes share parsers and caches, so a worker's threads take turns.
_turn = threading.Lock()


def describe(version: str, probes: str, options: Options, tokenizer: str | None) -> tuple[Machine, str | None]:
    """This machine, and why no code may run on it, if that is so. `tokenizer` is the client's digest of it."""
    _require(version, probes, options, tokenizer)
    return this_machine(options), options.refusal


def measure(version: str, probes: str, archive: JobArchive, tokenizer: str | None, timed: bool) -> Outcome | Reading:
    """A subject that needs timing, when it is not to be `timed` yet, gives only what was read of it."""
    from filelock import FileLock

    _require(version, probes, archive.job.options, tokenizer)
    with _turn, ExitStack() as stack:
        if timed:  # Workers that share a machine take turns too.
            user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
            stack.enter_context(FileLock(Path(tempfile.gettempdir(), f"context-report-timing-{user}.lock")))
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="context-report-")))
        try:
            job = archive.unpack(place)
        except OSError as error:
            return failed(archive.job, InputError(f"A worker could not lay out its files: {error.strerror}."))
        started = start(job)
        if not isinstance(started, Untimed):
            return started
        return finish(started) if timed else started.reading()


def _require(version: str, probes: str, options: Options, tokenizer: str | None) -> None:
    if version != __version__:
        raise UnavailableError(f"it has context-report {__version__}")
    if probes != probes_digest():
        raise UnavailableError("it does not have the same probes installed")
    if vocabulary(options.tokenizer) != tokenizer:
        raise UnavailableError(f"it does not have the same tokenizer at {options.tokenizer}")
    load_counter(options.tokenizer)
