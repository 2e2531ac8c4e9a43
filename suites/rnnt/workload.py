"""The RNN-T workload: its inputs, its right answer, and how answers are judged."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import torch

from speechbench import Backend, Case, Optimizer, Setup, ShortForm, Workload
from speechbench.contract.accuracy import relative_errors
from speechbench.contract.backend import Arrays
from speechbench.contract.workload import frozen_random

from .batching import lattice_cells, padding_waste
from .optimized import OptimizedStep
from .pruned import PrunedStep, bound_errors
from .reference import reference_outputs
from .step import FunctionStep, blank_of

# Summing thousands of log-probabilities in float32 leaves honest libraries' gradients off by up to 1.3e-3.
_GRADIENT_TOLERANCE = 4e-3
_LOSS_TOLERANCE = 1e-4
_INT8_LOSS_TOLERANCE = 5e-3


class RnntWorkload(Workload):
    per_item = frozenset({"loss", "encoder_grad", "decoder_grad", "logits_grad"})

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._shapes = case.data["batches"]
        self._vocab, self._dim = case.params["vocab"], case.params["dim"]
        self.batches = len(self._shapes)

    def weights(self) -> Arrays:
        """The joiner's, and those of the two projections that pruned losses add, as `nn.Linear` would draw them."""
        generator, bound = frozen_random("rnnt weights"), self._dim**-0.5
        weights = {
            prefix + name: generator.uniform(-bound, bound, shape).astype(np.float32)
            for prefix in ("", "encoder_", "decoder_")
            for name, shape in (("weight", (self._vocab, self._dim)), ("bias", (self._vocab,)))
        }
        gain, offset = (np.float32(self.case.data.get(key, usual)) for key, usual in (("gain", 1), ("offset", 0)))
        return {**weights, "weight": weights["weight"] * gain, "bias": weights["bias"] * gain + offset}

    def inputs(self, batch: int, variant: int) -> Arrays:
        """encoder (N, T, dim) and decoder (N, U + 1, dim) in [0, 1); targets (N, U), padded with the blank."""
        generator = frozen_random("rnnt inputs", batch, variant)
        frames, labels = np.array(self._shapes[batch], dtype=np.int32).T.copy()

        def uniform(length: int) -> np.typing.NDArray[np.float32]:
            steps = generator.randint(0, 2**24, (len(frames), length, self._dim), dtype=np.int32)
            return steps.astype(np.float32) / np.float32(2**24)

        data, blank = self.case.data, blank_of(self.case)
        lowest = self._vocab - 2 if data.get("highest_labels") else 1
        targets = (generator.randint(lowest, self._vocab, (len(frames), labels.max()), np.int32) + blank) % self._vocab
        targets[np.arange(labels.max()) >= labels[:, None]] = data.get("padding", blank)
        return {
            **({"upstream": np.array(data["upstream"], dtype=np.float32)} if "upstream" in data else {}),
            "encoder": uniform(frames.max()),
            "decoder": uniform(labels.max() + 1),
            "targets": targets,
            "logit_lengths": frames,
            "target_lengths": labels,
        }

    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        loss_only = self.case.params["scope"] == "loss"
        return reference_outputs(self.weights(), inputs, loss_only, blank_of(self.case), dtype, device)

    def adapt(self, functions: ShortForm, setup: Setup) -> Backend:
        return FunctionStep(setup, functions)

    def optimized(self, optimizer: Optimizer, setup: Setup) -> Backend:
        return OptimizedStep(setup, optimizer, self.inputs(0, 0))

    def tolerance(self, output: str) -> float:
        return _GRADIENT_TOLERANCE if output.endswith("_grad") else _LOSS_TOLERANCE

    def int8_tolerance(self, output: str) -> float:
        """The loss averages the rounding of hundreds of logits away."""
        return super().int8_tolerance(output) if output.endswith("_grad") else _INT8_LOSS_TOLERANCE

    def errors(self, backend: Backend, answer: Arrays, expected: Arrays) -> dict[str, float]:
        if isinstance(backend, PrunedStep):
            return bound_errors(answer, expected)
        if "total_loss" in answer and "loss" in expected:
            expected = dict(expected)
            expected["total_loss"] = np.asarray(expected.pop("loss").sum())
        return relative_errors(answer, expected, self.per_item)

    def further_errors(self, backend: Backend, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        return backend.errors_without_pruning(inputs, expected) if isinstance(backend, PrunedStep) else {}

    def counters(self) -> Mapping[str, float]:
        frames = sum(frames for batch in self._shapes for frames, _ in batch)
        return {"frames": frames / self.batches, "lattice_cells": sum(map(lattice_cells, self._shapes)) / self.batches}

    def work(self, backend: Backend) -> Mapping[str, float]:
        cells = self.counters()["lattice_cells"]
        if self.case.params["scope"] == "loss":  # The logits are read, and their gradient is written.
            return {"bytes": 2 * cells * self._vocab * torch.finfo(backend.setup.torch_dtype).bits / 8}
        if isinstance(backend, PrunedStep):
            return {"flops": sum(map(backend.flops, self._shapes)) / self.batches}
        # The joiner's three matrix products. Padding is no useful work, and is not counted.
        return {"flops": 6 * cells * self._vocab * self._dim}

    def metrics(
        self, backend: Backend, answer: Arrays, expected: Arrays, errors: Mapping[str, float]
    ) -> Mapping[str, float]:
        loss = float(answer.get("loss", answer.get("total_loss", np.array(math.nan))).sum(dtype=np.float64))
        metrics = {
            "loss": loss,
            "gradient_error": max(error for output, error in errors.items() if output.endswith("_grad")),
            "padding_waste": padding_waste(self._shapes),
        }
        if backend.approximation:
            metrics["loss_gap"] = loss / float(expected["loss"].sum()) - 1
        return metrics
