"""A workload and its backends in the test's own process."""

import importlib
from pathlib import Path

from speechbench import Device, Setup
from speechbench.worker.loading import build_backend, load_workload
from support.planning import plan_for


def workload_for(suite, preset="smoke", **params):
    plan = plan_for(suite, preset=preset, settings=[f"{key}={value}" for key, value in params.items()])
    return load_workload(plan.workload, plan.cases[0].to_case())


def backend_for(workload, module="eager", **options):
    package = type(workload).__module__.rpartition(".")[0]
    setup = Setup(workload.case, workload.weights(), Device("cpu"), "fp32", 1, {"kv_cache": True, **options}, Path())
    return build_backend(importlib.import_module(f"{package}.backends.{module}"), workload, setup)[0]


def answer_of(backend, inputs):
    return backend.read(backend.step(backend.prepare(backend.place(inputs))))
