"""Carries bytes between a port on the sandbox's own loopback and the gateway's Unix socket, as clients need a URL."""

import socket
import threading
from contextlib import suppress


def relay(port: int, path: str) -> None:
    """Listen from now until the process ends."""
    listener = socket.create_server(("127.0.0.1", port))

    def accept() -> None:
        while True:
            threading.Thread(target=_join, args=(listener.accept()[0], path), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _join(near: socket.socket, path: str) -> None:
    with near, socket.socket(socket.AF_UNIX) as far, suppress(OSError):
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far.connect(path)
        outward = threading.Thread(target=_carry, args=(near, far), daemon=True)
        outward.start()
        _carry(far, near)
        outward.join()


def _carry(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
