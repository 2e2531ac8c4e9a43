"""oneDNN's matrix product. On x86, torch uses MKL instead, which is about half as fast on AMD's CPUs."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def takes(tensor: Tensor) -> bool:
    """Whether to use `linear` on this tensor. Without MKL, as on Arm CPUs, torch already uses the best library."""
    library: Any = torch.backends.mkldnn
    is_here = library.is_available() and library.enabled and torch.backends.mkl.is_available()
    has_operator = is_here and torch.__version__ >= "2.4" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return bool(has_operator and tensor.device.type == "cpu" and tensor.dtype == torch.float32)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Like torch.nn.functional.linear, but without a gradient. It calls the operator that Inductor uses."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return product
