"""Turns a case's parameters into its length in samples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from speechbench import Case, Suite, UsageError

SAMPLE_RATE = 44100
_SHORTEST_S = 0.08


class BandsplitSuite(Suite):
    def resolve(self, params: Mapping[str, Any]) -> dict[str, Any]:
        if params["head_dim"] % 2:
            raise UsageError(f"head_dim={params['head_dim']} is out of range: rotary positions need an even number.")
        hop_length = params["hop_length"]
        return {"samples": round(params["seconds"] * SAMPLE_RATE) // hop_length * hop_length}

    def smaller(self, case: Case) -> Case | None:
        params = {**case.params, "seconds": case.params["seconds"] / 2}
        if params["seconds"] < _SHORTEST_S:
            return None
        return Case(f"{params['seconds']:g} s of audio", params, self.resolve(params))
