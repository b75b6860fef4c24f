"""Wraps each shell command that a client starts, so that a hook can be observed without being edited.

It is run as `hook_wrapper.py SHELL NAME ARGUMENT...`, where NAME is what the client called the shell. For a hook that
needs no shell it is run as `hook_wrapper.py "" DIRECT KEY PROGRAM ARGUMENT...`. It asks `hook_recorder` what to do. A
hook's output is never touched, and its input is passed on through the same kind of channel that brought it.
"""

import marshal
import os
import signal
import socket
import stat
import sys

ADDRESS = "\0context-report-tap"
WRAPPED_VARIABLE = "CONTEXT_REPORT_TAPPED"
DIRECT = "--direct"


def _read_input() -> bytes:
    chunks = []
    os.set_blocking(0, True)
    while chunk := os.read(0, 1 << 16):
        chunks.append(chunk)
    return b"".join(chunks)


def _exec(program: str, argv: list[str], env: dict[str, str]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program, argv, env)
    except OSError as error:
        os.write(2, f"{program}: {error.strerror}\n".encode(errors="replace"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _run(program: str, argv: list[str], env: dict[str, str], payload: bytes, cap: float) -> int | None:
    """Run the hook. Return its exit code, negative for a signal, or None if it was ended at our time cap."""
    if stat.S_ISSOCK(os.fstat(0).st_mode):
        reader, writer = (end.detach() for end in socket.socketpair())
    else:
        reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.dup2(reader, 0)
        _exec(program, argv, env)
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
    """Pass the command through, skip it or run it as a hook, as the recorder says, and end as the command did."""
    program, *argv = sys.argv[1:]
    env = {**os.environ, WRAPPED_VARIABLE: "1"}
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(ADDRESS)
    stream = connection.makefile("rwb")

    def send(message: "tuple[object, ...] | bytes | int | None") -> None:
        stream.write(marshal.dumps(message))  # type: ignore[arg-type]
        stream.flush()

    send((argv, os.getcwd(), dict(os.environ)))
    instruction = marshal.load(stream)
    if instruction == "pass":
        # Unmarked, as a client may copy this shell's environment into those that it starts later.
        _exec(program, argv, dict(os.environ))
    if instruction == "skip":
        return
    payload = _read_input()
    send(payload)
    argv, changes, cap = marshal.load(stream)
    code = _run(program or argv[0], argv, env | changes, payload, cap) if argv else 0
    send(code)
    if code is not None and code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(1 if code is None else code)


if __name__ == "__main__":
    main()
