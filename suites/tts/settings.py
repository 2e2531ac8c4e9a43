"""The sizes of the two transformers and of the vocoder. Planning uses this, so it must not import torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from speechbench import Case

from ..decoding.shape import Shape

#: The two transformers, in the order in which they run.
MODELS = ("t2s", "s2a")
#: Semantic tokens per second of speech.
SEMANTIC_RATE = 25
#: Acoustic frames per semantic token.
UPSAMPLING = 3
#: The size of each quantizer's codebook.
ACOUSTIC_CODES = 1024
#: The codes are followed by a padding token and a start token.
ACOUSTIC_TOKENS = ACOUSTIC_CODES + 2
LANGUAGES = 100
SPEEDS = 32
N_FFT = 1280
HOP_LENGTH = 320


@dataclass(frozen=True)
class Transformer:
    width: int
    heads: int
    hidden: int
    encoder_layers: int
    decoder_layers: int
    attention_gain: float = 1.0
    causal_encoder: bool = False
    semantic_length: int = 750
    #: How many different semantic tokens there are. The last one is padding.
    semantic_codes: int = 513

    def _stack(self, layers: int, length: int, rotary: bool) -> Shape:
        return Shape(
            self.width, self.heads, layers, self.hidden, length, rotary, self.causal_encoder, self.attention_gain
        )


@dataclass(frozen=True)
class T2S(Transformer):
    text_length: int = 550
    text_codes: int = 256
    #: The token with which generation starts.
    start: int = 513

    @property
    def encoder(self) -> Shape:
        return self._stack(self.encoder_layers, self.text_length, rotary=False)

    @property
    def decoder(self) -> Shape:
        return self._stack(self.decoder_layers, self.semantic_length, rotary=False)


@dataclass(frozen=True)
class S2A(Transformer):
    quantizers: int = 4
    speaker_width: int = 192

    @property
    def encoder(self) -> Shape:
        return self._stack(self.encoder_layers, self.semantic_length, rotary=True)

    @property
    def decoder(self) -> Shape:
        return self._stack(self.decoder_layers, UPSAMPLING * self.semantic_length + self.quantizers, rotary=True)


@dataclass(frozen=True)
class Config:
    t2s: T2S
    s2a: S2A
    #: How many semantic tokens are generated per item.
    tokens: int
    vocoder_width: int = 384
    vocoder_blocks: int = 8

    @classmethod
    def of(cls, case: Case) -> Config:
        sizes: dict[str, Any] = case.data["config"]
        return cls(**{**sizes, "t2s": T2S(**sizes["t2s"]), "s2a": S2A(**sizes["s2a"])})

    @property
    def frames(self) -> int:
        return UPSAMPLING * self.tokens

    @property
    def steps(self) -> int:
        """How many steps S2A takes. There are more steps than frames, because quantizer j starts j steps late."""
        return self.frames + self.s2a.quantizers - 1

    def flops(self) -> float:
        """Count the FLOPs of the matrix products for one item, when it is decoded with a cache."""
        t2s, s2a, width = self.t2s, self.s2a, self.vocoder_width
        semantic = t2s.decoder.decoder_flops(self.tokens, t2s.text_length, t2s.width * (t2s.semantic_codes + 1))
        head = s2a.quantizers * s2a.width * (s2a.width + ACOUSTIC_TOKENS)
        acoustic = s2a.decoder.decoder_flops(self.steps, s2a.semantic_length, head)
        vocoder = 2 * self.frames * width * (7 * width // 3 + self.vocoder_blocks * 6 * width + N_FFT + 2)
        return t2s.encoder.encoder_flops() + semantic + s2a.encoder.encoder_flops() + acoustic + vocoder
