"""The step for a compiler: it gets everything the size of a lattice, which is the joiner and the log-softmax."""

from __future__ import annotations

import torch
from torch import Tensor

from speechbench import Optimizer, Setup, Unsupported
from speechbench.contract.backend import Arrays

from .loss import exit_log_probs, loss_from_exits
from .step import Batch, JoinerStep, joiner


class _Exits(torch.nn.Module):
    def __init__(self, blank: int) -> None:
        super().__init__()
        self.blank = blank

    def forward(self, encoder: Tensor, decoder: Tensor, weight: Tensor, bias: Tensor, *labels: Tensor) -> Tensor:
        logits = joiner(encoder[:, :, None], decoder[:, None], {"weight": weight, "bias": bias})
        targets, target_lengths = labels
        return exit_log_probs(logits, targets, target_lengths, self.blank)


class OptimizedStep(JoinerStep):
    def __init__(self, setup: Setup, optimizer: Optimizer, example: Arrays) -> None:
        optimizer.require(["backward"])
        super().__init__(setup)
        if self.loss_only:
            raise Unsupported("a compiler gets the joiner together with the log-softmax, so it has no scope=loss")
        self._exits = optimizer.optimize(_Exits(self.blank), self._arguments(self.place(example)))

    def join(self, batch: Batch) -> Tensor:
        exits: Tensor = self._exits(*self._arguments(batch))
        return exits

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return loss_from_exits(logits, batch["logit_lengths"], batch["target_lengths"])

    def notes(self) -> list[str]:
        # Traced, the recursion would be unrolled into thousands of operators.
        return [
            "It takes the joiner and the log-softmax, which both count as its joiner stage. The recursion is eager."
        ]

    def _arguments(self, batch: Batch) -> tuple[Tensor, ...]:
        return batch["encoder"], batch["decoder"], *self.weights.values(), batch["targets"], batch["target_lengths"]
