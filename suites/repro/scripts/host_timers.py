"""Host timers around the band-split model's stages, without waits and with them."""

from __future__ import annotations

import contextlib
import statistics
import time
from typing import Any

from speechbench import Invalid
from speechbench.contract.accuracy import relative_errors
from speechbench.worker.scripting import Job, StageClock, listening, load_backend, median_stages

from .simulated_queue import SimulatedQueue


def time_stages_both_ways(job: Job, passes: int) -> dict[str, Any]:
    with load_backend(job) as loaded:
        queue = SimulatedQueue() if loaded.device.is_cpu else None
        wait = queue.wait if queue else loaded.wait

        def one_pass(clock: StageClock, variant: int) -> tuple[float, Any]:
            """The seconds of work that were left after the last timer, and the outputs."""
            batch = loaded.prepare(0, variant)
            with queue or contextlib.nullcontext(), listening(clock):
                outputs = loaded.backend.step(batch)
            start = time.perf_counter()
            wait()
            return time.perf_counter() - start, outputs

        expected = loaded.read(loaded.call(loaded.prepare(0, 0), "a plain call").outputs)
        one_pass(StageClock(wait), 1)
        unwaited, waited, left = [], [], []
        stalls: dict[str, float] = {}
        for _ in range(passes):
            waited.append(StageClock(wait))
            one_pass(waited[-1], 1)
            unwaited.append(StageClock(lambda: None))
            if queue:
                queue.stalls.clear()
            seconds, outputs = one_pass(unwaited[-1], 0)
            left.append(seconds)
            stalls = dict(queue.stalls.most_common(1)) if queue else {}
            for name, error in relative_errors(loaded.read(outputs), expected).items():
                if not error <= loaded.workload.checker().tolerance(name):
                    raise Invalid(f"Without waits, {name} is off by {error:.1e}")
    return {
        "unsynchronised": median_stages(unwaited),
        "synchronised": median_stages(waited),
        "left_s": statistics.median(left),
        "is_simulated": queue is not None,
        "longest_stall": stalls,
    }
