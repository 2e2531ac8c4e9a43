"""The transducer loss (Graves, 2012) in plain PyTorch, for any device. In float64 it is the reference."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

# Stands for log 0. With a true infinity, the gradient of logaddexp would be NaN.
_NEVER = -1e30


def rnnt_loss(logits: Tensor, targets: Tensor, logit_lengths: Tensor, target_lengths: Tensor, blank: int) -> Tensor:
    """The negative log-likelihood of each utterance.

    logits is (N, T, U + 1, V), before any softmax. targets is (N, U). Both lengths and the result are (N,).
    """
    return loss_from_exits(exit_log_probs(logits, targets, target_lengths, blank), logit_lengths, target_lengths)


def exit_log_probs(logits: Tensor, targets: Tensor, target_lengths: Tensor, blank: int) -> Tensor:
    """The log-probabilities (N, T, U + 1, 2) of the two exits from each lattice cell: the blank and the next label."""
    batch, frames, positions, _ = logits.shape
    is_padding = torch.arange(positions, device=logits.device) >= target_lengths[:, None]
    labels = pad(targets.long(), (0, 1)).masked_fill(is_padding, blank)
    choices = torch.stack([torch.full_like(labels, blank), labels], dim=-1)
    return logits.log_softmax(-1).gather(-1, choices[:, None].expand(batch, frames, positions, 2))


def loss_from_exits(log_probs: Tensor, logit_lengths: Tensor, target_lengths: Tensor) -> Tensor:
    """The loss of each utterance, (N,), from the result of `exit_log_probs`."""
    t = torch.arange(log_probs.shape[1], device=log_probs.device)[:, None]
    u = torch.arange(log_probs.shape[2], device=log_probs.device)
    last_t, last_u = logit_lengths.long() - 1, target_lengths.long()
    log_probs = log_probs.to(torch.promote_types(log_probs.dtype, torch.float32)).clamp(min=_NEVER)
    in_time = t <= last_t[:, None, None]
    stay = log_probs[..., 0].masked_fill(~(in_time & (u <= last_u[:, None, None])), _NEVER)
    emit = log_probs[..., 1].masked_fill(~(in_time & (u < last_u[:, None, None])), _NEVER)
    # The last blank leads out of the lattice to cell (T, U), so that cell's forward variable is the likelihood.
    return -_forward_variable(stay, emit, last_t + 1, last_u)


def _forward_variable(stay: Tensor, emit: Tensor, t: Tensor, u: Tensor) -> Tensor:
    """The forward variable, log alpha, at one cell (t, u) of each lattice.

    stay and emit are (N, T, U + 1): the log-probabilities of the blank and of the next label.
    Cells with the same t + u do not depend on each other, so each step computes one such diagonal.
    """
    batch, _, positions = stay.shape
    alpha = pad(stay.new_zeros(batch, 1), (0, positions - 1), value=_NEVER)
    alphas, offsets = [], []
    for stays, emits in zip(_diagonals(stay), _diagonals(emit)):
        alpha = torch.logaddexp(alpha + stays, pad((alpha + emits)[:, :-1], (1, 0), value=_NEVER))
        # alpha is kept near zero, because at -3000 float32 resolves a log-probability only to 2e-4.
        offset = alpha.detach().amax(dim=1, keepdim=True)
        alpha = alpha - offset
        alphas.append(alpha)
        offsets.append(offset)
    item, step = torch.arange(batch, device=stay.device), t + u - 1
    return torch.stack(alphas, dim=1)[item, step, u] + torch.cat(offsets, dim=1).cumsum(dim=1)[item, step]


def _diagonals(lattice: Tensor) -> tuple[Tensor, ...]:
    """Split (N, T, U + 1) into T + U diagonals of shape (N, U + 1). Entry u of diagonal d is cell (d - u, u)."""
    batch, frames, positions = lattice.shape
    # Reading padded rows back with a width of one less shifts row u to the right by u.
    rows = pad(lattice.transpose(1, 2), (0, positions), value=_NEVER)
    width = frames + positions - 1
    return rows.flatten(1)[:, : positions * width].reshape(batch, positions, width).unbind(dim=2)
