"""Seeded test signals."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from speechbench import Case, frozen_random

_TONES = 3


def noisy_tones(shape: tuple[int, ...], *key: object) -> npt.NDArray[np.float32]:
    """Return waves of `shape` (..., samples). The noise fills every frequency bin, so an error in any bin shows."""
    generator = frozen_random("noisy tones", *key)
    wave = generator.uniform(-0.2, 0.2, shape)
    for _ in range(_TONES):
        radians_per_sample = generator.uniform(0.01, 1.0, (*shape[:-1], 1))
        wave += generator.uniform(0.02, 0.1) * np.sin(radians_per_sample * np.arange(shape[-1]))
    return wave.astype(np.float32)


def with_gains(waves: npt.NDArray[np.float32], case: Case) -> npt.NDArray[np.float32]:
    """Scale each item of the batch by the case's `gains`, with which conformance cases test silence and loudness."""
    if "gains" not in case.data:
        return waves
    gains = np.array(case.data["gains"], dtype=np.float32)
    return waves * np.expand_dims(gains, tuple(range(1, waves.ndim)))
