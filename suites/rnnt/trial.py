"""In a worker: the memory and the time of the step on given batches, for `speechbench fit`."""

from __future__ import annotations

import statistics
from typing import Any

import numpy as np

from speechbench.failure import Failure
from speechbench.worker.loaded_backend import Job, load_backend
from speechbench.worker.machine.memory import measure_peak
from speechbench.worker.timing import repeat_for

_TIMING_S = 2.0


def run_batches(job: Job, is_timed: bool) -> dict[str, Any]:
    """The most that any batch needs with its inputs and the weights, and the longest step."""
    most_bytes, longest_s = 0, 0.0
    with load_backend(job) as rig:
        for batch in range(rig.workload.batches):
            prepared = rig.prepare(batch, 0)
            given = [*prepared.values(), *rig.backend.state().values()]
            held = sum(each.numel() * each.element_size() for each in given if hasattr(each, "element_size"))
            with measure_peak(rig.device) as peak:
                call = rig.call(prepared, "a trial")
            if not all(np.isfinite(values).all() for values in rig.read(call.outputs).values()):
                raise Failure(
                    "wrong", f"For a batch of {len(prepared['encoder']):,}, its answer holds NaN or infinity."
                )
            if peak.added_bytes is None and not rig.device.is_cpu:
                raise Failure("unsupported", f"The device {rig.device.name} does not report its memory.")
            most_bytes, longest_s = max(most_bytes, held + (peak.added_bytes or 0)), max(longest_s, call.seconds)
            del prepared, given, call
        if is_timed and longest_s < _TIMING_S:  # A first call this short is mostly warming up.
            longest_s = statistics.median(
                repeat_for(_TIMING_S, lambda: rig.call(rig.prepare(0, 1), "a trial").seconds, 50)
            )
    return {"bytes": most_bytes, "seconds": longest_s}
