from __future__ import annotations

from typing import Any

from torch import Tensor

from speechbench import Setup, Unsupported, stage

from ..fused import fused_rnnt_loss
from ..step import Batch, JoinerStep


class Fused(JoinerStep):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if self.loss_only:
            raise Unsupported("it never holds all of the logits, so it cannot run with scope=loss")

    def step(self, batch: Batch) -> dict[str, Any]:
        losses = self.loss(batch["encoder"], batch)
        with stage("backward"):
            self.total(losses, batch).backward()
        return {"loss": losses.detach(), **self.gradients(batch)}

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """`logits` is really the encoder's output here, because the fused loss computes the logits itself."""
        weights = self.weights["weight"], self.weights["bias"]
        labels = batch["targets"], batch["logit_lengths"], batch["target_lengths"]
        return fused_rnnt_loss(logits, batch["decoder"], *weights, *labels, self.blank, **self.setup.options)


BACKEND = Fused
