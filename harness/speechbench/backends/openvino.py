"""OpenVINO on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Callable

import openvino
import torch

from ..contract.backend import Setup
from .exported import ExportedRuntime

_MODEL = "model.xml"
_NODES_WITHOUT_WORK = ("Input", "Output", "Const")


class OpenVino(ExportedRuntime):
    title = "OpenVINO"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._compiled: list[Any] = []

    def export(self, module: torch.nn.Module, example: tuple[torch.Tensor, ...], folder: Path) -> None:
        model = openvino.convert_model(module, example_input=example, input=[list(each.shape) for each in example])
        openvino.save_model(model, folder / _MODEL, compress_to_fp16=False)

    def load(self, folder: Path, example: Sequence[Any]) -> Callable[[Sequence[Any]], Sequence[Any]]:
        settings = {
            "INFERENCE_NUM_THREADS": self.setup.threads,
            # By default it uses bf16 or fp16 on CPUs that have them.
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            # Pinning would also bind the calling thread, which runs torch's part of the step.
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled.append(openvino.Core().compile_model(folder / _MODEL, "CPU", settings))
        request = self._compiled[-1].create_infer_request()
        return lambda arrays: list(request.infer(list(arrays), share_inputs=True).to_tuple())

    def notes(self) -> list[str]:
        places = []
        for compiled in self._compiled:
            device = "+".join(compiled.get_property("EXECUTION_DEVICES"))
            kinds = [node.get_rt_info()["layerType"].astype(str) for node in compiled.get_runtime_model().get_ops()]
            places += [device for kind in kinds if kind not in _NODES_WITHOUT_WORK]
        return [self.placement(places, int(self._compiled[0].get_property("INFERENCE_NUM_THREADS")))]


OPTIMIZER = OpenVino
