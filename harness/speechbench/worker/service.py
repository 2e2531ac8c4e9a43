"""A worker's requests and replies."""

from __future__ import annotations

import contextlib
import ctypes
import traceback
from typing import Any

from ..contract.stages import listening
from ..failure import classify
from ..process.channel import Activity, Channel, Heartbeat, Message
from .checks.log import CheckLog
from .loaded_backend import LoadedBackend
from .loading import import_backend, load_attribute
from .machine.ceilings import measure_ceilings
from .machine.device_checks import check_device
from .machine.interpreter import describe_interpreter
from .machine.memory import peak_resident_bytes
from .passes.conformance import conform
from .passes.inspection import Inspection
from .passes.profile import profile
from .passes.round import Round
from .reference import golden_values, make_references


class Service:
    """After `load`, a worker does one of: `measure_memory`, `examine`; `warm_up`, `turn`s, `finish`; and so on."""

    def __init__(self, heartbeat: Heartbeat, mark_stages: bool = False) -> None:
        """`mark_stages` makes stages ranges for an outside profiler in the timed turns too, at some cost."""
        self._mark_stages = mark_stages
        self._heartbeat = heartbeat
        self._ledger = CheckLog()

    def handle(self, request: Message) -> Message:
        reply: Message
        try:
            reply = {"value": getattr(self, "_" + request["do"])(**request["arguments"])}
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            traceback.print_exc()
            failure = classify(error, self._heartbeat.read()[2])
            reply = {"failure": [failure.status, failure.reason]}
        return {**reply, "ledger": self._ledger.summary(), "peak_resident_bytes": peak_resident_bytes()}

    def _probe(self) -> Message:
        return describe_interpreter()

    def _try_import(self, source: str) -> None:
        import_backend(source)

    def _call(self, function: str, arguments: Message) -> Any:
        self._heartbeat.beat(Activity.CALL, function.rpartition(":")[2].replace("_", " "))
        return load_attribute(function)(**arguments)

    def _reference(self, **arguments: Any) -> Message:
        return make_references(self._heartbeat, **arguments)

    def _golden_values(self, **arguments: Any) -> Message:
        return golden_values(self._heartbeat, **arguments)

    def _load(self, **job: Any) -> Message:
        self._rig = LoadedBackend(self._heartbeat, **job)
        return self._rig.describe()

    def _ceilings(self, **arguments: Any) -> Message:
        return measure_ceilings(**arguments)

    def _measure_memory(self) -> Message:
        self._inspection = Inspection(self._rig, self._ledger)
        return self._inspection.measure_memory()

    def _examine(self, references: Message, seconds: float) -> Message:
        return self._inspection.examine(references, seconds)

    def _conform(self, references: Message, may_refuse: bool) -> Message:
        return conform(self._rig, references, self._ledger, may_refuse)

    def _check_device(self, device: str) -> list[Message]:
        return check_device(device)

    def _profile(self, **arguments: Any) -> Message:
        return profile(self._rig, **arguments)

    def _warm_up(self, references: Message, **arguments: Any) -> Message:
        self._round = Round(self._rig, references, self._ledger)
        return self._round.warm_up(**arguments)

    def _turn(self, seconds: float) -> None:
        with listening(self._rig.device.profiler_range) if self._mark_stages else contextlib.nullcontext():
            self._round.turn(seconds)

    def _finish(self) -> Message:
        return self._round.finish()


def serve(channel: Channel, heartbeat: Heartbeat) -> None:
    service = Service(heartbeat)
    libc = ctypes.CDLL(None)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request = channel.receive()
            assert request is not None
            reply = service.handle(request)
            libc.fflush(None)  # What C libraries printed belongs in the log even if this process is killed.
            channel.send(reply)
