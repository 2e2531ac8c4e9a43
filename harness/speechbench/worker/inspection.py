"""The worker that gives no headline time: memory, the check, stages, and what really ran, in that order."""

from __future__ import annotations

import math
import traceback
from collections.abc import Mapping
from typing import Any

from .failure import describe
from .judge import Judge
from .ledger import Ledger
from .memory import Peak, device_memory, measure_peak, peak_resident_bytes, resident_bytes
from .observation import Observer
from .rig import Rig
from .stage_pass import time_stages


def inspect(rig: Rig, references: Mapping[str, Any], seconds: float, ledger: Ledger) -> dict[str, Any]:
    judge = Judge(rig, references, ledger)
    peaks: list[Peak] = []
    resident_peak = 0
    for batch in range(rig.workload.batches):
        prepared = rig.prepare(batch, 0)
        rig.wait()
        with measure_peak(rig.device) as peak:
            call = rig.call(prepared, "its first call" if batch == 0 else "the memory pass")
        answer = rig.read(call.outputs)
        peaks.append(peak)
        resident_peak = max(resident_peak, peak_resident_bytes())
        if batch == 0:
            first_answer, first_call_s = answer, call.seconds
        else:
            judge.check_finite(answer, batch)
        del prepared, call

    judge.check_inputs_intact()
    errors = judge.check(first_answer, 0, "first answer", "its first call")
    expected = judge.expected(0, first_answer)

    stages, staged_step_s = time_stages(rig, seconds)
    held, free = device_memory(rig.device)
    footprint = {
        "resting_bytes": resident_bytes(),
        "peak_bytes": max(resident_peak, peak_resident_bytes()),
        "device_resting_bytes": held,
        "device_peak_bytes": max(held, *(peak.reserved_bytes or 0 for peak in peaks)),
        "device_free_bytes": None if free is None else free + held,
    }
    rig.calling("the suite's further checks")
    further = references["files"] and rig.workload.further_errors(rig.backend, rig.workload.inputs(0, 0), expected)
    if further:
        judge.accept(further, "further checks", "the suite's further checks")
        errors = {name: max(errors.get(name, 0.0), further.get(name, 0.0)) for name in {*errors, *further}}
    versions = rig.versions()
    notes = [*_observe(rig, ledger), *rig.backend.notes()]
    if any(peak.is_lower_bound for peak in peaks):
        notes.append("Its memory was sampled, so a brief peak may have been missed.")
    metrics = rig.workload.metrics(rig.backend, first_answer, expected, errors)
    return {
        "batches": rig.workload.batches,
        "first_call_s": first_call_s,
        "peak_memory_bytes": max(peak.added_bytes or 0 for peak in peaks) or None,
        "reserved_memory_bytes": max(peak.reserved_bytes or 0 for peak in peaks) or None,
        "footprint": footprint,
        "stages": stages,
        "staged_step_s": staged_step_s,
        "metrics": {name: float(value) for name, value in metrics.items() if math.isfinite(value)},
        "counters": {name: float(n) for name, n in {**rig.workload.counters(), **rig.backend.counters()}.items()},
        "inputs_hash": rig.feed.given_hash(),
        "versions": versions,
        "notes": notes,
    }


def _observe(rig: Rig, ledger: Ledger) -> list[str]:
    """Last of all, since watching operators changes what autograd and compilers do."""
    prepared = rig.prepare(0, 1)
    observer = Observer()
    try:
        with observer:
            rig.call(prepared, "the observation of its operators")
    except Exception as error:
        traceback.print_exc()
        return [f"Its device and dtype could not be observed ({describe(error)})."]
    return observer.judge(rig.precision, rig.backend.setup.dtype, rig.device.type, ledger)
