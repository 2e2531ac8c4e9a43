"""The step, and each of its stages alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from speechbench import Backend, Setup
from speechbench.contract.backend import Arrays

from ..decoding.handover import Eager
from .pipeline import Batch, Pipeline
from .settings import Config

STAGES = ("t2s_encoder", "t2s_logits", "s2a_encoder", "s2a_logits", "vocoder")


def run_stages(pipeline: Pipeline, batch: Batch, given: Batch) -> dict[str, Tensor]:
    """`given` has the reference's tokens. Where it also has an encoder's output, the decoder is fed that."""
    with pipeline.runner.inference():
        outputs = {
            "t2s_encoder": pipeline.text_memory(batch).clone(),
            "s2a_encoder": pipeline.semantic_memory(batch, given["t2s_tokens"]).clone(),
            "vocoder": pipeline.vocoder(pipeline.without_delay(given["s2a_tokens"])),
        }
        for model in ("t2s", "s2a"):
            memory = {**outputs, **given}[f"{model}_encoder"]
            outputs[f"{model}_logits"] = pipeline.forced_logits(model, memory, batch[f"{model}_forced"])
    return {name: outputs[name] for name in STAGES}


class Generation(Backend):
    def __init__(self, setup: Setup, runner: Eager | None = None) -> None:
        super().__init__(setup)
        self._runner = runner or Eager(setup.options["kv_cache"])
        self.compiles = self._runner.compiles
        place = (setup.torch_dtype, setup.device.torch_device)
        self.pipeline = Pipeline(Config.of(setup.case), setup.weights, *place, self._runner)

    def place(self, inputs: Arrays) -> dict[str, Any]:
        """The noise stays in fp32, and so do the scores."""
        return {name: torch.tensor(array, device=self.setup.device.torch_device) for name, array in inputs.items()}

    def step(self, batch: dict[str, Any]) -> dict[str, Any]:
        return self.pipeline.generate(batch)

    def synchronize(self) -> None:
        self._runner.synchronize()

    def state(self) -> Mapping[str, Any]:
        return self.pipeline.tensors

    def notes(self) -> list[str]:
        return self._runner.notes("both encoders", "the decode steps", "each model's first step and the vocoder")
