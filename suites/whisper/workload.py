"""The Whisper workload: its inputs, its right answer, and what it records."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from speechbench import Backend, Case, Optimizer, Setup, ShortForm, Workload
from speechbench.contract.accuracy import relative_errors
from speechbench.contract.backend import Arrays, precision_of

from ..audio.store import Samples, load_samples
from ..decoding.first_token import first_token_seconds
from ..decoding.handover import Optimized
from .judging import TRANSCRIPT_TOLERANCE, chosen_logit_errors, tokens_of, transcript_errors
from .reference import forced_tokens, reference_outputs
from .settings import Config, Options
from .step import OwnModel, Transcriber, padded, split_windows
from .weights import load_weights

_TOLERANCE = 2e-4
# Trained weights make a few activations huge. With unchanged transcripts, CTranslate2's int8 encoder is off by up
# to 12% and torch's quantize_dynamic by up to 38% (tiny, base and small). So there it is the transcript that decides.
_TRAINED_INT8_TOLERANCE = 0.6
# Each variant is this much quieter, so that its logits differ and its words do not.
_GAIN_STEP = 0.04
_MOST_CHECKED_WINDOWS = 8
# In float64, one window of whisper-large takes minutes of a small CPU.
_CHECKING_FLOPS = 5e11
_STAGES = ("features", "encoder", "prefill", "decode")


class WhisperWorkload(Workload):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._config, self._options = Config.of(case), Options.of(case)
        self._windows = case.data["_windows"]

    @functools.cached_property
    def _weights(self) -> Arrays:
        return load_weights(self._config, self.case.data["_folder"])

    @functools.cached_property
    def _samples(self) -> list[Samples]:
        clips = [load_samples(clip["file"]) for clip in self.case.data["_clips"]]
        return [clips[index][start:end] for index, start, end in self._windows]

    def weights(self) -> Arrays:
        return self._weights

    def inputs(self, batch: int, variant: int) -> Arrays:
        """All windows end to end, their `lengths`, and which are `checked`: spread evenly, and others each time."""
        gain, count = np.float32(1 - _GAIN_STEP * variant), len(self._windows)
        affordable = int(_CHECKING_FLOPS / self._config.flops(0, 1))
        checked = min(count, _MOST_CHECKED_WINDOWS, max(affordable, 2))
        gains = self.case.data.get("gains", [1] * count)  # Of a conformance case.
        scaled = (np.rint(window * (gain * own)).clip(-32768, 32767) for window, own in zip(self._samples, gains))
        return {
            "samples": np.concatenate([window.astype(np.int16) for window in scaled]),
            "lengths": np.array([len(window) for window in self._samples]),
            "checked": (np.arange(checked) * count // checked - variant) % count,
        }

    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        return reference_outputs(self.case, self._weights, inputs, dtype, device)

    def adapt(self, functions: ShortForm, setup: Setup) -> Backend:
        return OwnModel(setup, Optimized(functions))

    def optimized(self, optimizer: Optimizer, setup: Setup) -> Backend:
        return OwnModel(setup, Optimized(optimizer))

    def tolerance(self, output: str) -> float:
        return TRANSCRIPT_TOLERANCE if output == "transcript" else _TOLERANCE

    def int8_tolerance(self, output: str) -> float:
        if output == "transcript":
            return TRANSCRIPT_TOLERANCE
        is_trained = self.case.data["_folder"] and output != "features"
        return _TRAINED_INT8_TOLERANCE if is_trained else super().int8_tolerance(output)

    def errors(self, backend: Backend, answer: Arrays, expected: Arrays) -> dict[str, float]:
        return transcript_errors(self.case, answer, expected, precision_of(backend))

    def eager_errors(self, eager: Arrays, expected: Arrays) -> dict[str, float]:
        errors = relative_errors(_by_stage(eager), _by_stage(expected), _STAGES)
        chosen = chosen_logit_errors(eager, expected)["chosen_logits"]
        return {**errors, "chosen_logits": max(chosen, errors["prefill"], errors.get("decode", 0.0))}

    def stage_errors(self, backend: Backend, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        """Each stage alone, on a batch of the timed size that repeats the reference's windows."""
        if not isinstance(backend, Transcriber):
            return {}
        kept, windows = len(expected["features"]), split_windows(inputs)
        rows = np.arange(len(next(backend.batches(windows)))) % kept
        right = {name: expected[name][rows] for name in ("features", "encoder", "logits")}
        waves = padded([windows[index] for index in expected["checked"][rows]], self._config)
        got = _by_stage(
            backend.run_stages({**right, "waves": waves, "forced": forced_tokens(self._options, kept)[rows]})
        )
        return relative_errors(got, {name: array for name, array in _by_stage(right).items() if name in got}, _STAGES)

    def counters(self) -> Mapping[str, float]:
        return {"audio_seconds": self.case.data["audio_seconds"]}

    def record(self, backend: Backend, inputs: Arrays, answer: Arrays) -> Any:
        outputs = answer["text"].tolist() if "text" in answer else [tokens_of(row) for row in answer["tokens"]]
        record: dict[str, Any] = {"outputs": outputs, "shares": None, "metrics": {}}
        if isinstance(backend, Transcriber):
            total = sum(backend.window_seconds)
            record["shares"] = [seconds / total for seconds in backend.window_seconds]
            if "tokens" in answer:
                first = next(backend.batches(split_windows(inputs)))
                seconds = first_token_seconds(backend, lambda: backend.transcribe(first, 1))
                record["metrics"]["time_to_first_token_s"] = seconds
        return record


def _by_stage(outputs: Arrays) -> Arrays:
    """The logits after the prompt are the prefill's, and the later ones the decode steps'."""
    stages: Arrays = {name: outputs[name] for name in ("features", "encoder") if name in outputs}
    if "logits" in outputs:
        stages |= {"prefill": outputs["logits"][:, :1], "decode": outputs["logits"][:, 1:]}
    return {name: array for name, array in stages.items() if array.size}
