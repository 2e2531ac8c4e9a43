"""Shrinking a gradient that is too large to store a reference for."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from speechbench.contract.workload import frozen_random


def sign_sketch(values: Tensor) -> Tensor:
    """The sum over the second axis, with fixed random signs.

    An error in any entry shows in the sum, and on average at the same relative size.
    """
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    return (wide * _signs(wide.shape[1]).to(wide).view(-1, *[1] * (wide.ndim - 2))).sum(dim=1)


@functools.cache
def _signs(length: int) -> Tensor:
    return torch.tensor(frozen_random("sign sketch").choice([-1.0, 1.0], length), dtype=torch.float32)
