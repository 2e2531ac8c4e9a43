"""A linear layer on one token, with all of a CPU's threads."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

_MOST_PARTS = 16
# Below this, starting the threads costs more than they save.
_FEWEST_WEIGHTS = 2**17


def project(layer: Any, x: Tensor) -> Any:
    """`layer(x)`. MKL may give a matrix-vector product one thread, but shares out a batch of them."""
    if not (x.numel() == x.shape[-1] and x.is_cpu and x.dtype == torch.float32 and _is_untouched(layer)):
        return layer(x)
    weight, bias = layer.weight, layer.bias
    if weight.numel() < _FEWEST_WEIGHTS or _is_exported():
        return layer(x)
    parts = _MOST_PARTS
    while layer.out_features % parts:
        parts -= 1
    # Transposed, and not reshaped into a column: with those strides torch takes a path that is much slower.
    blocks, column = weight.reshape(parts, -1, layer.in_features), x.reshape(1, -1).T.expand(parts, -1, -1)
    left, right, shape = blocks, column, (parts, -1, 1)
    if torch.compiler.is_compiling():  # Inductor would change the column's strides to those of the slow path.
        left, right, shape = column.mT, blocks.mT, (parts, 1, -1)
    rows = torch.bmm(left, right) if bias is None else torch.baddbmm(bias.reshape(shape), left, right)
    return rows.view(*x.shape[:-1], -1)


def _is_exported() -> bool:
    """A runtime should get the plain product, for which it has its own kernels."""
    return bool(torch.jit.is_tracing() or torch.onnx.is_in_onnx_export())  # type: ignore[attr-defined,no-untyped-call]


def _is_untouched(layer: Any) -> bool:
    """Whatever a backend's `optimize` has done to a layer must take effect."""
    if type(layer) is not nn.Linear or layer._forward_hooks or layer._forward_pre_hooks:
        return False
    return type(layer.weight) is nn.Parameter and "forward" not in layer.__dict__
