"""Saving and loading converted audio. Workers import this module, so it needs only numpy."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import numpy.typing as npt

SAMPLE_RATE = 16000

Samples = npt.NDArray[np.int16]


def save_samples(file: Path, samples: Samples) -> None:
    np.save(file, samples)


def load_samples(file: str | Path) -> Samples:
    samples: Samples = np.load(file, allow_pickle=False)
    return samples
