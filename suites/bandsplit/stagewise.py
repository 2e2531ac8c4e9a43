"""Each stage alone, fed the reference's input, to find the first that diverges."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from speechbench.contract.backend import Arrays, to_numpy

from .step import NetworkStep, Separator

#: `network` is the three before it as one, for a compiler or runtime that does not show what lies between them.
STAGES = ("stft", "band_split", "transformer", "mask_estimator", "network", "istft")


def reference_stages(
    separator: Separator, network: nn.Module, waves: Sequence[Tensor], dtype: torch.dtype
) -> dict[str, Tensor]:
    items = [_run(separator, lambda x: network(x.to(dtype)), network, wave, {}) for wave in waves]
    stages = {name: torch.cat([item[name] for item in items]) for name in items[0]}
    return {**stages, "network": stages["mask_estimator"]}


def backend_stages(backend: NetworkStep, inputs: Arrays, expected: Arrays) -> Arrays:
    given = backend.place({name: expected[name].astype("float32") for name in STAGES})
    wave = backend.place(inputs)["wave"]
    seen = _run(backend.separator, backend.estimate_mask, backend.running, wave, given)
    if "transformer" not in seen:
        seen["network"] = seen.pop("mask_estimator")
    return {name: to_numpy(seen[name]) for name in STAGES if name in seen}


def _run(
    separator: Separator,
    estimate_mask: Callable[[Tensor], Tensor],
    module: nn.Module | None,
    wave: Tensor,
    given: Mapping[str, Tensor],
) -> dict[str, Tensor]:
    """Each stage's output. The next stage gets `given`'s in its place, if that has it."""
    seen: dict[str, Tensor] = {}

    def swap(name: str, value: Tensor) -> Tensor:
        seen[name] = value
        return given[name].to(value) if name in given and given[name].shape == value.shape else value

    with _around_transformer(module, swap):
        outputs = separator.run(lambda x: swap("mask_estimator", estimate_mask(swap("stft", x))), wave, None)
    return {**seen, "istft": outputs["source"]}


@contextlib.contextmanager
def _around_transformer(module: nn.Module | None, swap: Callable[[str, Tensor], Tensor]) -> Iterator[None]:
    """A compiler would take hooks for a change of the code, so a compiled network gets none."""
    parts = dict(module.named_modules()) if module else {}
    is_compiled = any(hasattr(each, "_orig_mod") or each._compiled_call_impl for each in parts.values())
    found: Any = next((each for name, each in parts.items() if name.split(".")[-1] == "transformer"), None)
    with contextlib.ExitStack() as hooks:
        if found is not None and not is_compiled and not isinstance(found, torch.jit.ScriptModule):
            hooks.enter_context(found.register_forward_pre_hook(lambda _, inputs: swap("band_split", inputs[0])))
            hooks.enter_context(found.register_forward_hook(lambda _, __, output: swap("transformer", output)))
        yield
