"""How encoders and decoders are run: eagerly, or by what a backend's `optimize` makes of them."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass
from typing import Any, Callable

import torch
from torch import Tensor, nn

from speechbench import Optimizer, ShortForm
from speechbench.contract.errors import Mismatch

from ..optimizing import forward_of
from .sessions import Cached, OpenSession, Recomputing, Static
from .transformer import Decoder, Encoder


@dataclass(frozen=True)
class HandedOver:
    """A module as a backend runs it."""

    forward: Callable[..., Any]
    #: Of its inputs. It is not the run's if `optimize` cast the module.
    dtype: torch.dtype

    def cast(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.dtype) if tensor.is_floating_point() else tensor

    def __call__(self, *inputs: Tensor) -> Any:
        return self.forward(*inputs)


class Eager:
    """Each method gets a function that builds a new module over the same weights."""

    #: As `Backend.compiles`.
    compiles = False

    def __init__(self, kv_cache: bool = True) -> None:
        self._session = Cached if kv_cache else Recomputing

    def encoder(self, build: Callable[[], Encoder]) -> Callable[..., Tensor]:
        return build()

    def decoder(self, build: Callable[[], Decoder]) -> OpenSession:
        return functools.partial(self._session, build())

    def inference(self) -> contextlib.AbstractContextManager[Any]:
        return torch.inference_mode()

    def synchronize(self) -> None:
        """Wait for a backend's own queue."""

    def notes(self, encoders: str, steps: str, rest: str) -> list[str]:
        """Which of the suite's stages the backend takes."""
        return []


class Optimized(Eager):
    """For a short-form backend's `optimize`, or for a compiler or runtime."""

    def __init__(self, backend: ShortForm | Optimizer) -> None:
        super().__init__()
        self._backend = backend
        self.compiles = isinstance(backend, Optimizer)
        self._takes_steps = isinstance(backend, ShortForm) or "decoding" not in backend.lacks

    def encoder(self, build: Callable[[], Encoder]) -> Callable[..., Tensor]:
        module = build()
        shape, dtype = module.shape, module.norm.weight.dtype
        handed = self._hand_over(module)

        def encode(*inputs: Tensor) -> Tensor:
            memory = handed(*map(handed.cast, inputs))
            expected = (len(inputs[0]), shape.length, shape.width)
            if not isinstance(memory, Tensor) or memory.shape != expected:
                raise Mismatch(f"the encoder's result is not a tensor of shape {expected}")
            return memory.to(dtype)

        return encode

    def decoder(self, build: Callable[[], Decoder]) -> OpenSession:
        if not self._takes_steps:
            return super().decoder(build)
        # Two modules, since `optimize` may take its own apart, and the prompt needs an eager one.
        return functools.partial(Static, self._hand_over(build()), build())

    def inference(self) -> contextlib.AbstractContextManager[Any]:
        """Exporters cannot trace tensors made in inference mode."""
        return torch.no_grad()

    def synchronize(self) -> None:
        if isinstance(self._backend, ShortForm):
            self._backend.synchronize()

    def notes(self, encoders: str, steps: str, rest: str) -> list[str]:
        if self._takes_steps:
            return [f"It runs {encoders} and, with a static cache, {steps}; eager torch runs {rest}."]
        return [f"It runs {encoders} only; eager torch runs {steps}, {rest}."]

    def _hand_over(self, module: nn.Module) -> HandedOver:
        backend, dtype = self._backend, _dtype_of(module) or torch.float32
        if isinstance(backend, ShortForm):
            optimized = backend.function("optimize")(module)
            return HandedOver(backend.finished(forward_of(optimized)), _dtype_of(optimized) or dtype)
        made: dict[object, Callable[..., Any]] = {}

        def forward(*inputs: Tensor) -> Any:
            """The first call's inputs are the example. Only the batch size differs between calls."""
            key = len(inputs[0]) if backend.fixed_shapes else None
            if key not in made:
                made[key] = backend.optimize(module, inputs)
            return made[key](*inputs)

        return HandedOver(forward, dtype)


def _dtype_of(module: object) -> torch.dtype | None:
    """By its last norm, which quantisers leave as it is."""
    parts = module.modules() if isinstance(module, nn.Module) else ()
    return next((part.weight.dtype for part in reversed(list(parts)) if isinstance(part, nn.LayerNorm)), None)
