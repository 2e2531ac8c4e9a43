"""How a worker tells the parent that it is making progress, and what it is doing."""

from __future__ import annotations

import enum
import mmap
import os
import struct


class Activity(enum.IntEnum):
    """What a worker is doing decides how long it may take."""

    CHORE = 0
    CALL = 1
    REFERENCE = 2


class Heartbeat:
    """It lives in shared memory, so that a beat costs no system call and wakes nobody."""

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
        """The number of beats so far, and the arguments of the latest."""
        count, activity, doing = self._LAYOUT.unpack_from(self._memory)
        return count, Activity(activity), doing.decode(errors="replace") or "start-up"

    def close(self) -> None:
        self._memory.close()
