"""The joiner on one tile at a time, forward and backward."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import linear

import speechbench.backends.onednn as onednn

from .tiles import Tile

# oneDNN generates a kernel for each shape, so a tile's rows are padded to a multiple of this.
_ROW_STEP = 32


class TiledJoiner:
    """encoder is (N, T, dim) and decoder is (N, U + 1, dim). choices is (N, U + 1, 2): the class of each exit."""

    def __init__(
        self,
        encoder: Tensor,
        decoder: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        choices: Tensor,
        may_use_onednn: bool,
    ) -> None:
        self._encoder, self._decoder, self._weight, self._bias, self._choices = encoder, decoder, weight, bias, choices
        self._wide = torch.promote_types(weight.dtype, torch.float32)
        self._is_cpu_fp32 = weight.device.type == "cpu" and weight.dtype == torch.float32
        self._onednn = may_use_onednn and onednn.takes(weight)

    def exits(self, tiles: Iterable[Tile]) -> Tensor:
        """Return the exits' log-probabilities (N, T, U + 1, 2). They are 0 outside the tiles."""
        exits = self._weight.new_zeros(*self._encoder.shape[:2], *self._choices.shape[1:], dtype=self._wide)
        for tile in tiles:
            logits = self._product(self._hidden(tile), self._weight, self._bias)
            exits[tile] = _cells(logits.log_softmax(1, self._wide), tile).gather(2, self._choices_of(tile))
        return exits

    def gradients(self, tiles: Iterable[Tile], flows: Tensor, scales: Tensor) -> list[Tensor]:
        """Return the gradients of the encoder, decoder, weight and bias.

        flows is (N, T, U + 1, 2): the probability of taking each exit. scales is (N,): the gradient of each loss.
        """
        shapes = (self._encoder.shape, self._decoder.shape, self._weight.shape, self._weight.shape[:1])
        encoder, decoder, weight, bias = totals = [flows.new_zeros(shape) for shape in shapes]
        transposed = self._weight.t().contiguous()
        for tile in tiles:
            hidden, own = self._hidden(tile), flows[tile]
            # The logits' gradient is their softmax times the cell's occupancy, minus the flow through each exit.
            logits = self._product(hidden, self._weight, self._bias).softmax(1, self._wide)
            own = own * scales[tile.item]
            _cells(logits, tile).mul_(own.sum(2, keepdim=True)).scatter_add_(2, self._choices_of(tile), -own)
            logits[own.shape[0] * own.shape[1] :] = 0
            bias += logits.sum(0)
            logits = logits.to(hidden.dtype)
            weight += self._product(logits.t(), hidden.t())
            sums = _cells(torch.ops.aten.tanh_backward(self._product(logits, transposed), hidden), tile)
            encoder[tile.item, tile.frames] += sums.sum(1, dtype=self._wide)
            decoder[tile.item, tile.positions] += sums.sum(0, dtype=self._wide)
        return totals

    def _hidden(self, tile: Tile) -> Tensor:
        """Return tanh(encoder + decoder) as (rows, dim): one row per cell of the tile, then any padding rows."""
        encoder, decoder = self._encoder[tile.item, tile.frames, None], self._decoder[tile.item, tile.positions]
        cells = len(encoder) * len(decoder)
        padding = -cells % _ROW_STEP if self._onednn else 0
        hidden = encoder.new_empty(cells + padding, decoder.shape[1])
        hidden[cells:] = 0
        if self._is_cpu_fp32:  # tanh(x) = 2 sigmoid(2x) - 1, to within 2e-7. torch's sigmoid is several times as fast.
            torch.add(2 * encoder, 2 * decoder, out=_cells(hidden, tile))
            return hidden.sigmoid_().mul_(2).sub_(1)
        torch.add(encoder, decoder, out=_cells(hidden, tile))
        return hidden.tanh_()

    def _choices_of(self, tile: Tile) -> Tensor:
        return self._choices[tile.item, tile.positions].expand(tile.frames.stop - tile.frames.start, -1, -1)

    def _product(self, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if self._onednn:
            return onednn.linear(rows, weight, bias)
        return linear(rows, weight, bias)


def _cells(rows: Tensor, tile: Tile) -> Tensor:
    """View `rows` as (frames, positions, width), without the padding rows."""
    frames, positions = (span.stop - span.start for span in (tile.frames, tile.positions))
    return rows[: frames * positions].view(frames, positions, -1)
