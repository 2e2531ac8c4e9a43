"""Judging answers against the reference."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ...contract.backend import DTYPES, Arrays
from ...contract.errors import Mismatch
from ..loaded_backend import LoadedBackend
from ..reference import load_reference
from .log import CheckLog

# In half precision a backend may be this many times as far off as eager torch is.
_ANCHOR_FACTOR = 4.0
_NAMES_IN_A_REASON = 4


def check_finite(answer: Arrays, batch: int, ledger: CheckLog) -> None:
    """Of a batch after the first, only one item has a reference."""
    for output, values in answer.items():
        if values.dtype.kind in "fc" and not np.isfinite(values).all():
            reason = f"For batch {batch + 1}, {output} holds NaN or infinity."
            raise ledger.failed("later batches are finite", "wrong", reason)
    ledger.passed("later batches are finite", "no NaN or infinity")


class AnswerChecker:
    """`references` names a file for each variant and for one item of each later batch, and
    has eager torch's error where precision is reduced.

    Without files, a smaller case has been checked instead, and here an answer must repeat the backend's first.
    """

    def __init__(self, rig: LoadedBackend, references: Mapping[str, Any], ledger: CheckLog) -> None:
        self._rig = rig
        self._ledger = ledger
        self._checker = rig.workload.checker()
        self._files: list[str] = references["files"]
        self._item_files: list[str] = references["item_files"]
        self._anchor: Mapping[str, float] = references["anchor"]
        self._expected: dict[int, Arrays] = {}

    def expected(self, variant: int, answer: Arrays) -> Arrays:
        if variant not in self._expected:
            self._expected[variant] = load_reference(self._files[variant]) if self._files else answer
        return self._expected[variant]

    def tolerance(self, output: str) -> float:
        precision, in_fp32 = self._rig.precision, self._checker.tolerance(output)
        if precision == "fp32":
            return in_fp32
        if precision == "int8":
            return self._checker.int8_tolerance(output)
        rounding = torch.finfo(getattr(torch, DTYPES[precision])).eps
        return max(in_fp32, rounding, _ANCHOR_FACTOR * self._anchor.get(output, 0.0))

    def check(self, answer: Arrays, variant: int, name: str, when: str) -> dict[str, float]:
        """The errors of an answer for the first batch. Raises `Failure` if one is too large."""
        self._rig.chore("the check of its answer")
        errors = self._errors(answer, self.expected(variant, answer), name, when)
        if wrong := self._beyond_tolerance(errors):
            # Either of these makes an answer wrong too, and is the better explanation.
            self.check_inputs_intact()
            self._check_not_piling_up(answer, variant, wrong)
        self.accept(errors, name, when)
        return errors

    def accept(self, errors: Mapping[str, float], name: str, when: str) -> None:
        output = max(self._beyond_tolerance(errors) or errors, key=errors.__getitem__)
        error, tolerance = errors[output], self.tolerance(output)
        self._ledger.note_error(error, tolerance)
        if error <= tolerance:
            self._ledger.passed(name, f"the largest error is {error:.1e}, in {output}; {tolerance:.1e} is allowed")
        elif math.isfinite(error):
            reason = f"In {when}, {output} is off by {error:.1e}; {self._rig.precision} allows {tolerance:.1e}."
            raise self._ledger.failed(name, "wrong", reason)
        else:
            raise self._ledger.failed(name, "wrong", f"In {when}, {output} holds NaN or infinity.")

    def check_item(self, item: Arrays, batch: int) -> None:
        """`item` is `spot_item` of a later batch's outputs, whose other shape a kernel may get wrong."""
        if not self._item_files:
            return
        when = f"an item of batch {batch + 1}"
        expected = {name: array for name, array in load_reference(self._item_files[batch - 1]).items() if name in item}
        self.accept(self._errors(item, expected, "later batches", when), "later batches", when)

    def check_further(self, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        """The suite's checks that need calls of their own. Returns the errors of those that are not of stages."""
        rig = self._rig
        rig.calling("the check of its stages")
        stages = self._checker.stage_errors(rig.backend, inputs, expected)
        for name in self._beyond_tolerance(stages)[:1]:
            self.accept({name: stages[name]}, "stages", "the first stage that diverges")
        if stages:
            self.accept(stages, "stages", "its stages")
        rig.calling("the suite's further checks")
        if further := self._checker.further_errors(rig.backend, inputs, expected):
            self.accept(further, "further checks", "the suite's further checks")
        return further

    def check_refilled_inputs(self, values_of: int) -> None:
        """An answer that is remembered by its inputs' address is then wrong, however short the step is."""
        rig, when = self._rig, "a call on new values in the same tensors"
        rig.call(rig.prepare(0, 0), "a call on values seen before")
        self.check_inputs_intact()
        rig.feed.refill(0, values_of)
        self.check(rig.read(rig.call(rig.prepare(0, values_of), when).outputs), values_of, "refilled inputs", when)

    def check_inputs_intact(self) -> None:
        self._rig.chore("the check of its inputs")
        changed = self._rig.feed.changed()
        if changed:
            more = " and more" * (len(changed) > _NAMES_IN_A_REASON)
            reason = f"It overwrote {', '.join(changed[:_NAMES_IN_A_REASON])}{more}, so later calls did other work."
            raise self._ledger.failed("inputs intact", "invalid", reason)
        self._ledger.passed("inputs intact", "inputs and weights hash as they did before the first call")

    def _errors(self, answer: Arrays, expected: Arrays, name: str, when: str) -> dict[str, float]:
        try:
            return self._checker.errors(self._rig.backend, answer, expected)
        except Mismatch as mismatch:
            raise self._ledger.failed(name, "wrong", f"In {when}, {mismatch}.") from None

    def _beyond_tolerance(self, errors: Mapping[str, float]) -> list[str]:
        return [output for output, error in errors.items() if not error <= self.tolerance(output)]

    def _check_not_piling_up(self, answer: Arrays, variant: int, wrong: list[str]) -> None:
        """If it does, one more call on the same inputs adds exactly the right answer to the wrong one."""
        rig = self._rig
        try:
            again = rig.read(rig.call(rig.prepare(0, variant), "a repeat of a wrong call").outputs)
            growth = {**again, **{name: again[name] - answer[name] for name in wrong}}
            errors = self._checker.errors(rig.backend, growth, self._expected[variant])
        except Exception:
            return  # The wrong answer remains the finding.
        # An answer that was zero, because it was read too early, grows by the right one too.
        if not self._beyond_tolerance(errors) and all(answer[name].any() for name in wrong):
            reason = f"It piles up {', '.join(wrong)}: each call adds to the result of the call before."
            raise self._ledger.failed("nothing piles up", "invalid", reason)
