"""Runs each stage on the reference's input to that stage, so that a check can name the first stage that is wrong."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from .step import Separator

#: `network` is the three stages before it taken as one, because a compiler or runtime hides what lies between them.
STAGES = ("stft", "band_split", "transformer", "mask_estimator", "network", "istft")


def reference_stages(
    separator: Separator, network: nn.Module, waves: Sequence[Tensor], dtype: torch.dtype
) -> dict[str, Tensor]:
    items = [stage_outputs(separator, lambda x: network(x.to(dtype)), network, wave, {}) for wave in waves]
    stages = {name: torch.cat([item[name] for item in items]) for name in items[0]}
    return {**stages, "network": stages["mask_estimator"]}


def stage_outputs(
    separator: Separator,
    estimate_mask: Callable[[Tensor], Tensor],
    module: nn.Module | None,
    wave: Tensor,
    given: Mapping[str, Tensor],
) -> dict[str, Tensor]:
    """Return each stage's output. If `given` has an output of that name, the next stage gets that one instead."""
    seen: dict[str, Tensor] = {}

    def swap(name: str, value: Tensor) -> Tensor:
        seen[name] = value
        if name in given and given[name].shape == value.shape:
            return given[name].to(value)
        return value

    def network(spectrum: Tensor) -> Tensor:
        return swap("mask_estimator", estimate_mask(swap("stft", spectrum)))

    with _around_transformer(module, swap):
        outputs = separator.run(network, wave, None)
    return {**seen, "istft": outputs["source"]}


@contextlib.contextmanager
def _around_transformer(module: nn.Module | None, swap: Callable[[str, Tensor], Tensor]) -> Iterator[None]:
    """Hook the transformer's input and output. A compiled network gets no hooks, since they would recompile it."""
    parts = dict(module.named_modules()) if module else {}
    is_compiled = any(hasattr(each, "_orig_mod") or each._compiled_call_impl for each in parts.values())
    found: Any = next((each for name, each in parts.items() if name.split(".")[-1] == "transformer"), None)
    with contextlib.ExitStack() as hooks:
        if found is not None and not is_compiled and not isinstance(found, torch.jit.ScriptModule):
            hooks.enter_context(found.register_forward_pre_hook(lambda _, inputs: swap("band_split", inputs[0])))
            hooks.enter_context(found.register_forward_hook(lambda _, __, output: swap("transformer", output)))
        yield
