"""One worker's part in a round: a warm-up, timed turns, and a close on values that it has never seen."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Mapping
from typing import Any

from ..checks.answers import AnswerChecker
from ..checks.log import CheckLog
from ..checks.times import guard_times, try_unseen
from ..inputs import ROTATION, UNSEEN
from ..loaded_backend import Call, LoadedBackend
from ..timing import repeat_for, settle

_MOST_SAMPLES_A_TURN = 200
# A backend that is still compiling after these will be found out when it is timed.
_MOST_COMPILING_PASSES = 8
# Checks between timed calls may take this share of the time that the calls take.
_CHECKING_SHARE = 0.25
# A step shorter than this feels the cold caches that another worker's turn leaves.
_REWARM_BELOW_S = 0.02


class Round:
    def __init__(self, rig: LoadedBackend, references: Mapping[str, Any], ledger: CheckLog) -> None:
        self._rig = rig
        self._ledger = ledger
        self._judge = AnswerChecker(rig, references, ledger)
        self._samples: list[float] = []
        self._device_samples: list[float] = []
        self._passes = 0
        self._last_pass_s = 0.0
        #: The first batch's times on values that this process had seen before.
        self._repeated_s: list[float] = []
        self._checking_credit_s = 0.0

    def warm_up(self, window_s: float | None) -> dict[str, Any]:
        """The first call, more until compiling has stopped and, unless `window_s` is None, until times settle."""
        rig = self._rig
        rig.chore("the preparation of inputs")
        rig.feed.preload()
        # A full collection then has only the step's own objects to go through, not all of torch's.
        gc.freeze()
        call = rig.call(rig.prepare(0, ROTATION[0]), "its first call")
        self._judge.check(rig.read(call.outputs), ROTATION[0], "first answer", "its first call")
        self._passes, compilations = 1, 0
        del call
        while compilations != rig.compiling.compilations and self._passes <= _MOST_COMPILING_PASSES:
            compilations = rig.compiling.compilations
            self._pass(timed=False)
        settled = window_s is None or settle(lambda: self._pass(timed=False), window_s)
        return {"settled": settled}

    def turn(self, seconds: float) -> None:
        if 0 < self._last_pass_s < _REWARM_BELOW_S:
            self._pass(timed=False)
        self._samples += repeat_for(seconds, self._timed_pass, _MOST_SAMPLES_A_TURN)

    def finish(self) -> dict[str, Any]:
        rig = self._rig
        with rig.compiling.guarding(self._ledger, "a call on unseen values", timed=True):
            trial, answer = try_unseen(rig, UNSEEN)
        self._judge.check(answer, UNSEEN, "unseen inputs", "a call on values that it had never seen")
        self._judge.check_inputs_intact()
        guard_times(rig, trial, statistics.median(self._repeated_s) if self._repeated_s else None, self._ledger)
        if rig.workload.batches == 1:  # That call was a whole pass, timed like any other.
            self._samples.append(trial.step_s)
        device_s = statistics.median(self._device_samples) if self._device_samples else None
        return {"samples": self._samples, "device_s": device_s, **rig.conditions()}

    def _timed_pass(self) -> float:
        with self._rig.compiling.guarding(self._ledger, "a timed call", timed=True):
            return self._pass(timed=True)

    def _pass(self, timed: bool) -> float:
        """One call for each batch, on the next variant. Returns the mean time."""
        rig, batches = self._rig, self._rig.workload.batches
        variant = ROTATION[self._passes % len(ROTATION)]
        total, device_total = 0.0, 0.0
        for batch in range(batches):
            call = rig.call(rig.prepare(batch, variant), "a timed call" if timed else "the warm-up")
            total += call.seconds
            device_total += call.device_seconds or 0.0
            if batch == 0:
                self._check_if_affordable(call, variant, timed)
                if timed and self._passes >= len(ROTATION):
                    self._repeated_s.append(call.seconds)
            del call  # Outputs must not stay alive through the next step.
        if timed and device_total:
            self._device_samples.append(device_total / batches)
        self._passes += 1
        self._last_pass_s = total
        return total / batches

    def _check_if_affordable(self, call: Call, variant: int, timed: bool) -> None:
        """Checks the first calls, every call that is long beside its check, and a share of the shorter ones."""
        self._checking_credit_s = min(self._checking_credit_s + call.seconds * _CHECKING_SHARE, 0.0)
        if self._checking_credit_s < 0 and self._passes > len(ROTATION):
            return
        start = time.perf_counter()
        name, when = ("timed answers", "a timed call") if timed else ("warm-up answers", "a warm-up call")
        self._judge.check(self._rig.read(call.outputs), variant, name, f"{when} (pass {self._passes + 1})")
        self._checking_credit_s -= time.perf_counter() - start
