"""Slaney's mel filters, which Whisper uses: linear up to 1 kHz, logarithmic above, each of unit area."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

_KNEE_HZ = 1000.0
_KNEE_MEL = 15.0
_LOG_STEP = np.log(6.4) / 27


def mel_filters(sample_rate: int, n_fft: int, mels: int) -> npt.NDArray[np.float64]:
    """Return the filter bank, (mels, n_fft // 2 + 1)."""
    top = _hertz_to_mel(sample_rate / 2)
    scale = np.linspace(0, top, mels + 2)
    edges = np.where(scale > _KNEE_MEL, np.exp(_LOG_STEP * (scale - _KNEE_MEL)), scale / _KNEE_MEL) * _KNEE_HZ
    low, centre, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    hertz = np.fft.rfftfreq(n_fft, 1 / sample_rate)
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(min=0)
    filters: npt.NDArray[np.float64] = triangles * 2 / (high - low)
    return filters


def _hertz_to_mel(hertz: float) -> float:
    if hertz > _KNEE_HZ:
        return float(_KNEE_MEL + np.log(hertz / _KNEE_HZ) / _LOG_STEP)
    return _KNEE_MEL * hertz / _KNEE_HZ
