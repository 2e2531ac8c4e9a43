"""WhisperSpeech's text-to-semantic and semantic-to-acoustic transformers, and a vocoder shaped like Vocos."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, normalize

from ..decoding.projection import project
from ..decoding.transformer import Decoder, Encoder, SummedEmbedding
from .settings import (
    ACOUSTIC_CODES,
    ACOUSTIC_TOKENS,
    HOP_LENGTH,
    LANGUAGES,
    N_FFT,
    S2A,
    SPEEDS,
    T2S,
    UPSAMPLING,
    Config,
)

_LARGEST_MAGNITUDE = 100.0


class TextEncoder(Encoder):
    def __init__(self, sizes: T2S) -> None:
        super().__init__(sizes.encoder)
        self.embedding = SummedEmbedding([sizes.text_codes, LANGUAGES], sizes.width)

    def forward(self, text: Tensor) -> Tensor:
        """text: (B, text length, 2), where each position holds a byte of the text and its language."""
        return self.encode(self.embedding(text))


def semantic_decoder(sizes: T2S) -> Decoder:
    """Build the T2S decoder. Its two input streams are the previous semantic token and the speed of speech."""
    tokens = sizes.semantic_codes + 1
    return Decoder(sizes.decoder, [tokens, SPEEDS], nn.Linear(sizes.width, tokens))


class SemanticEncoder(Encoder):
    def __init__(self, sizes: S2A) -> None:
        super().__init__(sizes.encoder)
        self.embedding = nn.Embedding(sizes.semantic_codes, sizes.width)
        self.speaker = nn.Linear(sizes.speaker_width, sizes.width)

    def forward(self, semantic: Tensor, speaker: Tensor) -> Any:
        """semantic: (B, semantic length). speaker: (B, speaker width)."""
        return self.encode(self.embedding(semantic)) + self.speaker(normalize(speaker, dim=-1))[:, None]


class QuantizerHeads(nn.Module):
    """The S2A decoder's head, which predicts one token per quantizer."""

    def __init__(self, sizes: S2A) -> None:
        super().__init__()
        self.splitter = nn.Linear(sizes.width, sizes.quantizers * sizes.width)
        self.heads = nn.ModuleList(nn.Linear(sizes.width, ACOUSTIC_TOKENS) for _ in range(sizes.quantizers))

    def forward(self, x: Tensor) -> Tensor:
        """x: (B, width). Returns the logits, (B, quantizers, tokens)."""
        parts = gelu(project(self.splitter, x)).chunk(len(self.heads), dim=-1)
        return torch.stack([project(head, part) for head, part in zip(self.heads, parts)], dim=1)


def acoustic_decoder(sizes: S2A) -> Decoder:
    return Decoder(sizes.decoder, [ACOUSTIC_TOKENS] * sizes.quantizers, QuantizerHeads(sizes), memory_stride=UPSAMPLING)


class ConvNeXtBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv1d(width, width, 7, padding=3, groups=width)
        self.norm, self.up, self.down = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(3 * width, width)

    def forward(self, x: Tensor) -> Any:
        """x and the result: (B, frames, width)."""
        return x + self.down(gelu(self.up(self.norm(self.mix(x.transpose(1, 2)).transpose(1, 2)))))


class Vocoder(nn.Module):
    """Predicts a spectrum from acoustic tokens and inverts it, as Vocos does (Siuzdak, 2023; arXiv 2306.00814)."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.vocoder_width
        self.codebooks = SummedEmbedding([ACOUSTIC_CODES] * config.s2a.quantizers, width // 3)
        self.embed = nn.Conv1d(width // 3, width, 7, padding=3)
        blocks = (ConvNeXtBlock(width) for _ in range(config.vocoder_blocks))
        self.backbone = nn.Sequential(nn.LayerNorm(width), *blocks, nn.LayerNorm(width))
        self.head = nn.Linear(width, N_FFT + 2)

    def forward(self, codes: Tensor) -> Tensor:
        """codes: (B, frames, quantizers). Returns 24 kHz waves, (B, frames × hop). The ISTFT is at least in fp32."""
        x = self.head(self.backbone(self.embed(self.codebooks(codes).transpose(1, 2)).transpose(1, 2)))
        log_magnitude, phase = x.to(torch.promote_types(x.dtype, torch.float32)).transpose(1, 2).chunk(2, dim=1)
        magnitude = log_magnitude.exp().clamp(max=_LARGEST_MAGNITUDE)
        imaginary = magnitude * phase.sin()
        # The first and last bins of a real signal are real. Not every device's FFT ignores their imaginary parts.
        imaginary[:, :: N_FFT // 2] = 0
        window = torch.hann_window(N_FFT, dtype=phase.dtype, device=phase.device)
        spectrum = torch.complex(magnitude * phase.cos(), imaginary)
        return torch.istft(spectrum, N_FFT, HOP_LENGTH, window=window, length=codes.shape[1] * HOP_LENGTH)


def transformer_parts(model: str, sizes: Any) -> dict[str, Callable[[], Any]]:
    """Return functions that build the encoder and the decoder of `model`, which is "t2s" or "s2a"."""
    if model == "t2s":
        return {"t2s.encoder": lambda: TextEncoder(sizes), "t2s.decoder": lambda: semantic_decoder(sizes)}
    return {"s2a.encoder": lambda: SemanticEncoder(sizes), "s2a.decoder": lambda: acoustic_decoder(sizes)}


def parts(config: Config) -> Mapping[str, Callable[[], Any]]:
    """Return a function that builds each module, keyed by the prefix of that module's weights."""
    transformers = transformer_parts("t2s", config.t2s) | transformer_parts("s2a", config.s2a)
    return {**transformers, "vocoder": functools.partial(Vocoder, config)}
