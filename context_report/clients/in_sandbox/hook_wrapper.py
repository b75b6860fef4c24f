"""Stands between a client and each shell command that it starts, so that a hook is seen without being edited.

Run as `tap.py SHELL NAME ARGUMENT...`, where NAME is what the client called the shell, or for a hook that needs no
shell as `tap.py "" DIRECT KEY PROGRAM ARGUMENT...`. It asks the switchboard what to do.
A hook's output is never touched, and its input is passed on through the same kind of channel that brought it.
"""

import marshal
import os
import signal
import socket
import stat
import sys

ADDRESS = "\0context-report-tap"
MARK = "CONTEXT_REPORT_TAPPED"
DIRECT = "--direct"


def _read_input() -> bytes:
    chunks = []
    os.set_blocking(0, True)
    while chunk := os.read(0, 1 << 16):
        chunks.append(chunk)
    return b"".join(chunks)


def _become(program: str, argv: list[str], env: dict[str, str]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program, argv, env)
    except OSError as error:
        os.write(2, f"{program}: {error.strerror}\n".encode(errors="replace"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _run(program: str, argv: list[str], env: dict[str, str], payload: bytes, cap: float) -> int | None:
    """The hook's exit code, negative for a signal, or None if it was ended at our cap."""
    if stat.S_ISSOCK(os.fstat(0).st_mode):
        reader, writer = (end.detach() for end in socket.socketpair())
    else:
        reader, writer = os.pipe()
    if not (child := os.fork()):
        os.dup2(reader, 0)
        _become(program, argv, env)
    os.close(reader)
    capped = []

    def end(number: int, _: object) -> None:
        capped.append(number == signal.SIGALRM)
        os.kill(child, signal.SIGKILL if capped[-1] else number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGALRM):
        signal.signal(number, end)
    signal.setitimer(signal.ITIMER_REAL, cap)
    try:
        while payload:
            payload = payload[os.write(writer, payload) :]
    except OSError:
        pass  # It ended without reading.
    os.close(writer)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None if any(capped) else code


def main() -> None:
    program, *argv = sys.argv[1:]
    env = {**os.environ, MARK: "1"}
    line = socket.socket(socket.AF_UNIX)
    line.connect(ADDRESS)
    stream = line.makefile("rwb")

    def tell(message: "tuple[object, ...] | bytes | int | None") -> None:
        stream.write(marshal.dumps(message))  # type: ignore[arg-type]
        stream.flush()

    tell((argv, os.getcwd(), dict(os.environ)))
    order = marshal.load(stream)
    if order == "pass":
        # Unmarked, as a client may copy this shell's environment into those that it starts later.
        _become(program, argv, dict(os.environ))
    if order == "skip":
        return
    tell(payload := _read_input())
    argv, changes, cap = marshal.load(stream)
    code = _run(program or argv[0], argv, env | changes, payload, cap) if argv else 0
    tell(code)
    if code is not None and code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(1 if code is None else code)


if __name__ == "__main__":
    main()
