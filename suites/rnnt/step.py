"""The RNN-T step around a loss: joiner, loss and backward. Backends build on these classes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Callable

import torch
from torch import Tensor
from torch.nn.functional import linear

from speechbench import Backend, Setup, stage
from speechbench.contract.backend import Arrays
from speechbench.contract.errors import Mismatch
from speechbench.contract.lazy import drain
from speechbench.contract.workload import frozen_random, short_form_function

BLANK = 0

Batch = dict[str, Any]


def joiner(encoder: Tensor, decoder: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
    """encoder and decoder broadcast to (..., dim). Returns logits (..., V)."""
    return linear(torch.tanh(encoder + decoder), weights["weight"], weights["bias"])


def sketch(logits_grad: Tensor) -> Tensor:
    """One utterance's (T, U + 1, V) gradient summed over U with fixed random signs, since all of it is gigabytes.

    An error in any cell shows in the sum, and on average at the same relative size.
    """
    wide = logits_grad.to(torch.promote_types(logits_grad.dtype, torch.float32))
    signs = frozen_random("rnnt sketch").choice([-1.0, 1.0], wide.shape[1])
    return (wide * torch.tensor(signs, dtype=wide.dtype, device=wide.device)[:, None]).sum(dim=1)


class JoinerStep(Backend):
    """A backend that leaves the step to this class, and gives `loss` and perhaps its own `join`."""

    weight_names: tuple[str, ...] = ("weight", "bias")
    #: "total_loss" for a library that gives only the sum over the batch.
    loss_name = "loss"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.weights = {name: setup.tensor(setup.weights[name]).requires_grad_() for name in self.weight_names}
        self.loss_only = setup.case.params["scope"] == "loss"

    def join(self, batch: Batch) -> Tensor:
        """encoder (N, T, dim) and decoder (N, U + 1, dim) to logits (N, T, U + 1, V)."""
        return joiner(batch["encoder"][:, :, None], batch["decoder"][:, None], self.weights)

    @abstractmethod
    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """The loss of each utterance, (N,)."""

    def prepare(self, placed: Batch) -> Batch:
        for weight in self.weights.values():
            weight.grad = None
        batch = {**placed, **{name: placed[name].detach().requires_grad_() for name in ("encoder", "decoder")}}
        if self.loss_only:
            batch["gradients"] = {}
            batch["logits"] = _GivenLogits.apply(batch["encoder"], lambda: self.join(batch), batch["gradients"])
        return batch

    def step(self, batch: Batch) -> dict[str, Any]:
        if self.loss_only:
            logits = batch["logits"]
        else:
            with stage("joiner"):
                logits = self.join(batch)
        with stage("loss"):
            losses = self.loss(logits, batch)
        del logits  # Whether they live through backward is the loss's affair.
        with stage("backward"):
            losses.sum().backward()
        return {self.loss_name: losses.detach(), **self.gradients(batch)}

    def gradients(self, batch: Batch) -> dict[str, Any]:
        if self.loss_only:
            return dict(batch["gradients"])
        leaves = {"encoder": batch["encoder"], "decoder": batch["decoder"], **self.weights}
        return {f"{name}_grad": leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}

    def read(self, outputs: Any) -> Arrays:
        if "logits_grad" in outputs:
            outputs = {**outputs, "logits_grad": torch.stack([sketch(each) for each in outputs["logits_grad"]])}
        return super().read(outputs)

    def state(self) -> Mapping[str, Any]:
        return self.weights


class FunctionStep(JoinerStep):
    """The step around a short-form backend's `rnnt_loss`."""

    def __init__(self, setup: Setup, functions: ModuleType) -> None:
        self._function = short_form_function(functions, "rnnt_loss")
        self._wait: Callable[[], None] | None = getattr(functions, "synchronize", None)
        super().__init__(setup)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        # torch goes on to use the loss and its gradient, and cannot know that another queue is still making them.
        if self._wait:
            logits.register_hook(lambda _: self.synchronize())
        losses = drain(self._function(logits, batch["targets"], batch["logit_lengths"], batch["target_lengths"], BLANK))
        self.synchronize()
        if not isinstance(losses, Tensor):
            raise Mismatch(f"rnnt_loss returned a {type(losses).__name__}, not a tensor")
        if not losses.requires_grad:
            raise Mismatch("the loss has no gradient")
        return losses

    def synchronize(self) -> None:
        if self._wait:
            self._wait()


class _GivenLogits(torch.autograd.Function):
    """Logits whose gradient goes into a dictionary. Unlike a leaf, they may be overwritten."""

    @staticmethod
    def forward(ctx: Any, anchor: Tensor, make: Callable[[], Tensor], gradients: dict[str, Tensor]) -> Tensor:
        ctx.gradients = gradients
        return make().detach()

    @staticmethod
    def backward(ctx: Any, *gradient: Tensor) -> tuple[None, None, None]:
        ctx.gradients["logits_grad"] = gradient[0]
        return None, None, None
