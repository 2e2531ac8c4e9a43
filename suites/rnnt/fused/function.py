"""The fused loss: its public function, its argument checks and its autograd function."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from speechbench import stage

from .joiner import TiledJoiner
from .recursion import run_recursion
from .tiles import Tile, cells_in_a_tile, cover

#: The backward pass skips cells that an alignment visits with less than this probability. docs/fused.md bounds the
#: error that this causes.
THRESHOLD = 1e-9


def fused_rnnt_loss(
    encoder: Tensor,
    decoder: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank: int = 0,
    *,
    threshold: float = THRESHOLD,
    onednn: bool = True,
) -> Tensor:
    """The transducer loss of each utterance, (N,), for the logits `linear(tanh(encoder + decoder), weight, bias)`.

    encoder is (N, T, dim), decoder is (N, U + 1, dim), weight is (V, dim) and bias is (V,).
    targets is (N, U), and its padding may hold anything. A negative `blank` counts from the last class.
    Both lengths are (N,). Pass them as CPU tensors to avoid a wait for the device.
    With `onednn`, fp32 matrix products on x86 CPUs go to oneDNN. Under autocast, the products use autocast's dtype.
    """
    frames, labels = logit_lengths.tolist(), target_lengths.tolist()
    _check_shapes(encoder, decoder, weight, bias, targets, frames, labels)
    if not 0 <= threshold < 1:
        raise ValueError(f"threshold must be a probability below 1, not {threshold}")
    choices = _choices(targets.to(weight.device), labels, decoder.shape[1], blank, len(weight))
    dtype = _autocast_dtype(weight.device) or weight.dtype
    floats = [None if each is None else each.to(dtype) for each in (encoder, decoder, weight, bias)]
    wants_gradient = torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in floats)
    losses: Tensor = _Fused.apply(*floats, choices, frames, labels, threshold if wants_gradient else None, onednn)
    return losses


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, frames, labels, threshold, ctx.onednn = arguments
        weight, joiner = tensors[2], TiledJoiner(*[*tensors, ctx.onednn])
        most_cells = cells_in_a_tile(weight.device.type, max(weight.shape))
        with _without_autocast(weight.device):
            with stage("joiner"):
                exits = joiner.exits(_all_tiles(frames, labels, most_cells))
            with stage("loss"):
                likelihood = run_recursion(exits, frames, labels, wants_flows=threshold is not None)
                if threshold is not None:
                    ctx.tiles = list(_tiles_that_matter(exits, frames, labels, threshold, most_cells))
                    ctx.save_for_backward(*tensors, exits)
        return -likelihood.to(exits.dtype).to(exits.device)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, flows = ctx.saved_tensors
        with _without_autocast(flows.device):
            gradients = TiledJoiner(*[*tensors, ctx.onednn]).gradients(ctx.tiles, flows, upstream[0])
        wanted = [each if is_needed else None for each, is_needed in zip(gradients, ctx.needs_input_grad)]
        for_other_arguments = [None] * (len(ctx.needs_input_grad) - len(wanted))
        return *wanted, *for_other_arguments


def _all_tiles(frames: list[int], labels: list[int], most_cells: int) -> Iterator[Tile]:
    for item, (t, u) in enumerate(zip(frames, labels)):
        yield from cover(item, [0] * t, [u + 1] * t, most_cells)


def _tiles_that_matter(
    flows: Tensor, frames: list[int], labels: list[int], threshold: float, most_cells: int
) -> Iterator[Tile]:
    """Cover the cells whose occupancy reaches `threshold`, and set the flows of all other cells to zero.

    A rectangular tile includes some of those other cells, and their tiny flows would make slow subnormal numbers.
    """
    is_skipped = flows[..., 0] + flows[..., 1] < threshold  # NaN is kept, and so reaches the gradients.
    flows.masked_fill_(is_skipped[..., None], 0.0)
    is_kept = (~is_skipped).to(torch.uint8)
    starts = is_kept.argmax(2).tolist()
    stops = (flows.shape[2] - is_kept.flip(2).argmax(2)).tolist()
    for item, (t, u) in enumerate(zip(frames, labels)):
        yield from cover(item, starts[item][:t], [min(stop, u + 1) for stop in stops[item][:t]], most_cells)


def _choices(targets: Tensor, labels: list[int], positions: int, blank: int, classes: int) -> Tensor:
    """The classes (N, U + 1, 2) of each position's exits: the blank, and the next label or, at the end, the blank."""
    if not -classes <= blank < classes:
        raise ValueError(f"blank is {blank}, but there are only {classes} classes")
    lengths = torch.tensor(labels, device=targets.device)
    is_padding = torch.arange(positions, device=targets.device) >= lengths[:, None]
    following = pad(targets.long(), (0, positions))[:, :positions].masked_fill(is_padding, blank % classes)
    if bool(((following < 0) | (following >= classes)).any()):
        raise ValueError(f"targets must be classes from 0 to {classes - 1}")
    return torch.stack([torch.full_like(following, blank % classes), following], dim=2)


def _check_shapes(
    encoder: Tensor, decoder: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, frames: Any, labels: Any
) -> None:
    given = [encoder, decoder, weight, targets]
    if (
        [each.ndim for each in given] != [3, 3, 2, 2]
        or not encoder.shape[2] == decoder.shape[2] == weight.shape[1]
        or (bias is not None and bias.shape != weight.shape[:1])
    ):
        if bias is not None:
            given.append(bias)
        shapes = ", ".join(str(tuple(each.shape)) for each in given)
        raise ValueError(f"expected (N, T, dim), (N, U + 1, dim), (V, dim), targets (N, U) and bias (V,), not {shapes}")
    if not all(isinstance(each, list) and all(type(n) is int for n in each) for each in (frames, labels)):
        raise ValueError("logit_lengths and target_lengths must be integer tensors of shape (N,)")
    if not 0 < len(encoder) == len(decoder) == len(targets) == len(frames) == len(labels):
        raise ValueError("encoder, decoder, targets and both lengths must share one batch size, of at least 1")
    if min(frames) < 1 or max(frames) > encoder.shape[1]:
        raise ValueError(f"logit_lengths must be from 1 to the encoder's {encoder.shape[1]} frames")
    if min(labels) < 0 or max(labels) > min(targets.shape[1], decoder.shape[1] - 1):
        raise ValueError(
            "target_lengths must be from 0 to U, with targets of U labels and a decoder of U + 1 positions"
        )


def _autocast_dtype(device: torch.device) -> torch.dtype | None:
    # torch raises one of these before version 2.4, and for a device that has no autocast.
    with contextlib.suppress(TypeError, AttributeError, RuntimeError):
        return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None
    return None


def _without_autocast(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    return torch.autocast(device.type, enabled=False) if _autocast_dtype(device) else contextlib.nullcontext()
