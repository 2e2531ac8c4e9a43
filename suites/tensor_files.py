"""Reading what `torch.save` wrote, without running anything in it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from speechbench import UsageError


def load_tensors(file: Path) -> Any:
    """Tensors and plain values, on the CPU."""
    import torch

    try:
        with file.open("rb") as opened:
            is_zip = opened.read(4) == b"PK\x03\x04"
        # Before 2.6, a file in the oldest format could get past weights_only (CVE-2025-32434).
        if is_zip or torch.__version__ >= "2.6":
            return torch.load(file, "cpu", weights_only=True)
    except Exception as error:
        cause = f"is damaged, or holds more than tensors and plain values and so is not loaded ({type(error).__name__})"
        raise UsageError(f"{file} {cause}.") from None
    raise UsageError(f"{file} is in an old format, which only torch 2.6 or later can read safely.")
