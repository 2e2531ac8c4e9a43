"""The timer, and the rule for when a warm-up is over."""

from __future__ import annotations

import statistics
import time
from typing import Any, Callable

from ..contract.lazy import drain, is_lazy

_SETTLED_WITHIN = 0.02
_LONGEST_WARM_UP_S = 3.0
_FEWEST_WINDOWS_BEFORE_GIVING_UP = 4


def time_call(step: Callable[[Any], Any], batch: Any, wait: Callable[[], None]) -> tuple[float, Any]:
    """The seconds from an idle device to an idle device, and the outputs."""
    clock = time.perf_counter_ns
    wait()
    start = clock()
    outputs = step(batch)
    wait()
    end = clock()
    if is_lazy(outputs):  # Asked after the clock is read, since asking takes a microsecond.
        outputs = drain(outputs)
        wait()
        end = clock()
    return (end - start) * 1e-9, outputs


def repeat_for(seconds: float, measure: Callable[[], float], at_most: int) -> list[float]:
    """At least one measurement, and more while another is likely to fit into `seconds`."""
    start = time.perf_counter()
    samples = [measure()]
    while len(samples) < at_most and (time.perf_counter() - start) * (1 + 0.5 / len(samples)) < seconds:
        samples.append(measure())
    return samples


def settle(measure: Callable[[], float], window_s: float) -> bool:
    """Run until a window's median is no longer below the one before. False if it was still falling at the end."""
    start, windows = time.perf_counter(), 1
    previous = statistics.median(repeat_for(window_s, measure, 100_000))
    while windows < _FEWEST_WINDOWS_BEFORE_GIVING_UP or time.perf_counter() - start < _LONGEST_WARM_UP_S:
        current = statistics.median(repeat_for(window_s, measure, 100_000))
        if current > previous * (1 - _SETTLED_WITHIN):
            return True
        previous, windows = current, windows + 1
    return False
