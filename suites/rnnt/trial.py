"""The part of `speechbench fit` that runs in a worker. It measures the step's memory and time on given batches."""

from __future__ import annotations

import statistics
from typing import Any

import numpy as np

from speechbench.worker.scripting import Failure, Job, load_backend, measure_peak, repeat_for

_TIMING_S = 2.0


def run_batches(job: Job, is_timed: bool) -> dict[str, Any]:
    """Return the most bytes that any batch needs, with its inputs and the weights, and the longest step's seconds."""
    most_bytes, longest_s = 0, 0.0
    with load_backend(job) as loaded:
        for batch in range(loaded.workload.batches):
            prepared = loaded.prepare(batch, 0)
            given = [*prepared.values(), *loaded.backend.state().values()]
            held = sum(each.numel() * each.element_size() for each in given if hasattr(each, "element_size"))
            with measure_peak(loaded.device) as peak:
                call = loaded.call(prepared, "a trial")
            if not all(np.isfinite(values).all() for values in loaded.read(call.outputs).values()):
                raise Failure(
                    "wrong", f"For a batch of {len(prepared['encoder']):,}, its answer holds NaN or infinity."
                )
            if peak.added_bytes is None and not loaded.device.is_cpu:
                raise Failure("unsupported", f"The device {loaded.device.name} does not report its memory.")
            most_bytes, longest_s = max(most_bytes, held + (peak.added_bytes or 0)), max(longest_s, call.seconds)
            del prepared, given, call
        if is_timed and longest_s < _TIMING_S:  # A first call this short is mostly warm-up, so repeat it.
            times = repeat_for(_TIMING_S, lambda: loaded.call(loaded.prepare(0, 1), "a trial").seconds, 50)
            longest_s = statistics.median(times)
    return {"bytes": most_bytes, "seconds": longest_s}
