"""The sizes of a stack of transformer blocks, and the arithmetic that follows from them. No torch."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    layers: int
    hidden: int
    #: The most positions.
    length: int
    rotary: bool = False
    #: Of an encoder. A decoder always is.
    causal: bool = False
    #: On top of the usual 1 / sqrt(head width).
    attention_gain: float = 1.0

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def scale(self) -> float:
        return float(self.attention_gain * self.head_width**-0.5)

    def encoder_flops(self) -> float:
        """Of the matrix products over all positions."""
        attended = self.length / 2 if self.causal else self.length
        return 2 * self.layers * self.length * self.width * (4 * self.width + 2 * self.hidden + 2 * attended)

    def decoder_flops(self, tokens: int, frames: int, head_weights: int, beams: int = 1) -> float:
        """Of generating `tokens` from a memory of `frames`, with a cache."""
        remembering = 2 * frames * self.width**2
        a_token = self.width * (6 * self.width + 2 * self.hidden + 2 * frames + tokens)
        return 2 * (self.layers * remembering + beams * tokens * (self.layers * a_token + head_weights))
