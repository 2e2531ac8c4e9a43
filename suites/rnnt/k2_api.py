"""What k2 and fast_rnnt share: the second is the first's losses alone, with the same functions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import ModuleType

import torch
from torch import Tensor

from speechbench import Unsupported


def boundaries(logit_lengths: Tensor, target_lengths: Tensor) -> Tensor:
    """(N, 4) int64 rows of [0, 0, U, T]."""
    zeros = torch.zeros_like(logit_lengths)
    return torch.stack([zeros, zeros, target_lengths, logit_lengths], dim=1).long()


@contextlib.contextmanager
def declining(library: ModuleType) -> Iterator[None]:
    """Their versions differ in which lengths they refuse, and each refuses with an assertion."""
    try:
        yield
    except AssertionError as error:
        message = f"{library.__name__} refuses these lengths, as it may U = 0 or U > T (its assertion shows {error})"
        raise Unsupported(message) from error


def exact_loss(
    library: ModuleType, logits: Tensor, targets: Tensor, logit_lengths: Tensor, target_lengths: Tensor, blank: int
) -> Tensor:
    with declining(library):
        # Their recursion has no kernel for half precision.
        losses: Tensor = library.rnnt_loss(
            logits.float(), targets.long(), blank, boundaries(logit_lengths, target_lengths), reduction="none"
        )
    return losses
