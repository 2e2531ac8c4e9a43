"""Code shared by the k2 and fast_rnnt backends. fast_rnnt packages k2's RNN-T losses alone, with the same API."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import ModuleType

import torch
from torch import Tensor

from speechbench import Unsupported


def boundaries(logit_lengths: Tensor, target_lengths: Tensor) -> Tensor:
    """The libraries' `boundary` argument: an int64 tensor (N, 4) whose rows are [0, 0, U, T]."""
    zeros = torch.zeros_like(logit_lengths)
    return torch.stack([zeros, zeros, target_lengths, logit_lengths], dim=1).long()


@contextlib.contextmanager
def declining(library: ModuleType) -> Iterator[None]:
    """Turn the library's assertion errors into `Unsupported`. Each version asserts against different lengths."""
    try:
        yield
    except AssertionError as error:
        message = f"{library.__name__} refuses these lengths, probably for U = 0 or U > T (assertion: {error})"
        raise Unsupported(message) from error


def exact_loss(
    library: ModuleType, logits: Tensor, targets: Tensor, logit_lengths: Tensor, target_lengths: Tensor, blank: int
) -> Tensor:
    with declining(library):
        # The libraries' recursion has no kernel for half precision.
        losses: Tensor = library.rnnt_loss(
            logits.float(), targets.long(), blank, boundaries(logit_lengths, target_lengths), reduction="none"
        )
    return losses
