import time
import types

import pytest
import torch

from speechbench import Device
from speechbench.worker.checks.operators import OperatorAudit, has_kernel
from speechbench.worker.machine import device_checks


@pytest.mark.parametrize("waits", [True, False])
def test_a_wait_that_returns_before_the_work_is_done_fails(waits, monkeypatch):
    import jax

    latest = []

    class Queued:
        """JAX's arrays, whose products really are queued, behind the little that the check asks of a tensor."""

        def __init__(self, array):
            latest[:] = [array]
            self.array = array

        def __matmul__(self, other):
            return Queued(self.array @ other.array)

        def __getitem__(self, index):
            return self.array[index]

    monkeypatch.setattr(torch, "full", lambda size, value, device: Queued(jax.numpy.full((1024, 1024), 1 / 1024)))
    wait = (lambda: latest[0].block_until_ready()) if waits else time.perf_counter
    device = types.SimpleNamespace(is_cpu=True, torch_device=None, synchronize=wait)
    assert device_checks.check_wait(device)[0] == waits


@pytest.mark.parametrize(("reading", "passed"), [(256, True), (128, False), (0, True)])
def test_a_memory_probe_must_be_right_or_say_that_it_does_not_know(reading, passed):
    device = Device("cpu")
    readers = {"memory_allocated": lambda: 0, "max_memory_allocated": lambda: reading * 2**20}
    device.is_cpu, device.module = False, types.SimpleNamespace(**readers, reset_peak_memory_stats=int, synchronize=int)
    assert device_checks.check_memory_probe(device)[0] == passed


def test_kernels_are_looked_up_in_torchs_own_table():
    assert has_kernel("aten::mm", "cpu")
    assert has_kernel("aten::clone", "privateuseone")
    assert not has_kernel("aten::_fft_r2c", "privateuseone")


def test_every_missing_operator_is_listed_and_so_is_one_that_runs_without_a_kernel(monkeypatch):
    library = torch.library.Library("speechbench_test", "DEF")
    for name in ("first", "second"):
        library.define(f"{name}(Tensor x) -> Tensor")
        library.impl(name, torch.neg, "CPU")
    # "meta" stands for the device. It has no values to move, so the CPU's stand-in result is made here.
    monkeypatch.setattr(OperatorAudit, "_on_cpu", lambda self, func, args, kwargs: args[0].clone())
    monkeypatch.setattr("speechbench.worker.checks.operators.has_kernel", lambda name, device: name != "aten::sin")
    with OperatorAudit(torch.device("meta")) as audit:
        torch.ops.speechbench_test.second(torch.ops.speechbench_test.first(torch.ones(3, device="meta").sin()))
    assert audit.missing == {"speechbench_test::first", "speechbench_test::second"}
    assert audit.fallen_back == {"aten::sin"}
