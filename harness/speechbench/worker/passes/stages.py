"""The stage pass: the step again, waiting for the device around each stage."""

from __future__ import annotations

import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Callable

from ...contract.stages import listening
from ..inputs import ROTATION
from ..loaded_backend import LoadedBackend
from ..timing import repeat_for

_MOST_PASSES = 50
# The first pass may still be cold, which a median of three outvotes. A long pass is not worth repeating.
_FEWEST_PASSES = 3
_LONG_PASS_S = 1.0


class StageClock:
    """Sums each stage's time. A stage inside another is taken out of the outer one, so that the times add up."""

    def __init__(self, wait: Callable[[], None]) -> None:
        self._wait = wait
        self._open: list[str] = []
        self.divided: set[str] = set()
        self.seconds: dict[str, float] = defaultdict(float)

    @contextlib.contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self.seconds[name] += 0.0  # Stages are listed in the order in which they begin.
        self._wait()
        self._open.append(name)
        start = time.perf_counter()
        try:
            yield
            self._wait()
        finally:
            elapsed = time.perf_counter() - start
            self.seconds[self._open.pop()] += elapsed
            if self._open:
                self.seconds[self._open[-1]] -= elapsed
                self.divided.add(self._open[-1])


def time_stages(rig: LoadedBackend, seconds: float) -> tuple[dict[str, float], float]:
    """The median time of each stage and of the whole, per step."""
    clocks: list[StageClock] = []
    batches = rig.workload.batches

    def one_pass() -> float:
        clocks.append(StageClock(rig.wait))
        total = 0.0
        for batch in range(batches):
            prepared = rig.prepare(batch, ROTATION[len(clocks) % len(ROTATION)])
            with listening(clocks[-1]):
                total += rig.call(prepared, "the stage pass").seconds
            del prepared
        return total / batches

    totals = repeat_for(seconds, one_pass, _MOST_PASSES)
    while len(totals) < _FEWEST_PASSES and totals[-1] * batches < _LONG_PASS_S:
        totals.append(one_pass())
    return {name: each / batches for name, each in median_stages(clocks).items()}, statistics.median(totals)


def median_stages(clocks: Sequence[StageClock]) -> dict[str, float]:
    names = dict.fromkeys(name for clock in clocks for name in clock.seconds)
    # What is left of a stage with others inside it must not pass for the whole of it in another row.
    titles = {name: f"{name} (rest)" if any(name in clock.divided for clock in clocks) else name for name in names}
    return {titles[name]: statistics.median(clock.seconds[name] for clock in clocks) for name in names}
