"""The two ways to size batches. Each knows which batches of a given size need the most memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..batching import Batch, Shape, fixed_size_batches, lattice_cells, padded_cells, sorted_batches


class ByBatchSize:
    """Batches of a fixed number of utterances. Training shuffles the corpus, so any of them may share a batch."""

    def __init__(self, table: Sequence[Shape]) -> None:
        self.table = table
        self.least, self.most = 1, len(table)

    @functools.cached_property
    def _worst_first(self) -> list[Shape]:
        rest = sorted(self.table, key=lambda shape: -lattice_cells([shape]))
        # These two set the size to which every other utterance in the batch is padded.
        most_frames = max(rest, key=lambda shape: shape[0])
        most_labels = max(rest, key=lambda shape: shape[1])
        first = list(dict.fromkeys([most_frames, most_labels]))
        for shape in first:
            rest.remove(shape)
        return first + rest

    def worst(self, size: int) -> list[Batch]:
        """The batches that may need the most memory. The one with the most padded cells comes first."""
        if size == 1:
            return [[max(self.table, key=lambda shape: lattice_cells([shape]))]]
        return [self._worst_first[:size]]

    def batches(self, size: int) -> list[Batch]:
        return fixed_size_batches(self.table, size)

    def worst_cells(self, size: int) -> int:
        return padded_cells(self.worst(size)[0])


class ByMaxFrames(ByBatchSize):
    """Sorted batches of at most a given number of frames."""

    def __init__(self, table: Sequence[Shape]) -> None:
        super().__init__(sorted(table, key=lambda shape: -shape[0]))
        self.least, self.most = self.table[0][0], sum(frames for frames, _ in table)

    def worst(self, size: int) -> list[Batch]:
        """There may be several, since a backend that prunes or skips the padding has a different worst batch."""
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
