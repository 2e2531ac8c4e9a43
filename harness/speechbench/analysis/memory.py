"""The ratio of two peaks of memory. Each is one reading, so its interval is the probe's repeatability."""

from __future__ import annotations

from typing import Literal

from ..plan.model import Stored
from ..results.model import Row
from .statistics import verdict

# How far two readings of the same step may differ: a share, and bytes. A device's allocator counts exactly, and
# resident memory depends on how the C allocator's arenas happen to fill. docs/figures.md has the measurement.
_RESIDENT = (0.05, 8 * 2**20)
_ALLOCATED = (0.01, 2**20)


class MemoryChange(Stored):
    #: The new peak over the old.
    ratio: float
    low: float
    high: float
    verdict: Literal["smaller", "larger", "equivalent", "inconclusive"]


def compare_memory(old: Row, new: Row, margin: float) -> MemoryChange | None:
    """None where either is unknown, or they are of different kinds of memory."""
    before, after = old.peak_memory_bytes, new.peak_memory_bytes
    if not (before and after) or (old.device == "cpu") != (new.device == "cpu"):
        return None
    share, fixed = _RESIDENT if new.device in ("cpu", "mps") else _ALLOCATED
    low, high = after / (before * (1 + share) + fixed), (after * (1 + share) + fixed) / before
    # The repeatability is about as wide as a usual margin, so no interval would ever lie within one.
    is_within = max(after / before, before / after) <= 1 + margin
    found = "equivalent" if is_within else verdict(low, high, margin)
    named = {"faster": "larger", "slower": "smaller"}.get(found, found)
    return MemoryChange.model_validate({"ratio": after / before, "low": low, "high": high, "verdict": named})
