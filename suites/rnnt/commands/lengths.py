"""Turns an utterance's duration into its number of frames (T), and its transcript into its number of labels (U)."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speechbench import UsageError
from speechbench.experiment import Parameter
from speechbench.io import need

_ROUNDING = Parameter(type="str", choices=["conv", "up", "down"])


class Lengths:
    def __init__(self, frame_rate: float, subsampling: int, rounding: str | None, sentencepiece: Path | None) -> None:
        self._rate: float = Parameter(type="float", min=0.001, max=1e6).parse("--frame-rate", frame_rate)
        self._factor: int = Parameter(type="int", min=1, max=2**20).parse("--subsampling", subsampling)
        is_power_of_two = self._factor.bit_count() == 1
        default_rounding = "conv" if is_power_of_two else "up"
        self._rounding = _ROUNDING.parse("--rounding", rounding or default_rounding)
        if self._rounding == "conv" and not is_power_of_two:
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
                cause = "is not a SentencePiece model" if sentencepiece.exists() else "does not exist"
                raise UsageError(f"--sentencepiece: {sentencepiece} {cause}.") from None

    def frames(self, seconds: float) -> int:
        """The result is below 1 if the utterance is so short that subsampling leaves nothing of it."""
        frames = math.floor(min(seconds * self._rate, 1e15) + 0.5 + 1e-9)
        # Each convolution has width 3 and stride 2, so it turns n frames into (n - 1) // 2.
        shift = {"conv": 1 - self._factor, "up": self._factor - 1, "down": 0}[self._rounding]
        return (frames + shift) // self._factor

    def labels(self, texts: Sequence[str]) -> list[int]:
        if self._pieces is not None:
            return [len(pieces) for pieces in self._pieces.encode(list(texts))]
        return [len(" ".join(unicodedata.normalize("NFC", text).split())) for text in texts]

    def describe(self) -> str:
        rule = {"conv": "by unpadded convolutions", "up": "rounding up", "down": "rounding down"}[self._rounding]
        if self._model:
            labels = f"pieces of {self._model.name}, whose vocabulary has {len(self._pieces)}"
        else:
            labels = "characters, including spaces"
        return f"T counts {self._rate:g} frames per second, subsampled by {self._factor}, {rule}. U counts {labels}."
