"""The sizes of a stack of transformer blocks, and its FLOP counts. Planning uses this, so it must not import torch."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    layers: int
    #: The width inside each feed-forward network.
    hidden: int
    #: The longest sequence that the stack takes.
    length: int
    #: Whether positions are rotary rather than learned.
    rotary: bool = False
    #: Whether an encoder's attention is causal. A decoder's always is.
    causal: bool = False
    #: Multiplies the attention scores, in addition to the usual 1 / sqrt(head width).
    attention_gain: float = 1.0

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def scale(self) -> float:
        return float(self.attention_gain * self.head_width**-0.5)

    def encoder_flops(self) -> float:
        """Count the FLOPs of the matrix products for one sequence of full length."""
        attended = self.length / 2 if self.causal else self.length
        return 2 * self.layers * self.length * self.width * (4 * self.width + 2 * self.hidden + 2 * attended)

    def decoder_flops(self, tokens: int, frames: int, head_weights: int, beams: int = 1) -> float:
        """Count the FLOPs of generating `tokens` tokens, with a cache, from `frames` frames of encoder output."""
        cross_keys_and_values = 2 * frames * self.width**2
        per_token = self.width * (6 * self.width + 2 * self.hidden + 2 * frames + tokens)
        return 2 * (self.layers * cross_keys_and_values + beams * tokens * (self.layers * per_token + head_weights))
