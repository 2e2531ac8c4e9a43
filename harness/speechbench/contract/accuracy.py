"""The error of an answer against the reference."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import Any

import numpy as np
import numpy.typing as npt

from .backend import Arrays
from .errors import Mismatch

# An item this much smaller than the batch's largest is judged on that scale: a true zero has no relative error.
_NEGLIGIBLE_ITEM = 1e-6


def relative_errors(answer: Arrays, expected: Arrays, per_item: Container[str] = ()) -> dict[str, float]:
    errors = {}
    for name, right in expected.items():
        if name not in answer:
            raise Mismatch(f"the output {name} is missing")
        if answer[name].shape != right.shape:
            raise Mismatch(f"{name} has shape {answer[name].shape}, not {right.shape}")
        errors[name] = relative_error(answer[name], right, name in per_item)
    return errors


def relative_error(got: npt.NDArray[Any], right: npt.NDArray[Any], per_item: bool = False) -> float:
    """Relative L2 error, of the whole or of its worst item. Infinite if `got` is not finite."""
    items = len(right) if per_item else 1
    with np.errstate(all="ignore"):
        distance = _norms((got - right).reshape(items, -1))
        scale = _norms(right.reshape(items, -1))
        floor = max(float(scale.max()) * _NEGLIGIBLE_ITEM, float(np.finfo(np.float32).tiny))
        worst = float((distance / np.maximum(scale, floor)).max())
    return worst if math.isfinite(worst) else math.inf


def _norms(rows: npt.NDArray[Any]) -> npt.NDArray[np.float64]:
    # einsum stays out of BLAS, whose threads would go on spinning into the next timed call.
    real = np.abs(rows) if np.iscomplexobj(rows) else rows
    norms: npt.NDArray[np.float64] = np.sqrt(np.einsum("ij,ij->i", real, real, dtype=np.float64))
    return norms
