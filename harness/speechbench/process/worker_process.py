"""A worker in a process of its own, watched for hangs, deaths and memory, and stopped between its turns."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..failure import Failure
from ..run.worker import Worker
from ..units import format_size
from . import machine
from .channel import Activity, Channel, Heartbeat, Message
from .fork_server import ForkServer

_POLL_S = 0.05
_POLLS_BETWEEN_SCANS_FOR_CHILDREN = 20
# `--timeout` bounds calls. A short one must not cut an import or the reference short.
_LEAST_ALLOWANCE_S = {Activity.CALL: 0.0, Activity.CHORE: 30.0, Activity.REFERENCE: 3600.0}
# Left free, since a worker goes on growing between two looks.
_RESERVE_BYTES = 2**29
_EXIT_GRACE_S = 1.0


@dataclass(frozen=True)
class Limits:
    timeout_s: float
    #: The machine's free memory always bounds a worker too.
    memory_bytes: int | None = None


class WorkerProcess(Worker):
    def __init__(self, host: ForkServer, log: Path, title: str, limits: Limits) -> None:
        self._host = host
        self._limits = limits
        self._is_idle = False
        host.wait_until_ready()
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        with theirs, tempfile.TemporaryFile() as shared, log.open("ab", buffering=0) as output:
            output.write(f"=== {title}\n".encode(errors="replace"))
            self._heartbeat = Heartbeat(shared.fileno())
            pid = host.start_worker(theirs.fileno(), shared.fileno(), output.fileno())
        self._process: psutil.Process | None = psutil.Process(pid)
        self._children: list[psutil.Process] = []
        self._cpu_seconds: dict[int, float] = {}

    def cpu_seconds(self) -> float:
        self._find_children()
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                self._cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
        return sum(self._cpu_seconds.values())

    def close(self) -> None:
        if self._process is not None and self._is_idle:
            # An orderly exit lets its libraries remove their temporary files.
            with contextlib.suppress(OSError, EOFError):
                self._channel.stop_sending()
                self._signal_group(signal.SIGCONT)
                self._channel.receive(_EXIT_GRACE_S)
        self._end()

    def _exchange(self, request: Message) -> Message:
        self._is_idle = False
        oom_kills = machine.kernel_oom_kills()
        ceiling = self._resident_bytes() + machine.free_memory() - _RESERVE_BYTES
        self._signal_group(signal.SIGCONT)
        try:
            self._channel.send(request)
            reply = self._watch(ceiling)
        except (EOFError, ConnectionError):
            raise self._death(oom_kills) from None
        # Idle thread pools spin, and a backend may leave work running. A stopped process takes nothing from the next.
        self._signal_group(signal.SIGSTOP)
        self._is_idle = True
        self._enforce_limit(reply["peak_resident_bytes"], "a step")
        return reply

    def _watch(self, ceiling: int) -> Message:
        last_count, since, polls = -1, time.monotonic(), 0
        while (reply := self._channel.receive(_POLL_S)) is None:
            polls += 1
            if not self._is_alive():  # A process that it started may be holding the socket open.
                raise EOFError
            count, activity, doing = self._heartbeat.read()
            allowance = max(self._limits.timeout_s, _LEAST_ALLOWANCE_S[activity])
            if count != last_count:
                last_count, since = count, time.monotonic()
            elif time.monotonic() - since > allowance:
                self._dump_stacks()
                raise Failure("timeout", f"It did not come back from {doing} within {allowance:g} s (--timeout).")
            if polls % _POLLS_BETWEEN_SCANS_FOR_CHILDREN == 0:
                self._find_children()
            resident = self._resident_bytes()
            self._enforce_limit(resident, doing)
            if resident > ceiling:
                raise Failure("oom", f"During {doing} it passed the {format_size(ceiling)} that this machine had free.")
        return reply

    def _enforce_limit(self, resident: int, doing: str) -> None:
        limit = self._limits.memory_bytes
        if limit is not None and resident > limit:
            reason = f"During {doing} it held {format_size(resident)}, past the --memory-limit of {format_size(limit)}."
            raise Failure("oom", reason)

    def _death(self, earlier_oom_kills: int) -> Failure:
        doing = self._heartbeat.read()[2]
        deadline = time.monotonic() + _EXIT_GRACE_S
        while self._is_alive() and time.monotonic() < deadline:  # Its socket closes just before it has a status.
            time.sleep(0.01)
        code = self._end()
        if code == -signal.SIGKILL and machine.kernel_oom_kills() > earlier_oom_kills:
            return Failure("oom", f"The kernel killed it for lack of memory during {doing}.")
        if code is None:
            return Failure("crashed", f"It died during {doing}, and so did the interpreter that started it.")
        if code >= 0:
            return Failure("crashed", f"It exited with status {code} during {doing}.")
        names = {int(number): number.name for number in signal.Signals}
        cause = f"{names.get(-code, -code)} ({signal.strsignal(-code)})"
        return Failure("crashed", f"It was killed by {cause} during {doing}.")

    def _end(self) -> int | None:
        if self._process is None:
            return None
        self.cpu_seconds()  # The last chance to count them, and to find its children.
        for child in self._children:  # Those that left its process group.
            with contextlib.suppress(psutil.Error):
                child.kill()
        process, self._process = self._process, None
        code = self._host.reap(process.pid)
        self._channel.close()
        self._heartbeat.close()
        return code

    def _dump_stacks(self) -> None:
        """Put where it hangs into its log."""
        with contextlib.suppress(psutil.Error):
            self._family()[0].send_signal(signal.SIGUSR1)
            time.sleep(0.2)

    def _signal_group(self, number: int) -> None:
        if self._process is not None and not self._host.has_died:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, number)

    def _is_alive(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return self._process is not None and self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def _find_children(self) -> None:
        with contextlib.suppress(psutil.Error):
            found = self._process.children(recursive=True) if self._process else []
            self._children = list({*found, *(child for child in self._children if child.is_running())})

    def _family(self) -> list[psutil.Process]:
        return [self._process, *self._children] if self._process else []

    def _resident_bytes(self) -> int:
        total = 0
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total
