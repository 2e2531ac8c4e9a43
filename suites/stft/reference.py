"""The reference transforms. They do not go through torch.stft, which is one of the things being checked."""

from __future__ import annotations

import torch
from torch import Tensor

from .framing import centred_frames, wave_from_frames


def stft(wave: Tensor, n_fft: int, hop_length: int, window: Tensor) -> Tensor:
    spectrum: Tensor = torch.fft.rfft(centred_frames(wave, n_fft, hop_length) * window)
    return spectrum.transpose(1, 2)


def istft(spec: Tensor, n_fft: int, hop_length: int, window: Tensor, length: int) -> Tensor:
    return wave_from_frames(torch.fft.irfft(spec.transpose(1, 2), n_fft) * window, hop_length, window, length)
