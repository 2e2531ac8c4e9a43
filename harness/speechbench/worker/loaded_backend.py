"""A backend loaded for one case, with its device and inputs. Every pass makes its calls through this."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..contract.backend import Arrays, Setup, precision_of
from ..contract.device import Device
from ..contract.lazy import drain
from ..process.channel import Activity, Heartbeat
from .checks.compiled_code import CompileWatch
from .inputs import InputCache, digest
from .loading import build_backend, import_backend, library_versions, load_workload
from .machine.interpreter import numeric_flags, versions
from .machine.memory import limit_device_memory
from .timing import time_call

# backward() imports this, and SymPy, on first use. Here the host does, once for all its workers.
with contextlib.suppress(ImportError):
    importlib.import_module("torch.fx.experimental.symbolic_shapes")


class Call(NamedTuple):
    seconds: float
    device_seconds: float | None
    outputs: Any


class LoadedBackend:
    def __init__(
        self,
        heartbeat: Heartbeat,
        workload: str,
        case: Mapping[str, Any],
        arm: Mapping[str, Any],
        scratch: str,
        memory_limit: int | None = None,
    ) -> None:
        self._heartbeat = heartbeat
        self.chore("set-up")
        torch.set_num_threads(arm["threads"])
        # cuDNN's default would run an fp32 convolution in TF32. A backend may switch it on again, and its row says so.
        torch.backends.cudnn.allow_tf32 = False
        self.workload = load_workload(workload, case)
        weights = self.workload.weights()
        weights_digest = digest(weights)  # Now, since a quantiser may round them in place.
        self._imported_before = set(sys.modules)
        self.compiling = CompileWatch()
        # Empty for the first worker, whose compile time is thus cold, and warm for the rounds.
        for variable in {"TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"} - arm["env"].keys():
            os.environ[variable] = str(Path(scratch, variable))

        self.chore("its import")
        start = time.perf_counter()
        module = import_backend(arm["source"])
        import_s = time.perf_counter() - start

        self.chore("the device's start")
        self.device = Device(arm["device"])
        limit_device_memory(self.device, memory_limit)
        _start_torch(self.device)
        self._events = (self.device.timing_event(), self.device.timing_event())

        self.chore("loading")
        start = time.perf_counter()
        settings = (arm["dtype"], arm["threads"], arm["options"])
        setup = Setup(self.workload.case, weights, self.device, *settings, Path(scratch))
        self.backend, self.optimizer = build_backend(module, self.workload, setup)
        # On the CPU there is no device to wait for, and each call inside the timer shows in a short step.
        self.wait = self.backend.synchronize if self.device.is_cpu else self._wait_for_both
        self.wait()
        self._load_s = import_s + time.perf_counter() - start
        self.precision = precision_of(self.backend)
        self.feed = InputCache(self.workload, self.backend, weights_digest)

    def _wait_for_both(self) -> None:
        # The backend's own queue first, since it may still be feeding the device.
        self.backend.synchronize()
        self.device.synchronize()

    def chore(self, doing: str) -> None:
        self._heartbeat.beat(Activity.CHORE, doing)

    def calling(self, doing: str) -> None:
        """The backend's code runs next, and `--timeout` bounds it."""
        self._heartbeat.beat(Activity.CALL, doing)

    def prepare(self, batch: int, variant: int) -> dict[str, Any]:
        self.chore("the preparation of inputs")
        return self.backend.prepare(self.feed.placed(batch, variant))

    def call(self, prepared: dict[str, Any], doing: str) -> Call:
        self.calling(doing)
        start, end = self._events
        if start is None:
            seconds, outputs = time_call(self.backend.step, prepared, self.wait)
            return Call(seconds, None, outputs)

        def between_events(batch: dict[str, Any]) -> Any:
            start.record()
            outputs = drain(self.backend.step(batch))
            end.record()
            return outputs

        seconds, outputs = time_call(between_events, prepared, self.wait)
        return Call(seconds, start.elapsed_time(end) * 1e-3, outputs)

    def read(self, outputs: Any) -> Arrays:
        self.chore("the reading of its outputs")
        return self.backend.read(outputs)

    def describe(self) -> dict[str, Any]:
        marks = {"precision": self.precision, "approximation": self.backend.approximation, "mark": self.backend.mark}
        return {"load_s": self._load_s, **marks}

    def conditions(self) -> dict[str, Any]:
        """What the backend ran with. Read after its steps, since libraries change these as they go."""
        return {"threads": torch.get_num_threads(), "numeric_flags": numeric_flags(self.device)}

    def versions(self) -> dict[str, str]:
        return {**versions(), **library_versions(self._imported_before)}


Job = Mapping[str, Any]


@contextlib.contextmanager
def load_backend(job: Job) -> Iterator[LoadedBackend]:
    """For a function that `Experiment.call` runs."""
    with tempfile.TemporaryDirectory(prefix="speechbench-") as scratch:
        yield LoadedBackend(Heartbeat(), job["workload"], job["case"], job["arm"], scratch)


def _start_torch(device: Device) -> None:
    """Start torch's threads, autograd and the device, so that their time and memory are charged to no backend."""
    square = torch.ones(256, 256, device=device.torch_device, requires_grad=True)
    (square @ square).backward(torch.ones_like(square))
    device.synchronize()
