"""The TTS workload: its inputs, its right answer, and how a sampled answer is judged."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from speechbench import Backend, Case, Optimizer, Setup, ShortForm, Workload
from speechbench.contract.accuracy import relative_error, relative_errors
from speechbench.contract.backend import Arrays, precision_of, to_numpy
from speechbench.contract.errors import Mismatch
from speechbench.contract.workload import frozen_random

from ..decoding.agreement import RunnersUp, agreed_steps, is_near_tie, logit_error
from ..decoding.first_token import first_token_seconds
from ..decoding.handover import Eager, Optimized
from ..decoding.weights import seeded_weights
from .checkpoint import read_checkpoint
from .model import parts
from .pipeline import Pipeline
from .settings import ACOUSTIC_CODES, ACOUSTIC_TOKENS, SEMANTIC_RATE, SPEEDS, Config
from .step import STAGES, Generation, run_stages

_MODELS = ("t2s", "s2a")
_TOLERANCE = 2e-4
_TEMPERATURE = 0.7
_NOISE_ROWS = 512
_FORCED_STEPS = 12
# The encoders' outputs are large, so they are kept for this many items.
_STAGED_ITEMS = 2
_TEXT = (
    b"The tide came in while we were still arguing about the map, and by evening the path had gone. "
    b"A small green train crosses the valley twice a day, whether or not anybody is waiting for it. "
)
_CHARACTERS_A_SECOND = 15


class TtsWorkload(Workload):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._config, self._items = Config.of(case), case.params["batch_size"]

    @functools.cached_property
    def _weights(self) -> Arrays:
        files = {model: self.case.params[model] for model in _MODELS if self.case.params[model]}
        weights = seeded_weights({name: make for name, make in parts(self._config).items() if name[:3] not in files})
        for model, file in files.items():
            weights |= read_checkpoint(model, file)[1]
        return weights

    def weights(self) -> Arrays:
        return self._weights

    def inputs(self, batch: int, variant: int) -> Arrays:
        """Each model has a table of `noise`, and `draws` names a row of it for each token. `forced` serves checks."""
        config, items, generator = self._config, self._items, frozen_random("tts inputs", variant)
        t2s, quantizers = config.t2s, config.s2a.quantizers
        length = min(max(config.tokens * _CHARACTERS_A_SECOND // SEMANTIC_RATE, 1), t2s.text_length - 1)
        text = np.zeros((items, t2s.text_length, 2), dtype=np.int64)  # Language 0 is English.
        places = generator.randint(0, len(_TEXT), (items, 1)) + np.arange(length)
        text[:, 1 : 1 + length, 0] = np.frombuffer(_TEXT, np.uint8)[places % len(_TEXT)]
        inputs: Arrays = {
            "text": text,
            "speed": generator.randint(SPEEDS // 2, SPEEDS, items, dtype=np.int64),
            "speaker": generator.normal(size=(items, config.s2a.speaker_width)).astype(np.float32),
        }
        for model, codes, steps, streams in (
            ("t2s", t2s.semantic_codes - 1, (config.tokens,), [t2s.semantic_codes + 1, SPEEDS]),
            ("s2a", ACOUSTIC_CODES, (config.steps, quantizers), [ACOUSTIC_TOKENS] * quantizers),
        ):
            inputs[f"{model}_noise"] = generator.gumbel(0, _TEMPERATURE, (_NOISE_ROWS, codes)).astype(np.float32)
            inputs[f"{model}_draws"] = generator.randint(0, _NOISE_ROWS, (items, *steps), dtype=np.int64)
            forced = [generator.randint(0, size, (items, min(steps[0], _FORCED_STEPS)), np.int64) for size in streams]
            inputs[f"{model}_forced"] = np.stack(forced, axis=-1)
        return inputs

    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        pipeline = Pipeline(self._config, self._weights, dtype, device, Eager())
        watches = {model: RunnersUp() for model in _MODELS}
        pipeline.watch = lambda model, scores: watches[model](scores)
        batch = {name: torch.tensor(array, device=device) for name, array in inputs.items()}
        outputs = pipeline.generate(batch)
        first = np.arange(min(self._items, _STAGED_ITEMS))
        # Seeded tokens, so that each stage has the same input at any precision.
        given = {name: torch.tensor(array[first], device=device) for name, array in self._given_tokens().items()}
        arrays = {
            name: to_numpy(each)
            for name, each in {**outputs, **run_stages(pipeline, _rows(batch, first), given)}.items()
        }
        for model, watch in watches.items():
            arrays[f"{model}_runners_up"], arrays[f"{model}_behind"] = watch.arrays()
        return arrays

    def adapt(self, functions: ShortForm, setup: Setup) -> Backend:
        return Generation(setup, Optimized(functions))

    def optimized(self, optimizer: Optimizer, setup: Setup) -> Backend:
        return Generation(setup, Optimized(optimizer))

    def tolerance(self, output: str) -> float:
        return _TOLERANCE

    def errors(self, backend: Backend, answer: Arrays, expected: Arrays) -> dict[str, float]:
        for name in ("t2s_tokens", "s2a_tokens", "wave"):
            if name not in answer or answer[name].shape != expected[name].shape:
                raise Mismatch(f"there is no output {name} of shape {expected[name].shape}")
        errors = {"wave": 0.0 if np.isfinite(answer["wave"]).all() else np.inf}
        for item in range(self._items):
            for name, error in _item_errors(answer, expected, item, precision_of(backend)).items():
                errors[name] = max(errors.get(name, 0.0), error)
        return errors

    def eager_errors(self, eager: Arrays, expected: Arrays) -> dict[str, float]:
        """Its tokens soon part from the reference's, so the stages' errors stand for those of a whole step."""
        errors = relative_errors(eager, {name: expected[name] for name in STAGES}, STAGES)
        return {**errors, "wave": errors["vocoder"], **{f"{m}_chosen_logits": errors[f"{m}_logits"] for m in _MODELS}}

    def stage_errors(self, backend: Backend, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        """Each stage alone, on a batch of the timed size that repeats the reference's items."""
        if not isinstance(backend, Generation):
            return {}
        rows = np.arange(self._items) % _STAGED_ITEMS
        right = {name: expected[name][rows] for name in STAGES}
        given = {**_rows(self._given_tokens(), rows), **{f"{m}_encoder": right[f"{m}_encoder"] for m in _MODELS}}
        tensors = {name: backend.setup.tensor(array) for name, array in given.items()}
        outputs = run_stages(backend.pipeline, backend.place(_rows(inputs, rows)), tensors)
        return relative_errors(backend.read(outputs), right, STAGES)

    def counters(self) -> Mapping[str, float]:
        return {"audio_seconds": self._items * self._config.tokens / SEMANTIC_RATE}

    def work(self, backend: Backend) -> Mapping[str, float]:
        return {"flops": self._items * self._config.flops()}

    def record(self, backend: Backend, inputs: Arrays, answer: Arrays) -> Any:
        if not isinstance(backend, Generation):
            return dict(self.counters())
        pipeline, batch = backend.pipeline, backend.place(inputs)
        with pipeline.runner.inference():
            seconds = first_token_seconds(backend, lambda: pipeline.semantic_tokens(batch, 1))
        return {**self.counters(), "time_to_first_token_s": seconds}

    def _given_tokens(self) -> Arrays:
        config, generator = self._config, frozen_random("tts given tokens")
        semantic = generator.randint(0, config.s2a.semantic_codes - 1, (_STAGED_ITEMS, config.tokens), np.int64)
        acoustic = generator.randint(0, ACOUSTIC_CODES, (_STAGED_ITEMS, config.steps, config.s2a.quantizers), np.int64)
        return {"t2s_tokens": semantic, "s2a_tokens": acoustic}


def _rows(batch: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    return {name: value if name.endswith("_noise") else value[rows] for name, value in batch.items()}


def _item_errors(answer: Arrays, expected: Arrays, item: int, precision: str) -> dict[str, float]:
    """Up to the first token that differs: everything after it was made from other input."""
    errors = {}
    for model in _MODELS:
        tokens, right = answer[f"{model}_tokens"][item], expected[f"{model}_tokens"][item]
        step, name = agreed_steps(tokens, right), f"{model}_chosen_logits"
        if name in answer:
            errors[name] = logit_error(answer[name][item], expected[name][item], step)
        if step < len(right):
            differs = tokens[step] != right[step]
            rivals = (expected[f"{model}_{key}"][item, step][differs] for key in ("runners_up", "behind"))
            if not is_near_tie(tokens[step][differs], *rivals, precision):  # type: ignore[call-arg]
                raise Mismatch(f"{model} picks another token at step {step + 1}, by more than {precision} can explain")
            return errors
    return {**errors, "wave": relative_error(answer["wave"][item], expected["wave"][item])}
