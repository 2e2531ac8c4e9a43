"""Golden values: a few numbers for each output of each conformance case's float64 reference."""

from __future__ import annotations

import json
from pathlib import Path

from pydantic import ValidationError

from ..contract.errors import UsageError
from ..contract.suite import Case
from ..failure import Failure
from ..io.files import write_atomically
from ..plan.discovery import load_suite
from ..plan.model import Plan, Stored
from ..protocol import CheckResult, Fingerprints

# This is relative to the output's norm. float64 differs far less between machines, but an input may round to
# another float32.
_TOLERANCE = 1e-6
_DIGITS = 10


class Golden(Stored):
    workload_version: int
    #: The version of torch that computed them.
    torch: str
    cases: dict[str, dict[str, list[float]]]


def load_golden(file: Path) -> Golden:
    try:
        return Golden.model_validate_json(file.read_bytes())
    except (OSError, ValidationError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.errors()[0]["msg"]
        raise UsageError(
            f"cannot read the golden values in {file}: {cause}. `speechbench golden` makes them."
        ) from None


def save_golden(golden: Golden, file: Path) -> None:
    """Each case gets one line, so that a diff shows which have changed."""
    lines = [
        f"  {json.dumps(case)}: "
        + json.dumps({name: [float(f"{x:.{_DIGITS}g}") for x in values] for name, values in outputs.items()})
        for case, outputs in golden.cases.items()
    ]
    head = golden.model_dump_json(exclude={"cases"})[:-1]
    write_atomically(file, head + ',"cases":{\n' + ",\n".join(lines) + "\n}}\n")


def departures(found: Fingerprints, golden: Fingerprints) -> list[str]:
    """The outputs whose fingerprints are not the golden ones."""
    return [
        name
        for name in dict.fromkeys([*golden, *found])
        if name not in found
        or name not in golden
        or not all(abs(a - b) <= _TOLERANCE * golden[name][0] for a, b in zip(found[name], golden[name]))
    ]


def golden_of(plan: Plan) -> Golden | None:
    file = load_suite(plan.suite).golden_file
    return load_golden(file) if file else None


def golden_warnings(plan: Plan) -> list[str]:
    return [
        f"The suite {part.suite} has no golden values, so its reference was not itself checked."
        for part in plan.by_suite()
        if part.mode.checks_references and golden_of(part) is None
    ]


def check_against_golden(golden: Golden, plan: Plan, case: Case, found: Fingerprints) -> CheckResult:
    """Raises `Failure` unless `found`, the fingerprints of the case's reference, are the golden ones."""
    if golden.workload_version != plan.workload_version or case.name not in golden.cases:
        reason = f"Version {plan.workload_version} of the workload has no golden values for this case."
        raise Failure("invalid", f"{reason} `speechbench golden {plan.suite}` makes them.")
    if names := departures(found, golden.cases[case.name]):
        raise Failure(
            "invalid",
            f"The float64 reference departs from the golden values in {', '.join(names)}. Either speechbench's own "
            "torch is broken, or the workload was changed without a new version number.",
        )
    return CheckResult("golden values", True, f"the float64 reference is as torch {golden.torch} computed it")
