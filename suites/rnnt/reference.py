"""The reference answer. It is computed one utterance at a time, so it involves no padding and needs little memory."""

from __future__ import annotations

import torch
from torch import Tensor

from speechbench import Arrays

from ..sketch import sign_sketch
from .loss import rnnt_loss
from .step import joiner


def reference_outputs(
    weights: Arrays, inputs: Arrays, loss_only: bool, blank: int, dtype: torch.dtype, device: torch.device
) -> Arrays:
    def leaf(array: object) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=device, requires_grad=not loss_only)

    joiner_weights = {name: leaf(weights[name]) for name in ("weight", "bias")}
    encoder, decoder = leaf(inputs["encoder"]), leaf(inputs["decoder"])
    batch, longest, _ = encoder.shape
    outputs: dict[str, Tensor] = {}

    def add(name: str, shape: tuple[int, ...], where: tuple[int | slice, ...], value: Tensor) -> None:
        if name not in outputs:
            outputs[name] = torch.zeros(shape, dtype=torch.float64)
        outputs[name][where] += value.detach().cpu()

    for item, (frames, labels) in enumerate(zip(inputs["logit_lengths"].tolist(), inputs["target_lengths"].tolist())):
        own = {"encoder": encoder[item, :frames], "decoder": decoder[item, : labels + 1]}
        logits = joiner(own["encoder"][:, None], own["decoder"][None], joiner_weights).requires_grad_()
        targets = torch.tensor(inputs["targets"][item : item + 1, :labels], device=device)
        logit_lengths, target_lengths = torch.tensor([frames], device=device), torch.tensor([labels], device=device)
        loss = rnnt_loss(logits[None], targets, logit_lengths, target_lengths, blank)[0]
        add("loss", (batch,), (item,), loss)
        if "upstream" in inputs:
            loss = loss * float(inputs["upstream"][item])
        if loss_only:
            (gradient,) = torch.autograd.grad(loss, logits)
            add("logits_grad", (batch, longest, logits.shape[-1]), (item, slice(frames)), sign_sketch(gradient))
            continue
        gradients = torch.autograd.grad(loss, [*own.values(), *joiner_weights.values()])
        add("encoder_grad", encoder.shape, (item, slice(frames)), gradients[0])
        add("decoder_grad", decoder.shape, (item, slice(labels + 1)), gradients[1])
        for name, gradient in zip(joiner_weights, gradients[2:]):
            add(f"{name}_grad", gradient.shape, (), gradient)
    return {name: tensor.numpy() for name, tensor in outputs.items()}
