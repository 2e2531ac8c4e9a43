"""A gate's exit status, also for `git bisect run`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..contract.errors import UsageError

if TYPE_CHECKING:
    from ..analysis.gate import Gate

Bisect = Annotated[
    bool, Option("--bisect", help="Like --gate, for `git bisect run`: exit with 125 if the commit cannot be judged.")
]

_STATUSES = {"passed": 0, "failed": 1, "inconclusive": 3}
_SKIP_THIS_COMMIT = 125


def exit_status(gate: Gate, bisect: bool, has_failed: bool = False) -> int:
    """`has_failed` is for a run that exits with 1 whatever its gate says."""
    status = 1 if has_failed else _STATUSES[gate.outcome]
    # A commit that is broken in another way must not be taken for the one that is slow.
    is_undecided = status and not any(each.finding == "regressed" for each in gate.objections)
    return _SKIP_THIS_COMMIT if bisect and is_undecided else status


def for_bisect(bisect: bool, command: Callable[[], int]) -> int:
    """git would take the status 2 of bad input for a bad commit."""
    try:
        return command()
    except (UsageError, OSError) as error:
        if not bisect:
            raise
        print(f"error: {error}", file=sys.stderr)
        return _SKIP_THIS_COMMIT
