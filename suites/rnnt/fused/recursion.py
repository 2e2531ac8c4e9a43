"""The forward and backward variables, one label position at a time.

Within one label position, a path can only emit blanks. So if S is the running sum of the blanks' log-probabilities,
then alpha = S + logcumsumexp(arrivals - S). S reaches the thousands, which is why this needs float64.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

_NEVER = -1e30
# A masked class has a log-probability of -inf, which would make S - S NaN. At this floor S still resolves 1e-7.
_LEAST_LOG_PROB = -1e6


def has_float64(device: torch.device) -> bool:
    if device.type == "xpu":
        return bool(torch.xpu.get_device_properties(device).has_fp64)
    return device.type in ("cpu", "cuda")


def run_recursion(exits: Tensor, frames: list[int], labels: list[int], wants_flows: bool) -> Tensor:
    """Return the log-likelihoods, (N,) in float64. They are on the CPU if the device has no float64.

    exits is (N, T, U + 1, 2): the log-probabilities of the blank and of the next label. After the last label, both are
    the blank's. With `wants_flows`, each entry is overwritten by its flow: the probability that an alignment takes it.
    """
    # The lattice is V / 2 times smaller than the logits, so copying it to the CPU for its float64 is cheap.
    lattice = exits if has_float64(exits.device) else exits.cpu()
    last_t = torch.tensor([n - 1 for n in frames], device=lattice.device)
    last_u = torch.tensor(labels, device=lattice.device)
    alphas = _forward_variables(lattice)
    item = torch.arange(len(frames), device=lattice.device)
    likelihood = alphas[last_u, item, last_t] + lattice[item, last_t, last_u, 0].clamp(min=_LEAST_LOG_PROB)
    if wants_flows:
        _replace_by_flows(lattice, alphas.sub_(likelihood[:, None]), last_t[:, None], last_u[:, None])
        exits.copy_(lattice)
    return likelihood


def _position(lattice: Tensor, u: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the log-probabilities (N, T) at position `u` of the blank, of the label, and of all earlier blanks."""
    stay, emit = lattice[:, :, u].double().clamp(min=_LEAST_LOG_PROB).unbind(2)
    return stay, emit, pad(stay[:, :-1].cumsum(1), (1, 0))


def _forward_variables(lattice: Tensor) -> Tensor:
    """Return log alpha for every cell, as (U + 1, N, T)."""
    batch, frames, positions, _ = lattice.shape
    alphas = lattice.new_empty(positions, batch, frames, dtype=torch.float64)
    arrivals = pad(alphas.new_zeros(batch, 1), (0, frames - 1), value=_NEVER)
    for u in range(positions):
        _, emit, stayed = _position(lattice, u)
        alphas[u] = stayed + (arrivals - stayed).logcumsumexp(1)
        arrivals = alphas[u] + emit
    return alphas


def _replace_by_flows(lattice: Tensor, alphas: Tensor, last_t: Tensor, last_u: Tensor) -> None:
    """Overwrite `lattice` with its flows. The log-likelihood must already have been subtracted from `alphas`."""
    t = torch.arange(lattice.shape[1], device=lattice.device)
    beta = torch.full_like(alphas[0], _NEVER)
    for u in reversed(range(len(alphas))):
        stay, emit, stayed = _position(lattice, u)
        # All paths end in the last cell. None leads there from the padding, so beta stays at log 0 in the padding.
        departures = emit + beta.masked_fill((t == last_t) & (u == last_u), 0.0)
        beta = (departures + stayed).flip(1).logcumsumexp(1).flip(1) - stayed
        lattice[:, :, u, 0] = (alphas[u] + stay + pad(beta[:, 1:], (0, 1), value=_NEVER)).exp()
        lattice[:, :, u, 1] = (alphas[u] + departures).exp()
