"""Our side of the calls to a device module, against a stand-in. tests/gpu does the same on real hardware."""

import os
import types

import pytest
import torch

from speechbench import Device, Unavailable, UsageError
from speechbench.failure import Failure, classify
from speechbench.process.heartbeat import Heartbeat
from speechbench.protocol import Load
from speechbench.worker import loaded_backend
from speechbench.worker.checks.log import CheckLog
from speechbench.worker.checks.placement import Observer
from speechbench.worker.machine.interpreter import describe_interpreter
from speechbench.worker.machine.memory import device_memory, limit_device_memory, measure_peak
from support.planning import plan_for


@pytest.fixture
def vendor(monkeypatch):
    """A device module for "meta", which is a type that torch knows and has no module for."""
    calls = []

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            calls.append("record")

        def elapsed_time(self, end):
            return 250.0

    module = types.SimpleNamespace(
        calls=calls,
        Event=Event,
        device_count=lambda: 2,
        set_device=lambda index: calls.append(f"device {index}"),
        synchronize=lambda: calls.append("wait"),
    )
    monkeypatch.setattr(torch, "meta", module, raising=False)
    return module


def test_a_device_that_cannot_be_waited_for_is_an_error():
    with pytest.raises(UsageError, match="unknown device 'meta'"):
        Device("meta")


def test_any_device_with_a_module_is_found_and_selected(vendor):
    assert {"meta:0", "meta:1"} <= describe_interpreter().devices.keys()
    Device("meta:1").synchronize()
    assert vendor.calls[-2:] == ["device 1", "wait"]
    with pytest.raises(Unavailable, match="not present"):
        Device("meta:2")


def load_rnnt(monkeypatch, scratch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch, "compile", torch.compile)
    plan = plan_for(preset="smoke")
    backend, case = plan.backends[0], plan.cases[0].to_case()
    threads = torch.get_num_threads()
    request = Load(plan.workload, case, backend.source, "cpu", "fp32", threads, backend.options, {}, str(scratch))
    return loaded_backend.LoadedBackend(request, Heartbeat(), CheckLog())


def test_tf32_convolutions_are_switched_off_and_a_backend_that_switches_them_on_is_reported(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    loaded = load_rnnt(monkeypatch, tmp_path)
    loaded.device = types.SimpleNamespace(type="cuda")
    assert loaded.torch_settings().numeric_flags["cudnn.allow_tf32"] is False
    torch.backends.cudnn.allow_tf32 = True
    assert loaded.torch_settings().numeric_flags["cudnn.allow_tf32"] is True


def test_a_call_waits_on_both_sides_and_reads_the_events(vendor, monkeypatch, tmp_path):
    device = Device("meta")
    device.torch_device = torch.device("cpu")
    monkeypatch.setattr(loaded_backend, "Device", lambda name: device)
    loaded = load_rnnt(monkeypatch, tmp_path)
    prepared = loaded.prepare(0, 0)
    vendor.calls.clear()
    assert loaded.call(prepared, "a test").device_seconds == 0.25
    assert vendor.calls == ["wait", "record", "record", "wait"]


def test_an_allocator_with_peak_counters(vendor):
    vars(vendor).update(
        reset_peak_memory_stats=lambda: vendor.calls.append("reset"),
        memory_allocated=lambda: 100,
        max_memory_allocated=lambda: 700,
        memory_reserved=lambda: 900,
        max_memory_reserved=lambda: 1000,
        mem_get_info=lambda: (3000, 4000),
        set_per_process_memory_fraction=vendor.calls.append,
    )
    device = Device("meta")
    with measure_peak(device) as peak:
        assert vendor.calls[-1] == "reset"
    assert (peak.added_bytes, peak.reserved_bytes, device_memory(device)) == (600, 1000, (900, 3000))
    limit_device_memory(device, 1000)
    assert vendor.calls[-1] == 0.25


def test_an_allocator_without_peak_counters_is_sampled_and_one_without_readers_is_unknown(vendor):
    with measure_peak(Device("meta")) as peak:
        pass
    assert (peak.added_bytes, peak.reserved_bytes) == (None, None)
    level = [100]
    vars(vendor).update(current_allocated_memory=lambda: level[0], driver_allocated_memory=lambda: 2000)
    with measure_peak(Device("meta")) as peak:
        level[0] = 400
    assert (peak.added_bytes, peak.reserved_bytes, peak.is_lower_bound) == (300, 2000, True)


def test_work_that_never_touches_the_named_device_is_invalid():
    with Observer() as observer:
        torch.ones(100).exp()
    assert observer.judge("fp32", "fp32", "cpu", CheckLog()) == []
    with pytest.raises(Failure, match="computes on cpu in a run labelled cuda"):
        observer.judge("fp32", "fp32", "cuda", CheckLog())


@pytest.mark.parametrize(
    "message", ["CUDA out of memory.", "HIP out of memory.", "MPS backend out of memory", "CUBLAS_STATUS_ALLOC_FAILED"]
)
def test_each_vendors_out_of_memory_is_oom(message):
    assert classify(RuntimeError(message), "a call").status == "oom"
