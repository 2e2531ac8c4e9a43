"""A socket that carries messages. It is not standard output, where a library that prints would corrupt them."""

from __future__ import annotations

import selectors
import socket
from collections.abc import Sequence
from typing import Any

from ..protocol import decode, encode


class Channel:
    """Each message is one line, and may carry file descriptors."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = bytearray()
        self.received_fds: list[int] = []

    def send(self, message: object, fds: Sequence[int] = ()) -> None:
        data = encode(message) + b"\n"
        sent = socket.send_fds(self._socket, [data[:1]], fds) if fds else 0
        self._socket.sendall(data[sent:])

    def receive(self, timeout: float | None = None) -> Any:
        """The next message, or None after `timeout`. Raises EOFError once the other side is gone."""
        while b"\n" not in self._buffer:
            if timeout is not None and not self._readable(timeout):
                return None
            try:
                data, fds, _, _ = socket.recv_fds(self._socket, 1 << 20, 8)
            except ConnectionError:
                raise EOFError from None
            if not data:
                raise EOFError
            self._buffer += data
            self.received_fds += fds
        line, _, self._buffer = self._buffer.partition(b"\n")
        return decode(line)

    def stop_sending(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()

    def _readable(self, timeout: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return bool(selector.select(timeout))
