"""Finds and starts a program as a shell does, and fails with a shell's exit codes and messages."""

import os
import signal
from time import monotonic


def find(name: str, path: str, *, executable: bool = True) -> str | None:
    """Return the first file of this name on a PATH, or None."""
    places = [name] if "/" in name else [os.path.join(folder, name) for folder in path.split(os.pathsep)]
    for place in places:
        if os.path.isfile(place) and (not executable or os.access(place, os.X_OK)):
            return place
    return None


def locate(name: str, path: str) -> str:
    """What to spawn. A file that lacks its execute bit is returned too, so that the error says so."""
    found = name if "/" in name else find(name, path) or find(name, path, executable=False)
    if found is None:
        raise FileNotFoundError(name)
    return found


def start(program: str, argv: list[str], env: dict[str, str], ends: tuple[int, int, int]) -> tuple[float, int]:
    """Start it in a session of its own, on these three pipes. Gives the time just before, and its process id."""
    # Python ignores the first two, and whoever started us may have ignored the others.
    signals = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    actions = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(ends)]
    try:
        return monotonic(), os.posix_spawn(program, argv, env, file_actions=actions, setsid=True, setsigdef=signals)
    except NotImplementedError:  # A Python that was built for an old C library, as conda's are, has no `setsid` there.
        import subprocess

    for number in (each for each in signals if signal.getsignal(each) == signal.SIG_IGN):
        signal.signal(number, lambda *_: None)  # Unlike being ignored, a handler is not inherited.
    started, (stdin, stdout, stderr) = monotonic(), ends
    process = subprocess.Popen(
        argv, executable=program, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
    )
    process.returncode = 0  # We reap it, so `subprocess` must not.
    return started, process.pid


def spawn_failure(name: str, error: Exception) -> tuple[int, str]:
    """The exit code and the message."""
    name = name[:1000].encode(errors="replace").decode().replace("\0", "\\0")
    if isinstance(error, FileNotFoundError):
        return 127, f"{name}: not found\n"
    return 126, f"{name}: {getattr(error, 'strerror', None) or error}\n"
