"""Converted audio in the cache. It needs numpy alone."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import numpy.typing as npt

from speechbench.io.files import write_atomically

SAMPLE_RATE = 16000

Samples = npt.NDArray[np.int16]


def save_samples(file: Path, samples: Samples) -> None:
    """As an archive, whose checksum shows a damaged entry."""
    content = io.BytesIO()
    np.savez(content, samples=samples)
    write_atomically(file, content.getvalue())


def load_samples(file: str | Path) -> Samples:
    with np.load(file, allow_pickle=False) as archive:
        samples: Samples = archive["samples"]
        return samples
