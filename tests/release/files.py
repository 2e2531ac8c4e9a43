"""The files that speechbench 0.1.0 stored, and comparing the present code's with them."""

import json
from pathlib import Path

import pytest

RELEASE = Path(__file__).parent / "v0_1_0"
STORED = RELEASE / "stored"
# These fields of a row do not depend on the machine or on its load.
_STEADY = ("suite", "case", "params", "backend", "status", "batches", "precision", "mark", "counters", "work")


def stored(name):
    return json.loads((STORED / name / "results.json").read_text(encoding="utf-8"))


def losses(released, present, path=""):
    """Each value of `released` that `present` lacks or has changed. `present` may have further keys at any depth."""
    if isinstance(released, dict) and isinstance(present, dict):
        for key, value in released.items():
            if key in present:
                yield from losses(value, present[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(released, list) and isinstance(present, list) and len(released) == len(present):
        for index, (before, now) in enumerate(zip(released, present)):
            yield from losses(before, now, f"{path}[{index}]")
    elif isinstance(released, float) and isinstance(present, float):
        # An interval is computed by libraries whose last digits may change.
        if present != pytest.approx(released, rel=1e-9, abs=0):
            yield f"{path} is {present!r}, not {released!r}"
    elif present != released:
        yield f"{path} is {present!r}, not {released!r}"


def assert_keeps(released, present):
    lost = list(losses(released, present))
    assert not lost, "\n".join(lost)


def assert_same_rows(released, present):
    """Two results.json have the same rows, apart from what was measured."""
    assert_keeps([{key: row[key] for key in _STEADY} for row in released["results"]], present["results"])
    for before, now in zip(released["results"], present["results"]):
        assert now["output_counters"] == before["output_counters"]
        assert now["stages"].keys() == before["stages"].keys()
        assert now["metrics"].keys() >= before["metrics"].keys()
