"""The five operations, built on a backend's `stft` and `istft`.

Spectra go in and out as real tensors (B, bins, frames, 2), so that runtimes without complex numbers can take them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor

from speechbench import Case, Mismatch, Unsupported

from ..spectral_loss import WINDOW_LENGTHS, multi_resolution_loss


class Signature(NamedTuple):
    """The names of an operation's tensors. A backward pass differentiates the last output by the first input."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


SIGNATURES = {
    "stft": Signature(("wave",), ("spectrum",)),
    "istft": Signature(("spectrum",), ("wave",)),
    "roundtrip": Signature(("wave",), ("spectrum", "wave")),
    "logmel": Signature(("wave",), ("logmel",)),
    "mrloss": Signature(("wave", "target"), ("loss",)),
}
# As in Whisper, the power has a floor, and only the top 80 dB are kept.
LOWEST_POWER = 1e-10
DECADES_KEPT = 8.0


class Operation(torch.nn.Module):
    window: Tensor
    filters: Tensor

    def __init__(self, case: Case, constants: Mapping[str, Tensor], function: Callable[[str], Any]) -> None:
        """`function` looks up a backend's function by name. A backend may lack those that this case does not use."""
        super().__init__()
        self._op, self._n_fft = case.params["op"], case.params["n_fft"]
        self._hop_length, self._samples = case.data["hop_length"], case.data["samples"]
        self._stft = None if self._op == "istft" else function("stft")
        self._istft = function("istft") if self._op in ("istft", "roundtrip") else None
        for name, constant in constants.items():
            self.register_buffer(name, constant)

    def forward(self, *inputs: Tensor) -> Any:
        if self._op == "mrloss":
            windows = [getattr(self, f"window_{length}") for length in WINDOW_LENGTHS]
            return multi_resolution_loss(inputs[0], inputs[1], windows, self._transform)
        if self._op == "istft":
            return self._invert(torch.view_as_complex(inputs[0]))
        spectrum = self._transform(inputs[0], self._n_fft, self._hop_length, self.window)
        if self._op == "roundtrip":
            return torch.view_as_real(spectrum), self._invert(spectrum)
        if self._op == "logmel":
            return log_mel(torch.view_as_real(spectrum), self.filters)
        return torch.view_as_real(spectrum)

    def _transform(self, wave: Tensor, n_fft: int, hop_length: int, window: Tensor) -> Tensor:
        assert self._stft is not None
        spectrum = self._stft(wave, n_fft, hop_length, window)
        if not (isinstance(spectrum, Tensor) and spectrum.is_complex()):
            raise Mismatch("stft did not return a complex tensor")
        # The final loss cannot show this, because its term on the waves keeps it differentiable.
        if wave.requires_grad and not spectrum.requires_grad:
            raise Unsupported("its stft has no gradient")
        return spectrum.resolve_conj() if spectrum.is_conj() else spectrum

    def _invert(self, spectrum: Tensor) -> Any:
        assert self._istft is not None
        return self._istft(spectrum, self._n_fft, self._hop_length, self.window, self._samples)


def log_mel(spectrum: Tensor, filters: Tensor) -> Tensor:
    """Turn a spectrum (B, bins, frames, 2) into Whisper's log-mel features (B, mels, frames - 1)."""
    real, imaginary = spectrum[:, :, :-1].to(torch.promote_types(spectrum.dtype, torch.float32)).unbind(-1)
    power = real * real + imaginary * imaginary
    levels = (filters.to(power.dtype) @ power).clamp(min=LOWEST_POWER).log10()
    return (torch.maximum(levels, levels.amax(dim=(1, 2), keepdim=True) - DECADES_KEPT) + 4) / 4
