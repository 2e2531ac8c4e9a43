"""The two transformers as WhisperSpeech has them: modules with a `forward`, and a `generate` that calls it."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import replace
from typing import Any, Callable

import torch

import speechbench
from speechbench import Setup
from speechbench.worker.scripting import Job, load_backend

from ...decoding.handover import Eager
from ...decoding.sessions import HandedOver, OpenSession, Static
from ...decoding.transformer import Decoder
from ...tts.step import Generation


class _Transformer(torch.nn.Module):
    loop: Callable[..., Any]

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.decoder(*inputs)

    def generate(self, *arguments: Any) -> Any:
        return self.loop(*arguments)


class _Steps(Eager):
    def __init__(self, prepare: Callable[[Any], Any], dtype: torch.dtype) -> None:
        super().__init__()
        self._prepare, self._dtype = prepare, dtype
        self.models: list[_Transformer] = []

    def decoder(self, build: Callable[[], Decoder]) -> OpenSession:
        self.models.append(_Transformer(build()))
        return functools.partial(
            Static, HandedOver(self._prepare(self.models[-1]), self._dtype), self.models[-1].decoder
        )

    def inference(self) -> contextlib.AbstractContextManager[Any]:
        return torch.no_grad()


class Generators(Generation):
    """The option `compile` is "nothing", "model" (the mistake) or "step"."""

    def __init__(self, setup: Setup) -> None:
        def compiling(part: str) -> Callable[[Any], Any]:
            is_meant = setup.options["compile"] == part
            return lambda module: torch.compile(module, backend=setup.options["compiler"]) if is_meant else module

        steps = _Steps(compiling("step"), setup.torch_dtype)
        super().__init__(setup, steps)
        for model, name in zip(steps.models, ("semantic_tokens", "acoustic_tokens")):
            model.loop = getattr(self.pipeline, name)
            setattr(self.pipeline, name, compiling("model")(model).generate)


BACKEND = Generators


def time_wrapped_models(job: Job, compiler: str, rounds: int) -> dict[str, Any]:
    from speechbench.experiment import as_stored

    with load_backend(job) as loaded:
        setup = replace(loaded.backend.setup, options={"compile": "model", "compiler": compiler})
        steps = {"plain": loaded.backend.step, "wrapped in torch.compile": Generators(setup).step}
        found = speechbench.compare(steps, inputs=(loaded.prepare(0, 0),), rounds=rounds)
        return {"results": as_stored(found.results), "executions": loaded.compiling.executions}
