from torch import Tensor
from torchaudio import functional

from .eager import check_dtype


def stft(wave: Tensor, n_fft: int, hop_length: int, window: Tensor) -> Tensor:
    check_dtype(window, n_fft)
    spectrum: Tensor = functional.spectrogram(wave, 0, window, n_fft, hop_length, n_fft, power=None, normalized=False)
    return spectrum


def istft(spec: Tensor, n_fft: int, hop_length: int, window: Tensor, length: int) -> Tensor:
    check_dtype(window, n_fft)
    wave: Tensor = functional.inverse_spectrogram(spec, length, 0, window, n_fft, hop_length, n_fft, normalized=False)
    return wave
