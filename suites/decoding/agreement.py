"""Judging a generated sequence against the reference's.

After one other token the two have different histories, and nothing more can be compared. So logits are compared up
to there, and the other token must have been all but as good as the reference's own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

Array = npt.NDArray[Any]

RUNNERS_UP = 8
#: How far below the best a logit may be, for rounding at that precision to have picked it.
_NEAR_TIE = {"fp32": 0.01, "fp16": 0.1, "bf16": 0.5, "int8": 1.0}
# One logit may be off by several times the typical error, so fewer than this many count for less.
_FEWEST_LOGITS = 8


class RunnersUp:
    """Notes, at each step of the reference, the best tokens and how far each is behind the first."""

    def __init__(self) -> None:
        self._tokens: list[Tensor] = []
        self._behind: list[Tensor] = []

    def __call__(self, scores: Tensor) -> None:
        best = scores.topk(RUNNERS_UP)
        self._tokens.append(best.indices)
        self._behind.append(best.values[..., :1] - best.values)

    def arrays(self) -> tuple[Array, Array]:
        """Both (rows, steps, ..., RUNNERS_UP)."""
        return torch.stack(self._tokens, 1).cpu().numpy(), torch.stack(self._behind, 1).cpu().double().numpy()


def agreed_steps(tokens: Array, right: Array) -> int:
    """How many steps come before the first that differs. Both are (steps, ...)."""
    differs = (tokens != right).reshape(len(right), -1).any(axis=1)
    return int(differs.argmax()) if differs.any() else len(right)


def logit_error(chosen: Array, right: Array, steps: int) -> float:
    """The error of the chosen tokens' logits over the first `steps`, relative to all of the reference's."""
    if not np.isfinite(chosen).all():
        return math.inf
    if not steps:
        return 0.0
    difference = (chosen[:steps] - right[:steps]).ravel()
    # A few sampled tokens' logits may all lie near zero, which says nothing of the logits' scale.
    scale = max(np.square(right).mean(), 1.0)
    return math.sqrt(np.square(difference).sum() / max(len(difference), _FEWEST_LOGITS) / scale)


def is_near_tie(token: Array, runners_up: Array, behind: Array, precision: str) -> bool:
    """Of one step. token: (...). The others: (..., RUNNERS_UP)."""
    return bool(((runners_up == token[..., None]) & (behind <= _NEAR_TIE[precision])).any(axis=-1).all())


def edit_distance(one: Sequence[object], other: Sequence[object]) -> int:
    """Written out, since a worker may have only torch and numpy."""
    if one == other:
        return 0
    row = list(range(len(other) + 1))
    for index, item in enumerate(one, start=1):
        above, row = row, [index]
        for place, candidate in enumerate(other):
            row.append(min(above[place] + (item != candidate), above[place + 1] + 1, row[-1] + 1))
    return row[-1]
