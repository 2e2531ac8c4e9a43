"""The sampler's workload. This module is also its `torch` backend."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

import numpy as np
import torch
from torch import Tensor, nn

from speechbench import Arrays, Backend, Case, Optimizer, Setup, ShortForm, Workload, frozen_random

from ...decoding.weights import as_tensors, build, seeded_weights
from ...tts.model import ConvNeXtBlock


def _denoiser(case: Case) -> Callable[[], nn.Module]:
    width = case.params["width"]
    return lambda: nn.Sequential(*(ConvNeXtBlock(width) for _ in range(case.params["blocks"])), nn.LayerNorm(width))


class Sampler:
    def __init__(self, case: Case, weights: Arrays, dtype: torch.dtype, device: torch.device) -> None:
        self.denoiser: Any = build(_denoiser(case), as_tensors(weights, dtype, device), "denoiser")

    @torch.no_grad()
    def __call__(self, noise: Tensor, steps: int) -> Tensor:
        """Turn noise into a mel spectrogram. Both are (1, frames, width)."""
        for _ in range(steps):
            noise = noise + self.denoiser(noise) / steps
        return noise


class Sampling(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.sampler = Sampler(setup.case, setup.weights, setup.torch_dtype, setup.device.torch_device)

    def step(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        return {"mel": self.sampler(batch["noise"], self.setup.case.params["steps"])}


BACKEND = Sampling


class SamplerWorkload(Workload):
    def weights(self) -> Arrays:
        return seeded_weights({"denoiser": _denoiser(self.case)})

    def inputs(self, batch: int, variant: int) -> Arrays:
        shape = (1, self.case.params["frames"], self.case.params["width"])
        return {"noise": frozen_random("sampler", variant).normal(size=shape).astype(np.float32)}

    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        noise = torch.tensor(inputs["noise"], dtype=dtype, device=device)
        mel = Sampler(self.case, self.weights(), dtype, device)(noise, self.case.params["steps"])
        return {"mel": mel.cpu().double().numpy()}

    def build_backend(self, setup: Setup, functions: ShortForm, optimizer: Optimizer | None) -> Backend:
        backend = Sampling(setup)
        sampler = backend.sampler
        if optimizer is None:
            sampler.denoiser = functions.function("optimize")(sampler.denoiser)
        else:
            sampler.denoiser = optimizer.optimize(sampler.denoiser, (setup.tensor(self.inputs(0, 0)["noise"]),))
        return backend

    def counters(self) -> Mapping[str, float]:
        return {"steps": self.case.params["steps"]}
