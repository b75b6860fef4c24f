"""Keeps a ledger's readers and writers apart, with no lock file beside it, so that a read-only copy can be read."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from context_report._util.errors import InputError


@contextmanager
def folder_lock(folder: Path, *, exclusive: bool) -> Iterator[None]:
    """Hold a lock on a folder. Windows cannot lock one, so there a file among the user's temporary files stands in."""
    if sys.platform == "win32":
        from filelock import FileLock

        name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()
        with FileLock(Path(tempfile.gettempdir(), f"context-report-{name}.lock")):
            yield
    else:
        import fcntl

        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
            yield
        finally:
            os.close(descriptor)
