"""The seeded inputs of a step, and of the checks that run each stage alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from speechbench import Arrays, frozen_random

from .settings import ACOUSTIC_CODES, ACOUSTIC_TOKENS, SEMANTIC_RATE, SPEEDS, Config

#: The reference keeps each stage's output for only this many items, because the encoders' outputs are large.
STAGED_ITEMS = 2

_TEMPERATURE = 0.7
_NOISE_ROWS = 512
_FORCED_STEPS = 12
_TEXT = (
    b"The tide came in while we were still arguing about the map, and by evening the path had gone. "
    b"A small green train crosses the valley twice a day, whether or not anybody is waiting for it. "
)
_CHARACTERS_PER_SECOND = 15


def make_inputs(config: Config, items: int, variant: int) -> Arrays:
    """Return `text`, `speed` and `speaker`, and these three arrays for each model, "t2s" and "s2a":

    MODEL_noise: (noise rows, codes), a table of Gumbel noise that all items share.
    MODEL_draws: (B, steps, ...), the row of that table with which each token is sampled.
    MODEL_forced: (B, forced steps, streams), the tokens that the decoder is fed when it is checked alone.
    """
    generator = frozen_random("tts inputs", variant)
    t2s, quantizers = config.t2s, config.s2a.quantizers
    length = min(max(config.tokens * _CHARACTERS_PER_SECOND // SEMANTIC_RATE, 1), t2s.text_length - 1)
    text = np.zeros((items, t2s.text_length, 2), dtype=np.int64)  # Language 0 is English.
    places = generator.randint(0, len(_TEXT), (items, 1)) + np.arange(length)
    text[:, 1 : 1 + length, 0] = np.frombuffer(_TEXT, np.uint8)[places % len(_TEXT)]
    inputs: Arrays = {
        "text": text,
        "speed": generator.randint(SPEEDS // 2, SPEEDS, items, dtype=np.int64),
        "speaker": generator.normal(size=(items, config.s2a.speaker_width)).astype(np.float32),
    }
    for model, codes, draws_shape, stream_sizes in (
        ("t2s", t2s.semantic_codes - 1, (config.tokens,), [t2s.semantic_codes + 1, SPEEDS]),
        ("s2a", ACOUSTIC_CODES, (config.steps, quantizers), [ACOUSTIC_TOKENS] * quantizers),
    ):
        inputs[f"{model}_noise"] = generator.gumbel(0, _TEMPERATURE, (_NOISE_ROWS, codes)).astype(np.float32)
        inputs[f"{model}_draws"] = generator.randint(0, _NOISE_ROWS, (items, *draws_shape), dtype=np.int64)
        forced_steps = min(draws_shape[0], _FORCED_STEPS)
        streams = [generator.randint(0, size, (items, forced_steps), np.int64) for size in stream_sizes]
        inputs[f"{model}_forced"] = np.stack(streams, axis=-1)
    return inputs


def given_tokens(config: Config) -> Arrays:
    """Return the tokens that the S2A encoder and the vocoder are given when they are checked alone.

    They are seeded rather than generated, so that each stage has the same input at every precision.
    """
    generator = frozen_random("tts given tokens")
    semantic = generator.randint(0, config.s2a.semantic_codes - 1, (STAGED_ITEMS, config.tokens), np.int64)
    acoustic = generator.randint(0, ACOUSTIC_CODES, (STAGED_ITEMS, config.steps, config.s2a.quantizers), np.int64)
    return {"t2s_tokens": semantic, "s2a_tokens": acoustic}


def select_items(batch: Mapping[str, Any], items: Any) -> dict[str, Any]:
    """Index each array by `items`, except the noise tables, which have no batch axis."""
    return {name: value if name.endswith("_noise") else value[items] for name, value in batch.items()}
