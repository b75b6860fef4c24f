"""Choosing a run's folder, and keeping other processes out of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from context_report._util.errors import InputError
from context_report.efficacy.manifest import Manifest, check_id
from context_report.efficacy.resume import run_to_resume
from context_report.efficacy.run_folders import run_folders


@contextmanager
def locked_run_folder(manifest: Manifest, resume: bool, run_id: str | None) -> Iterator[Path]:
    """Choose or create a run's folder, and lock it while the block runs."""
    runs = manifest.out / "runs"
    # The user's own manifest.json does not make a run of its folder, and a run would write over it.
    earlier = [
        run for run in run_folders(manifest.out) if (run / "manifest.json").resolve() != manifest.source.resolve()
    ]
    if run_id is not None:
        folder = runs / check_id(run_id, "--run-id")
    else:
        folder = run_to_resume(manifest, earlier) if resume and earlier else _new_folder(runs)
    try:
        folder.mkdir(parents=True, exist_ok=resume or run_id is None)
    except OSError as error:
        exists = folder.is_dir()
        cause = "exists; pass --resume to go on with it" if exists else f"cannot be made: {error.strerror}"
        raise InputError(f"{folder}: {cause}") from None
    with locked(folder):
        yield folder


def _new_folder(runs: Path) -> Path:
    """Two runs that start in the same second cannot share its name, so one waits for the next."""
    while True:
        folder = runs / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.is_dir():
                raise InputError(f"{runs}: cannot be made: {error.strerror}") from None
            time.sleep(0.1)
        else:
            return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of a run's folder. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another process is working on this run; wait for it to end") from None
    try:
        yield
    finally:
        lock.release()
