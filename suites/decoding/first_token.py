"""Measures how long a backend takes to generate its first token."""

from __future__ import annotations

import statistics
import time
from typing import Callable

from speechbench import Backend

_MOST_CALLS = 5
_ENOUGH_S = 0.5


def first_token_seconds(backend: Backend, generate_one: Callable[[], object]) -> float:
    """Return the median time of a few calls of `generate_one`, waiting for the device before and after each."""
    samples: list[float] = []
    while len(samples) < _MOST_CALLS and sum(samples) < _ENOUGH_S:
        backend.setup.device.synchronize()
        start = time.perf_counter()
        generate_one()
        backend.synchronize()
        backend.setup.device.synchronize()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)
