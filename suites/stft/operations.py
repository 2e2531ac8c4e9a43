"""The five operations, built on a backend's `stft` and `istft`.

Spectra go in and out as real tensors (B, bins, frames, 2), so that runtimes without complex numbers can take them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

import torch
from torch import Tensor

from speechbench import Case, Unsupported
from speechbench.contract.errors import Mismatch

from ..spectral_loss import WINDOW_LENGTHS, multi_resolution_loss

#: For each operation, its inputs and outputs. The gradient is of the last output, with respect to the first input.
SIGNATURES = {
    "stft": (("wave",), ("spectrum",)),
    "istft": (("spectrum",), ("wave",)),
    "roundtrip": (("wave",), ("spectrum", "wave")),
    "logmel": (("wave",), ("logmel",)),
    "mrloss": (("wave", "target"), ("loss",)),
}
# Whisper's: a floor for the power, and 80 dB of range.
LOWEST_POWER = 1e-10
DECADES_KEPT = 8.0


class Operation(torch.nn.Module):
    window: Tensor
    filters: Tensor

    def __init__(self, case: Case, constants: Mapping[str, Tensor], function: Callable[[str], Any]) -> None:
        """`function` gives the backend's function of that name, and is asked only for those that are needed."""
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
        return (
            torch.view_as_real(spectrum) if self._op == "stft" else log_mel(torch.view_as_real(spectrum), self.filters)
        )

    def _transform(self, wave: Tensor, n_fft: int, hop_length: int, window: Tensor) -> Tensor:
        assert self._stft is not None
        spectrum = self._stft(wave, n_fft, hop_length, window)
        if not (isinstance(spectrum, Tensor) and spectrum.is_complex()):
            raise Mismatch("stft did not return a complex tensor")
        # Asked here, since the loss has another term that would keep it differentiable.
        if wave.requires_grad and not spectrum.requires_grad:
            raise Unsupported("its stft has no gradient")
        return spectrum.resolve_conj() if spectrum.is_conj() else spectrum

    def _invert(self, spectrum: Tensor) -> Any:
        assert self._istft is not None
        return self._istft(spectrum, self._n_fft, self._hop_length, self.window, self._samples)


def log_mel(spectrum: Tensor, filters: Tensor) -> Tensor:
    """(B, bins, frames, 2) to (B, mels, frames - 1), as Whisper's front end makes it."""
    real, imaginary = spectrum[:, :, :-1].to(torch.promote_types(spectrum.dtype, torch.float32)).unbind(-1)
    power = real * real + imaginary * imaginary
    levels = (filters.to(power.dtype) @ power).clamp(min=LOWEST_POWER).log10()
    return (torch.maximum(levels, levels.amax(dim=(1, 2), keepdim=True) - DECADES_KEPT) + 4) / 4
