"""Seeded test signals."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from speechbench import Case
from speechbench.contract.workload import frozen_random

_TONES = 3


def noisy_tones(shape: tuple[int, ...], *key: object) -> npt.NDArray[np.float32]:
    """Waves of `shape` (..., samples). The noise fills every bin, so that an error in any of them shows."""
    generator = frozen_random("noisy tones", *key)
    wave = generator.uniform(-0.2, 0.2, shape)
    for _ in range(_TONES):
        radians_a_sample = generator.uniform(0.01, 1.0, (*shape[:-1], 1))
        wave += generator.uniform(0.02, 0.1) * np.sin(radians_a_sample * np.arange(shape[-1]))
    return wave.astype(np.float32)


def with_gains(waves: npt.NDArray[np.float32], case: Case) -> npt.NDArray[np.float32]:
    """Conformance cases make some items of a batch silent, quiet or loud."""
    if "gains" not in case.data:
        return waves
    return waves * np.array(case.data["gains"], dtype=np.float32).reshape(-1, *[1] * (waves.ndim - 1))
