"""Tells whether an error came from a full temporary folder, which the error itself seldom names."""

import errno
import shutil
import tempfile
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_LEAST_FREE_BYTES = 1 << 20


def full_temporary_folder(error: BaseException | None) -> str | None:
    """Return a sentence that names the temporary folder if it is full, or was when `error` was raised in it."""
    try:
        folder = Path(tempfile.gettempdir())
        is_full = shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
    except OSError:
        return "No temporary folder can be written to; free some space, or set TMPDIR to another folder."
    if not (is_full or _ran_out_of_room(error, folder)):
        return None
    return f"The temporary folder {folder} is full (no space left); free some space, or set TMPDIR to another folder."


def _ran_out_of_room(error: BaseException | None, folder: Path) -> bool:
    """What filled the folder may have been deleted since. A write to an open file names no file."""
    if not isinstance(error, OSError) or error.errno not in _NO_ROOM:
        return False
    files = [Path(str(name)) for name in (error.filename, error.filename2) if name]
    return not files or any(file.is_relative_to(each) for file in files for each in (folder, folder.resolve()))
