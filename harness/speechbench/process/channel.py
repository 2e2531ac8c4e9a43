"""How parent and worker talk: JSON on a socket of their own, so that a library that prints cannot corrupt it."""

from __future__ import annotations

import enum
import json
import mmap
import os
import selectors
import socket
import struct
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]


class Channel:
    """One JSON object a line. A message may carry file descriptors."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = bytearray()
        self.received_fds: list[int] = []

    def send(self, message: Message, fds: Sequence[int] = ()) -> None:
        data = json.dumps(message).encode() + b"\n"
        sent = socket.send_fds(self._socket, [data[:1]], fds) if fds else 0
        self._socket.sendall(data[sent:])

    def receive(self, timeout: float | None = None) -> Message | None:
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
        message: Message = json.loads(line)
        return message

    def stop_sending(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()

    def _readable(self, timeout: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return bool(selector.select(timeout))


class Activity(enum.IntEnum):
    """What a worker is doing decides how long it may take."""

    CHORE = 0
    CALL = 1
    REFERENCE = 2


class Heartbeat:
    """What the worker is doing, in shared memory. Writing it costs no system call and wakes nobody."""

    _LAYOUT = struct.Struct("QB119p")
    SIZE = _LAYOUT.size

    def __init__(self, fd: int = -1) -> None:
        if fd >= 0:
            os.ftruncate(fd, self.SIZE)
        self._memory = mmap.mmap(fd, self.SIZE)
        self._count = 0

    def beat(self, activity: Activity, doing: str) -> None:
        self._count += 1
        self._LAYOUT.pack_into(self._memory, 0, self._count, activity, doing.encode())

    def read(self) -> tuple[int, Activity, str]:
        count, activity, doing = self._LAYOUT.unpack_from(self._memory)
        return count, Activity(activity), doing.decode(errors="replace") or "start-up"

    def close(self) -> None:
        self._memory.close()
