"""One conformance case: every check that needs no clock."""

from __future__ import annotations

import contextlib
import time
import traceback
from collections.abc import Mapping
from typing import Any

from ...contract.backend import Arrays
from ...failure import Failure, classify, describe, sentence
from ..checks.answers import AnswerChecker
from ..checks.log import CheckLog
from ..checks.operators import audit_operators
from ..checks.placement import account_for_what_ran
from ..inputs import ROTATION
from ..loaded_backend import LoadedBackend

# Some answers go wrong only after many calls. A small case can afford them.
_MOST_CALLS = 40
_CALLING_S = 0.1
_SHORT_STEP_S = 0.25


def conform(rig: LoadedBackend, references: Mapping[str, Any], ledger: CheckLog, may_refuse: bool) -> dict[str, Any]:
    """`may_refuse` takes a failed argument check in the first call for the backend's way of declining."""
    judge, inputs = AnswerChecker(rig, references, ledger), rig.workload.inputs(0, 0)
    first = _first_answer(rig, ledger, may_refuse)
    expected = judge.expected(0, first)
    try:
        judge.check(first, 0, "first answer", "its first call")
    except Failure as failure:
        if failure.status == "wrong":
            _name_the_stage(judge, inputs, expected, failure)
        raise

    start, calls, step_s = time.perf_counter(), 1, 0.0
    while calls <= len(ROTATION) or (calls < _MOST_CALLS and time.perf_counter() - start < _CALLING_S):
        variant, calls = ROTATION[calls % len(ROTATION)], calls + 1
        with rig.compiling.guarding(ledger, f"call {calls}"):
            call = rig.call(rig.prepare(0, variant), f"call {calls}")
        judge.check(rig.read(call.outputs), variant, "later answers", f"call {calls}")
        step_s = call.seconds
        del call
    judge.check_inputs_intact()
    judge.check_further(inputs, expected)
    if step_s < _SHORT_STEP_S:
        judge.check_refilled_inputs(ROTATION[1])
    found = {"inputs_hash": rig.feed.given_hash(), "versions": rig.versions(), **rig.conditions()}
    notes = account_for_what_ran(rig, ledger)
    return {**found, "notes": notes + ([] if rig.device.is_cpu else audit_operators(rig, ledger))}


def _first_answer(rig: LoadedBackend, ledger: CheckLog, may_refuse: bool) -> Arrays:
    try:
        return rig.read(rig.call(rig.prepare(0, 0), "its first call").outputs)
    except Exception as error:
        status = classify(error, "its first call").status
        if status == "unsupported" and not rig.device.is_cpu:
            audit_operators(rig, ledger)  # Its failure names all missing operators, and not only the first.
        if status == "crashed" and may_refuse and isinstance(error, (ValueError, AssertionError)):
            traceback.print_exc()
            raise Failure("unsupported", sentence(f"It refuses this case: {describe(error)}")) from error
        raise


def _name_the_stage(judge: AnswerChecker, inputs: Arrays, expected: Arrays, failure: Failure) -> None:
    with contextlib.suppress(Exception):  # The wrong answer remains the finding.
        try:
            judge.check_further(inputs, expected)
        except Failure as cause:
            failure.reason = f"{cause.reason} {failure.reason}"
