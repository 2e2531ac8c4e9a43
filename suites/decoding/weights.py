"""Seeding, renaming and loading the weights of encoders and decoders."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Callable, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from speechbench.contract.backend import Arrays
from speechbench.contract.workload import frozen_random

Module = TypeVar("Module", bound=nn.Module)

#: A block's layers, each with those of another implementation that it joins.
Sources = Mapping[str, tuple[str, ...]]

# With less, attention is nearly uniform, and a backend that got its cache or positions wrong would pass.
_ATTENTION_GAIN = 1.5


def skeleton(make: Callable[[], Module]) -> Module:
    """A module whose parameters take no memory and hold no values."""
    with torch.device("meta"):
        return make().eval().requires_grad_(False)


def seeded_weights(modules: Mapping[str, Callable[[], nn.Module]]) -> Arrays:
    """Each layer keeps its input's variance. Gains are not 1 and biases not 0, so that none can be left out."""
    weights = {}
    for prefix, make in modules.items():
        generator = frozen_random("transformer weights", prefix)
        for path, layer in skeleton(make).named_modules(prefix=prefix):
            for name, parameter in layer.named_parameters(path, recurse=False):
                low, high = _range(name, layer, parameter.shape)
                weights[name] = generator.uniform(low, high, parameter.shape).astype(np.float32)
    return weights


def _range(name: str, layer: nn.Module, size: torch.Size) -> tuple[float, float]:
    if name.endswith("bias"):
        return -0.1, 0.1
    if len(size) == 1:
        return 0.8, 1.2
    inputs = 1 if isinstance(layer, nn.Embedding) else math.prod(size[1:]) if isinstance(layer, nn.Conv1d) else size[-1]
    attends = name.endswith((".qkv.weight", ".cross_query.weight", ".cross_kv.weight"))
    bound = math.sqrt(3 / inputs) * (_ATTENTION_GAIN if attends else 1)
    return -bound, bound


def as_tensors(weights: Arrays, dtype: torch.dtype, device: torch.device) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).to(device, dtype) for name, array in weights.items()}


def build(make: Callable[[], Module], tensors: Mapping[str, Tensor], prefix: str) -> Module:
    """A module over the tensors whose names start with `prefix`. They are shared, not copied."""
    module = skeleton(make)
    own = {name.removeprefix(f"{prefix}."): each for name, each in tensors.items() if name.startswith(f"{prefix}.")}
    module.load_state_dict(own, assign=True)
    like = next(iter(own.values()))
    # The dtype first: the rotary tables are float64, which not every device has.
    return module.requires_grad_(False).to(like.dtype).to(like.device)


def block_names(
    sources: Sources, ours: str, theirs: str, layers: int, crosses: bool
) -> Iterator[tuple[str, list[str]]]:
    """Each parameter of a stack's blocks, with the other implementation's that it joins."""
    for index in range(layers):
        for layer, others in sources.items():
            if crosses or not layer.startswith("cross_"):
                for kind in ("weight", "bias"):
                    yield f"{ours}.blocks.{index}.{layer}.{kind}", [f"{theirs}.{index}.{o}.{kind}" for o in others]


def joined(state: Arrays, names: list[str]) -> np.typing.NDArray[np.float32]:
    """Keys have no bias in either model. Raises `KeyError` for any other name that is missing."""
    parts = [np.zeros_like(state[names[-1]]) if is_key_bias(name) else state[name] for name in names]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def is_key_bias(name: str) -> bool:
    return name.endswith((".k_proj.bias", ".key.bias"))


def check_shapes(weights: Arrays, modules: Mapping[str, Callable[[], nn.Module]]) -> None:
    """Raises `ValueError` for the first weight that does not fit."""
    for prefix, make in modules.items():
        for name, parameter in skeleton(make).named_parameters(prefix):
            if name in weights and weights[name].shape != parameter.shape:
                raise ValueError(f"{name} has shape {weights[name].shape}, not {tuple(parameter.shape)}")
