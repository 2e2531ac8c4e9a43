"""The worker that gives no headline time: memory, the check, stages, and what really ran, in that order."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

from ...contract.backend import Arrays
from ...contract.figures import CheckedCall
from ..checks.answers import AnswerChecker, check_finite
from ..checks.log import CheckLog
from ..checks.placement import account_for_what_ran
from ..checks.times import guard_times, try_unseen
from ..inputs import ROTATION, UNSEEN
from ..loaded_backend import LoadedBackend
from ..machine.memory import Peak, device_memory, measure_peak, peak_resident_bytes, resident_bytes
from ..reference import spot_item
from .profile import eager_share
from .stages import time_stages

# For a longer step, the guard that compares times sees a remembered answer.
_SHORT_STEP_S = 0.05


class Inspection:
    """In two parts, so that no reference is computed for a case that no backend can run."""

    def __init__(self, rig: LoadedBackend, ledger: CheckLog) -> None:
        self._rig = rig
        self._ledger = ledger
        self._peaks: list[Peak] = []
        self._resident_peak = 0
        self._first_answer: Arrays = {}
        self._items: dict[int, Arrays] = {}

    def measure_memory(self) -> dict[str, Any]:
        rig = self._rig
        first_call_s, self._first_answer = self._measure(0, "its first call")
        for batch in range(1, rig.workload.batches):
            answer = self._measure(batch, "the memory pass")[1]
            check_finite(answer, batch, self._ledger)
            self._items[batch] = spot_item(
                {name: answer[name] for name in rig.workload.checker().per_item & answer.keys()}, batch
            )
        return {
            "batches": rig.workload.batches,
            "first_call_s": first_call_s,
            "peak_memory_bytes": max(peak.added_bytes or 0 for peak in self._peaks) or None,
            "reserved_memory_bytes": max(peak.reserved_bytes or 0 for peak in self._peaks) or None,
        }

    def examine(self, references: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        rig, answer = self._rig, self._first_answer
        judge = AnswerChecker(rig, references, self._ledger)
        judge.check_inputs_intact()
        errors = judge.check(answer, 0, "first answer", "its first call")
        expected = judge.expected(0, answer)
        for batch, item in self._items.items():
            if item:
                judge.check_item(item, batch)
        with rig.compiling.guarding(self._ledger, "the stage pass"):
            stages, staged_step_s = time_stages(rig, seconds)
        found = {"stages": stages, "staged_step_s": staged_step_s, "footprint": self._footprint()}
        if staged_step_s < _SHORT_STEP_S:
            # Now, since a warm-up would queue minutes of work for a backend that only seems this quick.
            guard_times(rig, try_unseen(rig, ROTATION[1])[0], None, self._ledger)
        inputs = rig.workload.inputs(0, 0)
        found |= {"compilation": self._compilation(), "versions": rig.versions()}

        if staged_step_s < _SHORT_STEP_S and references["files"]:
            judge.check_refilled_inputs(UNSEEN)

        further = judge.check_further(inputs, expected) if references["files"] else {}
        errors = {name: max(errors.get(name, 0.0), further.get(name, 0.0)) for name in {*errors, *further}}
        rig.calling("the suite's record of its outputs")
        figures = rig.workload.figures(rig.backend, CheckedCall(inputs, answer, expected, errors))
        found["record"], metrics = figures.record, figures.metrics
        return {
            **found,
            "metrics": {name: float(value) for name, value in metrics.items() if math.isfinite(value)},
            "counters": {name: float(n) for name, n in {**rig.workload.counters(), **rig.backend.counters()}.items()},
            "work": {name: float(amount) for name, amount in figures.work.items()},
            "inputs_hash": rig.feed.given_hash(),
            "notes": self._notes(),
        }

    def _measure(self, batch: int, doing: str, may_repeat: bool = True) -> tuple[float, Arrays]:
        rig = self._rig
        prepared = rig.prepare(batch, 0)
        before = (rig.compiling.compilations, len(sys.modules))
        rig.wait()
        with measure_peak(rig.device, rig.backend.starts_processes) as peak:
            call = rig.call(prepared, doing)
        # Such a peak is the compiler's or an import's. Otherwise the first call counts: it shows what a backend keeps.
        is_inflated = rig.backend.compiles or before != (rig.compiling.compilations, len(sys.modules))
        seconds, answer = call.seconds, rig.read(call.outputs)
        del prepared, call
        self._resident_peak = max(self._resident_peak, peak_resident_bytes())
        if may_repeat and is_inflated:
            self._measure(batch, "the memory pass", may_repeat=False)
        else:
            self._peaks.append(peak)
        return seconds, answer

    def _footprint(self) -> dict[str, Any]:
        held, free = device_memory(self._rig.device)
        return {
            "resting_bytes": resident_bytes(),
            "peak_bytes": max(self._resident_peak, peak_resident_bytes()),
            "device_peak_bytes": max(held, *(peak.reserved_bytes or 0 for peak in self._peaks)),
            "device_free_bytes": None if free is None else free + held,
        }

    def _compilation(self) -> dict[str, Any] | None:
        rig, watch = self._rig, self._rig.compiling
        if not (watch.was_asked or rig.optimizer or rig.backend.compiles):
            return None
        graphs = {"graphs": watch.graphs, "graph_breaks": watch.graph_breaks()} if watch.was_asked else {}
        before, share = watch.executions, eager_share(rig)
        return {**graphs, "eager_share": share, "executions": watch.executions - before}

    def _notes(self) -> list[str]:
        is_sampled = any(peak.is_lower_bound for peak in self._peaks)
        sampled = ["Its memory was sampled, so a brief peak may have been missed."] * is_sampled
        return [*account_for_what_ran(self._rig, self._ledger), *sampled]
