"""A sweep of "compiled" against "not compiled", on a pipeline that was compiled in place."""

from __future__ import annotations

from typing import Any

import torch

import speechbench
from speechbench.experiment import as_stored
from speechbench.worker.scripting import Job, load_backend


def _compile_pipeline(pipeline: Any, compiler: str) -> Any:
    pipeline.denoiser = torch.compile(pipeline.denoiser, backend=compiler)
    return pipeline


def sweep_one_object(job: Job, compiler: str, steps: list[int], rounds: int) -> Any:
    with load_backend(job) as loaded:
        pipeline, noise = loaded.backend.sampler, loaded.prepare(0, 0)["noise"]  # type: ignore[attr-defined]
        compiled = _compile_pipeline(pipeline, compiler)
        arms = {"not compiled": lambda steps: pipeline(noise, steps), "compiled": lambda steps: compiled(noise, steps)}
        return as_stored(speechbench.compare(arms, sweep={"steps": steps}, rounds=rounds).results)
