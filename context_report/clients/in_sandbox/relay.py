"""Carries bytes between a port on the sandbox's own loopback and the gateway's Unix socket, as clients need a URL."""

import socket
import threading
from contextlib import suppress


def relay(port: int, path: str) -> None:
    """Forward each connection to `port` to the Unix socket at `path`, from now until the process ends."""
    listener = socket.create_server(("127.0.0.1", port))

    def accept() -> None:
        while True:
            threading.Thread(target=_connect, args=(listener.accept()[0], path), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _connect(client: socket.socket, path: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as gateway, suppress(OSError):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gateway.connect(path)
        outward = threading.Thread(target=_copy, args=(client, gateway), daemon=True)
        outward.start()
        _copy(gateway, client)
        outward.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
