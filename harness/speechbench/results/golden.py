"""Golden values: a few numbers for each output of each conformance case's float64 reference."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from ..contract.errors import UsageError
from ..io.files import write_atomically
from ..plan.model import Stored

#: Of each output: its norm, and sums under random signs.
Fingerprints = Mapping[str, Sequence[float]]

# Relative to the norm. float64 differs between machines by far less, but an input may round to another float32.
_TOLERANCE = 1e-6
_DIGITS = 10


class Golden(Stored):
    workload_version: int
    #: What computed them.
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
    """One line a case, so that a diff shows which have changed."""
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
