"""The STFT workload: its inputs, its right answer, and what it counts."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from speechbench import Backend, Case, Optimizer, Setup, ShortForm, Workload
from speechbench.contract.accuracy import relative_error
from speechbench.contract.backend import Arrays
from speechbench.contract.workload import frozen_random

from ..signals import noisy_tones, with_gains
from ..spectral_loss import HOP_LENGTH, WINDOW_LENGTHS, hann, loss_windows
from . import reference
from .backends import eager
from .mel import mel_filters
from .operations import SIGNATURES, Operation
from .planning import INVERTING
from .step import OperationStep, run_operation

_TOLERANCE = 1e-4
# The gradients of a logarithm and of a magnitude magnify the error of small values.
_GRADIENT_TOLERANCE = 1e-3


class StftWorkload(Workload):
    per_item = frozenset({"spectrum", "wave", "logmel", "input_grad"})

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        params, self._op = case.params, case.params["op"]
        batch, samples, n_fft = params["batch_size"], case.data["samples"], params["n_fft"]
        frames = 1 + (samples - n_fft % 2) // case.data["hop_length"]
        self._shapes = {
            **dict.fromkeys(("wave", "target"), (batch, samples)),
            "spectrum": (batch, n_fft // 2 + 1, frames, 2),
            "logmel": (batch, params["mels"], frames - 1),
            "loss": (),
        }

    def weights(self) -> Arrays:
        params = self.case.params
        if self._op == "mrloss":
            constants = {f"window_{length}": window for length, window in zip(WINDOW_LENGTHS, loss_windows())}
        else:
            constants = {"window": hann(params["n_fft"])}
        if self.case.data.get("window") == "lopsided":  # Neither Hann's, nor symmetric, nor zero at its ends.
            constants["window"] = (constants["window"] + 0.1) * np.linspace(0.5, 1.5, params["n_fft"])
        if self._op == "logmel":
            constants["filters"] = mel_filters(params["sample_rate"], params["n_fft"], params["mels"])
        return {name: array.astype(np.float32) for name, array in constants.items()}

    def inputs(self, batch: int, variant: int) -> Arrays:
        input_names, output_names = SIGNATURES[self._op]
        generator = frozen_random("stft inputs", variant)
        if self._op == "istft":
            # No signal has this spectrum, as none has a masked one, so it takes the real least-squares inverse.
            spectrum = generator.uniform(-1, 1, self._shapes["spectrum"]).astype(np.float32)
            # FFT libraries differ in what they make of an imaginary part in the bins that must be real.
            spectrum[:, [0] if self.case.params["n_fft"] % 2 else [0, -1], :, 1] = 0
            inputs = {"spectrum": spectrum}
        else:
            inputs = {
                name: with_gains(noisy_tones(self._shapes[name], name, variant), self.case) for name in input_names
            }
        if self.case.params["backward"]:
            shape = self._shapes[output_names[-1]]
            inputs["upstream"] = np.asarray(generator.uniform(-1 if shape else 0.5, 1, shape), dtype=np.float32)
        return inputs

    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        """There is no FFT for most half-precision cases, so there the values are rounded on the way in and out."""

        def rounded(value: object) -> Tensor:
            return torch.as_tensor(value).to(dtype).to(torch.promote_types(dtype, torch.float32))

        def rounding(name: str) -> object:
            def call(*arguments: object) -> Tensor:
                result: Tensor = getattr(reference, name)(*arguments)
                return (
                    torch.complex(rounded(result.real), rounded(result.imag))
                    if result.is_complex()
                    else rounded(result)
                )

            return call

        operation = Operation(self.case, {name: rounded(array) for name, array in self.weights().items()}, rounding)
        batch = {name: rounded(array).clone() for name, array in inputs.items()}
        batch[SIGNATURES[self._op][0][0]].requires_grad_("upstream" in batch)
        return {name: value.double().numpy() for name, value in run_operation(self._op, operation, batch).items()}

    def adapt(self, functions: ShortForm, setup: Setup) -> Backend:
        return OperationStep(setup, functions.function, functions.synchronize)

    def optimized(self, optimizer: Optimizer, setup: Setup) -> Backend:
        """The optimizer gets the whole operation, written with torch.stft and torch.istft."""
        optimizer.require(["backward"] * self.case.params["backward"] + ["istft"] * (self._op in INVERTING))
        step = OperationStep(setup, lambda name: getattr(eager, name))
        example = step.place(self.inputs(0, 0))
        eager.check_dtype(next(iter(step.state().values())), self.case.params["n_fft"])
        step.operation = optimizer.optimize(step.module, tuple(example[name] for name in SIGNATURES[self._op][0]))
        return step

    def tolerance(self, output: str) -> float:
        return _GRADIENT_TOLERANCE if output == "input_grad" else _TOLERANCE

    def counters(self) -> Mapping[str, float]:
        return {"audio_seconds": math.prod(self._shapes["wave"]) / self.case.params["sample_rate"]}

    def work(self, backend: Backend) -> Mapping[str, float]:
        """Each wave and spectrum read or written once by each transform; twice with backward."""
        batch, samples = self._shapes["wave"]
        values = batch * samples + math.prod(self._shapes["spectrum"])
        if self._op == "roundtrip":
            values *= 2
        elif self._op == "logmel":
            values += math.prod(self._shapes["spectrum"]) + math.prod(self._shapes["logmel"])
        elif self._op == "mrloss":  # Both signals' spectra are written, and read again for their difference.
            spectra = sum((len(window) + 2) * (1 + samples // HOP_LENGTH) for window in loss_windows())
            values = 2 * batch * (len(WINDOW_LENGTHS) * samples + 2 * spectra)
        passes = 1 + self.case.params["backward"] * (0.5 if self._op == "mrloss" else 1)
        return {"bytes": values * passes * torch.finfo(backend.setup.torch_dtype).bits / 8}

    def metrics(
        self, backend: Backend, answer: Arrays, expected: Arrays, errors: Mapping[str, float]
    ) -> Mapping[str, float]:
        if self._op != "roundtrip":
            return {}
        error = relative_error(answer["wave"], self.inputs(0, 0)["wave"].astype(np.float64))
        return {"snr_db": -20 * math.log10(error)} if error else {}
