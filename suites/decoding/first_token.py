"""The time to the first token."""

from __future__ import annotations

import statistics
import time
from typing import Callable

from speechbench import Backend

_MOST_CALLS = 5
_ENOUGH_S = 0.5


def first_token_seconds(backend: Backend, generate_one: Callable[[], object]) -> float:
    """The median of a few calls of a warm backend, each from an idle device to an idle device."""
    samples: list[float] = []
    while len(samples) < _MOST_CALLS and sum(samples) < _ENOUGH_S:
        backend.setup.device.synchronize()
        start = time.perf_counter()
        generate_one()
        backend.synchronize()
        backend.setup.device.synchronize()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)
