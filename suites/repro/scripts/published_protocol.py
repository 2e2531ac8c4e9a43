"""The protocol of csukuangfj/transducer-loss-benchmarking, from its description, with its quirks."""

from __future__ import annotations

import contextlib
import functools
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import linear

import speechbench
from speechbench.worker.scripting import Job, LoadedBackend, device_activity, load_backend, measure_peak, planned_steps

from ...rnnt.batching import Batch
from ...rnnt.step import FunctionStep

_SEED = 20220227
_STACK_FRAMES = 10
_TOP = 8


class _Loop:
    """One turn of its loop. What a script's variables would keep alive until the next turn stays on this object."""

    def __init__(self, loaded: LoadedBackend) -> None:
        self._loaded = loaded
        self._backend: Any = loaded.backend
        torch.manual_seed(_SEED)

    def __call__(self, shapes: Batch) -> None:
        backend, params, device = self._backend, self._loaded.workload.case.params, self._loaded.device.torch_device
        frames, labels = torch.tensor(shapes, dtype=torch.int32, device=device).T.contiguous()
        longest, most = (max(column) for column in zip(*shapes))
        batch = {
            "encoder": torch.rand(len(shapes), longest, params["dim"], device=device),
            "decoder": torch.rand(len(shapes), most + 1, params["dim"], device=device),
            "targets": torch.randint(1, params["vocab"], (len(shapes), most), dtype=torch.int32, device=device),
            "logit_lengths": frames,
            "target_lengths": labels,
            "shapes": shapes,
        }
        batch = backend.prepare(batch)
        if isinstance(backend, FunctionStep):
            self._sums = batch["encoder"][:, :, None] + batch["decoder"][:, None]
            self._logits = linear(torch.tanh(self._sums), *backend.weights.values())
            backend.loss(self._logits, batch).sum().backward()
        else:
            backend.step(batch)
        self._loaded.wait()

    def timed(self, shapes: Batch) -> float:
        start = time.perf_counter()
        self(shapes)
        return time.perf_counter() - start


def run_protocol(job: Job, batches: Sequence[Batch], schedule: dict[str, int], trace_stem: str) -> dict[str, Any]:
    """The mean step under the profiler, and the same steps without it before and after."""
    recorded = planned_steps(**schedule)
    tops: list[list[list[Any]]] = []
    with load_backend(job) as loaded:
        loop, on_device = _Loop(loaded), device_activity(loaded.device.type)

        def keep(profiler: Any) -> None:
            Path(trace_stem).parent.mkdir(exist_ok=True)
            profiler.export_chrome_trace(f"{trace_stem}.cycle{len(tops) + 1}.json")
            tops.append(
                _top(profiler.key_averages(group_by_stack_n=_STACK_FRAMES), bool(on_device), schedule["active"])
            )

        def without_profiler() -> float:
            return statistics.fmean(loop.timed(batches[step]) for step in recorded)

        loop(batches[0])
        plain_s = [without_profiler()]
        seconds = []
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU, *on_device],
            schedule=torch.profiler.schedule(**schedule),
            on_trace_ready=keep,
            record_shapes=True,
            profile_memory=True,
            with_stack=True,
            **_stacks_in_tables(),
        ) as profiler:
            for shapes in batches:
                seconds.append(loop.timed(shapes))
                profiler.step()
        plain_s.append(without_profiler())
    profiled_s = statistics.fmean(seconds[step] for step in recorded)
    return {
        "profiled_s": profiled_s,
        "plain_s": plain_s,
        "top": tops[-1],
        "by_device": bool(on_device),
        "cycles": len(tops),
    }


def _stacks_in_tables() -> dict[str, Any]:
    """Since torch 1.13, `with_stack` alone leaves them empty."""
    with contextlib.suppress(AttributeError):
        return {"experimental_config": torch._C._profiler._ExperimentalConfig(verbose=True)}
    return {}


def _top(events: Any, by_device: bool, steps: int) -> list[list[Any]]:
    """Each operator's name, its innermost frame of our own, its calls and its self time per step."""

    def seconds(event: Any) -> float:
        names = ("self_device_time_total", "self_cuda_time_total") if by_device else ("self_cpu_time_total",)
        return float(next(getattr(event, name) for name in names if hasattr(event, name))) * 1e-6 / steps

    def caller(event: Any) -> str:
        return next((frame.rpartition("/")[2] for frame in event.stack if ".py(" in frame), "")

    return [[e.key, caller(e), e.count / steps, seconds(e)] for e in sorted(events, key=seconds, reverse=True)[:_TOP]]


def time_sortings(job: Job, sortings: dict[str, Sequence[Batch]], rounds: int) -> dict[str, Any]:
    """A step's time on each list of batches, taken in turns, and the speed-up of the last over the first."""
    with load_backend(job) as loaded:
        loop = _Loop(loaded)

        def one_pass(batches: Sequence[Batch]) -> None:
            for shapes in batches:
                loop(shapes)

        found = speechbench.compare(
            {name: functools.partial(one_pass, b) for name, b in sortings.items()}, rounds=rounds
        )
    ratio = found.rows[-1].vs_baseline
    steps = {row.backend: (row.median_s or 0.0) / len(sortings[row.backend]) for row in found.rows}
    return {"step_s": steps, "speedup": ratio and ratio.model_dump()}


def measure_memory(job: Job, as_published: bool) -> int | None:
    """The peak that the case's batch adds: in the suite's step, or in the published loop's second turn."""
    with load_backend(job) as loaded:
        shapes, prepared = job["case"]["data"]["batches"][0], None if as_published else loaded.prepare(0, 0)
        with measure_peak(loaded.device) as peak:
            if prepared is None:
                loop = _Loop(loaded)
                loop(shapes)
                loop(shapes)
            else:
                loaded.call(prepared, "a full-size step")
    return peak.added_bytes
