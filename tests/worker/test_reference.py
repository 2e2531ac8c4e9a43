from pathlib import Path

import numpy as np
import pytest

from speechbench.process.heartbeat import Heartbeat
from speechbench.protocol import MakeReferences
from speechbench.worker.reference import load_reference, make_references
from speechbench_suites.rnnt.workload import RnntWorkload
from support.planning import plan_for


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHBENCH_CACHE", str(tmp_path))

    def make(*settings, version=1, precision="fp32"):
        plan = plan_for(preset="smoke", settings=settings)
        return make_references(Heartbeat(), MakeReferences(plan.workload, version, plan.cases[0].to_case(), precision))

    return make


def test_references_are_cached_by_workload_and_inputs(make, monkeypatch):
    first = make().files
    assert len({*first, *make("scope=loss").files, *make("dim=8").files, *make(version=2).files}) == 12
    monkeypatch.setattr(RnntWorkload, "reference", None)
    assert make().files == first


def test_a_damaged_entry_is_made_again(make):
    file = Path(make().files[0])
    right, content = load_reference(file), bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)
    again = load_reference(make().files[0])
    assert all(np.array_equal(right[name], again[name]) for name in right)


def test_eager_torchs_own_error_is_measured_in_half_precision(make):
    assert make().eager_errors == {}
    assert (
        1e-5
        < make(precision="fp16").eager_errors["encoder_grad"]
        < make(precision="bf16").eager_errors["encoder_grad"]
        < 0.1
    )
