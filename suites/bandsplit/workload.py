"""The band-split workload: its inputs, its right answer, and what it counts."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from speechbench import Backend, Case, Optimizer, Setup, ShortForm, Workload
from speechbench.contract.accuracy import relative_errors
from speechbench.contract.backend import Arrays

from ..signals import noisy_tones, with_gains
from .planning import SAMPLE_RATE
from .stagewise import STAGES, backend_stages, reference_stages
from .step import NetworkStep, OptimizedStep, Separator, config_of, sketch_gradients
from .weights import build_network, count_flops, count_parameters, seeded_weights

_TOLERANCE = 1e-4
# The L1 loss's gradient flips wherever rounding moves a difference across zero.
_GRADIENT_TOLERANCE = 2e-3


class BandsplitWorkload(Workload):
    per_item = frozenset({"source", *STAGES})

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._config = config_of(case)
        self._batch_size, self._trains = case.params["batch_size"], case.params["mode"] == "train"

    @functools.cached_property
    def _weights(self) -> Arrays:
        return seeded_weights(self._config)

    def weights(self) -> Arrays:
        return self._weights

    def inputs(self, batch: int, variant: int) -> Arrays:
        shape = (self._batch_size, self._config.channels, self._config.samples)
        names = ("wave", "target")[: 1 + self._trains]
        return {name: with_gains(noisy_tones(shape, name, variant), self.case) for name in names}

    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        """One item at a time, and in training with each block computed again in backward, to need little memory."""
        network = build_network(self._config, self._weights, dtype, device)
        for block in network.transformer[:-1] if self._trains else ():
            block.forward = functools.partial(checkpoint, block.forward, use_reentrant=False)
        wide = torch.promote_types(dtype, torch.float32)
        separator = Separator(self._config, wide, device)
        tensors = {name: torch.tensor(array, dtype=wide, device=device).split(1) for name, array in inputs.items()}
        items = [
            separator.run(lambda spectrum: network(spectrum.to(dtype)), wave, target)
            for wave, target in zip(tensors["wave"], tensors.get("target", [None] * self._batch_size))
        ]
        outputs: dict[str, Tensor] = {"source": torch.cat([item["source"] for item in items])}
        if self._trains:  # The batch's loss is the mean of its items'.
            gradients = {name: each.grad for name, each in network.named_parameters() if each.grad is not None}
            totals = {"loss": torch.stack([item["loss"] for item in items]).sum(), **sketch_gradients(gradients)}
            outputs |= {name: total / self._batch_size for name, total in totals.items()}
        if self.case.data.get("staged"):
            outputs |= reference_stages(separator, network, tensors["wave"], dtype)
        return {name: value.cpu().double().numpy() for name, value in outputs.items()}

    def adapt(self, functions: ShortForm, setup: Setup) -> Backend:
        optimize = functions.function("optimize")
        return OptimizedStep(setup, lambda network, _: optimize(network), functions)

    def optimized(self, optimizer: Optimizer, setup: Setup) -> Backend:
        optimizer.require(["backward"] * self._trains)
        return OptimizedStep(setup, optimizer.optimize)

    def tolerance(self, output: str) -> float:
        return _GRADIENT_TOLERANCE if output.endswith("_grad") else _TOLERANCE

    def errors(self, backend: Backend, answer: Arrays, expected: Arrays) -> dict[str, float]:
        return super().errors(backend, answer, {name: expected[name] for name in expected if name not in STAGES})

    def stage_errors(self, backend: Backend, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        if "stft" not in expected or not isinstance(backend, NetworkStep) or type(backend).step is not NetworkStep.step:
            return {}
        outputs = backend_stages(backend, inputs, expected)
        return relative_errors(outputs, {name: expected[name] for name in outputs}, STAGES)

    def counters(self) -> Mapping[str, float]:
        return {"audio_seconds": self._batch_size * self._config.samples / SAMPLE_RATE}

    def work(self, backend: Backend) -> Mapping[str, float]:
        """Backward has two products for each of the forward pass."""
        return {"flops": self._batch_size * count_flops(self._config) * (3 if self._trains else 1)}

    def metrics(
        self, backend: Backend, answer: Arrays, expected: Arrays, errors: Mapping[str, float]
    ) -> Mapping[str, float]:
        return {
            "parameters": count_parameters(self._config),
            **({"loss": float(answer["loss"])} if self._trains else {}),
        }
