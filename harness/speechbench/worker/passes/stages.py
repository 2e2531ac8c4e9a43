"""The stage pass: the step is run again, with a wait for the device before and after each stage."""

from __future__ import annotations

import contextlib
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Callable

from ...contract.stages import listening
from ..inputs import ROTATION
from ..loaded_backend import LoadedBackend
from ..timing import now, repeat_for

MOST_STAGE_SAMPLES = 50
# The first sample may still be cold, which a median of three hides. A long sample is not worth repeating for that.
_FEWEST_SAMPLES = 3
_LONG_SAMPLE_S = 1.0


class StageClock:
    """Sums each stage's time. A stage inside another is taken out of the outer one, so that the times add up."""

    def __init__(self, wait: Callable[[], None]) -> None:
        self._wait = wait
        self._open: list[str] = []
        #: The stages that have others inside them.
        self.divided: set[str] = set()
        self.seconds: dict[str, float] = defaultdict(float)

    @contextlib.contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self.seconds[name] += 0.0  # Stages are listed in the order in which they begin.
        self._wait()
        self._open.append(name)
        start = now()
        try:
            yield
            self._wait()
        finally:
            elapsed = now() - start
            self.seconds[self._open.pop()] += elapsed
            if self._open:
                self.seconds[self._open[-1]] -= elapsed
                self.divided.add(self._open[-1])


def time_stages(loaded: LoadedBackend, seconds: float) -> tuple[dict[str, float], float]:
    """Returns the median time per step of each stage, and of the whole step."""
    clocks: list[StageClock] = []
    batches = loaded.workload.batches

    def sample() -> float:
        clocks.append(StageClock(loaded.wait))
        total = 0.0
        for batch in range(batches):
            prepared = loaded.prepare(batch, ROTATION[len(clocks) % len(ROTATION)])
            with listening(clocks[-1]):
                total += loaded.call(prepared, "the stage pass").seconds
            del prepared
        return total / batches

    totals = repeat_for(seconds, sample, MOST_STAGE_SAMPLES)
    while len(totals) < _FEWEST_SAMPLES and totals[-1] * batches < _LONG_SAMPLE_S:
        totals.append(sample())
    return {name: each / batches for name, each in median_stages(clocks).items()}, statistics.median(totals)


def median_stages(clocks: Sequence[StageClock]) -> dict[str, float]:
    names = dict.fromkeys(name for clock in clocks for name in clock.seconds)
    # What is left of a divided stage gets another title, so that it is not compared with another row's whole stage.
    titles = {name: f"{name} (rest)" if any(name in clock.divided for clock in clocks) else name for name in names}
    return {titles[name]: statistics.median(clock.seconds[name] for clock in clocks) for name in names}
