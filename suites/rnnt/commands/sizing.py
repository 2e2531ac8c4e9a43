"""The two ways of sizing batches, each with its worst batches."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..batching import Batch, Shape, fixed_size_batches, lattice_cells, padded_cells, sorted_batches


class ByBatchSize:
    """The worst is over every order of the corpus, since training shuffles it."""

    def __init__(self, table: Sequence[Shape]) -> None:
        self.table = table
        self.least, self.most = 1, len(table)

    @functools.cached_property
    def _worst_first(self) -> list[Shape]:
        rest = sorted(self.table, key=lambda shape: -lattice_cells([shape]))
        longest, wordiest = (max(rest, key=lambda shape: shape[axis]) for axis in (0, 1))
        first = list(dict.fromkeys([longest, wordiest]))
        for shape in first:
            rest.remove(shape)
        return first + rest

    def worst(self, size: int) -> list[Batch]:
        """The one with the most padded cells comes first."""
        return [self._worst_first[:size] if size > 1 else [max(self.table, key=lambda shape: lattice_cells([shape]))]]

    def batches(self, size: int) -> list[Batch]:
        return fixed_size_batches(self.table, size)

    def worst_cells(self, size: int) -> int:
        return padded_cells(self.worst(size)[0])


class ByMaxFrames(ByBatchSize):
    def __init__(self, table: Sequence[Shape]) -> None:
        super().__init__(sorted(table, key=lambda shape: -shape[0]))
        self.least, self.most = self.table[0][0], sum(frames for frames, _ in table)

    def worst(self, size: int) -> list[Batch]:
        """A backend that skips the padding or prunes may find another batch harder."""
        batches = self.batches(size)
        found = [max(batches, key=measure) for measure in (padded_cells, lattice_cells, _padded_inputs)]
        return list({id(batch): batch for batch in found}.values())

    def batches(self, size: int) -> list[Batch]:
        return sorted_batches(self.table, size)

    def worst_cells(self, size: int) -> int:
        return max(map(padded_cells, self.batches(size)))


def _padded_inputs(batch: Batch) -> int:
    return len(batch) * sum(max(column) for column in zip(*batch))


SIZINGS = {"batch_size": ByBatchSize, "max_frames": ByMaxFrames}
