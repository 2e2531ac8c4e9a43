"""The step: separation, and in training the loss and backward."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

import torch
from torch import Tensor, nn

from speechbench import Backend, Case, Setup, ShortForm, Unsupported, stage
from speechbench.contract.backend import Arrays
from speechbench.contract.errors import Mismatch

from ..optimizing import forward_of
from ..sketch import sign_sketch
from ..spectral_loss import hann, loss_windows, multi_resolution_loss
from .model import N_FFT, Attend, Config, Network, fused_attention, separate
from .weights import build_network

PARTS = ("band_split", "transformer", "mask_estimator")


def config_of(case: Case) -> Config:
    return Config(**{name: {**case.params, **case.data}[name] for name in Config.__dataclass_fields__})


class Separator:
    """The transforms and the loss around a network. They run in `dtype`, which is never half precision."""

    def __init__(self, config: Config, dtype: torch.dtype, device: torch.device) -> None:
        self._hop_length = config.hop_length
        self._window, *self._loss_windows = (
            torch.tensor(window, dtype=dtype, device=device) for window in (hann(N_FFT), *loss_windows())
        )

    def run(self, network: Callable[[Tensor], Tensor], wave: Tensor, target: Tensor | None) -> dict[str, Any]:
        """With a target, it also leaves the loss's gradients in the network."""
        with torch.set_grad_enabled(target is not None):
            source = separate(wave, network, self._window, self._hop_length)
        if target is None:
            return {"source": source}
        if not source.requires_grad:
            raise Unsupported("its network has no gradient")
        with stage("loss"):
            loss = multi_resolution_loss(source.flatten(0, 1), target.flatten(0, 1), self._loss_windows, _stft)
        with stage("backward"):
            loss.backward()
        return {"source": source.detach(), "loss": loss.detach()}


def _stft(wave: Tensor, n_fft: int, hop_length: int, window: Tensor) -> Tensor:
    return torch.stft(wave, n_fft, hop_length, window=window, return_complex=True)


def sketch_gradients(gradients: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """One vector for each part of the network, from the gradients by parameter name. All of them are gigabytes."""
    rows = {name: sign_sketch(each) if each.ndim == 2 else each for name, each in gradients.items()}
    return {
        f"{part}_grad": torch.cat([row.cpu().double() for name, row in rows.items() if name.startswith(part)])
        for part in PARTS
        if any(name.startswith(part) for name in rows)
    }


class NetworkStep(Backend):
    attend: Attend = staticmethod(fused_attention)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.config, device = config_of(setup.case), setup.device.torch_device
        self.network: Network = build_network(self.config, setup.weights, setup.torch_dtype, device, self.attend)
        self.network.train(setup.case.params["mode"] == "train")
        self.parameters = dict(self.network.named_parameters())
        self.input_dtype = setup.torch_dtype
        #: What `estimate_mask` runs, where that is a module.
        self.running: nn.Module | None = self.network
        self.separator = Separator(self.config, torch.float32, device)

    def estimate_mask(self, spectrum: Tensor) -> Tensor:
        mask: Tensor = self.network(spectrum.to(self.input_dtype))
        return mask

    def place(self, inputs: Arrays) -> dict[str, Any]:
        return {name: torch.tensor(array, device=self.setup.device.torch_device) for name, array in inputs.items()}

    def prepare(self, placed: dict[str, Any]) -> dict[str, Any]:
        for parameter in self.parameters.values():
            parameter.grad = None
        return placed

    def step(self, batch: dict[str, Any]) -> dict[str, Any]:
        return self.separator.run(self.estimate_mask, batch["wave"], batch.get("target"))

    def read(self, outputs: Any) -> Arrays:
        gradients = {name: each.grad for name, each in self.parameters.items() if each.grad is not None}
        return super().read({**outputs, **sketch_gradients(gradients)})

    def state(self) -> Mapping[str, Any]:
        return self.parameters


class OptimizedStep(NetworkStep):
    """The network is handed to `optimize`, and the transforms and the loss stay in eager torch."""

    def __init__(
        self,
        setup: Setup,
        optimize: Callable[[nn.Module, tuple[Tensor, ...]], Any],
        functions: ShortForm | None = None,
    ) -> None:
        super().__init__(setup)
        shape = (setup.case.params["batch_size"], self.config.frames, sum(self.config.band_widths))
        example = torch.ones(shape, dtype=setup.torch_dtype, device=setup.device.torch_device)
        optimized = optimize(self.network, (example,))
        forward = forward_of(optimized)
        self._functions, self._forward = functions, functions.finished(forward) if functions else forward
        self.running = optimized if isinstance(optimized, nn.Module) else None
        # It may be a copy of the network, or have been cast.
        own = list(optimized.parameters()) if isinstance(optimized, nn.Module) else []
        if [each.shape for each in own] == [each.shape for each in self.parameters.values()]:
            self.parameters, self.input_dtype = dict(zip(self.parameters, own)), own[0].dtype

    def estimate_mask(self, spectrum: Tensor) -> Tensor:
        with stage("network"):
            mask: Tensor = self._forward(spectrum.to(self.input_dtype))
        if getattr(mask, "shape", None) != spectrum.shape:
            raise Mismatch(f"the network's result is not a tensor of shape {tuple(spectrum.shape)}")
        return mask

    def read(self, outputs: Any) -> Arrays:
        if "loss" in outputs and all(each.grad is None for each in self.parameters.values()):
            raise Unsupported("to be trained, the module that optimize returns must have the network's parameters")
        return super().read(outputs)

    def synchronize(self) -> None:
        if self._functions:
            self._functions.synchronize()

    def notes(self) -> list[str]:
        return ["It takes only the network between the two transforms; they and the loss run in eager torch."]
