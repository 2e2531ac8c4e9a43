"""What the runner needs of a worker, and the one that runs in the parent's own process."""

from __future__ import annotations

import contextlib
import json
from abc import abstractmethod
from typing import Any

from ..failure import Failure
from ..process.channel import Heartbeat, Message


class Worker(contextlib.AbstractContextManager["Worker"]):
    #: Its checks so far, and its worst error with the tolerance for it.
    ledger: Message = {"checks": [], "worst": None}

    def ask(self, do: str, **arguments: Any) -> Any:
        """Have the worker do one thing, and wait for it. Raises `Failure` for whatever goes wrong."""
        reply = self._exchange({"do": do, "arguments": arguments})
        self.ledger = reply["ledger"]
        if "failure" in reply:
            raise Failure(*reply["failure"])
        return reply["value"]

    def cpu_seconds(self) -> float:
        """What it has used, apart from the parent's own."""
        return 0.0

    def close(self) -> None:
        """Safe to call twice."""

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _exchange(self, request: Message) -> Message: ...


class LocalWorker(Worker):
    """For `--in-process`: a debugger or Nsight Systems sees the backend, and nothing protects the run from it."""

    def __init__(self) -> None:
        from ..worker.service import Service  # Imports torch.

        self._service = Service(Heartbeat(), mark_stages=True)

    def _exchange(self, request: Message) -> Message:
        return self._service.handle(json.loads(json.dumps(request)))
