"""File operations that hold up against whatever a command has left behind."""

import os
import stat


def look(path: str) -> os.stat_result | None:
    """Return a path's own status, without following a link, or None if nothing is there."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def delete(path: str) -> None:
    """Remove a file or a tree, whatever its modes. One descriptor and no recursion, so any depth will do."""
    status = look(path)
    if status is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    here = _open_folder(path)
    try:
        levels = [_unlink_files(here)]
        while levels[-1] or len(levels) > 1:
            if levels[-1]:
                os.chmod(levels[-1][-1], 0o700, dir_fd=here)
                here = _step(here, levels[-1][-1])
                levels.append(_unlink_files(here))
            else:
                levels.pop()
                here = _step(here, os.pardir)
                os.rmdir(levels[-1].pop(), dir_fd=here)
    finally:
        os.close(here)
    os.rmdir(path)


def _open_folder(path: str, within: int | None = None) -> int:
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=within)


def _step(here: int, name: str) -> int:
    there = _open_folder(name, here)
    os.close(here)
    return there


def _unlink_files(folder: int) -> list[str]:
    """Leave only the subfolders, and name them."""
    with os.scandir(folder) as listing:
        entries = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing]
    for name, is_folder in entries:
        if not is_folder:
            os.unlink(name, dir_fd=folder)
    return [name for name, is_folder in entries if is_folder]


def copy_file(source: str, target: str, mode: int, mtime_ns: int) -> None:
    """Copy a file to a new one with this mode and time."""
    with open(target, "xb", buffering=0) as writer:
        try:
            with open(source, "rb", buffering=0) as reader:
                while chunk := reader.read(1 << 18):
                    while chunk:
                        chunk = chunk[writer.write(chunk) :]
        except PermissionError:
            pass  # The copy gets the same mode, so it is as unreadable as its source.
        os.chmod(writer.fileno(), stat.S_IMODE(mode))
        os.utime(writer.fileno(), ns=(mtime_ns, mtime_ns))
