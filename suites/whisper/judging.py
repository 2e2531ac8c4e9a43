"""How far a backend's transcripts are from the reference's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speechbench import Case
from speechbench.contract.backend import Arrays
from speechbench.contract.errors import Mismatch

from ..decoding.agreement import Array, agreed_steps, edit_distance, is_near_tie, logit_error
from .scoring import load_tokenizer
from .settings import Options
from .step import NO_TOKEN

#: The share of a window's tokens that may differ. The edits are counted against at least 8, so two always pass.
TRANSCRIPT_TOLERANCE = 0.25
_SHORTEST = 8
# Below this mean log-probability, Whisper's own decoder gives a window up and tries again.
_UNSURE_BELOW = -1.0


def tokens_of(row: Array) -> list[int]:
    return [token for token in row.tolist() if token != NO_TOKEN]


def transcript_errors(case: Case, answer: Arrays, expected: Arrays, precision: str) -> dict[str, float]:
    """`answer` has all windows, as `tokens` and perhaps `chosen_logits`, or as `text`."""
    options, windows = Options.of(case), len(case.data["_windows"])
    shapes = {"text": (windows,)} if "text" in answer else {"tokens": (windows, options.max_tokens)}
    for name, shape in shapes.items():
        if name not in answer or answer[name].shape != shape:
            raise Mismatch(f"there is no output {name} of shape {shape}")
    if "text" in answer:
        return {"transcript": _text_error(case, answer["text"], expected)}
    if options.is_forced and (answer["tokens"] == NO_TOKEN).any():
        raise Mismatch(f"a window has fewer than the forced {options.max_tokens} tokens")
    checked: Arrays = {
        name: answer[name][expected["checked"]] for name in ("tokens", "chosen_logits") if name in answer
    }
    errors = [_token_error(tokens, expected, row, options, precision) for row, tokens in enumerate(checked["tokens"])]
    return {"transcript": max(errors), **chosen_logit_errors(checked, expected)}


def chosen_logit_errors(checked: Arrays, expected: Arrays) -> dict[str, float]:
    if "chosen_logits" not in checked:
        return {}
    errors = []
    for row, right in enumerate(expected["tokens"]):
        length = len(tokens_of(right))
        steps = min(agreed_steps(checked["tokens"][row], right), length)
        errors.append(logit_error(checked["chosen_logits"][row], expected["chosen_logits"][row, :length], steps))
    return {"chosen_logits": max(errors)}


def _token_error(tokens: Array, expected: Arrays, row: int, options: Options, precision: str) -> float:
    right = expected["tokens"][row]
    step = agreed_steps(tokens, right)
    if step == len(right):
        return 0.0
    token = np.where(tokens[step] == NO_TOKEN, options.end, tokens[step])
    if is_near_tie(token, expected["runners_up"][row, step], expected["behind"][row, step], precision):
        return 0.0
    # Libraries end a beam search by different rules, and coarse arithmetic goes its own way through noise.
    may_wander = precision != "fp32" or (options.beam_size > 1 and not options.is_forced)
    return 0.0 if may_wander and _is_unsure(expected, row, options) else _edits(tokens_of(tokens), tokens_of(right))


def _text_error(case: Case, texts: Array, expected: Arrays) -> float:
    tokenizer, options = load_tokenizer(Path(case.data["_folder"])), Options.of(case)
    errors = [
        _edits(_words(str(texts[index])), _words(tokenizer.decode(tokens_of(expected["tokens"][row]))))
        for row, index in enumerate(expected["checked"])
        if not _is_unsure(expected, row, options)
    ]
    return max(errors, default=0.0)


def _is_unsure(expected: Arrays, row: int, options: Options) -> bool:
    """The reference itself is guessing, or has fallen into a loop."""
    is_looping = not options.is_forced and expected["tokens"][row, -1] != NO_TOKEN
    return bool(is_looping or expected["confidence"][row] < _UNSURE_BELOW)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _edits(got: Sequence[object], right: Sequence[object]) -> float:
    return edit_distance(got, right) / max(len(right), _SHORTEST)
