"""From seconds to T, and from a transcript to U."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speechbench import UsageError
from speechbench.io.installing import need
from speechbench.plan.parameters import Parameter

_ROUNDING = Parameter(type="str", choices=["conv", "up", "down"])


class Lengths:
    def __init__(self, frame_rate: float, subsampling: int, rounding: str | None, sentencepiece: Path | None) -> None:
        self._rate: float = Parameter(type="float", min=0.001, max=1e6).parse("--frame-rate", frame_rate)
        self._factor: int = Parameter(type="int", min=1, max=2**20).parse("--subsampling", subsampling)
        halves_only = self._factor.bit_count() == 1
        self._rounding = _ROUNDING.parse("--rounding", rounding or ("conv" if halves_only else "up"))
        if self._rounding == "conv" and not halves_only:
            raise UsageError(
                f"--rounding conv halves the frames, so --subsampling {subsampling} must be a power of two."
            )
        self._model = sentencepiece
        self._pieces: Any = None
        if sentencepiece:
            library = need("sentencepiece", "shapes")
            try:
                self._pieces = library.SentencePieceProcessor(model_file=str(sentencepiece))
            except (OSError, RuntimeError):
                cause = "is no SentencePiece model" if sentencepiece.exists() else "does not exist"
                raise UsageError(f"--sentencepiece: {sentencepiece} {cause}.") from None

    def frames(self, seconds: float) -> int:
        """Below 1 for an utterance that the subsampling leaves nothing of."""
        frames = math.floor(min(seconds * self._rate, 1e15) + 0.5 + 1e-9)
        # Each convolution, of width 3 and stride 2, makes (n - 1) // 2 of n.
        shift = {"conv": 1 - self._factor, "up": self._factor - 1, "down": 0}[self._rounding]
        return (frames + shift) // self._factor

    def labels(self, texts: Sequence[str]) -> list[int]:
        if self._pieces is not None:
            return [len(pieces) for pieces in self._pieces.encode(list(texts))]
        return [len(" ".join(unicodedata.normalize("NFC", text).split())) for text in texts]

    def describe(self) -> str:
        rule = {"conv": "by unpadded convolutions", "up": "rounding up", "down": "rounding down"}[self._rounding]
        labels = (
            f"pieces of {self._model.name}, of {len(self._pieces)} in all" if self._model else "characters, spaces too"
        )
        return f"T: {self._rate:g} frames a second, subsampled by {self._factor}, {rule}. U: {labels}."
