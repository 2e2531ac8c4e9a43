"""Cutting lattices into rectangles whose logits fit in the cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

_CELLS_ON_A_CPU = 1024
_LOGITS_ON_A_CPU = 2**22
# Tiles are larger on an accelerator, because each one costs a dozen kernel launches.
_LOGITS_ON_AN_ACCELERATOR = 2**24


class Tile(NamedTuple):
    item: int
    frames: slice
    positions: slice


def cells_in_a_tile(device_type: str, width: int) -> int:
    """`width` is the larger of the vocabulary and the joiner's dimension."""
    if device_type == "cpu":
        return max(min(_CELLS_ON_A_CPU, _LOGITS_ON_A_CPU // width), 1)
    return max(_LOGITS_ON_AN_ACCELERATOR // width, 1)


def cover(item: int, starts: Sequence[int], stops: Sequence[int], most_cells: int) -> Iterator[Tile]:
    """Cover the positions from starts[t] up to stops[t] of each frame t with tiles that do not overlap."""
    first = 0
    while first < len(starts):
        low, high, end = starts[first], stops[first], first + 1
        while end < len(starts):
            wider_low, wider_high = min(low, starts[end]), max(high, stops[end])
            if (wider_high - wider_low) * (end + 1 - first) > most_cells:
                break
            low, high, end = wider_low, wider_high, end + 1
        for start in range(low, high, most_cells):
            yield Tile(item, slice(first, end), slice(start, min(start + most_cells, high)))
        first = end
