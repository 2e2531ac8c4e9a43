"""Less usual ways in which release 0.1.0 let a workload or a backend be written."""

import dataclasses
import functools
import os
import time

import numpy as np
import pytest
import torch

from speechbench import Backend, Case, Workload
from speechbench.process.heartbeat import Heartbeat
from speechbench.protocol import Examine, Load, MakeReferences, MeasureMemory
from speechbench.run.suite_launcher import LocalWorker
from speechbench.worker.reference import make_references
from speechbench_suites.rnnt.workload import RnntWorkload
from support.planning import plan_for


class Scaling(Backend):
    def step(self, batch):
        return {"y": batch["x"] * self.setup.case.data.get("gain", 2.0)}

    def notes(self):
        return ["Its product fell back on the CPU.", "It is quick."]


class Plain(Workload):
    def __init__(self, case, unused=None):
        super().__init__(case)

    def inputs(self, batch, variant):
        return {"x": np.full((2, 8), variant + 1, np.float32)}

    def reference(self, inputs, dtype, device):
        return {"y": inputs["x"].astype(np.float64) * self.case.data.get("gain", 2.0)}

    def adapt(self, functions, setup):
        return Scaling(setup)

    def tolerance(self, output):
        return 1e-4


class AddsToItsCase(Plain):
    def __init__(self, case):
        super().__init__(dataclasses.replace(case, data={"gain": 3.0}))


class UsesLaterHooksNames(Plain):
    figures, checker = 3, "none"


class RecordsItsLatestStep(Plain):
    """As the whisper suite does, which takes each window's time from the latest step."""

    def adapt(self, functions, setup):
        class Watching(Scaling):
            compiles = True

            def step(self, batch):
                time.sleep(0.06)  # A shorter step would be called again by the guards.
                self.was_profiled = torch.autograd._profiler_enabled()
                return super().step(batch)

        return Watching(setup)

    def record(self, backend, inputs, answer):
        return backend.was_profiled


Partial = functools.partial(Plain, unused=1)


class ChecksOnlyTheLoss(RnntWorkload):
    def errors(self, backend, answer, expected):
        return {"loss": super().errors(backend, answer, expected)["loss"]}

    def metrics(self, backend, answer, expected, errors):
        return {"kinds_of_error": len(errors)}


@pytest.fixture
def examine(monkeypatch, tmp_path):
    # Loading a backend changes both.
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch, "compile", torch.compile)

    def examine(name, case):
        workload, source = f"{__name__}:{name}", "speechbench_suites.rnnt.backends.eager"
        references, worker = make_references(Heartbeat(), MakeReferences(workload, 1, case)), LocalWorker()
        worker.ask(Load(workload, case, source, "cpu", "fp32", torch.get_num_threads(), {}, {}, str(tmp_path)))
        worker.ask(MeasureMemory())
        return worker.ask(Examine(references, seconds=0))

    return examine


@pytest.mark.parametrize("name", ["Plain", "AddsToItsCase", "UsesLaterHooksNames", "Partial"])
def test_it_passes_its_inspection_and_a_note_in_words_counts_as_a_fall_back(examine, name):
    assert examine(name, Case("one", {})).what_ran.fall_backs == ["Its product fell back on the CPU."]


def test_the_record_is_not_taken_from_a_step_that_ran_under_the_profiler(examine):
    found = examine("RecordsItsLatestStep", Case("one", {}))
    assert found.compilation is not None
    assert found.record is False


def test_a_subclass_may_replace_the_metrics_and_keep_the_work(examine):
    found = examine("ChecksOnlyTheLoss", plan_for(preset="smoke").cases[0].to_case())
    assert found.metrics == {"kinds_of_error": 1}
    assert found.work["flops"] > 0
