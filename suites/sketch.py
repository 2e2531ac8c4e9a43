"""Shrinks a gradient whose reference would be too large to store."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from speechbench import frozen_random


def sign_sketch(values: Tensor) -> Tensor:
    """Sum over the second axis, after giving each entry a fixed random sign.

    An error in any entry shows in the sum, and on average it keeps its relative size.
    """
    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    trailing_axes = [1] * (wide.ndim - 2)
    signs = _signs(wide.shape[1]).to(wide).view(-1, *trailing_axes)
    return (wide * signs).sum(dim=1)


@functools.cache
def _signs(length: int) -> Tensor:
    return torch.tensor(frozen_random("sign sketch").choice([-1.0, 1.0], length), dtype=torch.float32)
