"""A user's function on one case, in the user's own process: its waits, its warm-up, and what one call does."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Callable

import numpy as np
import torch

from ..contract.backend import Arrays, to_numpy
from ..contract.device import Device
from ..contract.lazy import drain
from ..contract.stages import listening
from ..worker.machine import queues
from ..worker.machine.memory import measure_peak
from ..worker.passes.stages import StageClock, median_stages
from ..worker.timing import repeat_for, settle, time_call
from .compiled_graphs import compilations, graphs_executed_by

_MOST_COMPILING_CALLS = 10
_MOST_STAGE_CALLS = 50
_MOST_SAMPLES_A_TURN = 200
_REWARM_BELOW_S = 0.02


def nothing() -> None:
    pass


class FunctionArm:
    def __init__(self, device: str | None, synchronize: Callable[[], None] | None) -> None:
        #: The function with its inputs, while there are any.
        self.call: Callable[[], Any] = nothing
        self._own_wait = synchronize
        self._step: Callable[[Any], Any] = lambda _: self.call()
        self._wait: Callable[[], None] = self._wait_for_everything
        self.device = device
        self.step_s = 0.0
        self.is_settled = True
        self.compiled_while_timed = False
        #: Of its first two calls.
        self.answers: list[Arrays] = []

    def inspect(self, window_s: float, slow_step_s: float) -> dict[str, Any]:
        """Its first call, the warm-up, and the fields of its row."""
        before = compilations()
        first_call_s, outputs = time_call(self._step, None, self._wait)
        self.answers.append(_arrays(outputs))
        self._choose_waits(outputs)
        del outputs
        for _ in range(_MOST_COMPILING_CALLS):
            if before == (before := compilations()):
                break
            self._time()
        graphs = graphs_executed_by(self._time) if compilations() else []
        found = {"first_call_s": first_call_s, "compiled_graphs": graphs, "peak_memory_bytes": self._memory()}
        if self.step_s < slow_step_s:
            self.is_settled = settle(self._time, window_s)
        return {**found, **self._stages(window_s), "device": self.device, "threads": torch.get_num_threads()}

    def turn(self, seconds: float) -> list[float]:
        before = compilations()
        if self.step_s < _REWARM_BELOW_S:  # Another arm's turn has left the caches cold.
            self._time()
        samples = repeat_for(seconds, self._time, _MOST_SAMPLES_A_TURN)
        self.compiled_while_timed |= compilations() != before
        return samples

    def _time(self) -> float:
        self.step_s = time_call(self._step, None, self._wait)[0]
        return self.step_s

    def _wait_for_everything(self) -> None:
        for wait in self._waits(of_jax=True):
            wait()

    def _waits(self, of_jax: bool) -> list[Callable[[], None]]:
        devices = queues.torch_devices_in_use()
        waits = [self._own_wait] if self._own_wait else []
        waits += [lambda device=device: queues.wait_for_torch(device) for device in devices]
        return waits + [queues.wait_for_jax] * of_jax

    def _choose_waits(self, outputs: Any) -> None:
        """Only those that it needs, since each adds microseconds to every sample."""
        jax = sys.modules.get("jax")
        leaves = [leaf for _, leaf in _leaves(outputs, "")]
        of_jax = [leaf for leaf in leaves if jax and isinstance(leaf, jax.Array)]
        if jax and of_jax:
            self._step = lambda _: jax.block_until_ready(drain(self.call()))
        elif jax:
            drain(self.call())
        waits = self._waits(of_jax=bool(jax and not of_jax and queues.jax_is_busy()))

        def wait() -> None:
            for each in waits:
                each()

        self._wait = wait if waits else nothing
        places = [str(leaf.device) for leaf in leaves if isinstance(leaf, torch.Tensor)]
        places += [device.platform for leaf in of_jax for device in leaf.devices()]
        elsewhere = [place for place in places or queues.torch_devices_in_use() if place != "cpu"]
        self.device = self.device or next(iter(elsewhere), "cpu")

    def _memory(self) -> int | None:
        """Opening a device that is not the current one would make it so, behind the user's back."""
        kind, _, index = (self.device or "cpu").partition(":")
        module = getattr(torch, kind, None)
        current = str(module.current_device()) if kind != "cpu" and hasattr(module, "current_device") else "0"  # type: ignore[union-attr]
        is_readable = module is not None and (index or current) == current
        device = Device(
            f"{kind}:{current}" if is_readable and kind not in ("cpu", "mps") else kind if is_readable else "cpu"
        )
        with measure_peak(device) as peak:
            self.step_s, outputs = time_call(self._step, None, self._wait)
        self.answers.append(_arrays(outputs))
        return peak.added_bytes if is_readable else None

    def _stages(self, seconds: float) -> dict[str, Any]:
        clocks: list[StageClock] = []

        def one_call() -> float:
            clocks.append(StageClock(self._wait_for_everything))
            with listening(clocks[-1]):
                return self._time()

        before = compilations()
        totals = repeat_for(seconds, one_call, _MOST_STAGE_CALLS)
        if compilations() != before:  # A stage inside compiled code has it compiled again, in pieces.
            return {"staged_step_s": self._time(), "notes": ["Its stages lie in compiled code, and are not timed."]}
        return {"stages": median_stages(clocks), "staged_step_s": statistics.median(totals)}


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(item, f"{name}[{key!r}]")
    else:
        yield name, value


def _arrays(outputs: Any) -> Arrays:
    """Copies of the numbers that it returned."""
    dense = (
        (name, leaf)
        for name, leaf in _leaves(outputs, "result")
        if getattr(leaf, "layout", None) is not torch.sparse_coo
    )
    arrays = {name: to_numpy(leaf) for name, leaf in dense if hasattr(leaf, "__array__") or type(leaf) in (int, float)}
    return {
        name: array.astype(np.result_type(array, np.float32))
        for name, array in arrays.items()
        if array.dtype.kind in "biufc" and array.size
    }
