import time

import pytest
import torch

from speechbench import Device
from speechbench.worker.machine import memory
from speechbench.worker.machine.memory import measure_peak

MIB = 2**20


def use_block(mebibytes):
    block = torch.ones(mebibytes * MIB, dtype=torch.uint8)
    time.sleep(0.05)
    del block


@pytest.mark.parametrize("kernel_keeps_the_peak", [True, False])
def test_a_freed_block_of_known_size_is_read_even_after_a_larger_one(monkeypatch, kernel_keeps_the_peak):
    if not kernel_keeps_the_peak:
        monkeypatch.setattr(memory, "_reset_resident_peak", lambda: False)
    use_block(700)
    held = torch.ones(100 * MIB, dtype=torch.uint8)
    with measure_peak(Device("cpu")) as peak:
        use_block(500)
    del held
    assert peak.added_bytes == pytest.approx(500 * MIB, rel=0.05)
    assert kernel_keeps_the_peak or peak.is_lower_bound


def test_a_reader_that_says_zero_gives_unknown(monkeypatch):
    monkeypatch.setattr(memory, "_reset_resident_peak", lambda: False)
    monkeypatch.setattr(memory, "resident_bytes", lambda: 0)
    with measure_peak(Device("cpu")) as peak:
        use_block(10)
    assert peak.added_bytes is None
