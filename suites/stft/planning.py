"""Turns a case's parameters into its number of samples and its hop length."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from speechbench import Case, Suite, UsageError

INVERTING = ("istft", "roundtrip")
# A signal must be longer than its reflected padding. The multi-resolution loss pads by half of its largest FFT.
_LOSS_PADDING = 2048


class StftSuite(Suite):
    def resolve(self, params: Mapping[str, Any]) -> dict[str, Any]:
        n_fft, op = params["n_fft"], params["op"]
        hop_length = params["hop_length"] or n_fft // 4
        samples = round(params["seconds"] * params["sample_rate"])
        padding = _LOSS_PADDING if op == "mrloss" else n_fft // 2
        too_few = padding
        if op == "logmel":  # It drops the last frame, so it needs at least two.
            too_few = max(padding, hop_length)
        if samples <= too_few:
            raise UsageError(
                f"seconds={params['seconds']} is out of range: {samples} samples are too few for op={op}, "
                f"which pads by {padding} and hops by {hop_length}."
            )
        if op in INVERTING and hop_length > n_fft // 2:
            raise UsageError(
                f"hop_length={hop_length} is out of range: to be inverted, Hann windows of n_fft={n_fft} "
                "must overlap by at least half."
            )
        return {"samples": samples, "hop_length": hop_length}

    def smaller(self, case: Case) -> Case | None:
        params = {**case.params, "seconds": case.params["seconds"] / 2}
        try:
            return Case(f"signals of {params['seconds']:g} s", params, self.resolve(params))
        except UsageError:
            return None
