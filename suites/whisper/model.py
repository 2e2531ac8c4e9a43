"""Whisper (Radford et al., 2022; arXiv 2212.04356): the front end, the encoder and the decoder."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from ..audio.store import SAMPLE_RATE
from ..decoding.transformer import Decoder, Encoder
from ..stft.mel import mel_filters
from ..stft.operations import log_mel
from .settings import HOP_LENGTH, N_FFT, Config


class FrontEnd:
    """Computes log-mel features in `dtype`, which is never half precision."""

    def __init__(self, config: Config, dtype: torch.dtype, device: torch.device) -> None:
        self._window = torch.hann_window(N_FFT, dtype=dtype, device=device)
        self._filters = torch.tensor(mel_filters(SAMPLE_RATE, N_FFT, config.mels), dtype=dtype, device=device)

    def __call__(self, waves: Tensor) -> Tensor:
        """Takes padded waves of (batch, samples), and returns (batch, mels, 2 × frames)."""
        spectrum = torch.stft(waves.to(self._window), N_FFT, HOP_LENGTH, window=self._window, return_complex=True)
        return log_mel(torch.view_as_real(spectrum), self._filters)


class AudioEncoder(Encoder):
    def __init__(self, config: Config) -> None:
        super().__init__(config.encoder)
        self.conv1 = nn.Conv1d(config.mels, config.width, 3, padding=1)
        self.conv2 = nn.Conv1d(config.width, config.width, 3, stride=2, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        """Takes (batch, mels, 2 × frames), and returns (batch, frames, width)."""
        return self.encode(gelu(self.conv2(gelu(self.conv1(features)))).transpose(1, 2).contiguous())


def text_decoder(config: Config) -> Decoder:
    return Decoder(config.decoder, [config.vocab], nn.Linear(config.width, config.vocab, bias=False))


def parts(config: Config) -> Mapping[str, Callable[[], nn.Module]]:
    return {"encoder": functools.partial(AudioEncoder, config), "decoder": functools.partial(text_decoder, config)}
