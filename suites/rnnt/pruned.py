"""The pruned RNN-T step (Kuang et al., 2022), and how a loss that leaves alignments out is checked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import linear

from speechbench import Setup, Unsupported, stage
from speechbench.contract.accuracy import relative_errors
from speechbench.contract.backend import Arrays

from .batching import Shape, lattice_cells
from .k2_api import boundaries, declining
from .step import Batch, JoinerStep, joiner

_PROJECTIONS = ("encoder_weight", "encoder_bias", "decoder_weight", "decoder_bias")
# Without pruning a lattice takes the memory that pruning exists to save, so only the smallest are checked that way.
_UNPRUNED_UTTERANCES = 2


class PrunedStep(JoinerStep):
    """A cheap additive joiner picks a few label positions for each frame, and the real joiner runs on those alone."""

    library: ModuleType
    weight_names = (*JoinerStep.weight_names, *_PROJECTIONS)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if self.loss_only:
            raise Unsupported("a pruned loss chooses what the joiner computes, so it has no scope=loss")
        if not setup.options["project"] and setup.case.params["dim"] < setup.case.params["vocab"]:
            raise Unsupported("project=false takes the inputs as logits, so dim must be at least vocab")
        self.approximation = f"it keeps {setup.options['prune_range']} label positions a frame"

    def step(self, batch: Batch) -> dict[str, Any]:
        return self._step(batch, self.setup.options["prune_range"], self.setup.options["simple_loss_scale"])

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        losses: Tensor = self.library.rnnt_loss_pruned(
            logits.float(), batch["symbols"], batch["ranges"], self.blank, batch["boundary"], reduction="none"
        )
        return losses

    def flops(self, batch: Sequence[Shape]) -> int:
        """Of the joiner on the cells that are kept, the projections, and the simple loss's product."""
        kept = sum(frames * min(labels + 1, self.setup.options["prune_range"]) for frames, labels in batch)
        projected = sum(frames + labels + 1 for frames, labels in batch) if self.setup.options["project"] else 0
        vocab, dim = self.weights["weight"].shape
        return int(6 * vocab * ((kept + projected) * dim + lattice_cells(batch)))

    def errors_without_pruning(self, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        """With a range of U + 1 nothing is left out, and loss and gradients must be the exact ones."""
        frames, labels = inputs["logit_lengths"], inputs["target_lengths"]
        # Some versions refuse a batch without labels, or with more labels than frames, so those come last.
        items = np.lexsort((frames * (labels + 1), (labels == 0) | (labels > frames)))[:_UNPRUNED_UTTERANCES]
        longest, most = frames[items].max(), labels[items].max()
        lengths = {"encoder": longest, "decoder": most + 1, "targets": most}

        def cut(name: str, array: Any) -> Any:
            length = lengths.get(name.removesuffix("_grad"))
            return np.ascontiguousarray(array[items] if length is None else array[items, :length])

        batch = self.prepare(self.place({name: cut(name, array) for name, array in inputs.items()}))
        answer = self.read(self._step(batch, prune_range=max(int(most) + 1, 2), simple_loss_scale=0.0))
        right = {name: cut(name, expected[name]) for name in ("loss", "encoder_grad", "decoder_grad")}
        return relative_errors(answer, right, per_item=right)

    def _step(self, batch: Batch, prune_range: int, simple_loss_scale: float) -> dict[str, Any]:
        with declining(self.library):
            with stage("prune"):
                boundary = boundaries(batch["logit_lengths"], batch["target_lengths"])
                batch = {**batch, "symbols": batch["targets"].long(), "boundary": boundary}
                simple_loss, batch["ranges"] = self._simple_loss_and_ranges(batch, prune_range)
            with stage("joiner"):
                encoder, decoder = self.library.do_rnnt_pruning(batch["encoder"], batch["decoder"], batch["ranges"])
                logits = joiner(encoder, decoder, self.weights)
                del encoder, decoder
            with stage("loss"):
                losses = self.loss(logits, batch)
            del logits
        with stage("backward"):
            total = self.total(losses, batch)
            (total + simple_loss_scale * simple_loss if simple_loss_scale else total).backward()
        return {"loss": losses.detach(), **self.gradients(batch)}

    def _simple_loss_and_ranges(self, batch: Batch, prune_range: int) -> tuple[Tensor, Tensor]:
        def project(side: str) -> Tensor:
            inputs: Tensor = batch[side]
            if self.setup.options["project"]:
                inputs = linear(inputs, self.weights[f"{side}_weight"], self.weights[f"{side}_bias"])
            return inputs.float()

        simple_loss, (label_grad, blank_grad) = self.library.rnnt_loss_smoothed(
            lm=project("decoder"),
            am=project("encoder"),
            symbols=batch["symbols"],
            termination_symbol=self.blank,
            lm_only_scale=self.setup.options["lm_only_scale"],
            am_only_scale=0.0,
            boundary=batch["boundary"],
            reduction="sum",
            return_grad=True,
        )
        # Before backward, which scales these two gradients in place.
        return simple_loss, self.library.get_rnnt_prune_ranges(label_grad, blank_grad, batch["boundary"], prune_range)


def bound_errors(answer: Arrays, expected: Arrays) -> dict[str, float]:
    """Leaving alignments out can only raise the loss. Of the gradients, no more is known than that they are finite."""
    errors = {name: 0.0 if np.isfinite(values).all() else math.inf for name, values in answer.items()}
    errors["loss"] += max(0.0, float(((expected["loss"] - answer["loss"]) / expected["loss"]).max()))
    return errors
